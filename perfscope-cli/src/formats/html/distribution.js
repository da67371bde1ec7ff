// How one scope's calls are distributed, on one side or on both.

const SIDE_COLOURS = ["var(--c0)", "var(--c1)"];

function distributionPanel(side, sides) {
  const bar = html("div"), chart = html("div"), figures = html("div"), slowest = html("div"), inside = html("div", { id: "inside" });
  let records = [], name;
  const redraw = responsive(chart, width => replace(chart, histogram(records, name, width)));

  function draw(scope) {
    const { facts: known = [], bins = [], beyond } = scope.metrics[name] ?? {};
    const binned = bins.reduce((sum, bin) => sum + bin[2], 0);
    replace(figures, sides.length > 1 && html("h3", {}, `In ${"AB"[sides.indexOf(side)]}`), facts([
      ...known,
      ["too large for the chart", beyond ? `${percent(beyond / (beyond + binned))} of calls` : null],
      ["polls", scope.futures && integer(scope.futures.polls)],
      ["dropped unfinished", scope.futures && integer(scope.futures.cancelled)],
    ]));
    redraw();
  }
  function show(scopeName) {
    records = sides.map(each => each.scopes.find(scope => scope.name === scopeName));
    const scope = records[sides.indexOf(side)], names = side.metrics.filter(metric => scope.metrics[metric]);
    name = [state.distribution, "latency"].find(wanted => names.includes(wanted)) ?? names[0];
    const controls = [
      sides.length > 1 && html("span", { class: "legend" }, SIDE_COLOURS.map((colour, at) => swatch(colour, ["A, before", "B, after"][at]))),
      picker("Histogram of", metricChoices(names), name, picked => ((state.distribution = name = picked), draw(scope))),
    ];
    replace(bar, titled("h3", html("span", { class: "name" }, scope.name), controls,
      "The distribution of single calls. The axis is logarithmic, and a bar's area is its share of the calls. Dashed lines mark the median (p50) and p99."));
    replace(inside, insidePanel(side, scope.inside, titled("h3", "Its functions and source lines")));
    replace(slowest, slowestTable(scope, side));
    draw(scope);
  }
  return { show, element: html("div", { id: "distribution" }, bar, html("div", { class: "detail" }, chart, figures), inside, slowest) };
}

// The axis is logarithmic, and a bar's area is its share of the calls.
function histogram(records, name, width) {
  const all = records.map(record => record?.metrics[name]?.bins ?? []), format = formatOf(name);
  if (all.every(bins => bins.length === 0)) return html("p", { class: "soft" }, "Only a total was measured, so there is no histogram.");
  const height = 150, top = 6 + 12 * records.length, log = value => Math.log(value + 0.5);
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
  const markers = records.flatMap((record, which) => (record?.metrics[name]?.percentiles ?? []).map((value, at) => {
    if (value == null) return null;
    const place = (x(value) + x(value + 1)) / 2, colour = records.length > 1 ? `stroke:${SIDE_COLOURS[which]};fill:${SIDE_COLOURS[which]}` : "";
    const y = 10 + 12 * which, text = (records.length > 1 ? `${"AB"[which]} ` : "") + ["p50", "p99"][at];
    return [
      svg("line", { class: "marker", x1: place, x2: place, y1: y - 8, y2: height, style: colour }),
      svg("text", { x: place + [-4, 4][at], y, "text-anchor": ["end", "start"][at], style: `${colour};stroke:none` }, text),
    ];
  }));
  return svg("svg", { width, height: height + 22, role: "img", "aria-label": printable(`Histogram of ${metricName(name)} per call`) },
    ticks, rectangles, markers, svg("line", { class: "grid", x1: 0, x2: width, y1: height, y2: height }));
}
