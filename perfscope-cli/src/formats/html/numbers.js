// Numbers on charts, written as the library's `report::format` writes them. A test holds the two together.

const ABSENT = "-";
const DURATIONS = ["time", "task-clock", "blocked", "latency"];
const SIZES = ["alloc-bytes", "freed-bytes", "kept-bytes", "peak-memory"];

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const integer = value => GROUPED.format(value);
// Each is a limit, and the decimals that a value below it gets.
const DECIMALS = [[0.0001, 6], [0.001, 5], [0.01, 4], [0.1, 3], [9.995, 2], [99.95, 1], [Infinity, 0]];
const digits = value =>
  (value === 0 ? "0" : value < 0.00001 ? "<0.00001" : value.toFixed(DECIMALS.find(([limit]) => value < limit)[1]));

function scaled(value, units) {
  const steps = Math.min(units.length - 1, Math.max(0, Math.floor(Math.log10(value / 0.9995) / 3)));
  return digits(value / 1000 ** steps) + units[steps];
}
const isWhole = value => value < 999.5 && (value >= 10 || Number.isInteger(value));
const duration = ns =>
  (isWhole(ns) ? `${ns.toFixed(0)} ns` : ns >= 999.5e9 ? `${integer(ns / 1e9)} s` : scaled(ns, [" ns", " µs", " ms", " s"]));
const bytes = value => (isWhole(value) ? `${value.toFixed(0)} B` : scaled(value, [" B", " kB", " MB", " GB", " TB", " PB"]));
const quantity = value =>
  (value >= 999999.5 ? scaled(value / 1e6, ["M", "G", "T", "P", "E"]) : value >= 99.95 ? integer(value) : digits(value));
const percent = share =>
  (share === 0 ? "0%" : share < 0.001 ? "<0.1%" : `${(share * 100).toFixed(share < 0.0995 ? 1 : 0)}%`);
const formatOf = name => (DURATIONS.includes(name) ? duration : SIZES.includes(name) ? bytes : name === "samples" ? integer : quantity);
const ratioFormat = ratio => (ratio.unit === "percent" ? value => percent(value / 100) : quantity);

function evaluate(ratio, valueOf) {
  const sum = terms => terms.reduce((total, term) => total + (valueOf(term.metric) ?? NaN) * term.factor, 0);
  const scale = { plain: 1, percent: 100, "per-thousand": 1000 }[ratio.unit];
  const value = (Math.max(0, sum(ratio.numerator)) / sum(ratio.denominator)) * scale;
  return Number.isFinite(value) ? value : null;
}

// About `count` round numbers from 0 that reach `most`.
function roundSteps(most, count) {
  const rough = (most || 1) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => power * factor >= rough);
  return Array.from({ length: Math.ceil((most || 1) / step - 1e-9) + 1 }, (_, at) => at * step);
}
const withoutZeros = text => text.replace(/(\.\d*?)0+(?!\d)/, "$1").replace(/\.(?!\d)/, "");
