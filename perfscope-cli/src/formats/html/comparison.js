// Before against after: the verdict, and each change with its interval.

const VERDICTS = {
  slower: ["B is slower", "bad"],
  faster: ["B is faster", "good"],
  "no-change": ["No detectable change in time", null],
  unknown: ["No verdict on time", "doubt"],
};

const hasMoved = change => change.direction === "higher" || change.direction === "lower";
// A higher ratio may be better, as IPC is, or worse.
const toneOf = change => (!hasMoved(change) ? "soft" : change.per === "ratio" ? "" : change.direction === "higher" ? "bad" : "good");

// The axis is the logarithm of the factor, up to `reach`, so that double and half are as far.
function intervalPicture(change, reach) {
  const x = share => 80 + 74 * Math.max(-1, Math.min(1, Math.log1p(share ?? Infinity) / reach));
  const [low, high] = change.interval ?? [];
  return svg("svg", { width: 160, height: 18, class: toneOf(change), "aria-hidden": "true" },
    svg("line", { x1: 80, x2: 80, y1: -4, y2: 22, stroke: "var(--soft)", opacity: 0.5 }),
    change.interval && svg("line", { x1: x(low), x2: x(high), y1: 9, y2: 9, stroke: "currentColor", "stroke-width": 2 }),
    svg("circle", { cx: x(change.change), cy: 9, r: 3.5, stroke: "currentColor", fill: change.interval ? "currentColor" : "none" }));
}

function changeColumns(comparison, side) {
  const scopes = new Map(side.scopes.map(scope => [scope.name, scope]));
  const name = ({ scope, part_of }) =>
    (scope == null ? "(whole run)" : part_of ? `${scopes.get(part_of)?.short} [${scopes.get(scope).short}]` : scopes.get(scope).short);
  const format = change => (change.per === "ratio" ? ratioFormat(side.ratios.find(ratio => ratio.name === change.metric)) : formatOf(change.metric));
  const sizes = comparison.changes.filter(change => change.metric === "time").flatMap(change => change.interval ?? [change.change]);
  const reach = Math.min(Math.log(4), sizes.reduce((most, share) => Math.max(most, Math.abs(Math.log1p(share ?? 3))), 0.05));
  const interval = ({ interval: ends, evidence }) =>
    (evidence === "exact" ? "exact" : !ends ? ABSENT : ends[0] === ends[1] ? "counted" : `${signed(ends[0])} to ${ends[1] == null ? "any rise" : signed(ends[1])}`);
  return [
    { title: "scope", isText: true, cell: change => nameCell(name(change), change.scope) },
    { title: "metric", isText: true, cell: change => ({ text: change.label, value: change.label, style: "left" }) },
    { title: "A", cell: change => ({ text: format(change)(change.before), value: change.before }) },
    { title: "B", cell: change => ({ text: format(change)(change.after), value: change.after }) },
    { title: "change", cell: change => ({ text: signed(change.change), value: change.change ?? Infinity, style: toneOf(change) }) },
    { title: "95% interval", cell: change => ({ text: interval(change), value: change.interval?.[0] }) },
    { title: "lower · higher", isText: true, isCentred: true, cell: change => ({ text: intervalPicture(change, reach), value: change.change ?? Infinity }) },
    { title: "finding", isText: true, cell: change => ({ text: change.finding, value: change.finding, style: `left ${toneOf(change)}` }) },
  ];
}

function comparisonSections(comparison, sides, onSelect) {
  const [title, tone] = VERDICTS[comparison.verdict], { diagnosis } = comparison;
  const rows = comparison.changes.map((change, at) => ({ ...change, label: comparison.wording[at][0], finding: comparison.wording[at][1] }));
  const holder = html("div"), columns = changeColumns(comparison, sides[1]);
  const views = [
    [change => (!change.part_of && change.metric === "time") || hasMoved(change), "time, and all that changed"],
    [hasMoved, "only what changed"],
    [() => true, "everything"],
  ];
  const show = isWanted => replace(holder,
    sortableTable("Changes", columns, rows.filter(isWanted), { onSelect: change => change.scope && onSelect(change.scope) }).element);
  show(views[0][0]);
  const sentence = comparison.headline.replace(/^(B is \w+|No detectable change in time|No verdict on time)[:.] /, "");
  return [
    html("header", {}, html("h1", { class: tone }, title), html("p", {}, sentence)),
    html("section", { id: "changes" },
      html("div", { class: "bar" }, html("h2", {}, "Before and after"), picker("Show", views, views[0][0], show)),
      comparison.setting.map(line => html("p", { class: "soft" }, line)),
      comparison.warnings.length > 0 && html("div", { class: "note" }, html("h3", {}, "Warnings"), list(comparison.warnings)),
      diagnosis && html("div", { class: "note lead" }, html("p", {}, html("b", {}, "Hypothesis: "), diagnosis.hypothesis),
        html("p", { class: "soft" }, `Next, ${diagnosis.purpose}:`), html("code", {}, diagnosis.next)),
      list(comparison.rule_lines), holder,
      html("p", { class: "soft" }, "The intervals hold together, over all the figures compared. “None over N%” means that no change was found, and that one of N% would have been, four times in five.")),
  ];
}
