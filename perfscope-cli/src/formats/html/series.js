// The run over time: scopes, threads and CPUs on one axis, with one cursor.

const AXIS_WIDTH = 150;
const COLOURS = [0, 1, 2, 3, 4, 5].map(at => `var(--c${at})`);

// What all the charts share: the steps, and which of them the cursor is on.
function timeAxis(edges) {
  const axis = { edges, steps: edges.length - 1, step: Math.min(state.series.step, edges.length - 2), listeners: new Map() };
  axis.seconds = at => (edges[at + 1] - edges[at]) / 1e9;
  axis.xOfTime = (ns, width) => AXIS_WIDTH + (ns / edges.at(-1)) * (width - AXIS_WIDTH);
  axis.x = (at, width) => axis.xOfTime(edges[at], width);
  axis.moveTo = step => {
    axis.step = state.series.step = step;
    axis.listeners.forEach(listener => listener());
  };
  // Gives the chart its time labels and the cursor.
  axis.frame = (key, title, width, height, marks, onMove) => {
    const labels = roundSteps(edges.at(-1), Math.max(2, width / 150)).filter(ns => ns <= edges.at(-1)).map(ns =>
      svg("text", { x: axis.xOfTime(ns, width), y: height + 15, "text-anchor": "middle" }, ns ? withoutZeros(duration(ns)) : "0"));
    const cursor = svg("line", { class: "marker", y1: 0, y2: height });
    const onmousemove = event => {
      const x = event.clientX - event.currentTarget.getBoundingClientRect().left;
      const after = edges.findIndex((_, at) => axis.x(at, width) > x);
      if (after > 0) axis.moveTo(after - 1);
    };
    const update = () => {
      const x = (axis.x(axis.step, width) + axis.x(axis.step + 1, width)) / 2;
      fill(cursor, { x1: x, x2: x }, []);
      onMove(axis.step);
    };
    axis.listeners.set(key, update);
    update();
    return svg("svg", { width, height: height + 20, role: "img", "aria-label": printable(title), onmousemove }, marks, labels, axis.steps > 1 && cursor);
  };
  return axis;
}

// A chart with a title, a sentence that explains it, and controls. `draw(width, legend)` gives the picture.
function chartBlock(title, text, controls, draw) {
  const picture = html("div"), legend = html("div", { class: "legend" });
  const redraw = responsive(picture, width => replace(picture, draw(width, legend)));
  return { redraw, element: html("div", { class: "chart" }, titled("h3", title, controls, text), legend, picture) };
}

// Each line is { name, values, ranges }. An absent value leaves a gap.
function stepChart(axis, title, width, legend, lines, format, isStacked = false) {
  const height = 110, floor = Array(axis.steps).fill(0);
  const bands = lines.map(line => line.values.map((value, at) =>
    (value == null ? null : isStacked ? [floor[at], (floor[at] += value)] : line.ranges?.[at] ?? [value, value])));
  const tops = isStacked ? floor : lines.flatMap(line => line.values.map(value => value ?? 0));
  const ticks = roundSteps(Math.max(...tops), 3), y = value => height - Math.min(1, value / ticks.at(-1)) * (height - 6);
  const grid = ticks.map(value => [
    svg("line", { class: "grid", x1: AXIS_WIDTH, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: AXIS_WIDTH - 8, y: y(value) + 4, "text-anchor": "end" }, value ? withoutZeros(format(value)) : "0"),
  ]);
  const colour = index => lines[index].colour ?? COLOURS[index];
  const marks = lines.map((line, index) => {
    const span = at => [axis.x(at, width), axis.x(at + 1, width)];
    const area = bands[index].map((band, at) => (band ? `M${span(at)[0]} ${y(band[0])}V${y(band[1])}H${span(at)[1]}V${y(band[0])}Z` : ""));
    const stroke = line.values.map((value, at) =>
      (value == null ? "" : `${line.values[at - 1] == null ? "M" : "L"}${span(at)[0]} ${y(value)}H${span(at)[1]}`));
    return [
      svg("path", { d: area.join(""), fill: colour(index), opacity: isStacked ? 0.85 : 0.2 }),
      !isStacked && svg("path", { d: stroke.join(""), fill: "none", stroke: colour(index), "stroke-width": 1.75 }),
    ];
  });
  const valueText = (line, at) => {
    const value = line.values[at], range = line.ranges?.[at];
    return value == null ? ABSENT : range ? `~${format(value)} (${format(range[0])} to ${format(range[1])})` : format(value);
  };
  return axis.frame(legend, title, width, height, [grid, marks], at =>
    replace(legend, lines.map((line, index) => swatch(colour(index), line.name, " ", html("b", {}, valueText(line, at))))));
}

const rowLabel = (name, y) => svg("text", { x: AXIS_WIDTH - 8, y, "text-anchor": "end" },
  name.length > 21 ? `${name.slice(0, 10)}…${name.slice(-10)}` : name, svg("title", {}, name));

