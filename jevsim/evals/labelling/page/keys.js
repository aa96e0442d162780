// Where the page starts: it ties the keys and the buttons to what they do.

import { focusPane, keyedChoices, switchPane } from "./check.js";
import { closeFind, nextMatch, openFind } from "./find.js";
import {
  beginNote, clearLabel, endNote, goDeaf, goToList, isDeaf, label, move, resume, reveal, setReviewer, shownCheck,
} from "./page.js";
import { $ } from "./parts.js";
import { me } from "./server.js";

function openSettings() {
  $("reviewer").value = me.reviewer;
  $("second").checked = me.secondOpinion;
  $("settings").showModal();
}

function search() {
  if ($("filter")) $("filter").focus();
  else openFind();
}

// For what a stray letter must not do: a seen verdict can't be unseen.
const ifMeant = (action) => () => isDeaf() || action();

const KEYS = {
  arrowleft: () => move(-1),
  b: () => move(-1),
  arrowright: () => move(1),
  n: beginNote,
  c: ifMeant(clearLabel),
  v: ifMeant(reveal),
  l: resume,
  m: () => goToList("mine"),
  r: () => goToList("review"),
  s: switchPane,
  escape: closeFind,
  "/": search,
  "?": openSettings,
};

function labelAction(key) {
  const found = keyedChoices(shownCheck()?.choices ?? []).find(({ keys }) => keys.includes(key));
  return found && (() => label(found.choice));
}

// Returns what a key does in a text box, where most keys only type.
function textBoxAction({ target, key, shiftKey }) {
  const isEnter = key === "Enter";
  if (target === $("note") && (key === "Escape" || (isEnter && !shiftKey))) return endNote;
  if (target === $("find-text") && isEnter) return () => nextMatch(shiftKey ? -1 : 1);
  if (target === $("filter") && isEnter) return () => document.querySelector("li:not([hidden]) button")?.focus();
  if (key !== "Escape") return null;
  return () => {
    closeFind();
    focusPane();
  };
}

function pageAction({ key, shiftKey }) {
  // With Shift, the arrows select text.
  if (shiftKey && key.startsWith("Arrow")) return null;
  const action = KEYS[key.toLowerCase()] ?? labelAction(key.toLowerCase());
  // A letter that does nothing is someone typing a note outside its box.
  if (!action && /^\p{L}$/u.test(key)) goDeaf();
  return action;
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  const action = event.target.matches?.("input, textarea") ? textBoxAction(event) : pageAction(event);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label one case after another.
  if (!event.repeat) action();
});

const CLICKS = {
  "to-label": resume,
  "to-mine": KEYS.m,
  "to-review": KEYS.r,
  "to-settings": openSettings,
  back: () => move(-1),
  forward: () => move(1),
  clear: clearLabel,
  reveal,
};
for (const [id, action] of Object.entries(CLICKS)) $(id).addEventListener("click", action);
$("note").addEventListener("pointerdown", beginNote);

$("settings").addEventListener("close", () => {
  focusPane();
  setReviewer($("reviewer").value.trim().replace(/\s+/g, " ") || me.reviewer, $("second").checked);
});

resume();
