// Draws the screens without a check: the end of the queue, the reviewer's own labels, and Review.

import { el, plural } from "./case.js";
import { chip, judgeChips, labelChip, quiet } from "./parts.js";

const percent = (share) => `${Math.round(share * 100)}%`;

export function drawDone({ tally, mine }, command, actions) {
  const others = tally.total - mine;
  return el("div", { id: "done", class: "sheet" },
    el("h2", {}, `All ${plural(tally.total, "check")} labelled`),
    el("p", {}, Object.entries(tally.outcomes).sort().map(([name, n]) => labelChip(name, `${n} ${name}`))),
    el("p", {},
      el("button", { class: "primary", click: actions.review }, "Review the disagreements"),
      others > 0 && el("button", { click: actions.second }, `Give a second opinion on ${others}`),
      mine > 0 && el("button", { click: actions.back }, "Back to your last label")),
    tally.disputed
      ? quiet(`Settle ${plural(tally.disputed, "dispute")} under Review before you benchmark.`)
      : [quiet("Everything is saved. To measure the judge:"), el("pre", {}, command)]);
}

// Draws the wait for the last checks, when other tabs have them all open.
export function drawHeld({ held, mine }, actions) {
  return el("div", { id: "held", class: "sheet" },
    el("h2", {}, `${plural(held.length, "check")} left, open elsewhere`),
    quiet("Another reviewer or another tab has the rest. This page carries on if one comes free."),
    el("p", {},
      el("button", { id: "take", click: () => actions.take(held[0]) }, "Label one anyway"),
      mine > 0 && el("button", { click: actions.back }, "Back to your last label")));
}

// Draws a list of checks. A click calls `open` with the list's id, its shown keys and a place in them.
function lines(id, list, open, chips = () => []) {
  function openLine(line) {
    const shown = list.filter((_, place) => !items[place].hidden);
    open(id, shown.map(({ key }) => key), shown.indexOf(line));
  }
  const items = list.map((line) => el("li", {},
    el("button", { "data-key": JSON.stringify(line.key), click: () => openLine(line) },
      el("b", {}, line.key[0], " ", el("span", { class: "quiet" }, line.key[1])), " ",
      el("span", { class: "chips" }, chips(line)), " ",
      el("span", { class: "start", dir: "auto" }, line.start), " ",
      line.note && el("q", { dir: "auto" }, line.note))));
  return list.length > 0 && el("ul", { id, class: "lines" }, items);
}

// Draws all of the reviewer's labels and notes, with a box that filters them.
export function drawMine({ lines: list, reviewer, mine }, search, actions) {
  const notes = list.filter((line) => line.note).length;
  const found = lines("my-labels", list, actions.openBlind, ({ label }) => label && labelChip(label));
  const box = el("input", {
    id: "filter", type: "search", value: search, input: filter,
    placeholder: "Filter by id, label or note", "aria-label": "Filter your labels",
  });
  function filter() {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const item of found.children) {
      const text = item.textContent.toLowerCase();
      item.hidden = !words.every((word) => text.includes(word));
    }
  }
  if (found) filter();
  return el("div", { id: "mine", class: "sheet" },
    el("h2", {}, `${plural(mine, "label")} and ${plural(notes, "note")} by ${reviewer}`),
    found ? [quiet("The latest come first. Open one to change or clear it."), box, found] : quiet("Nothing yet."));
}

function againstJudge({ judge, missingRun }, actions) {
  if (missingRun) return [quiet(missingRun)];
  if (!judge) {
    return [
      quiet("The verdicts are still hidden. Once you have seen them, a label that you change is marked, because labels that drift towards the judge flatter it."),
      el("button", { id: "reveal-all", class: "primary", click: actions.reveal }, "Show where the judge differs"),
    ];
  }
  const { differing, agreed, undecided, absent } = judge;
  return [
    judge.simulated && el("p", { class: "notice" }, "SIMULATED. These verdicts come from the simulator, which never reads the text."),
    quiet(`The judge differs on ${differing.length}, agrees on ${agreed} and left ${undecided} undecided. `,
      absent > 0 && `The run lacks ${absent} more, or judged another text for them. `,
      "These counts are not its accuracy, since a queue favours hard cases. The benchmark corrects for that."),
    lines("differing", differing, actions.open,
      (line) => [labelChip(line.label, `Label: ${line.label}`), ...judgeChips(line.verdict)]),
  ];
}

function pairsTable(pairs) {
  const figure = ([value, low, high], format) =>
    el("td", {}, format(value), el("small", {}, `${format(low)} to ${format(high)}`));
  return el("table", { id: "pairs" },
    el("tr", {}, ["Reviewers", "Same label", "Agreement", "Cohen's kappa"].map((name) => el("th", {}, name))),
    pairs.map(({ names, checks, agreed, share, kappa }) => el("tr", {},
      el("td", {}, names.join(" and ")), el("td", {}, `${agreed} of ${checks}`), figure(share, percent),
      kappa ? figure(kappa, (value) => value.toFixed(2)) : el("td", {}, "n/a"))));
}

export function drawReview(review, actions) {
  const { disputes, unsure, revised, pairs } = review;
  return el("div", { id: "review", class: "sheet" },
    disputes.length > 0 && [
      el("h2", {}, `Reviewers disagree on ${plural(disputes.length, "check")}`),
      quiet("The benchmark refuses the queue until these are settled. The judge's verdict stays hidden meanwhile."),
      lines("disputes", disputes, actions.open, () => [chip("disputed")]),
    ],
    unsure.length > 0 && [
      el("h2", {}, `${plural(unsure.length, "check")} left unsure`),
      quiet("Each widens the benchmark's intervals. They open with the verdict still hidden."),
      lines("unsure", unsure, actions.openBlind),
    ],
    el("h2", {}, "Labels against the judge"), againstJudge(review, actions),
    revised.length > 0 && [
      el("h2", {}, `${plural(revised.length, "label")} changed after seeing the verdict`),
      lines("revised", revised, actions.open),
    ],
    el("h2", {}, "Agreement between reviewers"),
    pairs.length > 0
      ? [pairsTable(pairs), quiet("Over this queue's checks that both gave a verdict or an answer, before seeing the verdict or each other's label. Intervals are roughly 95%.")]
      : quiet("No check has two independent labels yet. A second reviewer gives their name at the top and ticks “Second opinion”."));
}
