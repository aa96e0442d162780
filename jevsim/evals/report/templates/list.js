// The list of checks and the window that opens one. The page inlines this after the other scripts.

const byId = (id) => document.getElementById(id);
const { list, judges } = JSON.parse(byId("check-data").textContent);
const PAGE_SIZE = 25;
const MOST_PRINTED = 1000;
// A metadata field with more values than this is no use as a menu. Searching finds its values.
const MOST_VALUES = 200;
const STATUSES = ["pass", "fail", "review", "skipped", "error"];
const FILTERS = ["search", "show", "rubric", "status", "field", "value", "selection"];
const MENUS = ["show", "rubric", "status", "field", "value", "sort"];

const dialog = byId("check");
const metadataValues = valuesByField();
let state = {};
// The checks that the state lets through, and the filters and order that they were found for.
let shown = [];
let shownFor = null;

function valuesByField() {
  const found = new Map();
  for (const { metadata = {} } of list.cases) {
    for (const [field, value] of Object.entries(metadata)) {
      if (!found.has(field)) found.set(field, new Set());
      if (value && found.get(field).size <= MOST_VALUES) found.get(field).add(value);
    }
  }
  return new Map([...found].filter(([, values]) => values.size <= MOST_VALUES));
}

// Gives a menu its [value, words] choices, and hides it if it has only one.
function fillMenu(name, choices) {
  const menu = byId(name);
  menu.replaceChildren(...choices.map(([value, words]) => el("option", { value }, words.slice(0, 80))));
  menu.parentElement.hidden = choices.length < 2;
}

const named = (values) => [...values].map((value) => [value, value]);

function fillMenus() {
  const counted = views(judges).map(([value, words, test]) => [value, words, list.checks.filter(test).length]);
  const telling = counted.filter(([value, , count]) => count && (value !== "unlabelled" || count < list.checks.length));
  fillMenu("show", [["", "All checks"], ...telling.map(([value, words, count]) => [value, `${words} (${count.toLocaleString("en")})`])]);
  fillMenu("rubric", [["", "Any"], ...named(list.rubrics.length > 1 ? list.rubrics.map(({ id }) => id) : [])]);
  const seen = STATUSES.filter((status) => list.checks.some(({ verdicts }) => verdicts.some((v) => v.status === status)));
  fillMenu("status", [["", "Any"], ...named(seen)]);
  fillMenu("field", [["", "Any"], ...named(metadataValues.keys())]);
  fillMenu("sort", orders(list));
}

const keyOf = (check) => ({ case: list.cases[check.case].id, of: list.rubrics[check.rubric].id, repeat: check.repeat });
const CLOSED = { case: "", of: "", repeat: "" };
const pageNumber = () => Math.min(Math.max(Math.trunc(state.page) || 1, 1), Math.ceil(shown.length / PAGE_SIZE) || 1);

function openedCheck() {
  return state.case && list.checks.find((check) => {
    const key = keyOf(check);
    return key.case === state.case && key.of === state.of && (key.repeat ?? 0) === Number(state.repeat ?? 0);
  });
}

// Changes the state, and with it the address. Only a link adds a step to the browser's history.
function change(changes) {
  state = { ...state, ...changes };
  try {
    history.replaceState(null, "", addressOf(state));
  } catch {
    // A sandboxed frame may not change its address. The list works all the same.
  }
  draw();
}

function drawLines(start, count) {
  const lines = shown.slice(start, start + count);
  byId("lines").replaceChildren(...lines.map((check) => drawLine(list, check, judges, addressOf({ ...state, ...keyOf(check) }))));
  byId("range").textContent = lines.length < shown.length
    ? `${(start + 1).toLocaleString("en")} to ${(start + lines.length).toLocaleString("en")} of ${shown.length.toLocaleString("en")}`
    : "";
}

function drawControls() {
  const values = [...(metadataValues.get(state.field) ?? [])].sort(naturally);
  fillMenu("value", [["", "Any"], ...named(values)]);
  for (const name of MENUS) byId(name).value = state[name] ?? "";
  if (byId("search").value !== (state.search ?? "")) byId("search").value = state.search ?? "";
  const all = plural(list.checks.length, "check");
  byId("count").textContent = shown.length === list.checks.length ? all : `${shown.length.toLocaleString("en")} of ${all}`;
  byId("selection").textContent = state.selection ?? "";
  byId("clear").hidden = !FILTERS.some((name) => state[name]);
  byId("csv").disabled = byId("jsonl").disabled = !shown.length;
  byId("pages").hidden = shown.length <= PAGE_SIZE;
  byId("earlier").disabled = pageNumber() === 1;
  byId("later").disabled = pageNumber() * PAGE_SIZE >= shown.length;
}

