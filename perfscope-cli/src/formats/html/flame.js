// The call tree as a flame graph, from the top down, in any metric.

const FRAME_HEIGHT = 24;
const NARROWEST_FRAME = 0.002;

function flameTree(side, metric) {
  const scopes = new Map(side.scopes.map(scope => [scope.name, scope])), column = side.metrics.indexOf(metric);
  const root = { label: "all scopes", children: [], own: 0, total: 0 };
  const nodes = side.frames.map(([name, , costs]) => {
    const scope = scopes.get(name);
    return { name, scope, label: scope?.short ?? name, children: [], own: costs[column] ?? 0, total: 0 };
  });
  // Parents stand first, so going backwards finishes each node before its parent.
  for (let at = nodes.length - 1; at >= 0; at--) {
    const node = nodes[at];
    node.parent = nodes[side.frames[at][1]] ?? root;
    node.total += node.own;
    node.parent.total += node.total;
    node.parent.children.push(node);
  }
  for (const node of [root, ...nodes]) node.children.sort((a, b) => b.total - a.total);
  return root;
}

function flameSection(side, state, timeChanges) {
  const graph = html("div", { class: "flame" }), status = html("p", { class: "status", "aria-live": "polite" });
  const metrics = side.metrics.filter(name => name !== "latency");
  const hint = "Click or press Enter to zoom, and Escape to go back. Arrow keys move. Stripes mark an uncertain figure.";
  let root, zoomed, drawn;

  function describe(node) {
    const metric = node.scope?.metrics[state.flame], format = formatOf(state.flame);
    const about = metric && metric.low !== metric.high ? "~" : "";
    const change = timeChanges?.get(node.name);
    replace(status, html("span", { class: "name" }, node.name ?? node.label),
      `: ${about}${format(node.total)}, ${percent(node.total / root.total)} of all; self ${about}${format(node.own)}`,
      change && `; B's time ${signed(change.change)}`,
      metric?.uncertain && html("span", { class: "doubt" }, `; uncertain: the scope in all has ${figure(side, node.scope, state.flame).text}`));
  }
  function hue(node) {
    if (!node.name) return null;
    if (timeChanges) return { higher: 6, lower: 145 }[timeChanges.get(node.name)?.direction];
    return 12 + ([...node.name].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 9973, 7) % 36);
  }
  function add(node, depth, left, width) {
    const colour = hue(node), isUncertain = node.scope?.metrics[state.flame]?.uncertain;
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
    state.flame = metric;
    zoomed = root = flameTree(side, metric);
    graph.style.height = null;
    if (root.total > 0) draw();
    else replace(graph, html("p", {}, `No scope has any ${metricName(metric ?? "time")}.`));
    const lacking = side.scopes.filter(scope => !scope.metrics[metric]).length;
    replace(status, html("span", { class: "soft" }, hint, timeChanges && " Red is slower in B, and green faster."),
      lacking > 0 && html("span", { class: "doubt" }, ` Not counted, and so not drawn, for ${lacking} of the scopes.`));
  }
  show(metrics.includes(state.flame) ? state.flame : metrics[0]);
  return html("section", { id: "flame" },
    html("div", { class: "bar" }, html("h2", {}, "Flame graph"), picker("Width", metricChoices(metrics), state.flame, show)),
    graph, status);
}
