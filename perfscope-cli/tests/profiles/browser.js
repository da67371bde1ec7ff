// Runs within the report, after its own script.

const all = selector => [...document.querySelectorAll(selector)];
const one = selector => document.querySelector(selector);
const texts = selector => all(selector).map(element => element.textContent);
const press = key => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const scopeNames = () => texts("#scopes [role=grid] tbody td:first-child").map(name => name.replace(/ \((async|open|too short|overlap|, )+\)$/, ""));

// A page without a window gets no focus events of its own.
const focusOnly = HTMLElement.prototype.focus;
HTMLElement.prototype.focus = function (...options) {
  focusOnly.apply(this, options);
  this.dispatchEvent(new FocusEvent("focus"));
};

function choose(select, text) {
  select.selectedIndex = [...select.options].findIndex(option => option.text === text);
  select.dispatchEvent(new Event("change"));
}

function report(check) {
  const finish = () => {
    let result;
    try {
      result = check();
    } catch (error) {
      errors.push(error.stack);
    }
    const seen = Object.assign(document.createElement("script"), { id: "seen", type: "application/json" });
    const requests = performance.getEntriesByType("resource").length;
    seen.textContent = JSON.stringify({ result, errors, requests }).replaceAll("<", "\\u003c");
    document.body.append(seen);
  };
  setTimeout(finish, 1000);
}

function names() {
  all("#scopes [role=grid] tbody tr").forEach(row => row.focus());
  return {
    names: scopeNames(),
    title: document.title,
    foreignElements: all("main :is(img, script, a)").length,
    hasControls: /[\x00-\x1f\u202e]/.test(one("main").textContent),
  };
}

function keyboard() {
  const calls = all("#scopes th button").find(button => button.textContent === "calls");
  const [byCalls, reversed] = [0, 1].map(() => (calls.click(), scopeNames()));
  one("#scopes tr[tabindex='0']").focus();
  ["Home", "ArrowDown"].forEach(press);
  const selected = one("#distribution h3").textContent, bars = all("#distribution rect").length;

  choose(one("#flame select"), "allocations");
  one("#flame button[tabindex='0']").focus();
  press("ArrowDown");
  const inAllocs = one("#flame .status").textContent;
  press("ArrowDown");
  const widthOfParse = () => one("#flame [aria-label='parse [u8]']").style.width;
  document.activeElement.click();
  const parse = widthOfParse();
  press("Escape");
  const zoomed = { parse, afterEscape: parseFloat(widthOfParse()) < 100 ? "less" : "same" };

  const backgrounds = [0, 1].map(() => (one("#theme").click(), getComputedStyle(document.body).backgroundColor));
  return { byCalls, reversed, selected, bars, inAllocs, zoomed, backgrounds };
}

function phases() {
  const slider = one("#series input");
  const busyAt = step => {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    const legend = [...one("#series .legend").children].map(entry => entry.textContent.split(" "));
    return legend.filter(([, share]) => share !== "0%").map(([name]) => name);
  };
  return { first: busyAt(0), last: busyAt(slider.max) };
}

function sides() {
  const content = cell => (cell.querySelector("polygon") ? "arrowhead" : cell.textContent);
  const changes = all("#changes tbody tr").map(row => [...row.cells].map(content).join(" "));
  const allocs = all("nav [aria-pressed]").map(button => {
    button.click();
    const column = texts("#scopes [role=grid] th").indexOf("allocs/call");
    return all("#scopes [role=grid] tbody tr")[scopeNames().indexOf("parse")].cells[column].textContent;
  });
  return { changes, allocs };
}

function filtering() {
  const before = scopeNames().length, search = one("#scopes input");
  search.value = " PART99";
  search.dispatchEvent(new Event("input"));
  const matching = scopeNames().length;
  search.value = "no such scope";
  search.dispatchEvent(new Event("input"));
  return [before, matching, one("#scopes .empty").hidden];
}

function simulated() {
  return {
    costliest: scopeNames()[0],
    flame: one("#flame select").selectedOptions[0].text,
    bars: all("#distribution rect").length,
    isLabelled: one("main").textContent.includes("Simulated by Valgrind"),
    hasDuration: /\d (ns|µs|ms|s)\b|NaN|undefined/.test(one("main").innerText),
  };
}

function slowest() {
  const notes = all("#scopes [role=grid] tbody tr").flatMap(row => (row.focus(), texts("#slowest td:last-child")));
  return { ...names(), notes, marks: all("#series rect.slow").length };
}

function inside() {
  const column = (within, table, at) => texts(`${within} [aria-label='${table}'] tbody td:nth-child(${at})`);
  const functions = column("#inside", "Functions", 1);
  all("#inside [aria-label='Functions'] tbody tr")[1].focus();
  const source = column("#inside", "Source lines", 5), outside = column("#outside", "Functions", 1)[1];
  return { ...names(), functions, source, outside, flame: one("#flame [aria-label='with_markup']").textContent };
}

function keptChoices() {
  const search = () => one("#scopes input"), sortedBy = () => one("#scopes th[aria-sort]").textContent;
  search().value = "Key::steady";
  search().dispatchEvent(new Event("input"));
  all("#scopes th button").find(button => button.textContent === "time/call").click();
  one("#flame [aria-label='parse [u8]']").click();
  choose(one("#scopes select"), "in total");
  choose(one("#flame select"), "elapsed time");
  one("nav [aria-pressed]").click();
  return { names: scopeNames(), filter: search().value, sortedBy: sortedBy(), zoomed: one("#flame [aria-label='parse [u8]']").style.width };
}

function agreement() {
  const cellOf = (table, isRow, title) =>
    all(`${table} tbody tr`).find(isRow).cells[texts(`${table} th`).indexOf(title)].textContent;
  const compared = (metric, side) =>
    cellOf("[aria-label=Changes]", row => row.cells[0].textContent === "enforce" && row.cells[1].textContent === metric, side);
  choose(one("#changes select"), "everything");
  const pairs = all("nav [aria-pressed]").flatMap((button, at) => {
    button.click();
    return [["time/call", "time/call"], ["instructions/call", "instr/call"], ["IPC", "IPC"]].map(([metric, title]) =>
      [compared(metric, "AB"[at]), cellOf("[aria-label=Scopes]", row => row.cells[0].textContent === "enforce", title)]);
  });
  one("#flame [aria-label=enforce]").focus();
  const table = one("[aria-label=Scopes]"), name = table.querySelector("td"), left = name.getBoundingClientRect().left;
  table.parentNode.style.width = "400px";
  table.parentNode.scrollLeft = 300;
  return {
    pairs,
    title: one("h1").textContent,
    status: one("#flame .status").textContent,
    keyStays: one("#flame .legend").textContent.includes("more CPU time in B"),
    percentiles: texts("#distribution svg text").filter(text => text.includes(" p")),
    nameStays: table.parentNode.scrollLeft > 0 && name.getBoundingClientRect().left === left,
    unexplained: all("section h2").filter(heading => !heading.closest("section").querySelector(".explanation")).length,
  };
}

const NUMBERS = [0, 3e-7, 0.00031, 0.042, 0.42, 3, 7.126, 42.4, 99.96, 480, 999.6, 2210.4, 999999.7, 1.71e9, 7.2e12];
const numbers = () => NUMBERS.map(value => [value, ...[duration, bytes, quantity, percent].map(format => format(value))]);
