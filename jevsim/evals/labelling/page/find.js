// Finds words in the case: those that the reviewer selects, or types in the find bar.

import { $ } from "./parts.js";

const MOST_MATCHES = 2000;
const LONGEST_QUERY = 2000;
// Selecting by keyboard or by touch has no last event, so a pause stands for one.
const SELECTION_PAUSE_MS = 350;
// These scripts put no spaces between words, so a match may start or end anywhere.
const UNSPACED = /[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}]/u;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;

let matches = [];
let current = 0;
// The passage that the words were selected in. It is not searched, and Close goes back to it.
let origin = null;

const isSpacedWord = (character = "") => WORD_CHARACTER.test(character) && !UNSPACED.test(character);
const splitsWord = (text, at) => isSpacedWord(text[at - 1]) && isSpacedWord(text[at]);
const pattern = (words) => words.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");

// Returns a range for each place where one of the terms stands in the case, the evidence first.
function rangesOf(terms, wholeWords) {
  const ranges = [];
  if (!terms.length) return ranges;
  const longestFirst = terms.toSorted((a, b) => b.length - a.length);
  const search = new RegExp(longestFirst.map(pattern).join("|"), "giu");
  const bodies = ["#evidence", "#judged"].flatMap((pane) => [...document.querySelectorAll(`${pane} .text`)]);
  for (const body of bodies) {
    const node = body.firstChild;
    if (body === origin || !node) continue;
    for (const found of node.data.matchAll(search)) {
      const end = found.index + found[0].length;
      if (wholeWords && (splitsWord(node.data, found.index) || splitsWord(node.data, end))) continue;
      const range = new Range();
      range.setStart(node, found.index);
      range.setEnd(node, end);
      if (ranges.push(range) === MOST_MATCHES) return ranges;
    }
  }
  return ranges;
}

// Returns the words of a phrase that are worth finding alone, which leaves out "the" and "は".
function keywords(phrase) {
  const segments = [...new Intl.Segmenter(undefined, { granularity: "word" }).segment(phrase)];
  const words = segments.filter((each) => each.isWordLike).map((each) => each.segment);
  return words.filter((word) => /\p{N}/u.test(word) || word.length >= (UNSPACED.test(word) ? 2 : 4));
}

// Returns the place of the match that has the most different words close behind it.
function densest(ranges) {
  const scores = ranges.map((range, place) => {
    const isNear = (other) =>
      other.startContainer === range.startContainer && other.startOffset - range.startOffset < 200;
    const near = ranges.slice(place, place + 12).filter(isNear);
    return new Set(near.map((other) => String(other).toLowerCase())).size;
  });
  return scores.indexOf(Math.max(...scores));
}

function highlight(name, ranges) {
  CSS.highlights?.set(name, new Highlight(...ranges));
}

function scrollTo(range) {
  const body = range.startContainer.parentElement;
  if (body.classList.contains("folded")) body.nextElementSibling.click();
  // In a narrow window the panes are stacked, and scroll as one.
  const pane = body.closest(".pane");
  const frame = getComputedStyle(pane).overflowY === "visible" ? $("panes") : pane;
  const top = range.getBoundingClientRect().top - frame.getBoundingClientRect().top;
  if (top < 50 || top > frame.clientHeight - 40) frame.scrollTop += top - frame.clientHeight / 3;
}

function goTo(place) {
  current = (place + matches.length) % matches.length;
  highlight("current", matches.length ? [matches[current]] : []);
  $("find-count").textContent = matches.length ? `${current + 1} of ${matches.length}` : "Not found";
  if (matches.length) scrollTo(matches[current]);
}

// Looks for the whole phrase and, failing that, for its words. What is typed may be part of a word.
function find(phrase) {
  matches = phrase ? rangesOf([phrase], Boolean(origin)) : [];
  if (!matches.length) matches = rangesOf(keywords(phrase), true);
  highlight("match", matches);
  goTo(densest(matches));
  if (!phrase) $("find-count").textContent = "";
}

export function openFind() {
  if (!$("check")) return;
  $("find").hidden = false;
  $("find-text").select();
  $("find-text").focus();
}

export function closeFind() {
  if (origin?.isConnected) {
    origin.scrollIntoView({ block: "nearest" });
    // Left selected, the words would be found again at the next click.
    getSelection().removeAllRanges();
  }
  $("find").hidden = true;
  $("find-text").value = $("find-count").textContent = "";
  origin = null;
  matches = [];
  CSS.highlights?.clear();
}

export const nextMatch = (by) => goTo(current + by);

function findSelection() {
  const selection = getSelection();
  const body = selection.anchorNode?.parentElement?.closest("#panes .text");
  const phrase = String(selection).trim().slice(0, LONGEST_QUERY).replace(/\s+/g, " ");
  if (!body || !phrase || (body === origin && phrase === $("find-text").value)) return;
  origin = body;
  $("find").hidden = false;
  $("find-text").value = phrase;
  find(phrase);
}

// Nothing may scroll while the mouse is still drawing the selection.
let isDragging = false;
let pause = 0;

function findSelectionSoon() {
  clearTimeout(pause);
  if (!isDragging) pause = setTimeout(findSelection, SELECTION_PAUSE_MS);
}

document.addEventListener("mousedown", () => {
  isDragging = true;
  clearTimeout(pause);
});
document.addEventListener("mouseup", () => {
  isDragging = false;
  findSelectionSoon();
});
document.addEventListener("selectionchange", findSelectionSoon);
$("find-text").addEventListener("input", () => {
  origin = null;
  find($("find-text").value.trim());
});
$("find-previous").addEventListener("click", () => nextMatch(-1));
$("find-next").addEventListener("click", () => nextMatch(1));
$("find-close").addEventListener("click", closeFind);
