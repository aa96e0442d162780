// The page's state, and what a reviewer can do: move, label, write a note and see the verdict.

import { drawCheck, drawChoices, drawRevealed, focusPane, scrollToReply } from "./check.js";
import { closeFind } from "./find.js";
import { drawDone, drawHeld, drawMine, drawReview } from "./lists.js";
import { $, labelChip } from "./parts.js";
import { changeReviewer, claim, me, post, send, start } from "./server.js";
import { complain, showStatus, tell, timeLabel } from "./status.js";

// Nobody reads a check in less, so a key that comes sooner was meant for something else.
const READING_MS = 500;
const RETRY_HELD_MS = 4000;
const LONGEST_SHORT_CHOICE = 28;

let view = null; // The server's last answer, unless a list is showing.
let tour = null; // The list that the check was opened from: { screen, list, keys, place, reveal }.
let listPlace = { scroll: 0, search: "" }; // How that list was left.
let verdictsShown = false;
let busy = false;
let deafUntil = 0; // Until then, nothing gives a label.
let justLabelled = null; // The view of the check that was labelled last, in case its note follows.
let movesOnAfterNote = false;

export const shownCheck = () => view?.check;
const isSameCheck = (one, other) => JSON.stringify(one?.key) === JSON.stringify(other?.key);
const isWritingNote = () => document.activeElement === $("note");
export const isDeaf = () => performance.now() < deafUntil;

export function goDeaf() {
  deafUntil = performance.now() + READING_MS;
}

// Runs one step at a time, so that a key never acts on a check that is yet to show.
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

// Showing a check

function show(answer) {
  const { check } = answer;
  const previous = view?.check;
  view = answer;
  showStatus(answer, tour?.screen ?? "label");
  $("controls").hidden = !check;
  if (!tour && !check?.label) claim(check?.key);
  if (!check) {
    showEnd(answer);
    return;
  }
  $("revealed").replaceChildren(...drawRevealed(check, answer.reviewer));
  $("choices").replaceChildren(...drawChoices(check, clickChoice));
  $("controls").classList.toggle("answers", check.choices[0] !== "pass" || check.choices.length > 3);
  $("choices").classList.toggle("wordy", check.choices.some((choice) => choice.length > LONGEST_SHORT_CHOICE));
  $("back").disabled = !tour && !answer.back;
  $("forward").disabled = !tour && !check.label;
  $("clear").disabled = !check.label;
  $("reveal").disabled = !check.label || Boolean(check.verdict);
  if (isSameCheck(previous, check)) return;
  // Where rubrics are mixed, it is easy to answer the last case's question.
  showScreen(drawCheck(check, previous && previous.key[1] !== check.key[1]));
  $("note").value = check.note;
  scrollToReply();
  focusPane();
  goDeaf();
}

function showScreen(screen) {
  $("main").replaceChildren(screen);
  $("main").scrollTop = 0;
  closeFind();
}

function showEnd(answer) {
  const back = () => move(-1);
  if (!answer.held.length) {
    const second = () => setReviewer(me.reviewer, true);
    showScreen(drawDone(answer, start.command, { review: () => goToList("review"), second, back }));
    return;
  }
  if (!$("held") || $("held").dataset.count !== String(answer.held.length)) {
    showScreen(drawHeld(answer, { take: (key) => step(() => open(key)), back }));
    $("held").dataset.count = answer.held.length;
  }
  setTimeout(() => view === answer && resume(), RETRY_HELD_MS);
}

// Notes

async function saveNote() {
  const check = view?.check;
  const note = $("note").value.trim();
  if (!check || note === check.note) return;
  await post("save", { key: check.key, note });
  check.note = note;
  tell("Note saved");
}

// A note that is begun right after a label is about the check that got the label.
export function beginNote() {
  if (justLabelled && isDeaf()) {
    if (tour) tour = { ...tour, place: justLabelled.place };
    show(justLabelled.view);
    movesOnAfterNote = true;
  }
  $("note").focus();
}

export function endNote() {
  const movesOn = movesOnAfterNote;
  focusPane();
  if (movesOn) move(1);
}

$("note").addEventListener("blur", () => {
  saveNote().catch((error) => complain(`The note is not saved. ${error.message}`));
});
addEventListener("pagehide", () => {
  const note = $("note").value.trim();
  if (view?.check && note !== view.check.note) send("save", { key: view.check.key, note });
});

// Moving

// Takes a step away from the check. A note that can't be saved keeps its check on the screen.
function leave(work) {
  return step(async () => {
    justLabelled = null;
    movesOnAfterNote = false;
    await saveNote();
    tell();
    await work();
  });
}

// Tells whether a note was begun while an answer was on its way. Its check then stays on the screen.
async function staysForNote() {
  await saveNote();
  if (!isWritingNote()) return false;
  movesOnAfterNote = Boolean(justLabelled);
  return true;
}

async function open(key, from = null) {
  const answer = await post("show", { key, reveal: from?.reveal });
  if (await staysForNote()) return;
  tour = from;
  show(answer);
}

