// Draws one check: its rubric, its case and the labels to choose from.

import { SECTION_TITLES, drawSection, drawWording, el, sectionsOf } from "./case.js";
import { chip, judgeChips, labelChip, quiet } from "./parts.js";

const NO_WORDING = "The queue lacks this rubric's wording. “jevsim sample --rubrics FILE” puts it in a new queue.";

function drawPane(id, names, text) {
  if (!names.length) return null;
  const sections = names.map((name) => drawSection(text, name));
  // The background comes last, where it pushes nothing off the screen, so it starts unfolded.
  sections[names.indexOf("background")]?.querySelectorAll(".more").forEach((button) => button.click());
  const jumps = names.map((name, place) =>
    el("button", { click: () => sections[place].scrollIntoView() }, SECTION_TITLES[name]));
  return el("div", { id, class: "pane", tabindex: "0" },
    id === "evidence" && names.length > 1 && el("div", { class: "jumps" }, jumps),
    sections);
}

export function drawCheck({ key: [caseId, rubricId], text }, newRubric) {
  const { judged, evidence } = sectionsOf(text);
  return el("article", { id: "check" },
    el("section", { id: "rubric", class: newRubric ? "new" : "" },
      el("div", { class: "ids" }, el("h2", {}, rubricId), el("span", { id: "case-id" }, caseId)),
      text.criterion ? drawWording(text.criterion) : quiet(NO_WORDING)),
    el("div", { id: "panes", tabindex: "-1" },
      drawPane("judged", judged, text),
      drawPane("evidence", evidence, text),
      !judged.length && !evidence.length && quiet("The queue holds no text for this case. Look it up by its id.")));
}

const scrollingParts = () => [...document.querySelectorAll("#panes, .pane")]
  .filter((part) => part.scrollHeight > part.clientHeight && getComputedStyle(part).overflowY !== "visible");

// Gives the focus to the first part that scrolls, for the arrow keys and the space bar.
export function focusPane() {
  (scrollingParts()[0] ?? document.querySelector("main")).focus({ preventScroll: true });
}

export function switchPane() {
  const parts = scrollingParts();
  parts[(parts.indexOf(document.activeElement) + 1) % parts.length]?.focus();
}

// Brings the judged reply of a conversation into view, with room for what follows it.
export function scrollToReply() {
  const reply = document.querySelector("[data-column=conversation] .judged");
  const frame = reply && scrollingParts().findLast((part) => part.contains(reply));
  if (!frame) return;
  const { top, height } = reply.getBoundingClientRect();
  const offset = top - frame.getBoundingClientRect().top;
  if (offset + height <= frame.clientHeight) return;
  frame.scrollTop += offset - Math.max(12, (frame.clientHeight - height) / 3);
}

const VERDICT_KEYS = new Map([["pass", "p"], ["fail", "f"], ["unsure", "u"]]);

// Gives each label its keys, the one to show first. A level such as "4" or "4: good" has its own
// digit, and then no digit may stand for a place in the row.
export function keyedChoices(choices) {
  const numbered = choices.some((choice) => /^[-+]?\d/.test(choice));
  const digits = choices.map((choice, place) =>
    numbered ? choice.match(/^\d(?=$|[\s:)]|\.\s)/)?.[0] : place < 9 && String(place + 1));
  return choices.map((choice, place) => {
    const letter = VERDICT_KEYS.get(choice);
    const unique = digits.indexOf(digits[place]) === digits.lastIndexOf(digits[place]);
    const digit = unique && (!letter || choices[0] === "pass") && digits[place];
    return { choice, keys: [letter, digit].filter(Boolean) };
  });
}

export function drawChoices({ choices, label }, choose) {
  return keyedChoices(choices).map(({ choice, keys: [key] }) => {
    const isVerdict = VERDICT_KEYS.has(choice);
    const attributes = {
      "data-tone": isVerdict ? choice : "answer",
      "aria-pressed": String(choice === label),
      click: (event) => choose(choice, event),
    };
    const text = isVerdict ? choice[0].toUpperCase() + choice.slice(1) : choice;
    const hint = key && key !== text && el("kbd", {}, key.toUpperCase());
    return el("button", attributes, el("span", { dir: "auto" }, text), " ", hint);
  });
}

function drawReviews({ labels, notes }, me) {
  const names = Object.keys({ ...labels, ...notes }).filter((name) => labels[name] || notes[name]);
  return el("p", {}, names.map((name) => [
    labels[name] ? labelChip(labels[name], `${name}: ${labels[name]}`) : chip("note", `${name}: note`),
    name !== me && notes[name] && el("q", { dir: "auto" }, notes[name]),
  ]));
}

// Draws what the reviewer may see of the others' labels and the judge's verdict.
export function drawRevealed(check, me) {
  const { label, labels, outcome, settledBy, verdict, revisedFrom } = check;
  // Its reason would only say that the question has no pass rule.
  const isUngraded = verdict?.pick && verdict.status === "skipped";
  const isSettled = settledBy && outcome !== "disputed";
  return [
    // A label that was typed in the file, such as 3.5, may have no button.
    label && !labels && !check.choices.includes(label) && el("p", {}, labelChip(label, `Your label: ${label}`)),
    labels && drawReviews(check, me),
    isSettled && el("p", { id: "settled" }, `${settledBy} settled this as “${outcome}”.`),
    outcome === "disputed" && quiet("The label that you give now settles this."),
    verdict && el("p", {}, judgeChips(verdict), !isUngraded && verdict.reason),
    verdict && quiet(revisedFrom
      ? `This was “${revisedFrom}” before the verdict was seen. The benchmark will say so.`
      : "A change from here on is marked as made after seeing the verdict."),
  ].filter(Boolean);
}
