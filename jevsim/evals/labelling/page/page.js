// The page's state, requests and keys. The server decides what may be seen.

import { chip, drawCheck, drawChoices, drawDone, drawRevealed, drawReview, el, keyedChoices, markMatches } from "./draw.js";

const $ = (id) => document.getElementById(id);
const start = await (await fetch("start")).json();
// Each tab remembers its own reviewer, until the command is started for another.
const storeKey = `${start.queue} ${start.reviewer}`;
const me = JSON.parse(sessionStorage.getItem(storeKey)) ?? { reviewer: start.reviewer, secondOpinion: false };

let view = null; // The server's last answer, unless Review is showing.
let tour = null; // The list that a check was opened from, as { keys, place, reveal }.
let verdictsShown = false;
let busy = false;
let requests = Promise.resolve();
const labelTimes = [];

// Requests go one after another, so that a note is saved before the move that follows it.
function post(path, fields) {
  const body = JSON.stringify({ queue: start.queue, ...me, ...fields }, (_, value) =>
    typeof value === "string" ? value.toWellFormed?.() ?? value : value);
  const send = async () => {
    const headers = { "content-type": "application/json" };
    const response = await fetch(path, { method: "POST", headers, body, keepalive: true }).catch(() => {
      throw new Error("jevsim is not answering. Start “jevsim label” again, and carry on here.");
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    return answer;
  };
  return (requests = requests.then(send, send));
}

// While one step is under way no other starts, so a key never labels a case that is yet to show.
async function step(work, failure = "") {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    await work();
  } catch (error) {
    complain(failure + error.message);
  } finally {
    document.body.ariaBusy = busy = false;
  }
}

function complain(message) {
  $("notices").replaceChildren(el("p", { class: "notice error" }, message));
}

function showStatus({ tally, mine, notices }, reviewing) {
  const done = me.secondOpinion ? mine : tally.labelled;
  Object.assign($("progress"), { max: tally.total, value: done });
  $("count").replaceChildren(el("b", {}, String(done)), ` of ${tally.total}`, el("span", {}, timeLeft(tally.total - done)));
  // A count that rose with a second opinion would give the first away.
  Object.assign($("disputed"), { hidden: !tally.disputed || (me.secondOpinion && !reviewing), textContent: tally.disputed });
  $("to-settings").textContent = me.reviewer + (me.secondOpinion ? " · second opinion" : "");
  $("to-label").ariaCurrent = reviewing ? null : "page";
  $("to-review").ariaCurrent = reviewing ? "page" : null;
  $("notices").replaceChildren(...notices.map((text) => el("p", { class: "notice" }, text)));
  document.title = `${done} of ${tally.total} · ${start.name}`;
}

function timeLeft(left) {
  // The median, so that a break does not count.
  const gaps = labelTimes.slice(1).map((time, i) => time - labelTimes[i]).slice(-20).sort((a, b) => a - b);
  if (gaps.length < 4 || !left) return "";
  return ` · about ${Math.ceil((gaps[gaps.length >> 1] * left) / 60000)} min left`;
}

function show(answer) {
  const { check } = answer;
  const same = check && String(view?.check?.key) === String(check.key);
  // Where rubrics are mixed, it is easy to answer the last case's question.
  const newRubric = view?.check && view.check.key[1] !== check?.key[1];
  view = answer;
  showStatus(answer, Boolean(tour));
  $("controls").hidden = !check;
  if (!check) {
    const second = () => setReviewer(me.reviewer, true);
    $("main").replaceChildren(drawDone(answer, start.command, { review, second, back: () => move(-1) }));
    return;
  }
  if (!same) {
    $("main").replaceChildren(drawCheck(check, newRubric));
    $("main").scrollTop = 0;
    $("note").value = check.note;
  }
  $("revealed").replaceChildren(...drawRevealed(check, me.reviewer));
  $("choices").replaceChildren(...drawChoices(check, clickChoice));
  $("back").disabled = !tour && !answer.back;
  $("forward").disabled = !tour && !check.label;
  $("reveal").disabled = !check.label || Boolean(check.verdict);
  if (!same) scrollablePanes()[0]?.focus({ preventScroll: true });
}

const scrollablePanes = () =>
  [...document.querySelectorAll("main, .pane")].filter((pane) => pane.scrollHeight > pane.clientHeight);

function switchPane() {
  const panes = scrollablePanes();
  panes[(panes.indexOf(document.activeElement) + 1) % panes.length]?.focus();
}

async function saveNote() {
  const check = view?.check;
  const note = $("note").value.trim();
  if (!check || note === check.note) return;
  await post("save", { key: check.key, note });
  check.note = note;
  $("saved").replaceChildren("Note saved");
}

// A note that can't be saved keeps its case on the screen.
const leave = (work) => step(async () => {
  await saveNote();
  $("saved").replaceChildren();
  await work();
});

async function open(key, from = null) {
  const answer = await post("show", { key, reveal: from?.reveal });
  tour = from;
  show(answer);
}

async function openReview() {
  const answer = await post("review", { reveal: verdictsShown });
  view = tour = null;
  verdictsShown = Boolean(answer.judge);
  showStatus(answer, true);
  $("controls").hidden = true;
  $("main").replaceChildren(drawReview(answer, {
    open: (keys, place) => step(() => open(keys[place], { keys, place, reveal: true })),
    openBlind: (keys, place) => step(() => open(keys[place], { keys, place })),
    reveal: () => { verdictsShown = true; review(); },
  }));
  $("main").focus();
}

const review = () => leave(openReview);
const resume = () => leave(() => {
  // Labels given from here on are to be compared only when the reviewer asks again.
  verdictsShown = false;
  return open(null);
});

function along(by) {
  const place = tour.place + by;
  return tour.keys[place] ? open(tour.keys[place], { ...tour, place }) : openReview();
}

function move(by) {
  if (tour) leave(() => along(by));
  else if (by < 0 ? view?.back : view?.check?.label) leave(() => open(by < 0 ? view.back : view.forward));
}

function label(choice) {
  const check = view?.check;
  if (!check) return;
  // Once the others' labels are on the screen, a label is the last word on them.
  const settles = check.labels;
  step(async () => {
    const note = $("note").value.trim();
    const answer = await post("save", {
      key: check.key, label: choice, was: check.label, settles, stay: Boolean(tour),
      note: note === check.note ? null : note,
    });
    show(answer);
    if (answer.stale) {
      complain("Not saved: this check was labelled elsewhere meanwhile, as now shown. Choose again to change it.");
      return;
    }
    if (!check.label && !tour) labelTimes.push(performance.now());
    // A change made in sight of the verdict stays on the screen, with its mark.
    if (tour && !check.verdict) await along(1);
    $("saved").replaceChildren(el("span", {}, "Saved ", chip(choice), " for ", check.key[0]));
  }, "Not saved. ");
}

function clickChoice(choice, event) {
  // Left with the focus, the button would take the space bar that is meant to scroll.
  event.currentTarget.blur();
  // The second half of a double click would land on the next case.
  if (event.detail < 2) label(choice);
}

function labelAction(key) {
  const found = keyedChoices(view?.check?.choices ?? []).find(({ keys }) => keys.includes(key));
  return found && (() => label(found.choice));
}

function reveal() {
  if (!view?.check || $("reveal").disabled) return;
  leave(async () => {
    show(await post("show", { key: view.check.key, reveal: true }));
    if (view.check.verdict || view.check.outcome === "disputed") return;
    complain(view.missingRun ?? "The run has no verdict on this check, or judged another text under its id.");
  });
}

function setReviewer(reviewer, secondOpinion) {
  if (reviewer === me.reviewer && secondOpinion === me.secondOpinion) return;
  leave(() => {
    sessionStorage.setItem(storeKey, JSON.stringify(Object.assign(me, { reviewer, secondOpinion })));
    view = null;
    verdictsShown = false;
    return open(null);
  });
}

function settings() {
  $("reviewer").value = me.reviewer;
  $("second").checked = me.secondOpinion;
  $("settings").showModal();
}

const KEYS = {
  arrowleft: () => move(-1), b: () => move(-1), arrowright: () => move(1),
  n: () => $("note").focus(), v: reveal, r: review, l: resume, s: switchPane, "?": settings,
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const enter = event.key === "Enter" && !event.shiftKey;
  if ($("settings").open) {
    if (!enter) return;
    $("settings").close();
  } else if (event.target === $("note")) {
    if (!enter && event.key !== "Escape") return;
    $("note").blur();
    scrollablePanes()[0]?.focus({ preventScroll: true });
  } else {
    const key = event.key.toLowerCase();
    const action = KEYS[key] ?? labelAction(key);
    if (!action || (event.shiftKey && event.key.startsWith("Arrow"))) return;
    // A key that is held down must not label one case after another.
    if (!event.repeat) action();
  }
  event.preventDefault();
});

document.addEventListener("pointerup", () => {
  const selection = getSelection();
  if (!$("evidence") || $("evidence").contains(selection.anchorNode)) return;
  markMatches($("evidence"), String(selection));
});

const keepNote = () => saveNote().catch((error) => complain(`The note is not saved. ${error.message}`));
$("note").addEventListener("blur", keepNote);
addEventListener("pagehide", keepNote);
$("settings").addEventListener("close", () => {
  document.activeElement.blur();
  setReviewer($("reviewer").value.trim().replace(/\s+/g, " ") || me.reviewer, $("second").checked);
});

const CLICKS = {
  "to-label": resume, "to-review": review, "to-settings": settings, close: () => $("settings").close(),
  back: () => move(-1), forward: () => move(1), reveal,
};
for (const [id, action] of Object.entries(CLICKS)) $(id).addEventListener("click", action);

$("name").textContent = start.name;
resume();
