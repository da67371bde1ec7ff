// How one scope's calls are distributed, on one side or on both.

const SIDE_COLOURS = ["var(--c0)", "var(--c1)"];

function distributionPanel(side, sides, state) {
  const bar = html("div", { class: "bar" }), chart = html("div"), figures = html("div");
  let records = [], name;
  const redraw = responsive(chart, width => replace(chart, histogram(records, name, width)));

  function draw(scope) {
    const metric = scope.metrics[name], format = formatOf(name), spread = scope.spread?.[name];
    const { bins = [], beyond } = scope.distributions[name] ?? {};
    const binned = bins.reduce((sum, bin) => sum + bin[2], 0);
    const shown = value => (value == null ? null : format(value));
    replace(figures, metric && facts([
      ["mean", figure(side, scope, name, name === "latency" ? scope.calls - (scope.open ?? 0) : scope.calls).text],
      ...["min", "p50", "p99", "max"].map(key => [key, shown(metric[key])]),
      ["off the chart", beyond ? `${percent(beyond / (beyond + binned))} of calls` : null],
      ["measured", metric.samples >= scope.calls ? "every call" : `${integer(metric.samples)} calls`],
      [`over ${spread?.runs} runs`, spread && !metric.uncertain ? `${format(spread.min)} to ${format(spread.max)}` : null],
      ["polls", scope.polls == null ? null : integer(scope.polls)],
      ["cancelled", scope.polls == null ? null : integer(scope.cancelled)],
    ]));
    redraw();
  }
  function show(scopeName) {
    records = sides.map(each => each.scopes.find(scope => scope.name === scopeName));
    const scope = records[sides.indexOf(side)], names = side.metrics.filter(metric => scope.metrics[metric]);
    name = names.includes(state.distribution) ? state.distribution : names[0];
    replace(bar, html("h3", { class: "name" }, scope.name),
      sides.length > 1 && html("span", { class: "legend" }, SIDE_COLOURS.map((colour, at) => swatch(colour, "AB"[at]))),
      picker("Distribution of", metricChoices(names), name, picked => ((state.distribution = name = picked), draw(scope))));
    draw(scope);
  }
  return { show, element: html("div", { id: "distribution" }, bar, html("div", { class: "detail" }, chart, figures)) };
}

// The axis is logarithmic, and a bar's area is its share of the calls.
function histogram(records, name, width) {
  const all = records.map(record => record?.distributions[name]?.bins ?? []), format = formatOf(name);
  if (all.every(bins => bins.length === 0)) return html("p", { class: "soft" }, "No call was measured whole.");
  const height = 150, top = 18, log = value => Math.log(value + 0.5);
  const edges = all.flat().flatMap(([from, to]) => [log(from), log(to)]);
  const slack = Math.max(0.02, (1 - Math.max(...edges) + Math.min(...edges)) / 2);
  const [first, last] = [Math.min(...edges) - slack, Math.max(...edges) + slack];
  const x = value => ((log(value) - first) / (last - first)) * width;
  const bars = all.map(bins => {
    const calls = bins.reduce((sum, bin) => sum + bin[2], 0);
    return bins.map(([from, to, count]) => ({ from, to, share: count / calls, density: count / calls / (x(to) - x(from)) }));
  });
  const tallest = Math.max(...bars.flat().map(bar => bar.density));
  const rectangles = bars.map((some, at) => some.map(({ from, to, share, density }) => {
    // A rare call stays visible.
    const tall = Math.max(1.5, (density / tallest) * (height - top));
    const range = to - from > 1 ? `${format(from)} to ${format(to)}` : format(from);
    return svg("rect", {
      x: x(from), y: height - tall, width: Math.max(1, x(to) - x(from) - 0.5), height: tall,
      fill: SIDE_COLOURS[at], opacity: all.length > 1 ? 0.62 : 0.9,
    }, svg("title", {}, `${range}: ${percent(share)} of calls`));
  }));

  const decades = (last - first) / Math.LN10;
  const factors = decades > 5 ? [1] : decades > 1.2 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 3, 4, 5, 6, 8];
  const round = [0, ...Array.from({ length: 19 }, (_, power) => factors.map(factor => factor * 10 ** power)).flat()];
  let free = 0;
  const ticks = round.filter(Number.isInteger).map(value => [value, (x(value) + x(value + 1)) / 2])
    .filter(([, at]) => at >= free && at < width - 10 && (free = at + 56))
    .map(([value, at]) => [
      svg("line", { class: "grid", x1: at, x2: at, y1: top, y2: height + 4 }),
      svg("text", { x: at, y: height + 17, "text-anchor": "middle" }, withoutZeros(format(value))),
    ]);
  const metric = records.length === 1 ? records[0].metrics[name] : {};
  const markers = [["p50", "end", -4], ["p99", "start", 4]].filter(([key]) => metric[key] != null).map(([key, anchor, gap]) => {
    const at = (x(metric[key]) + x(metric[key] + 1)) / 2;
    return [svg("line", { class: "marker", x1: at, x2: at, y1: 2, y2: height }), svg("text", { x: at + gap, y: 10, "text-anchor": anchor }, key)];
  });
  return svg("svg", { width, height: height + 22, role: "img", "aria-label": printable(`Histogram of ${metricName(name)} per call`) },
    ticks, rectangles, markers, svg("line", { class: "grid", x1: 0, x2: width, y1: height, y2: height }));
}
