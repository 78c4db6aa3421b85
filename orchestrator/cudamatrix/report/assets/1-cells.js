// The scripts here are joined into one module, in the order of their names.
// Text reaches the page only through element(), so nothing in a log or a name is ever markup.

const data = JSON.parse(document.getElementById("data").textContent);
const AXES = Object.keys(data.axes);
const ABSENT = "-";

const cells = data.rows.map((row) => {
  const cell = {};
  data.fields.forEach((field, place) => (cell[field] = data.pool[row[place]]));
  cell.id = AXES.map((axis) => cell[axis]).join("/");
  return cell;
});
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
  const groups = groupBy(items, (cell) => cell[axis]);
  return data.axes[axis].filter((value) => groups.has(value)).map((value) => [value, groups.get(value)]);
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
