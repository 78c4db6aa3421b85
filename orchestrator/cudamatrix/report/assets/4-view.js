// The filters and the open cell are the page's address, so that every view has a link of its own.

const ROWS_AT_ONCE = 200;
const UNEXPECTED = ["FAIL", "UNEXPECTED_PASS", "ERROR"];
const present = (field) => [...new Set(cells.map((cell) => cell[field]))].filter(Boolean);

/** Filter -> its choices, as [value, label]. */
const CHOICES = {
  ...Object.fromEntries(AXES.map((axis) => [axis, data.axes[axis].map((value) => [value, value])])),
  status: [
    ["unexpected", "any unexpected"],
    ...present("status").map((status) => [status, data.statuses[status]]),
    ...present("mixed").map((mixed) => [mixed, "mixed toolkits"]),
  ],
  cause: Object.keys(data.causes).map((cause) => [cause, cause]),
  change: present("change").map((kind) => [kind, data.changes[kind]]),
};

const form = document.getElementById("filters");
const list = document.getElementById("list");
let filters = null;

function passes(cell, name, value) {
  if (name === "status" && value === "unexpected") return UNEXPECTED.includes(cell.status);
  return cell[name] === value || (name === "status" && cell.mixed === value);
}

function drawFilters() {
  for (const [name, choices] of Object.entries(CHOICES)) {
    const options = choices.map(([value, label]) => new Option(label, value));
    const select = element("select", { name }, new Option("all", ""), ...options);
    const label = element("label", {}, name === "cmake" ? "CMake" : name, select);
    label.hidden = choices.length < (AXES.includes(name) ? 2 : 1);
    form.append(label);
  }
  form.append(element("a", { href: "#", id: "clear" }, "Clear filters"));
  form.onchange = ({ target }) => {
    const query = new URLSearchParams(filters);
    query.delete(target.name);
    if (target.value) query.set(target.name, target.value);
    go(query);
  };
}

function showFilters() {
  for (const select of form.querySelectorAll("select")) {
    const values = filters.getAll(select.name);
    select.querySelector("[disabled]")?.remove();
    select.value = values[0] ?? "";
    if (values.length > 1) select.append(element("option", { disabled: "", selected: "" }, values.join(", ")));
    select.classList.toggle("set", values.length > 0);
  }
  document.getElementById("clear").hidden = !filters.toString();
}

function drawList(shown) {
  const body = element("tbody");
  const more = paged(body, shown, ROWS_AT_ONCE, (cell) =>
    element(
      "tr",
      {},
      element("td", {}, sign(cell), " ", element("a", { href: cellAddress(cell) }, element("code", {}, cell.id))),
      element("td", {}, cell.description),
      element("td", { class: "muted" }, cell.time),
    ),
  );
  list.firstChild.textContent = `As a list: ${shown.length.toLocaleString()} of ${cells.length.toLocaleString()} cells`;
  list.lastChild.replaceChildren(element("table", { class: "rows" }, body), more);
  list.open = Boolean(filters.toString());
}

function show() {
  const query = new URLSearchParams(location.hash.slice(1));
  const cell = cellsById.get(query.get("cell"));
  query.delete("cell");
  if (filters?.toString() !== query.toString()) {
    filters = query;
    const set = Object.keys(CHOICES).map((name) => [name, query.getAll(name)]).filter(([, values]) => values.length);
    const shown = cells.filter((each) => set.every(([name, values]) => values.some((value) => passes(each, name, value))));
    showFilters();
    drawGrids(shown);
    drawList(shown);
  }
  if (cell) openCell(cell);
  else dialog.close();
}

function go(query) {
  history.pushState(null, "", address(query));
  show();
}

/** A link to a cell keeps the filters; a link to a view replaces them, and brings the grid into sight. */
function follow(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const query = new URLSearchParams(link.hash.slice(1));
  if (query.has("cell")) return go(new URLSearchParams([...filters, ...query]));
  go(query);
  form.querySelector("label:not([hidden]) select").focus({ preventScroll: true });
  document.getElementById("matrix").scrollIntoView();
}

document.addEventListener("click", follow);
window.addEventListener("hashchange", show);
dialog.addEventListener("close", () => dialog.open || history.replaceState(null, "", address(filters)));
dialog.addEventListener("pointerdown", ({ target, offsetX, offsetY }) => {
  const outside = offsetX < 0 || offsetY < 0 || offsetX > dialog.offsetWidth || offsetY > dialog.offsetHeight;
  if (target === dialog && outside) dialog.close();
});
drawFilters();
show();
