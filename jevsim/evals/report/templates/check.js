// Draws one check: as a line of the list, and whole. It uses case.js and filters.js.

const chip = (status, words) => el("span", { class: "chip", "data-status": status, dir: "auto" }, words);
const textAt = (list, place) => (place === undefined ? "" : list.texts[place]);

// Words a probability so that only certainty reads as 0% or 100%.
function chance(p) {
  if (p > 0 && p < 0.005) return "<1%";
  return p < 1 && p >= 0.995 ? ">99%" : `${Math.round(p * 100)}%`;
}

// Returns a case as case.js takes it, or null if the page lacks its text.
function viewOf(list, { view }) {
  return view ? Object.fromEntries(Object.entries(view).map(([name, passages]) =>
    [name, passages.map(([title, text]) => [title, list.texts[text]])])) : null;
}

// Returns the text that was judged: the response, or else the last reply, or else the state.
function responseOf(view) {
  const reply = view?.conversation?.filter(([title]) => REPLY_TITLES.includes(title));
  const passages = view?.output ?? (reply?.length ? reply : view?.state) ?? [];
  return passages.map(([, text]) => text).join("\n");
}

// Lists the sentences or values that a judge or the labels fail.
function marksOf(list, check, judges) {
  const marks = new Map();
  check.verdicts.forEach(({ parts = [] }, judge) => {
    for (const { text, start, status, label } of parts) {
      if (status !== "fail" && label !== "fail") continue;
      const key = `${start} ${text}`;
      if (!marks.has(key)) marks.set(key, { text: textAt(list, text), start, failedBy: [], labelled: false });
      if (status === "fail") marks.get(key).failedBy.push(judges[judge]);
      if (label === "fail") marks.get(key).labelled = true;
    }
  });
  return [...marks.values()].map(({ text, start, failedBy, labelled }) => ({
    text, start,
    kind: failedBy.length ? (labelled ? "both" : "judge") : "label",
    hint: `Failed by ${[...failedBy, ...(labelled ? ["the labels"] : [])].join(" and ")}`,
  }));
}

function verdictWords(verdict) {
  const words = verdictOf(verdict);
  if (verdict.score !== undefined) return `${words}, score ${verdict.score.toFixed(2)}`;
  // A check fails on its chance of failing, and goes to review on it too.
  const p = { pass: verdict.pass, fail: verdict.fail }[verdict.status] ?? (verdict.pick && verdict.confidence);
  if (verdict.status === "review" && verdict.fail !== undefined) return `review, ${chance(verdict.fail)} fail`;
  return typeof p === "number" ? `${words} ${chance(p)}` : words;
}

const judgeName = (judges, judge) => el("span", { class: "judge-name", "data-judge": judge % 6 }, judges[judge]);

function chipsOf(check, judges) {
  const several = judges.length > 1;
  return [
    labelOf(check) !== undefined && chip(check.label ?? "answer", `Label: ${labelOf(check)}`),
    check.verdicts.map((verdict, judge) => chip(verdictOf(verdict) === verdict.status ? verdict.status : "answer",
      [several ? judgeName(judges, judge) : "Judge", `: ${verdictWords(verdict)}`])),
  ];
}

function titleOf(list, check) {
  return [
    el("bdi", {}, list.cases[check.case].id), " ",
    el("bdi", { class: "quiet" }, list.rubrics[check.rubric].id, check.repeat && `, repeat ${check.repeat}`),
  ];
}

function drawLine(list, check, judges, address) {
  const [mark] = marksOf(list, check, judges);
  const start = responseOf(viewOf(list, list.cases[check.case])) || textAt(list, check.verdicts[0].reason);
  return el("li", { class: someJudge(check, "wrong") ? "wrong" : "" }, el("a", { href: address },
    el("b", {}, titleOf(list, check)),
    el("span", { class: "chips" }, chipsOf(check, judges)),
    el("span", { class: "start", dir: "auto" },
      mark?.text ? el("mark", { class: mark.kind }, mark.text.slice(0, 300)) : start.slice(0, 300))));
}

