// The page's header and its notices.

import { el } from "./case.js";
import { $ } from "./parts.js";
import { me, start } from "./server.js";

const labelTimes = [];

// Counts a new label towards the estimate of the time left.
export function timeLabel() {
  labelTimes.push(performance.now());
}

function timeLeft(left) {
  // The median, so that a break does not count.
  const gaps = labelTimes.slice(1).map((time, i) => time - labelTimes[i]).slice(-20).sort((a, b) => a - b);
  if (gaps.length < 4 || !left) return "";
  return ` · about ${Math.ceil((gaps[gaps.length >> 1] * left) / 60000)} min left`;
}

// Shows the counts that come with each answer. `screen` is "label", "mine" or "review".
export function showStatus({ reviewer, tally, mine, notices }, screen) {
  const done = me.secondOpinion ? mine : tally.labelled;
  Object.assign($("progress"), { max: tally.total, value: done });
  $("count").replaceChildren(el("b", {}, String(done)), ` of ${tally.total}`, el("span", {}, timeLeft(tally.total - done)));
  // A count that rose with a second opinion would give the first away.
  $("disputed").hidden = !tally.disputed || (me.secondOpinion && screen !== "review");
  $("disputed").textContent = $("disputed").hidden ? "" : tally.disputed;
  $("to-settings").textContent = reviewer + (me.secondOpinion ? " · second opinion" : "");
  for (const name of ["label", "mine", "review"]) $(`to-${name}`).ariaCurrent = name === screen ? "page" : null;
  $("notices").replaceChildren(...notices.map((text) => el("p", { class: "notice" }, text)));
  $("name").textContent = start.name;
  document.title = `${done} of ${tally.total} · ${start.name}`;
}

export function complain(message) {
  $("notices").replaceChildren(el("p", { class: "notice error" }, message));
}

// Says what became of the last key, on the line below the buttons.
export function tell(...message) {
  $("saved").replaceChildren(...message);
}
