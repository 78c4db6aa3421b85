// A table for each platform: a row for each build and CMake, a column for each toolkit and hints.

const MARKS_AT_ONCE = 4000;

function drawGrids(shown) {
  const platforms = along("platform", shown);
  const grids = platforms.map(([platform, here]) => grid(platform, here, MARKS_AT_ONCE / platforms.length));
  const nothing = element("p", { class: "card" }, "No cell matches these filters.");
  document.getElementById("grids").replaceChildren(...(grids.length ? grids : [nothing]));
}

function grid(platform, here, marks) {
  const toolkits = along("toolkit", here).map(([toolkit, ofToolkit]) => ({
    toolkit,
    fidelities: caveatsOf(ofToolkit, ["assembled", "vendor"]),
    hints: along("hints", ofToolkit).map(([hints]) => hints),
  }));
  // The last column of a toolkit is empty: it takes up whatever width the toolkit's name needs.
  const columns = toolkits.flatMap(({ toolkit, hints }) => [
    ...hints.map((name) => ({ key: `${toolkit}/${name}`, name })),
    {},
  ]);
  const rows = along("build", here).flatMap(([build, ofBuild]) =>
    along("cmake", ofBuild).map(([cmake, members], place) => ({ build, cmake, members, first: !place })),
  );
  const body = element("tbody");
  const more = paged(body, rows, Math.ceil(marks / columns.length), (row) => gridRow(row, columns));
  body.querySelector("a").tabIndex = 0;
  body.onkeydown = moveFocus;
  const name = platform === ABSENT ? "toolkits given as images" : platform;
  const tags = caveatsOf(here, ["emulated", "Wine"]).map((caveat) =>
    element("span", { class: "tag" }, `${caveat}: ${data.caveats[caveat]}`),
  );
  const head = gridHead(toolkits, columns, rows.some((row) => row.cmake !== ABSENT));
  const table = element("table", { class: "grid", "aria-label": name }, head, body);
  return element("div", { class: "card scroll" }, element("h3", {}, name, ...tags), table, more);
}

const caveatsOf = (members, caveats) => caveats.filter((name) => members.some((cell) => cell.caveats.includes(name)));

function gridHead(toolkits, columns, anyCMake) {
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
  const top = element("tr", {}, corner("build"), corner(anyCMake && "CMake"), ...names, corner("passed", "score"));
  return element("thead", {}, top, element("tr", {}, ...hints));
}

function gridRow({ build, cmake, members, first }, columns) {
  const byColumn = new Map(members.map((cell) => [`${cell.toolkit}/${cell.hints}`, cell]));
  const ran = members.filter((cell) => cell.status !== "SKIP").length;
  const passed = members.filter((cell) => cell.status.endsWith("PASS")).length;
  return element(
    "tr",
    { class: first ? "first" : "" },
    element("th", { scope: "row", class: "build" }, first && build),
    element("th", { scope: "row", class: "muted" }, cmake !== ABSENT && cmake),
    ...columns.map(({ key }) => element("td", {}, byColumn.has(key) && mark(byColumn.get(key)))),
    element("td", { class: ran && passed === ran ? "score full" : "score" }, `${passed}/${ran}`),
  );
}

function mark(cell) {
  const label = `${cell.id}\n${cell.description}`;
  const style = `mark ${cell.status} ${cell.change === "moved" ? "regressed" : ""}`;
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
