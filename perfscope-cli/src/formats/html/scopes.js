// The table of scopes, with the details of the selected one.

function scopeColumns(side) {
  const name = scope => nameCell(scope.short + (scope.marks.length > 0 ? ` (${scope.marks.join(", ")})` : ""), scope.name);
  const column = ({ id, title, cells }) => ({
    id,
    title,
    cell: scope => {
      const [text, value] = cells[scope.at];
      return { value, text: id === "share" && value != null ? [text, shareBar(value)] : text };
    },
  });
  return [{ title: "scope", isText: true, cell: name }, ...side.columns[state.unit].map(column)];
}

function scopesSection(side, sides) {
  const holder = html("div"), distribution = distributionPanel(side, sides);
  // By the name as it is shown, or in full.
  const matches = scope => [scope.standalone, scope.name].some(name => name.toLowerCase().includes(state.filter.trim().toLowerCase()));
  const oninput = event => ((state.filter = event.target.value), table.filter(matches));
  const search = html("input", { type: "search", placeholder: "Filter by name", "aria-label": "Filter scopes", value: state.filter, oninput });
  let table;
  function draw() {
    const rows = new Map(side.scopes.map((scope, at) => [scope.name, { ...scope, at, parts: [] }]));
    const wholes = [...rows.values()].filter(row => !rows.get(row.part_of)?.parts.push(row));
    const columns = scopeColumns(side);
    table = sortableTable("Scopes", columns, wholes, {
      sortBy: columns.findIndex(column => column.id === "self"),
      onSelect: scope => distribution.show((state.scope = scope.name)),
      empty: side.scopes.length > 0 ? "No scope's name holds that text." : "No scope was recorded.",
    });
    replace(holder, table.element);
    table.select(scope => scope.name === state.scope);
    if (state.filter) table.filter(matches);
  }
  const units = [["call", "per call"], ["item", "per item"], ["total", "in total"]].filter(([unit]) => side.columns[unit]);
  if (!side.columns[state.unit]) state.unit = "call";
  draw();
  const element = html("section", { id: "scopes" },
    titled("h2", "Scopes", [picker("Costs", units, state.unit, unit => ((state.unit = unit), draw())), search],
      "A scope is a function or block that the program's author marked for measuring. Select a row for its details below, or a column's name to sort.",
      side.metrics.includes("time") && " Time is elapsed time, CPU is the part spent running, and blocked the part spent asleep, as on locks or input."),
    holder, html("p", { class: "soft key" }, side.key), distribution.element);
  return { element, select: name => table.select(scope => scope.name === name) };
}
