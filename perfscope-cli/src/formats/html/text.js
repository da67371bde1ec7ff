// Building elements.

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
const METRIC_NAMES = {
  time: "elapsed time", "task-clock": "CPU time", blocked: "time blocked", allocs: "allocations",
  "alloc-bytes": "bytes allocated", "freed-bytes": "bytes freed", "kept-bytes": "bytes kept",
};
const metricName = name => (Object.hasOwn(METRIC_NAMES, name) ? METRIC_NAMES[name] : name);

const explanation = (...text) => html("p", { class: "soft explanation" }, text);
// A heading with its controls, and under it a sentence that tells what follows.
const titled = (tag, title, controls, ...text) =>
  [html("div", { class: "bar" }, html(tag, {}, title), controls), text.length > 0 && explanation(text)];

// What the reader has chosen. It outlasts every redrawing, and a change of side.
const state = { unit: "call", filter: "", sorts: {}, zoom: [], series: { step: 0 } };

const pictures = new Map();

// Gives the function that draws into `element` at its present width.
function responsive(element, draw) {
  pictures.set(element, () => element.clientWidth > 0 && draw(element.clientWidth));
  return pictures.get(element);
}
const drawPictures = () => pictures.forEach((draw, element) => (element.isConnected ? draw() : pictures.delete(element)));
