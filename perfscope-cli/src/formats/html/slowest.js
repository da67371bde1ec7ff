// The slowest calls: of one scope as a table, and of all scopes on the run's time axis.

const MOST_SLOW_ROWS = 12;

function slowestTable(scope, side) {
  if (scope.slowest.length === 0) return null;
  const hasNotes = scope.slowest.some(call => call.note != null);
  const headers = [scope.metrics.latency ? "latency" : "time", "began, from the start of the run", "thread", ...(hasNotes ? ["note"] : [])];
  const cell = text => html("td", { class: "left" }, text);
  const row = call => html("tr", {}, [duration(call.time_ns), duration(call.start_ns), call.thread, call.note ?? ""].slice(0, headers.length).map(cell));
  const title = titled("h3", "Its slowest calls", null, "The slowest of the calls that were measured.", side.runs > 1 && " This is the last run.");
  return [title, html("div", { class: "scroll" }, html("table", { id: "slowest", "aria-label": "Slowest calls" },
    html("thead", {}, html("tr", {}, headers.map(text => html("th", { scope: "col", class: "left" }, text)))),
    html("tbody", {}, scope.slowest.map(row))))];
}

// A row for each scope, with a bar from the start to the end of each of its slowest calls.
function slowestChart(axis, side) {
  const scopes = side.scopes.filter(scope => scope.slowest.length > 0 && !scope.part_of)
    .sort((a, b) => b.slowest[0].time_ns - a.slowest[0].time_ns).slice(0, MOST_SLOW_ROWS);
  if (scopes.length === 0) return [];
  const rowHeight = 18;
  const describe = (scope, call) =>
    `${scope.short}: ${duration(call.time_ns)} from ${duration(call.start_ns)}, on thread ${call.thread}${call.note == null ? "" : `, noted "${call.note}"`}`;
  return [chartBlock("The slowest calls of each scope", "Each bar runs from the start to the end of one call.", null, (width, legend) => {
    const x = ns => Math.min(width - 2, axis.xOfTime(ns, width));
    const marks = scopes.map((scope, at) => [
      rowLabel(scope.short, at * rowHeight + 13),
      scope.slowest.map(call => svg("rect", {
        class: "slow", x: x(call.start_ns), y: at * rowHeight + 2, height: rowHeight - 4, fill: "var(--accent)", opacity: 0.7,
        width: Math.max(2, x(call.start_ns + call.time_ns) - x(call.start_ns)),
      }, svg("title", {}, describe(scope, call)))),
    ]);
    const during = step => scopes.flatMap(scope => scope.slowest.map(call => [scope, call]))
      .filter(([, call]) => call.start_ns < axis.edges[step + 1] && call.start_ns + call.time_ns >= axis.edges[step])
      .sort(([, a], [, b]) => b.time_ns - a.time_ns);
    return axis.frame(legend, "The slowest calls", width, scopes.length * rowHeight, marks,
      step => replace(legend, during(step).slice(0, 3).map(pair => html("span", {}, describe(...pair)))));
  })];
}

// For a run with no time series, an axis of its own.
function slowestSection(side) {
  const { elapsed_ns } = side.profile.run;
  const [chart] = elapsed_ns ? slowestChart(timeAxis([0, elapsed_ns]), side) : [];
  return chart && html("section", { id: "series" }, titled("h2", "Over time", null,
    "The axis is the time since the first scope.", side.runs > 1 && " This is the last run."), chart.element);
}
