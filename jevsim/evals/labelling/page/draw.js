// Turns the server's answers into elements. Text only ever becomes a text node.

export function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const chip = (tone, text = tone) => el("span", { class: "chip", "data-tone": tone }, text);
const quiet = (...text) => el("p", { class: "quiet" }, ...text);
const percent = (share) => `${Math.round(share * 100)}%`;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

const TITLES = {
  input: "Input", output: "Response", state: "Case", conversation: "Conversation",
  sources: "Sources", toolCalls: "Tool calls", background: "Background",
};
const ROLES = ["user", "assistant", "system", "tool", "retrieved"];
// Longer asides start folded, so that they don't push what is judged off the screen.
const FOLD_AT = 600;

function passage([title, text], column) {
  const chat = column === "conversation" || column === "toolCalls";
  const role = (chat && ROLES.find((name) => title.startsWith(name))) || "";
  const attributes = { class: "passage", "data-role": role };
  const body = el("div", { class: "text", dir: "auto" }, text);
  const aside = column === "input" || ["system", "tool", "retrieved"].includes(role);
  if (!aside || text.length <= FOLD_AT) {
    return el("div", attributes, title && el("h3", {}, title), body);
  }
  const toggle = el("button", { class: "more", click: () => fold(!body.classList.contains("folded")) });
  function fold(folded) {
    body.classList.toggle("folded", folded);
    toggle.textContent = folded ? `Show all ${plural(text.length, "character")}` : "Show less";
  }
  fold(true);
  return el("div", attributes, title && el("h3", {}, title), body, toggle);
}

function pane(id, columns, text) {
  const sections = columns.map((column) => el("section", { "data-column": column },
    el("h2", {}, TITLES[column]), text[column].map((each) => passage(each, column))));
  const jumps = id === "evidence" && columns.length > 1 && el("div", { class: "jumps" }, columns.map((column, place) =>
    el("button", { click: () => sections[place].scrollIntoView() }, TITLES[column])));
  return sections.length > 0 && el("div", { id, class: "pane", tabindex: "0" }, jumps, sections);
}

export function drawCheck({ key: [caseId, rubricId], text }, newRubric) {
  const judged = ["input", "output", "state", ...(text.output ? [] : ["conversation"])];
  const present = Object.keys(TITLES).filter((column) => text[column]);
  const wording = (text.criterion ?? []).map(([title, words]) => title
    ? el("p", {}, el("b", {}, title), " ", words)
    : el("p", { class: "lead" }, words));
  return el("article", { id: "check" },
    el("section", { id: "rubric", class: newRubric ? "new" : "" },
      el("div", { class: "ids" }, el("h2", {}, rubricId), el("span", { id: "case-id" }, caseId)),
      wording),
    el("div", { id: "panes" },
      pane("judged", present.filter((column) => judged.includes(column)), text),
      pane("evidence", present.filter((column) => !judged.includes(column)), text),
      !present.length && quiet("The queue holds no text for this case. Look it up by its id.")));
}

const VERDICT_KEYS = { pass: "p", fail: "f", unsure: "u" };

// Gives each label its keys, the one to show first. A level such as "4" or "4: good" has its own
// digit, and then no digit may stand for a place in the row.
export function keyedChoices(choices) {
  const numbered = choices.some((choice) => /^[-+]?\d/.test(choice));
  const digits = choices.map((choice, place) =>
    numbered ? choice.match(/^\d(?=$|[\s:)]|\.\s)/)?.[0] : place < 9 && String(place + 1));
  return choices.map((choice, place) => {
    const letter = Object.hasOwn(VERDICT_KEYS, choice) && VERDICT_KEYS[choice];
    const unique = digits.indexOf(digits[place]) === digits.lastIndexOf(digits[place]);
    const digit = unique && (!letter || choices[0] === "pass") && digits[place];
    return { choice, keys: [letter, digit].filter(Boolean) };
  });
}

export function drawChoices({ choices, label }, choose) {
  return keyedChoices(choices).map(({ choice, keys: [key] }) => {
    const verdict = Object.hasOwn(VERDICT_KEYS, choice);
    const attributes = {
      "data-tone": verdict ? choice : "answer", "aria-pressed": String(choice === label), title: choice,
      click: (event) => choose(choice, event),
    };
    const text = verdict ? choice[0].toUpperCase() + choice.slice(1) : choice;
    return el("button", attributes, el("span", {}, text), " ", key && el("kbd", {}, key.toUpperCase()));
  });
}