export function resume() {
  return leave(() => {
    // Labels given from here on are to be compared only when the reviewer asks again.
    verdictsShown = false;
    return open(null);
  });
}

function alongTour(by) {
  const place = tour.place + by;
  return tour.keys[place] ? open(tour.keys[place], { ...tour, place }) : openList(tour.screen);
}

export function move(by) {
  if (tour) leave(() => alongTour(by));
  else if (by < 0 && view?.back) leave(() => open(view.back));
  else if (by > 0 && view?.check?.label) leave(() => open(view.forward));
}

// Lists

async function openList(screen) {
  const answer = await post(screen, { reveal: verdictsShown });
  if (await staysForNote()) return;
  const from = tour?.screen === screen ? tour : null;
  const opener = (reveal) => (list, keys, place) => step(() => {
    listPlace = { scroll: $("main").scrollTop, search: $("filter")?.value ?? "" };
    return open(keys[place], { screen, list, keys, place, reveal });
  });
  const actions = { open: opener(true), openBlind: opener(false), reveal: revealAll };
  view = tour = null;
  showStatus(answer, screen);
  $("controls").hidden = true;
  showScreen(screen === "mine" ? drawMine(answer, from ? listPlace.search : "", actions) : drawReview(answer, actions));
  $("main").focus();
  if (from) returnToLine(from);
}

// Puts the list back as it was left, with the focus on the check that was open last.
function returnToLine({ list, keys, place }) {
  $("main").scrollTop = listPlace.scroll;
  const buttons = [...($(list)?.querySelectorAll("button") ?? [])];
  // A check that was settled has left its list, and the next one has taken its place.
  const onward = keys.slice(place).map((key) => JSON.stringify(key));
  const line = buttons.find((button) => onward.includes(button.dataset.key)) ?? buttons.at(-1);
  line?.focus();
}

export const goToList = (screen) => leave(() => openList(screen));

function revealAll() {
  verdictsShown = true;
  goToList("review");
}

// Labelling

export function label(choice, overturns = "") {
  const check = view?.check;
  if (!check) return;
  if (isDeaf() && !overturns) {
    tell("Not labelled: that came too soon after the check or another key.");
    return;
  }
  step(() => saveLabel(check, choice, overturns), "Not saved. ");
}

async function saveLabel(check, choice, overturns) {
  justLabelled = null;
  const note = $("note").value.trim();
  const answer = await post("save", {
    key: check.key, label: choice, was: check.label, overturns, stay: Boolean(tour),
    // Once the others' labels are on the screen, a label is the last word on them.
    settles: check.labels,
    note: note === check.note ? null : note,
  });
  check.note = note;
  if (answer.stale || answer.asks) {
    show(answer);
    if (answer.asks) askToOverturn(answer.check, choice);
    else complain("Not saved: this check was labelled elsewhere meanwhile, as now shown. Choose again to change it.");
    return;
  }
  if (!check.label && !tour) timeLabel();
  const { back, forward } = view;
  const labelled = tour ? answer : { ...answer, back, forward, check: { ...check, label: choice } };
  justLabelled = { view: labelled, place: tour?.place };
  // The check stays for a note that was begun meanwhile, and to show the mark on a change that was
  // made in sight of the verdict.
  movesOnAfterNote = isWritingNote() || $("note").value.trim() !== note;
  show(movesOnAfterNote ? labelled : answer);
  if (tour && !movesOnAfterNote && !check.verdict) await alongTour(1);
  tell("Saved ", labelChip(choice), " for ", check.key[0]);
}

function clickChoice(choice, event) {
  // Left with the focus, the button would take the space bar that is meant to scroll.
  event.currentTarget.blur();
  // The second half of a double click would land on the next case.
  if (event.detail < 2) label(choice);
}

function askToOverturn({ settledBy, outcome }, choice) {
  const decided = settledBy ? `${settledBy} settled this as` : "The others' label is";
  $("overturn-question").textContent = `${decided} “${outcome}”. Replace that with “${choice}”?`;
  $("keep").textContent = `Keep “${outcome}”`;
  $("replace").onclick = () => label(choice, outcome);
  $("overturn").showModal();
}

export function clearLabel() {
  if (!view?.check?.label) return;
  leave(async () => {
    show(await post("save", { key: view.check.key, clear: true }));
    tell("Cleared your label for ", view.check.key[0]);
  });
}

export function reveal() {
  if (!view?.check || $("reveal").disabled) return;
  leave(async () => {
    show(await post("show", { key: view.check.key, reveal: true }));
    if (view.check.verdict || view.check.outcome === "disputed") return;
    complain(view.missingRun ?? "The run has no verdict on this check, or judged another text under its id.");
  });
}

export function setReviewer(reviewer, secondOpinion) {
  if (reviewer === me.reviewer && secondOpinion === me.secondOpinion) return;
  leave(async () => {
    await changeReviewer(reviewer, secondOpinion);
    view = null;
    verdictsShown = false;
    await open(null);
  });
}