// A row for each thread or CPU, darker where the value is higher.
function heatmap(axis, title, width, legend, rows, format) {
  const rowHeight = Math.max(3, Math.min(18, Math.floor(400 / rows.length))), labelEvery = Math.ceil(13 / rowHeight);
  const most = rows.reduce((high, row) => Math.max(high, ...row.values.map(value => value ?? 0)), 0);
  const SHADES = 24, paths = Array(SHADES + 1).fill("");
  rows.forEach((row, index) => row.values.forEach((value, at) => {
    if (value == null) return;
    const top = index * rowHeight;
    paths[Math.round((value / (most || 1)) * SHADES)] += `M${axis.x(at, width)} ${top}H${axis.x(at + 1, width)}v${rowHeight - 1}H${axis.x(at, width)}Z`;
  }));
  const cells = paths.map((d, shade) => svg("path", { d, fill: "var(--accent)", opacity: 0.07 + (0.93 * shade) / SHADES }));
  const labels = rows.map((row, index) => index % labelEvery === 0 && rowLabel(row.name, index * rowHeight + Math.max(9, rowHeight / 2 + 4)));
  return axis.frame(legend, title, width, rows.length * rowHeight, [cells, labels], at => {
    const highest = rows.filter(row => row.values[at] != null).sort((a, b) => b.values[at] - a.values[at]).slice(0, 4);
    replace(legend, swatch("var(--accent)", `darkest: ${format(most)}`),
      highest.map(row => html("span", {}, row.name, " ", html("b", {}, format(row.values[at])))));
  });
}

const rates = (axis, cells, name) => cells.map((cell, at) => (cell.sums[name] == null ? null : cell.sums[name] / axis.seconds(at)));
const busyShare = rate => percent(rate / 1e9);

function scopeCharts(axis, side) {
  const { scopes } = side.timeline, short = name => side.scopes.find(scope => scope.name === name)?.short ?? name;
  if (scopes.length === 0) return [];
  const chosen = state.series, choices = [...metricChoices(side.metrics.filter(name => name !== "kept-bytes")), ...side.ratios.map(ratio => [ratio.name, ratio.name])];
  let [scope, cells] = scopes.find(([name]) => name === chosen.scope) ?? scopes[0];
  let metricId = choices.some(([name]) => name === chosen.metric) ? chosen.metric : "time";
  const selfRate = each => each.map((cell, at) => cell.self_ns / axis.seconds(at));
  const layers = scopes.slice(0, COLOURS.length).map(([name, each]) => ({ name: short(name), values: selfRate(each) }));
  const rest = scopes.slice(COLOURS.length).map(([, each]) => selfRate(each));
  if (rest.length > 0) {
    layers.push({ name: `${rest.length} more scopes`, colour: "var(--c6)", values: rest[0].map((_, at) => rest.reduce((sum, each) => sum + each[at], 0)) });
  }
  const stacked = chartBlock("Where the threads were", "Each scope's elapsed time without its nested scopes, waiting included. 100% is one thread all the time, and 200% is two.", null,
    (width, legend) => stepChart(axis, "Self time", width, legend, layers, busyShare, true));

  const pickScope = picked => ((chosen.scope = picked), (cells = new Map(scopes).get(picked)), calls.redraw(), cost.redraw());
  const calls = chartBlock("Calls per second", "For the chosen scope. If calls drop while the cost per call stays level, less work arrived.",
    picker("of", scopes.map(([name]) => [name, short(name)]), scope, pickScope),
    (width, legend) => stepChart(axis, "Calls per second", width, legend,
      [{ name: "calls/s", values: rates(axis, cells, "calls").map(rate => rate ?? 0) }], quantity));

  const pickMetric = picker("in", choices, metricId, picked => ((chosen.metric = metricId = picked), cost.redraw()));
  const cost = chartBlock("Cost per call", "For the same scope. The pale band is the mean's 95% confidence interval.", pickMetric, (width, legend) => {
    const metric = side.ratios.find(ratio => ratio.name === metricId) ?? metricId;
    if (metric.unit) {
      const values = cells.map(cell => evaluate(metric, name => cell.sums[name]));
      return stepChart(axis, metric.name, width, legend, [{ name: `${metric.name}, estimated`, values }], ratioFormat(metric));
    }
    const perCall = of => cells.map(cell => (cell.has_mean && cell.sums[metric] != null ? of(cell, sum => sum / cell.sums.calls) : null));
    const mean = { name: "mean", values: perCall((cell, per) => per(cell.sums[metric])), ranges: perCall((cell, per) => cell.ranges?.[metric]?.map(per)) };
    const percentiles = ["p50", "p99"].map((name, at) => ({ name, values: cells.map(cell => cell.percentiles?.[metric]?.[at]) }));
    return stepChart(axis, "Cost per call", width, legend, [mean, ...percentiles], formatOf(metric));
  });
  return [stacked, calls, cost];
}