// Draws a bar for each option. Of very many, those that are next to impossible are only counted.
function drawChances(chances) {
  const all = Object.entries(chances);
  const shown = all.length > 12 ? all.filter(([, p]) => p >= 0.005).sort((a, b) => b[1] - a[1]) : all;
  return el("div", { class: "chances" },
    shown.map(([option, p]) => [el("bdi", {}, option), el("progress", { value: p, "aria-label": option }), el("span", {}, chance(p))]),
    shown.length < all.length && el("small", {}, `and ${plural(all.length - shown.length, "option")} under 1%`));
}

function drawPart(list, { id, text, status, fail, label, note }) {
  return el("li", {},
    chip(status, `${id}: ${status}${fail === undefined ? "" : `, ${chance(fail)} fail`}`),
    label && chip(label, `Label: ${label}`), " ",
    el("bdi", {}, textAt(list, text)),
    note !== undefined && el("small", { dir: "auto" }, `Note: ${textAt(list, note)}`));
}

function drawVerdict(list, verdict, name, partsOpen) {
  const answers = Object.entries(verdict.answers ?? {});
  const { parts = [] } = verdict;
  const each = answers.map(([key, chances]) => [answers.length > 1 && el("h5", {}, key), drawChances(chances)]);
  const sides = verdict.fail !== undefined && drawChances({ pass: verdict.pass, fail: verdict.fail });
  return el("div", { class: "card" },
    el("h4", {}, name, " ", chip(verdict.status, verdictWords(verdict))),
    verdict.reason !== undefined && el("p", { dir: "auto" }, textAt(list, verdict.reason)),
    answers.length === 1 ? each : sides,
    answers.length > 1 && el("details", {}, el("summary", {}, `Its ${answers.length} answers`), each),
    parts.length > 0 && el("details", partsOpen ? { open: "" } : {},
      el("summary", {}, `Its verdict on ${plural(parts.length, "part")} of the response`),
      el("ul", { class: "parts" }, parts.map((part) => drawPart(list, part)))));
}

function drawLabel(list, check) {
  const given = [check.label, check.answer].filter((each) => each !== undefined);
  return given.length > 0 && el("div", { class: "card" },
    el("h4", {}, "Label ", given.map((words) => chip(words === check.label ? words : "answer", words))),
    check.note === undefined ? el("p", { class: "quiet" }, "No note.") : el("p", { dir: "auto" }, textAt(list, check.note)));
}

const MARK_LEGEND = { judge: "judged to fail", label: "only labelled to fail", both: "judged and labelled to fail" };

function drawWholeCheck(list, check, judges) {
  const found = list.cases[check.case];
  const view = viewOf(list, found);
  const marks = marksOf(list, check, judges);
  const legend = Object.entries(MARK_LEGEND).filter(([kind]) => view && marks.some((mark) => mark.kind === kind));
  const metadata = Object.entries(found.metadata ?? {});
  return [
    drawWording(list.rubrics[check.rubric].wording ?? []),
    el("div", { class: "cards" },
      check.verdicts.map((verdict, judge) =>
        drawVerdict(list, verdict, judges.length > 1 ? judgeName(judges, judge) : "Judge", !view)),
      drawLabel(list, check)),
    legend.length > 0 && el("p", { class: "quiet" }, "Marked: ", legend.map(([kind, words]) => [el("mark", { class: kind }, words), " "])),
    view ? drawCase(view, marks) : el("p", { class: "quiet" }, "The page does not hold this case's text. ", list.notices.join(" ")),
    metadata.length > 0 && el("dl", {}, metadata.map(([name, value]) =>
      el("div", {}, el("dt", { dir: "auto" }, name), el("dd", { dir: "auto" }, value)))),
  ];
}
