// A table that sorts by any column, and the table of scopes.

// A column is { title, cell(row) }, and a cell is { text, value, style, title }. A row's `parts`
// stay under it. One row at a time is in the tab order, and arrow keys move between them.
function sortableTable(label, columns, rows, { sortBy, onSelect }) {
  const built = new Map(), body = html("tbody");
  let order = { column: sortBy, sign: -1 }, isShown = () => true, selected = null;

  const cellOf = (row, at) => ((row.cells ??= [])[at] ??= columns[at].cell(row));
  function element(row, isPart) {
    if (!built.has(row)) {
      const cells = columns.map((_, at) => cellOf(row, at));
      built.set(row, html("tr", { class: isPart ? "part" : null, tabindex: -1, onfocus: () => select(row) },
        cells.map(({ text, style, title }) => html("td", { class: style, title: title && printable(title) }, text))));
    }
    return built.get(row);
  }
  function select(row) {
    if (row === selected) return;
    built.get(selected)?.removeAttribute("aria-selected");
    built.get((selected = row)).setAttribute("aria-selected", "true");
    placeTabStop();
    onSelect(row);
  }
  function placeTabStop() {
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    const chosen = built.get(selected);
    (chosen?.parentNode === body ? chosen : body.firstChild)?.setAttribute("tabindex", 0);
  }
  // What is absent goes last either way.
  function sorted(some) {
    if (order.column == null) return some;
    return [...some].sort((...pair) => {
      const [a, b] = pair.map(row => cellOf(row, order.column).value);
      return (a == null) - (b == null) || order.sign * ((a > b) - (a < b));
    });
  }
  function draw() {
    built.forEach(row => row.setAttribute("tabindex", -1));
    replace(body, sorted(rows).map(row => {
      const parts = sorted(row.parts ?? []).filter(isShown);
      return (isShown(row) || parts.length > 0) && [element(row, false), parts.map(part => element(part, true))];
    }));
    headers.forEach((header, at) => (at === order.column
      ? header.setAttribute("aria-sort", order.sign < 0 ? "descending" : "ascending")
      : header.removeAttribute("aria-sort")));
    placeTabStop();
  }
  const headers = columns.map((column, at) => {
    const onclick = () => {
      order = { column: at, sign: at === order.column ? -order.sign : column.isText ? 1 : -1 };
      draw();
    };
    return html("th", { scope: "col", class: column.isCentred ? "centre" : column.isText ? "left" : null }, html("button", { onclick }, column.title));
  });
  body.addEventListener("keydown", event => {
    const row = event.target;
    const moves = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Home: body.firstChild, End: body.lastChild };
    if (!(event.key in moves)) return;
    event.preventDefault();
    moves[event.key]?.focus();
  });
  draw();
  return {
    element: html("div", { class: "scroll" },
      html("table", { role: "grid", "aria-label": label }, html("thead", {}, html("tr", {}, headers)), body)),
    filter: wanted => ((isShown = wanted), draw()),
    select: isWanted => {
      const shown = [...built.keys()], row = shown.find(isWanted) ?? shown[0];
      if (row) select(row);
    },
  };
}

const nameCell = (text, title) => ({ text, title, value: text.toLowerCase(), style: "name" });
const countCell = value => (value == null ? { text: ABSENT } : { value, text: integer(value) });

