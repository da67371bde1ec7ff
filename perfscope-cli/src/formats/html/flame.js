// The call tree as a flame graph, from the top down, in any metric.

const FRAME_HEIGHT = 24;
const NARROWEST_FRAME = 0.002;

function flameTree(side, metric) {
  const scopes = new Map(side.scopes.map(scope => [scope.name, scope])), column = side.flame.metrics.indexOf(metric);
  const hasOutside = side.flame.frames.some(([name]) => name === "(outside scopes)");
  const root = { label: hasOutside ? "(everything)" : "(all scopes)", children: [], own: 0, total: 0 };
  const nodes = side.flame.frames.map(([name, , costs, shortFunction]) => {
    const scope = shortFunction ? null : scopes.get(name);
    return { name, scope, label: shortFunction ?? scope?.standalone ?? name, children: [], own: costs[column] ?? 0, total: 0 };
  });
  // Parents stand first, so going backwards finishes each node before its parent.
  for (let at = nodes.length - 1; at >= 0; at--) {
    const node = nodes[at];
    node.parent = nodes[side.flame.frames[at][1]] ?? root;
    node.total += node.own;
    node.parent.total += node.total;
    node.parent.children.push(node);
  }
  for (const node of [root, ...nodes]) node.children.sort((a, b) => b.total - a.total);
  return root;
}

// `changes` are those of a comparison, each with its `texts`.
function flameSection(side, changes) {
  const graph = html("div", { class: "flame" }), status = html("p", { class: "status", "aria-live": "polite" }), key = html("div", { class: "legend" });
  const metrics = side.flame.metrics.filter(name => name !== "latency");
  let root, zoomed, drawn, shownMetric, changeOf;

  function describe(node) {
    const metric = node.scope?.metrics[shownMetric], format = formatOf(shownMetric);
    const about = metric?.is_estimate || (node.name && !node.scope) ? "~" : "", change = node.scope && changeOf.get(node.name);
    const [label, , , amount, , finding] = change?.texts ?? [];
    replace(status, html("span", { class: "name" }, node.name ?? node.label),
      `: ${about}${format(node.total)} here with all below it, ${percent(node.total / root.total)} of this graph`,
      change && `. From A to B, its ${label} measured ${amount}: ${finding}`,
      metric?.doubt && html("span", { class: "doubt" }, `. Uncertain: over all its callers, ${metric.doubt}`));
  }
  function hue(node) {
    if (!node.scope) return null;
    return { higher: 6, lower: 145 }[changeOf.get(node.name)?.direction] ?? 212;
  }
  function add(node, depth, left, width) {
    const metric = node.scope?.metrics[shownMetric];
    const colour = hue(node), isUncertain = metric?.doubt;
    const button = html("button", {
      class: `name ${colour == null ? "neutral" : ""} ${isUncertain ? "uncertain" : ""}`,
      style: `top:${depth * FRAME_HEIGHT}px;left:${left * 100}%;width:${width * 100}%;--hue:${colour ?? 0}`,
      tabindex: node === zoomed ? 0 : -1,
      "aria-label": printable(node.label),
      onclick: () => zoom(node),
      onfocus: () => describe(node),
      onmouseenter: () => describe(node),
      onkeydown: event => move(event, node),
    }, width > 0.02 && node.label);
    drawn.set(node, { button, depth, left });
  }
  function draw() {
    drawn = new Map();
    const above = [];
    for (let node = zoomed.parent; node; node = node.parent) above.unshift(node);
    above.forEach((node, depth) => add(node, depth, 0, 1));
    const waiting = [[zoomed, above.length, 0]];
    for (const [node, depth, start] of waiting) {
      add(node, depth, start, node.total / zoomed.total);
      let left = start;
      for (const child of node.children.filter(child => child.total / zoomed.total >= NARROWEST_FRAME)) {
        waiting.push([child, depth + 1, left]);
        left += child.total / zoomed.total;
      }
    }
    graph.style.height = `${(waiting.at(-1)[1] + 1) * FRAME_HEIGHT}px`;
    replace(graph, [...drawn.values()].map(frame => frame.button));
  }
  function zoom(node) {
    zoomed = node;
    state.zoom = [];
    for (let above = node; above.parent; above = above.parent) state.zoom.unshift(above.name);
    draw();
    drawn.get(node).button.focus({ preventScroll: true });
  }
  function move(event, node) {
    const row = [...drawn.keys()].filter(other => drawn.get(other).depth === drawn.get(node).depth);
    const moves = {
      ArrowUp: node.parent,
      ArrowDown: node.children.find(child => drawn.has(child)),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
    };
    if (event.key === "Escape") zoom(root);
    if (!(event.key in moves)) return;
    event.preventDefault();
    drawn.get(moves[event.key])?.button.focus();
  }
  function show(metric) {
    shownMetric = metric;
    changeOf = new Map(changes?.filter(change => change.metric === metric).map(change => [change.scope, change]));
    root = flameTree(side, metric);
    const childNamed = (node, name) => node?.children.find(child => child.name === name && child.total > 0);
    zoomed = state.zoom.reduce(childNamed, root) ?? root;
    graph.style.height = null;
    if (root.total > 0) draw();
    else replace(graph, html("p", {}, `No scope has any ${metricName(metric ?? "time")}.`));
    const colour = value => `light-dark(hsl(${value} 62% 83%), hsl(${value} 38% 30%))`;
    const lacking = side.scopes.filter(scope => metric !== "samples" && !scope.metrics[metric]).length;
    replace(key,
      swatch(colour(212), changes ? "scope with no clear change" : "scope"),
      changeOf.size > 0 && [swatch(colour(6), `more ${metricName(metric)} in B`), swatch(colour(145), "less in B")],
      side.sampling && swatch("var(--line)", "sampled function"),
      side.scopes.some(scope => scope.metrics[metric]?.doubt) && swatch("repeating-linear-gradient(135deg, transparent 0 2px, #888 2px 4px)", "width is uncertain"),
      lacking > 0 && html("span", { class: "doubt" }, `Not counted, and so not drawn, for ${lacking} of the scopes`));
    replace(status, html("span", { class: "soft" }, "Point at a bar for its figures."));
  }
  show([state.flame, side.flame.first_metric].find(name => metrics.includes(name)) ?? metrics[0]);
  return html("section", { id: "flame" },
    titled("h2", "Flame graph", picker("Width is", metricChoices(metrics), shownMetric, metric => show((state.flame = metric))),
      "Each bar stands under its caller, and is as wide as its cost over the whole run, on all threads. Left to right is by size, not by time. ",
      "Click or press Enter to zoom, and Escape to go back. Arrow keys move."),
    key, graph, status);
}
