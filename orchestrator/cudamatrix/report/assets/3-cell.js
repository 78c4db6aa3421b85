// One cell in full.

const dialog = document.querySelector("dialog");

function openCell(cell) {
  const close = element("button", { type: "button", autofocus: "" }, "Close");
  close.onclick = () => dialog.close();
  const cause = Object.hasOwn(data.causes, cell.cause) ? data.causes[cell.cause] : {};
  const ran = cell.status !== "SKIP";
  dialog.replaceChildren(
    element("div", { class: "line" }, sign(cell), element("h2", { id: "cell-title" }, cell.id), close),
    element("p", {}, element("b", {}, cell.description), cell.mixed && element("span", { class: "tag bad" }, "mixed toolkits")),
    element("p", { class: "muted" }, ran && factsOf(cell)),
    ...part("Since the baseline", block(cell.account)),
    ...part(["SKIP", "ERROR"].includes(cell.status) ? "Reason" : "Its [[expect]] rule", prose(cell.reason)),
    ...part("Excerpt", block([cell.command && `$ ${cell.command}`, cell.excerpt].filter(Boolean).join("\n"))),
    ...part("Cause", prose(cause.meaning), prose(cause.fix)),
    ...part("Files really used", cell.found ? foundTable(cell) : ran && prose("No toolkit file was seen in use.")),
    ...part("Rerun", ran && rerunLine(cell)),
    ...part("Artifacts", ...cell.artifacts.split("\n").map((path) => fileLink(path, path))),
    ...part("Log", logBlock(cell), fileLink(cell.log, "The whole log, beside results.json")),
  );
  if (!dialog.open) dialog.showModal();
  dialog.querySelector(".log")?.scrollTo(0, 1e9);
}

const part = (title, ...nodes) => (nodes.some(Boolean) ? [element("h3", {}, title), ...nodes.filter(Boolean)] : []);
const block = (text) => text && element("pre", {}, text);
const prose = (text) =>
  text && element("p", {}, ...text.split("`").map((piece, place) => (place % 2 ? element("code", {}, piece) : piece)));

function factsOf(cell) {
  const caveats = cell.caveats.split(" ").map((caveat) => caveat && `${caveat}: ${data.caveats[caveat]}`);
  const versions = [cell.toolkitVersion && `CUDA ${cell.toolkitVersion}`, cell.cmakeVersion && `CMake ${cell.cmakeVersion}`];
  return [...versions, cell.time, ...caveats].filter(Boolean).join(" · ");
}

function foundTable(cell) {
  const rows = cell.found.split("\n").map((line) => {
    const [name, realpath, path, via, toolkit] = line.split("\t");
    const alias = path !== realpath && element("small", { class: "muted" }, "as ", element("code", {}, path));
    const place = element("td", {}, element("code", {}, realpath), alias);
    return element("tr", {}, element("th", { scope: "row" }, name), place, element("td", {}, via), element("td", {}, toolkit));
  });
  const head = element("tr", {}, ...["File", "Real path", "Via", "Toolkit"].map((title) => element("th", {}, title)));
  return element("table", { class: "rows" }, element("thead", {}, head), element("tbody", {}, ...rows));
}

function rerunLine(cell) {
  const selectors = AXES.map((axis) => data.selectors[axis][data.axes[axis].indexOf(cell[axis])]);
  const command = block([data.rerun, ...selectors].join(" "));
  const copy = element("button", { type: "button" }, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(command); // for where the browser keeps the clipboard from a local file
    await navigator.clipboard?.writeText(command.textContent);
    copy.textContent = "Copied";
  };
  return element("div", { class: "line" }, command, copy);
}

function logBlock(cell) {
  if (cell.logText === null) return cell.log && prose("This report does not carry the log.");
  return element("pre", { class: "log", tabindex: 0, "aria-label": "Log" }, cell.logText || "(empty)");
}

function fileLink(path, text) {
  if (!path || path.split("/").some((name) => name === ".." || name === "")) return null;
  const href = `${data.logRoot}/${path}`.split("/").map(encodeURIComponent).join("/");
  return element("p", {}, element("a", { href }, text));
}
