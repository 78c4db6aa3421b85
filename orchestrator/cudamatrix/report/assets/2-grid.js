// A table for each platform: a column for each toolkit and hints, and a row for all the other axes.

const MARKS_AT_ONCE = 4000;

function drawGrids(shown) {
  const platforms = along(PLATFORM, shown);
  const grids = platforms.map(([platform, here]) => grid(platform, here, MARKS_AT_ONCE / platforms.length));
  const nothing = element("p", { class: "card" }, "No cell matches these filters.");
  document.getElementById("grids").replaceChildren(...(grids.length ? grids : [nothing]));
}

function grid(platform, here, marks) {
  const toolkits = along(TOOLKIT, here).map(([toolkit, ofToolkit]) => ({
    toolkit,
    fidelities: caveatsOf(ofToolkit, ["assembled", "vendor"]),
    hints: along(HINTS, ofToolkit).map(([hints]) => hints),
  }));
  // The last column of a toolkit is empty: it takes up whatever width the toolkit's name needs.
  const columns = toolkits.flatMap(({ toolkit, hints }) => [
    ...hints.map((name) => ({ key: `${toolkit}/${name}`, name })),
    {},
  ]);
  // An optional axis with one value here goes in the title.
  const varied = OPTIONAL.filter((axis) => along(axis, here).length > 1);
  const fixed = OPTIONAL.filter((axis) => !varied.includes(axis) && here[0].axes.includes(axis));
  const labelled = here.some((cell) => valueOf(cell, CMAKE) !== ABSENT) ? [CMAKE, ...varied] : varied;
  const rows = along(BUILD, here).flatMap(([build, ofBuild]) =>
    rowsAlong(labelled, ofBuild).map((row, place) => ({ build, ...row, first: !place })),
  );
  const body = element("tbody");
  const more = paged(body, rows, Math.ceil(marks / columns.length), (row) => gridRow(row, columns));
  body.querySelector("a").tabIndex = 0;
  body.onkeydown = moveFocus;
  const name = platform === ABSENT ? "toolkits given as images" : platform;
  const tags = caveatsOf(here, ["emulated", "Wine", "simulated"]).map((caveat) =>
    element("span", { class: "tag" }, `${caveat}: ${data.caveats[caveat]}`),
  );
  const values = fixed.map((axis) => element("span", { class: "muted" }, `${axis.title} ${valueOf(here[0], axis)}`));
  const head = gridHead(toolkits, columns, labelled);
  const table = element("table", { class: "grid", "aria-label": name }, head, body);
  return element("div", { class: "card scroll" }, element("h3", {}, name, ...values, ...tags), table, more);
}

const label = (axis, value) => (axis === CMAKE && value === ABSENT ? "" : value);

/** A row for each combination of these axes' values that some cell has. */
function rowsAlong([axis, ...inner], members) {
  if (!axis) return [{ labels: [], members }];
  return along(axis, members).flatMap(([value, here]) =>
    rowsAlong(inner, here).map((row, place) => ({ ...row, labels: [{ value: label(axis, value), repeated: place > 0 }, ...row.labels] })),
  );
}

const caveatsOf = (members, caveats) => caveats.filter((name) => members.some((cell) => cell.caveats.includes(name)));

function gridHead(toolkits, columns, labelled) {
  const corner = (text, style = "") => element("th", { rowspan: 2, scope: "col", class: `muted ${style}` }, text);
  const names = toolkits.map(({ toolkit, fidelities, hints }) =>
    element(
      "th",
      { colspan: hints.length + 1, scope: "colgroup", class: "toolkit" },
      toolkit,
      element("small", {}, fidelities.join(", ")),
    ),
  );
  const hints = columns.map(({ name }) =>
    name ? element("th", { scope: "col", class: "hints" }, element("span", {}, name)) : element("td", { class: "gap" }),
  );
  const titles = [BUILD, ...labelled].map((axis) => corner(axis.title));
  const top = element("tr", {}, ...titles, ...names, corner("passed", "score"));
  return element("thead", {}, top, element("tr", {}, ...hints));
}

function gridRow({ build, labels, members, first }, columns) {
  const byColumn = new Map(members.map((cell) => [`${valueOf(cell, TOOLKIT)}/${valueOf(cell, HINTS)}`, cell]));
  const ran = members.filter((cell) => cell.status !== "SKIP").length;
  const passed = members.filter((cell) => cell.status.endsWith("PASS")).length;
  return element(
    "tr",
    { class: first ? "first" : "" },
    element("th", { scope: "row", class: "build" }, first && build),
    ...labels.map(({ value, repeated }) =>
      element("th", { scope: "row", class: repeated ? "muted" : "" }, value),
    ),
    ...columns.map(({ key }) => element("td", {}, byColumn.has(key) && mark(byColumn.get(key)))),
    element("td", { class: ran && passed === ran ? "score full" : "score" }, `${passed}/${ran}`),
  );
}

function mark(cell) {
  const label = `${cell.id}\n${cell.description}`;
  const style = `mark ${cell.status} ${cell.regressed ?? ""}`;
  return element("a", { href: cellAddress(cell), class: style, title: label, "aria-label": label, tabindex: -1 });
}

/** A grid is one stop for the Tab key; the arrows move inside it, over any gaps. */
function moveFocus(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const body = event.currentTarget;
  let slot = event.target.closest("td");
  do slot = body.rows[slot.parentNode.sectionRowIndex + step[0]]?.cells[slot.cellIndex + step[1]];
  while (slot && !slot.querySelector("a"));
  if (!slot) return;
  body.querySelector("a[tabindex='0']").tabIndex = -1;
  slot.firstChild.tabIndex = 0;
  slot.firstChild.focus();
}