function scopeColumns(side, unit) {
  const per = scope => ({ call: scope.calls, item: scope.items, total: 1 })[unit];
  const titled = name => metricName(name) + (unit === "total" ? "" : `/${unit}`);
  const allTime = side.whole_ns;
  const marks = scope => (scope.open ? " *" : "") + (scope.cut_short ? " ^" : "") + (scope.too_short ? " !" : "");
  const about = time => (time.low !== time.high ? "~" : "");
  const own = ({ metrics: { time } }) => {
    if (!time || !allTime) return { text: ABSENT };
    const share = ns => percent(Math.min(1, ns / allTime));
    const text = time.uncertain ? `${share(time.self_low)}–${share(time.self_high)}` : about(time) + share(time.self);
    const bar = html("span", { class: "share", style: `--share:${(100 * time.self) / allTime}%` });
    return { value: time.self, text: [text, bar], title: duration(time.self) };
  };
  const percentile = key => ({ metrics: { time } }) =>
    (time?.[key] == null ? { text: ABSENT } : { value: time[key], text: about(time) + duration(time[key]) });
  const ofRatio = ratio => scope => {
    const value = evaluate(ratio, name => scope.metrics[name]?.total);
    if (value == null) return { text: ABSENT };
    const operands = [...ratio.numerator, ...ratio.denominator].map(term => figure(side, scope, term.metric));
    if (operands.some(operand => operand.style)) return { text: "uncertain", style: "doubt" };
    return { value, text: (operands.some(operand => operand.text.startsWith("~")) ? "~" : "") + ratioFormat(ratio)(value) };
  };
  const ofMetric = name => ({ title: titled(name), cell: scope => figure(side, scope, name, unit === "call" && name === "latency" ? scope.calls - (scope.open ?? 0) : per(scope)) });
  return [
    { title: "scope", isText: true, cell: scope => nameCell(scope.short + marks(scope), scope.name) },
    { title: "calls", cell: scope => countCell(scope.calls) },
    { title: "total", cell: scope => figure(side, scope, "time") },
    { title: "self", cell: own },
    ...(unit === "item" ? [{ title: "items", cell: scope => countCell(scope.items || null) }] : []),
    ...(unit === "total" ? [] : [ofMetric("time")]),
    ...(unit === "call" ? ["p50", "p99"].map(key => ({ title: key, cell: percentile(key) })) : []),
    ...side.metrics.filter(name => name !== "time").map(ofMetric),
    ...side.ratios.map(ratio => ({ title: ratio.name, cell: ofRatio(ratio) })),
  ];
}

function scopesSection(side, sides, state) {
  const holder = html("div"), distribution = distributionPanel(side, sides, state);
  const matches = scope => scope.name.toLowerCase().includes(search.value.trim().toLowerCase());
  const search = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter scopes", oninput: () => table.filter(matches) });
  let table;
  function draw() {
    const rows = new Map(side.scopes.map(scope => [scope.name, { ...scope, parts: [] }]));
    const wholes = [...rows.values()].filter(row => !rows.get(row.part_of)?.parts.push(row));
    table = sortableTable("Scopes", scopeColumns(side, state.unit), wholes, {
      sortBy: 3,
      onSelect: scope => distribution.show((state.scope = scope.name)),
    });
    replace(holder, table.element);
    table.select(scope => scope.name === state.scope);
    if (search.value) table.filter(matches);
  }
  const units = [["call", "per call"], ["item", "per item"], ["total", "in total"]]
    .filter(([unit]) => unit !== "item" || side.scopes.some(scope => scope.items));
  if (!units.some(([unit]) => unit === state.unit)) state.unit = "call";
  draw();
  const signs = [
    ["~ Estimated; ± is the 95% range. A range stands alone where one figure would mislead.", () => true],
    ["* Calls still open are counted up to the end.", scope => scope.open],
    ["^ Calls were cut short: the guard outlived the scope around it.", scope => scope.cut_short],
    ["! Too short to resolve: put the scope on the loop around it.", scope => scope.too_short],
  ].filter(([, applies]) => side.scopes.some(applies)).map(([text]) => text);
  const element = html("section", { id: "scopes" },
    html("div", { class: "bar" }, html("h2", {}, "Scopes"),
      picker("Costs", units, state.unit, unit => ((state.unit = unit), draw())), search),
    holder, html("p", { class: "soft" }, signs.join(" ") || "No scope was recorded."), distribution.element);
  return { element, select: name => table.select(scope => scope.name === name) };
}