function judgeChips({ status, failProbability, simulated, varies, pick, pickProbability }) {
  const odds = failProbability === null ? "" : ` · p(fail) ${failProbability.toFixed(2)}`;
  return [
    pick && chip("answer", `Judge: ${pick}${pickProbability === null ? "" : ` · p ${pickProbability.toFixed(2)}`}`),
    !(pick && status === "skipped") && chip(status, `Judge: ${status}${odds}`),
    varies && chip("unsure", "differs between repeats"),
    simulated && chip("simulated", "SIMULATED"),
  ];
}

export function drawRevealed({ labels, notes, outcome, verdict, revisedFrom }, me) {
  const names = Object.keys({ ...labels, ...notes }).filter((name) => labels[name] || notes[name]);
  return [
    labels && el("p", {}, names.map((name) => [
      chip(labels[name] ?? "note", `${name}: ${labels[name] ?? "note"}`),
      name !== me && notes[name] && el("q", {}, notes[name]),
    ]).flat()),
    outcome === "disputed" && quiet("The label that you give now settles this."),
    verdict && el("p", {}, judgeChips(verdict), verdict.reason),
    verdict && quiet(revisedFrom
      ? `This was “${revisedFrom}” before the verdict was seen. The benchmark will say so.`
      : "A change from here on is marked as made after seeing the verdict."),
  ].filter(Boolean);
}

export function drawDone({ tally, mine }, command, actions) {
  const others = tally.total - mine;
  return el("div", { id: "done", class: "sheet" },
    el("h2", {}, `All ${plural(tally.total, "check")} labelled`),
    el("p", {}, Object.entries(tally.outcomes).sort().map(([name, n]) => chip(name, `${n} ${name}`))),
    el("p", {},
      el("button", { class: "primary", click: actions.review }, "Review the disagreements"),
      others > 0 && el("button", { click: actions.second }, `Give a second opinion on ${others}`),
      mine > 0 && el("button", { click: actions.back }, "Back to your last label")),
    tally.disputed
      ? quiet(`Settle ${plural(tally.disputed, "dispute")} under Review before you benchmark.`)
      : [quiet("Everything is saved. To measure the judge:"), el("pre", {}, command)]);
}

function lines(id, list, open, chips = () => []) {
  const keys = list.map((line) => line.key);
  return list.length > 0 && el("ul", { id, class: "lines" }, list.map((line, place) => el("li", {},
    el("button", { click: () => open(keys, place) },
      el("b", {}, line.key[0], " ", el("span", { class: "quiet" }, line.key[1])),
      el("span", { class: "chips" }, chips(line)),
      el("span", { class: "start", dir: "auto" }, line.start)))));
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
      (line) => [chip(line.label, `Label: ${line.label}`), ...judgeChips(line.verdict)]),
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

// Marks, in `root`, the words that the reviewer has selected elsewhere, and scrolls to the best.
export function markMatches(root, selected) {
  if (!CSS.highlights) return;
  const words = new Set(selected.toLowerCase().match(/\p{L}{4,}|\p{N}+/gu));
  const ranges = [];
  for (const { firstChild: node } of words.size ? root.querySelectorAll(".text") : []) {
    for (const found of node?.data.matchAll(/\p{L}+|\p{N}+/gu) ?? []) {
      if (ranges.length === 2000 || !words.has(found[0].toLowerCase())) continue;
      const range = new Range();
      range.setStart(node, found.index);
      range.setEnd(node, found.index + found[0].length);
      ranges.push(range);
    }
  }
  CSS.highlights.set("match", new Highlight(...ranges));
  const nearby = (range, place) => new Set(ranges.slice(place, place + 12)
    .filter((other) => other.startContainer === range.startContainer && other.startOffset - range.startOffset < 200)
    .map((other) => String(other).toLowerCase())).size;
  const scores = ranges.map(nearby);
  const best = ranges[scores.indexOf(Math.max(...scores))];
  if (!best) return;
  best.startContainer.parentElement.closest(".folded")?.nextElementSibling.click();
  const top = best.getBoundingClientRect().top - root.getBoundingClientRect().top;
  if (top < 0 || top > root.clientHeight - 60) root.scrollBy({ top: top - 120, behavior: "smooth" });
}
