// Runs within the report, after its own script.

const all = selector => [...document.querySelectorAll(selector)];
const one = selector => document.querySelector(selector);
const texts = selector => all(selector).map(element => element.textContent);
const press = key => document.activeElement.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
const scopeNames = () => texts("#scopes tbody td:first-child").map(name => name.replace(/( [*^!])+$/, ""));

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
  all("#scopes tbody tr").forEach(row => row.focus());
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

  choose(one("#flame select"), "allocs");
  one("#flame button[tabindex='0']").focus();
  press("ArrowDown");
  const inAllocs = one("#flame .status").textContent;
  press("ArrowDown");
  const widthOfParse = () => one("#flame [aria-label='parse']").style.width;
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
  const changes = all("#changes tbody tr").map(row => [...row.cells].map(cell => cell.textContent).join(" "));
  const allocs = all("nav [aria-pressed]").map(button => {
    button.click();
    const column = texts("#scopes th").indexOf("allocs/call");
    return all("#scopes tbody tr")[scopeNames().indexOf("parse")].cells[column].textContent;
  });
  return { changes, allocs };
}

function filtering() {
  const before = scopeNames().length, search = one("#scopes input");
  search.value = " PART99";
  search.dispatchEvent(new Event("input"));
  return [before, scopeNames().length];
}
