// Building elements, and numbers as the terminal's summary writes them.

const ABSENT = "–";
const DURATIONS = ["time", "task-clock", "latency"];

// Spells out control characters, and those that would reverse the text around them.
const printable = text => String(text).replace(
  /[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu,
  letter => (letter === "\n" ? "\\n" : `\\u{${letter.codePointAt(0).toString(16)}}`));

// Text only ever becomes text nodes and attribute values.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) element.append(child instanceof Node ? child : printable(child));
  }
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const replace = (element, ...children) => (element.replaceChildren(), fill(element, {}, children));

const list = lines => lines.length > 0 && html("ul", {}, lines.map(line => html("li", {}, line)));
const facts = rows => html("dl", { class: "facts" }, rows
  .filter(([, value]) => value != null && value !== "")
  .map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
const swatch = (colour, ...text) => html("span", {}, html("i", { style: `background:${colour}` }), text);

// `choices` are pairs of a value and its text.
function picker(label, choices, chosen, onPick) {
  const options = choices.map(([value, text]) => html("option", { selected: value === chosen ? "" : null }, text));
  const onchange = event => onPick(choices[event.target.selectedIndex][0]);
  return html("label", {}, label, html("select", { onchange }, options));
}
const metricChoices = names => names.map(name => [name, metricName(name)]);
const metricName = name => (name === "task-clock" ? "CPU" : name);

const pictures = new Map();

// Gives the function that draws into `element` at its present width.
function responsive(element, draw) {
  pictures.set(element, () => element.clientWidth > 0 && draw(element.clientWidth));
  return pictures.get(element);
}
const drawPictures = () => pictures.forEach((draw, element) => (element.isConnected ? draw() : pictures.delete(element)));

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const integer = value => GROUPED.format(value);
const digits = value => (value === 0 ? "0" : value >= 99.95 ? value.toFixed(0) : value.toPrecision(value < 0.1 ? 2 : 3));

function scaled(value, units) {
  const steps = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log10(value / 0.9995) / 3)));
  return digits(value / 1000 ** steps) + units[steps];
}
const duration = ns => (ns >= 10 && ns < 999.5 ? `${ns.toFixed(0)} ns` : scaled(ns, [" ns", " µs", " ms", " s"]));
const quantity = value =>
  value >= 999999.5 ? scaled(value / 1e6, ["M", "G", "T", "P", "E"])
  : value >= 99.95 || Number.isInteger(value) ? integer(value) : digits(value);
const percent = share =>
  share === 0 ? "0%" : share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(share < 0.0995 ? 1 : 0)}%`;
// JSON has no infinity, so a rise from 0 arrives as null.
const signed = share => (share == null ? "new" : share === 0 ? "0%" : (share > 0 ? "+" : "−") + percent(Math.abs(share)));
const formatOf = name => (DURATIONS.includes(name) ? duration : quantity);
const ratioFormat = ratio => (ratio.unit === "percent" ? value => percent(value / 100) : digits);

function evaluate(ratio, valueOf) {
  const sum = terms => terms.reduce((total, term) => total + (valueOf(term.metric) ?? NaN) * term.factor, 0);
  const scale = { plain: 1, percent: 100, "per-thousand": 1000 }[ratio.unit];
  const value = (Math.max(0, sum(ratio.numerator)) / sum(ratio.denominator)) * scale;
  return Number.isFinite(value) ? value : null;
}

// A scope's cost for each of `count` units: exact, with its margin, or as a range alone.
function figure(side, scope, name, count = 1) {
  const metric = scope.metrics[name], format = formatOf(name);
  if (!metric || !count) return { text: ABSENT };
  const value = metric.total / count;
  if (metric.uncertain) {
    return { value, text: `${format(metric.low / count)}–${format(metric.high / count)}`, style: "doubt" };
  }
  const error = Math.max(metric.total - metric.low, metric.high - metric.total) / metric.total;
  const margin = error > 0 ? ` ±${Math.ceil(error * 100 - 1e-9)}%` : "";
  return { value, text: (margin || side.scaled.includes(name) ? "~" : "") + format(value) + margin };
}

// About `count` round numbers from 0 that reach `most`.
function roundSteps(most, count) {
  const rough = (most || 1) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => power * factor >= rough);
  return Array.from({ length: Math.ceil((most || 1) / step - 1e-9) + 1 }, (_, at) => at * step);
}
const withoutZeros = text => text.replace(/(\.\d*?)0+(?!\d)/, "$1").replace(/\.(?!\d)/, "");