const countedIn = rows => [...new Set(rows.flatMap(([, cells]) => cells.flatMap(cell => Object.keys(cell.sums))))];

function threadChart(axis, { threads }) {
  const names = countedIn(threads);
  if (names.length === 0) return [];
  let metric = [state.series.threads, "task-clock"].find(name => names.includes(name)) ?? names[0];
  const choices = names.map(name => [name, name === "task-clock" ? "CPU use" : `${name}/s`]);
  const block = chartBlock("Threads", "A row for each thread that ran a scope. Darker is more.",
    picker("by", choices, metric, picked => ((state.series.threads = metric = picked), block.redraw())), (width, legend) =>
    heatmap(axis, "Threads", width, legend, threads.map(([name, cells]) => ({ name, values: rates(axis, cells, metric) })),
      metric === "task-clock" ? busyShare : quantity));
  return [block];
}

function cpuCharts(axis, timeline) {
  if (timeline.cpus.length === 0) return [];
  const [[, machine], ...places] = timeline.cpus;
  const about = names => (names.some(name => Object.hasOwn(timeline.cpu_coverage, name)) ? "~" : "");
  const ofRatio = ratio => ({
    name: ratio.name,
    values: cells => cells.map(cell => evaluate(ratio, name => cell.sums[name])),
    format: value => about([...ratio.numerator, ...ratio.denominator].map(term => term.metric)) + ratioFormat(ratio)(value),
  });
  const ofEvent = name => {
    const unit = timeline.cpu_units[name];
    if (name === "busy") return { name: "CPU use", values: cells => rates(axis, cells, name), format: busyShare };
    return {
      name: `${name}/s${timeline.cpu_shared.includes(name) ? " (shared by many cores)" : unit === "ns" ? " (idle time too)" : ""}`,
      values: cells => rates(axis, cells, name),
      format: value => about([name]) + (unit === "ns" ? duration(value) : `${quantity(value)} ${unit ?? ""}`.trim()),
    };
  };
  const figures = [...timeline.cpu_ratios.map(ofRatio), ...countedIn(timeline.cpus).sort((a, b) => (b === "busy") - (a === "busy")).map(ofEvent)]
    .filter(each => each.values(machine).some(value => value != null));
  let shown = figures.find(each => each.name === state.series.cpus) ?? figures[0];
  if (!shown) return [];
  const pick = picked => ((shown = picked), (state.series.cpus = picked.name), whole.redraw(), each.redraw());
  const whole = chartBlock("The whole machine", "All CPUs together, with every program on them. In CPU use, 100% is one CPU.",
    picker("by", figures.map(each => [each, each.name]), shown, pick),
    (width, legend) => stepChart(axis, "The whole machine", width, legend, [{ name: shown.name, values: shown.values(machine) }], shown.format));
  const each = chartBlock("Each CPU", "The same figure, with a row for each CPU. Darker is more.", null, (width, legend) => {
    const rows = places.map(([name, cells]) => ({ name, values: shown.values(cells) }));
    return heatmap(axis, "Each CPU", width, legend, rows.filter(row => row.values.some(value => value != null)), shown.format);
  });
  return [whole, each];
}

function seriesSection(side) {
  const { timeline } = side, { edges } = timeline, axis = timeAxis(edges), when = html("output");
  const slider = html("input", { type: "range", min: 0, max: axis.steps - 1, value: 0, oninput: () => axis.moveTo(+slider.value) });
  axis.listeners.set(slider, () => {
    slider.value = axis.step;
    replace(when, `Figures are for ${axis.step ? duration(edges[axis.step]) : 0} to ${duration(edges[axis.step + 1])}`);
  });
  axis.moveTo(axis.step);
  const wholes = side.scopes.filter(scope => !scope.part_of).length;
  const notes = [
    side.runs > 1 && "This is the last run.",
    timeline.intervals_in_step > 1 && `A step holds ${timeline.intervals_in_step} intervals: p50 is of the busiest, and p99 the highest.`,
    timeline.scopes.length < wholes && `These are the ${timeline.scopes.length} costliest scopes; the CSV has all.`,
    ...Object.entries(timeline.cpu_coverage).map(([name, share]) => `~ ${name} is scaled, from as little as ${percent(share)} of an interval.`),
    Object.keys(timeline.cpu_coverage).length > 0 &&
      "Scaled counts are too low for a CPU that the program used only part of the time, as its own events come first.",
  ].filter(Boolean);
  const charts = [...scopeCharts(axis, side), ...slowestChart(axis, side), ...threadChart(axis, timeline), ...cpuCharts(axis, timeline)];
  return html("section", { id: "series" },
    html("div", { class: "bar sticky" }, html("h2", {}, "Over time"), when, html("label", {}, "Cursor", slider)),
    explanation("All charts share one axis: the time since the first scope. Point at one, or move the cursor, to read the figures there."),
    charts.map(chart => chart.element), notes.length > 0 && html("p", { class: "soft" }, notes.join(" ")));
}
