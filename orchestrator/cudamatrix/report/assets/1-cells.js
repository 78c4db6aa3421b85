// The scripts here are joined into one module, in the order of their names.
// Text reaches the page only through element(), so nothing in a log or a name is ever markup.

const data = JSON.parse(document.getElementById("data").textContent);
const ABSENT = "-";
data.axes.forEach((axis, place) => (axis.place = place));
const [BUILD, PLATFORM, TOOLKIT, CMAKE, HINTS, ...OPTIONAL] = data.axes;

const cells = data.rows.map((row) => {
  const values = row.map((place) => data.pool[place]);
  const cell = { values }; // null for an axis that the cell does not have
  data.fields.forEach((field, place) => (cell[field] = values[data.axes.length + place]));
  cell.axes = data.axes.filter((axis) => values[axis.place] !== null);
  cell.id = cell.axes.map((axis) => (axis.optional ? `${axis.name}=` : "") + values[axis.place]).join("/");
  return cell;
});
const valueOf = (cell, axis) => cell.values[axis.place] ?? ABSENT;
const lines = (text) => (text ? text.split("\n") : []);
const cellsById = new Map(cells.map((cell) => [cell.id, cell]));

function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) groups.get(key(item))?.push(item) ?? groups.set(key(item), [item]);
  return groups;
}

/** The groups of an axis, in the order of that axis. */
function along(axis, items) {
  const groups = groupBy(items, (cell) => valueOf(cell, axis));
  return axis.values.filter((value) => groups.has(value)).map((value) => [value, groups.get(value)]);
}

/** Draws `size` items into `parent` now, and returns a button that draws the next ones. */
function paged(parent, items, size, draw) {
  const button = element("button", { type: "button" });
  let drawn = 0;
  button.onclick = () => {
    parent.append(...items.slice(drawn, (drawn += size)).map(draw));
    button.textContent = `Show more (${(items.length - drawn).toLocaleString()} rows left)`;
    button.hidden = drawn >= items.length;
  };
  button.onclick();
  return button;
}

const address = (query) => `#${query.toString().replaceAll("%2F", "/")}`;
const cellAddress = (cell) => address(new URLSearchParams({ cell: cell.id }));
const sign = (cell) => element("span", { class: `mark ${cell.status}`, "aria-hidden": true });
