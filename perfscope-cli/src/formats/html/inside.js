// Address samples: the functions and source lines of one scope, or of the code outside all scopes.

// `breakdown` is a `BreakdownView`. Selecting a function keeps only its lines.
function insidePanel(side, breakdown, heading) {
  if (!side.sampling) return null;
  if (!breakdown) return [heading, html("p", { class: "soft" }, `No sample of ${side.sampling.subject} fell there.`)];
  const shareColumns = [
    { title: "samples", cell: row => countCell(row.samples) },
    { title: "share", cell: row => ({ value: row.samples, text: [percent(row.samples / breakdown.samples), shareBar(row.samples / breakdown.samples)] }) },
  ];
  const everything = { short: "(all functions)", samples: breakdown.samples };
  const shortNames = new Map(breakdown.functions.map(row => [row.name, row.short]));
  const lines = sortableTable("Source lines", [
    { title: "line", isText: true, cell: row => nameCell(`${row.file.split("/").at(-1)}:${row.line}`, row.file) },
    ...shareColumns,
    { title: "function", isText: true, cell: row => ({ text: shortNames.get(row.function) ?? row.function, value: row.function, style: "name left", title: row.function }) },
    { title: "source", isText: true, cell: row => ({ text: row.text ?? "", value: row.text, style: "name left source" }) },
  ], breakdown.lines, { sortBy: 1, empty: "This code has no source lines: it was built without debug info." });
  const functions = sortableTable("Functions", [
    { title: "function", isText: true, cell: row => nameCell(row.short, row.name) },
    ...shareColumns,
    { title: "95% confidence", cell: row => ({ value: row.samples, text: row.interval ?? "" }) },
  ], [everything, ...breakdown.functions], {
    sortBy: 1,
    onSelect: chosen => ((state.function = chosen.name), lines.filter(row => chosen === everything || row.function === chosen.name)),
  });
  functions.select(row => row.name === state.function);
  return [heading,
    explanation(`From ${integer(breakdown.samples)} samples of ${side.sampling.subject}. A function's share leaves out the functions that it calls. Select one to see only its lines.`),
    html("div", { class: "inside" }, functions.element, lines.element)];
}

function outsideSection(side) {
  const panel = side.sampling?.outside && insidePanel(side, side.sampling.outside, null);
  return panel && html("section", { id: "outside" },
    titled("h2", "Outside scopes", null, "Code that ran while no scope was open. Its hottest functions are the ones to annotate next."), panel);
}

// A table that the text report has too, with its cells as they are written there.
const writtenTable = ({ heading, headers, rows }) => [
  titled("h3", heading, null, "From samples. A function's cost leaves out the functions that it calls."),
  html("div", { class: "scroll" }, html("table", { "aria-label": printable(heading) },
    html("thead", {}, html("tr", {}, headers.map(text => html("th", { scope: "col" }, text)))),
    html("tbody", {}, rows.map(row => html("tr", {}, row.map((text, at) => html("td", { class: at === 0 ? "name" : null }, text))))))),
];