function drawDialog(check) {
  const place = shown.indexOf(check);
  byId("check-title").replaceChildren(...titleOf(list, check));
  byId("place").textContent = place < 0 ? "" : `${(place + 1).toLocaleString("en")} of ${shown.length.toLocaleString("en")}`;
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place < 0 || place === shown.length - 1;
  byId("copy").textContent = "Copy link";
  const body = byId("check-body");
  body.replaceChildren(el("div", {}, drawWholeCheck(list, check, judges)));
  if (!dialog.open) dialog.showModal();
  body.scrollTop = 0;
  body.focus();
  byId("to-reply").hidden = !body.querySelector(".judged");
}

function draw() {
  const wanted = JSON.stringify([...FILTERS, "sort"].map((name) => state[name] || ""));
  if (wanted !== shownFor) shown = shownChecks(list, judges, state);
  shownFor = wanted;
  drawControls();
  drawLines((pageNumber() - 1) * PAGE_SIZE, PAGE_SIZE);
  const check = openedCheck();
  byId("absent").hidden = !state.case || Boolean(check);
  if (check) drawDialog(check);
  else dialog.close();
}

// Opens the check that is `step` places on in the list, and turns to its page.
function move(step) {
  const from = shown.indexOf(openedCheck());
  const check = from >= 0 && shown[from + step];
  if (check) change({ ...keyOf(check), page: Math.floor((from + step) / PAGE_SIZE) + 1 });
}

// Closes the check, and leaves the keyboard on its line.
function closeCheck() {
  const place = shown.indexOf(openedCheck());
  change(CLOSED);
  byId("lines").children[place % PAGE_SIZE]?.firstChild.focus();
}

function turnTo(page) {
  change({ page });
  byId("checks").scrollIntoView();
}

// Takes the state from the address, after a link, the Back button or on opening the page.
function followAddress() {
  const wasOpen = dialog.open;
  state = readState();
  // A plain "#figures" is a place on the page, and no state.
  if (!location.hash.includes("=")) state = {};
  draw();
  if (location.hash.includes("=") && !dialog.open && !wasOpen) {
    byId("checks").scrollIntoView();
    byId("checks").focus({ preventScroll: true });
  }
}

async function copyLink() {
  const link = location.href.split("#")[0] + addressOf(keyOf(openedCheck()));
  try {
    await navigator.clipboard.writeText(link);
    byId("copy").textContent = "Copied";
  } catch {
    prompt("Copy this link:", link);
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const line = event.target.closest("#lines li");
  const inDialog = { ArrowRight: () => move(1), j: () => move(1), ArrowLeft: () => move(-1), k: () => move(-1) };
  const inList = line && {
    ArrowDown: () => line.nextSibling?.firstChild.focus(),
    ArrowUp: () => line.previousSibling?.firstChild.focus(),
  };
  const action = (dialog.open ? inDialog : { "/": () => byId("search").focus(), ...inList })[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function listen() {
  byId("search").oninput = (event) => change({ search: event.target.value, page: "" });
  for (const name of MENUS) {
    byId(name).onchange = (event) => change({ [name]: event.target.value, page: "", ...(name === "field" && { value: "" }) });
  }
  byId("clear").onclick = () => {
    change({ ...Object.fromEntries(FILTERS.map((name) => [name, ""])), page: "" });
    byId("checks").focus({ preventScroll: true });
  };
  for (const format of ["csv", "jsonl"]) byId(format).onclick = () => exportChecks(list, shown, judges, format);
  byId("earlier").onclick = () => turnTo(pageNumber() - 1);
  byId("later").onclick = () => turnTo(pageNumber() + 1);
  byId("previous").onclick = () => move(-1);
  byId("next").onclick = () => move(1);
  byId("copy").onclick = copyLink;
  byId("to-reply").onclick = () => (dialog.querySelector(".judged mark") ?? dialog.querySelector(".judged")).scrollIntoView({ block: "center" });
  byId("close").onclick = closeCheck;
  dialog.oncancel = (event) => {
    event.preventDefault();
    closeCheck();
  };
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followAddress);
  // A link to the address that the page already has changes nothing, yet should show the list.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.getAttribute("href") === location.hash) followAddress();
  });
  addEventListener("beforeprint", () => drawLines(0, MOST_PRINTED));
  addEventListener("afterprint", () => drawLines((pageNumber() - 1) * PAGE_SIZE, PAGE_SIZE));
}

fillMenus();
listen();
byId("explorer").hidden = false;
followAddress();
