// A table that sorts by any column.

// A column is { title, id, cell(row) }, and a cell is { text, value, style, title }. A row's `parts`
// stay under it. One row at a time is in the tab order, and arrow keys move between them.
function sortableTable(label, columns, rows, { sortBy, onSelect, empty }) {
  const built = new Map(), body = html("tbody"), nothing = html("p", { class: "soft empty" }, empty);
  const idOf = column => column.id ?? column.title, kept = state.sorts[label];
  const keptColumn = columns.findIndex(column => idOf(column) === kept?.id);
  let order = keptColumn < 0 ? { column: sortBy, sign: -1 } : { column: keptColumn, sign: kept.sign };
  let isShown = () => true, selected = null;

  const cellOf = (row, at) => ((row.cells ??= [])[at] ??= columns[at].cell(row));
  function element(row, isPart) {
    if (!built.has(row)) {
      const cells = columns.map((_, at) => cellOf(row, at));
      built.set(row, html("tr", { class: isPart ? "part" : null, tabindex: -1, onfocus: () => select(row) },
        cells.map(({ text, style, title }) => html("td", { class: style, title: title && printable(title) }, text))));
    }
    return built.get(row);
  }
  function select(row) {
    if (row === selected) return;
    built.get(selected)?.removeAttribute("aria-selected");
    built.get((selected = row)).setAttribute("aria-selected", "true");
    placeTabStop();
    onSelect?.(row);
  }
  function placeTabStop() {
    body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    const chosen = built.get(selected);
    (chosen?.parentNode === body ? chosen : body.firstChild)?.setAttribute("tabindex", 0);
  }
  // What is absent goes last either way.
  function sorted(some) {
    if (order.column == null) return some;
    return [...some].sort((...pair) => {
      const [a, b] = pair.map(row => cellOf(row, order.column).value);
      return (a == null) - (b == null) || order.sign * ((a > b) - (a < b));
    });
  }
  function draw() {
    built.forEach(row => row.setAttribute("tabindex", -1));
    replace(body, sorted(rows).map(row => {
      const parts = sorted(row.parts ?? []).filter(isShown);
      return (isShown(row) || parts.length > 0) && [element(row, false), parts.map(part => element(part, true))];
    }));
    nothing.hidden = body.children.length > 0;
    headers.forEach((header, at) => (at === order.column
      ? header.setAttribute("aria-sort", order.sign < 0 ? "descending" : "ascending")
      : header.removeAttribute("aria-sort")));
    placeTabStop();
  }
  const headers = columns.map((column, at) => {
    const onclick = () => {
      order = { column: at, sign: at === order.column ? -order.sign : column.isText ? 1 : -1 };
      state.sorts[label] = { id: idOf(column), sign: order.sign };
      draw();
    };
    return html("th", { scope: "col", class: column.isCentred ? "centre" : column.isText ? "left" : null }, html("button", { onclick }, column.title));
  });
  body.addEventListener("keydown", event => {
    const row = event.target;
    const moves = { ArrowDown: row.nextSibling, ArrowUp: row.previousSibling, Home: body.firstChild, End: body.lastChild };
    if (!(event.key in moves)) return;
    event.preventDefault();
    moves[event.key]?.focus();
  });
  draw();
  return {
    element: html("div", { class: "scroll" },
      html("table", { role: "grid", "aria-label": label }, html("thead", {}, html("tr", {}, headers)), body), nothing),
    filter: wanted => ((isShown = wanted), draw()),
    select: isWanted => {
      const shown = [...built.keys()], row = shown.find(isWanted) ?? shown.find(each => built.get(each) === body.firstChild);
      if (row) select(row);
    },
  };
}

const nameCell = (text, title) => ({ text, title, value: text.toLowerCase(), style: "name" });
const shareBar = share => html("span", { class: "share", style: `--share:${100 * share}%` });
const countCell = value => (value == null ? { text: ABSENT } : { value, text: integer(value) });
