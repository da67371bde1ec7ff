// Before against after: the verdict, and each change with its interval.

const TONES = { slower: "bad", faster: "good" };

const hasMoved = change => change.direction === "higher" || change.direction === "lower";
// A higher ratio may be better, as IPC is, or worse.
const toneOf = change => (!hasMoved(change) ? "soft" : change.per === "ratio" ? "" : change.direction === "higher" ? "bad" : "good");

// The axis is the logarithm of the factor, up to `reach`, so that double and half are as far.
function intervalPicture(change, reach) {
  const position = share => Math.log1p(share ?? Infinity) / reach;
  const x = share => 80 + 74 * Math.max(-1, Math.min(1, position(share)));
  const [low, high] = change.interval ?? [];
  const at = x(change.change), outward = 4 * Math.sign(position(change.change));
  const paint = { stroke: "currentColor", fill: change.interval ? "currentColor" : "none" };
  return svg("svg", { width: 160, height: 18, class: toneOf(change), "aria-hidden": "true" },
    svg("line", { x1: 80, x2: 80, y1: -4, y2: 22, stroke: "var(--soft)", opacity: 0.5 }),
    change.interval && svg("line", { x1: x(low), x2: x(high), y1: 9, y2: 9, stroke: "currentColor", "stroke-width": 2 }),
    Math.abs(position(change.change)) > 1
      ? svg("polygon", { points: `${at - outward},5 ${at + outward},9 ${at - outward},13`, ...paint })
      : svg("circle", { cx: at, cy: 9, r: 3.5, ...paint }));
}

// Each change, with its scope's short name and its cells as the text report writes them.
const changesOf = comparison => comparison.changes.map((change, at) => ({ ...change, short: comparison.rows[at][0], texts: comparison.rows[at][1] }));

function changeColumns(comparison, side) {
  const sizes = comparison.changes.filter(change => change.metric === side.main_metric).flatMap(change => change.interval ?? [change.change]);
  const reach = Math.min(Math.log(4), sizes.reduce((most, share) => Math.max(most, Math.abs(Math.log1p(share ?? 3))), 0.05));
  // JSON has no infinity, so a rise from 0 arrives as null.
  const size = change => change.change ?? Infinity;
  const column = (at, value, style = () => null) =>
    ({ title: comparison.headers[at], isText: !value, cell: change => ({ text: change.texts[at], value: value ? value(change) : change.texts[at], style: style(change) }) });
  return [
    { title: "scope", isText: true, cell: change => nameCell(change.short, change.scope) },
    column(0, null, () => "left"),
    column(1, change => change.before),
    column(2, change => change.after),
    column(3, size, toneOf),
    column(4, change => change.interval?.[0]),
    { title: "less ← B → more", isText: true, isCentred: true, cell: change => ({ text: intervalPicture(change, reach), value: size(change) }) },
    column(5, null, change => `left ${toneOf(change)}`),
  ];
}

function comparisonSections(comparison, sides, onSelect) {
  const { diagnosis, detail } = comparison, main = sides[1].main_metric, rows = changesOf(comparison);
  const table = sortableTable("Changes", changeColumns(comparison, sides[1]), rows, {
    onSelect: change => change.scope && onSelect(change.scope),
    empty: "Nothing changed clearly.",
  });
  const views = [
    [change => (!change.part_of && change.metric === main) || hasMoved(change), `${main}, and all that changed`],
    [hasMoved, "only what changed"],
    [() => true, "everything"],
  ];
  table.filter(views[0][0]);
  return [
    html("header", {}, html("h1", { class: TONES[comparison.verdict] }, comparison.title),
      html("p", {}, detail[0].toUpperCase() + detail.slice(1)), comparison.setting.map(line => html("p", { class: "soft" }, line))),
    comparison.warnings.length > 0 && html("div", { class: "note" }, html("h3", {}, "Warnings"), list(comparison.warnings)),
    comparison.rule_lines.length > 0 && html("div", { class: "note" }, html("h3", {}, "Rules"), list(comparison.rule_lines)),
    diagnosis && html("div", { class: "note lead" }, html("p", {}, html("b", {}, "Hypothesis: "), diagnosis.hypothesis),
      html("p", { class: "soft" }, `Next, ${diagnosis.purpose}:`), html("code", {}, diagnosis.next)),
    html("section", { id: "changes" },
      titled("h2", "What changed from A to B", picker("Show", views, views[0][0], table.filter),
        "A and B are averages over each side's runs, with nested scopes included. The dot is the measured change, and the line its 95% confidence interval. ",
        "Where the line crosses zero, noise alone could explain the change. An arrowhead is a change beyond the end of the axis."),
      table.element, comparison.functions_inside && writtenTable(comparison.functions_inside)),
  ];
}
