// Which checks the list shows, and in what order. `list` is the data of `report/check_list.py`.
// The state is the part of the page's address after "#", so every view has a link.

const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressOf(state) {
  const given = Object.entries(state).filter(([, value]) => value !== "" && value !== undefined);
  return `#${new URLSearchParams(given)}`;
}

const letterOf = (judge) => String.fromCharCode(65 + judge);
const verdictOf = (verdict) => (verdict.status === "skipped" && verdict.pick) || verdict.status;
const labelOf = (check) => check.label ?? check.answer;
const someJudge = (check, agreement) => check.verdicts.some((verdict) => verdict.agreement === agreement);

// The choices of the menu "Show", each as [value, words, test].
function views(judges) {
  const several = judges.length > 1;
  const judgesDiffer = ({ verdicts }) => verdicts.some((verdict) => verdictOf(verdict) !== verdictOf(verdicts[0]));
  const aloneRight = judges.map((name, judge) => [`only-${letterOf(judge)}`, `Only ${name} is right`,
    ({ verdicts }) => verdicts.every((verdict, place) => (verdict.agreement === "right") === (place === judge))]);
  return [
    ...(several ? [["differ", "The judges differ", judgesDiffer], ...aloneRight] : []),
    ["wrong", several ? "A judge contradicts the label" : "Disagreements", (check) => someJudge(check, "wrong")],
    ["missed", "Missed failures", (check) => check.label === "fail" && check.verdicts.some((v) => v.status === "pass")],
    ["alarm", "False alarms", (check) => check.label === "pass" && check.verdicts.some((v) => v.status === "fail")],
    ["undecided", "Labelled, but left undecided", (check) => someJudge(check, "undecided")],
    ["right", "Agreements with the label", ({ verdicts }) => verdicts.every((v) => v.agreement === "right")],
    ["unlabelled", "Without a label", ({ verdicts }) => !verdicts[0].agreement],
  ];
}

// Sorts by a number of the first judge's. A check that lacks it comes last either way.
function byNumber(field, sign) {
  const key = (check) => sign * (check.verdicts[0][field] ?? sign * Number.MAX_VALUE);
  return (a, b) => key(a) - key(b);
}

// Compares as people count, so that "c2" comes before "c10".
const naturally = new Intl.Collator("en", { numeric: true }).compare;
// Each case's place in the order of ids. It is slow to find, so it waits until it is needed.
let caseRanks;

function rankCases({ cases }) {
  const ranks = new Array(cases.length);
  [...cases.keys()].sort((a, b) => naturally(cases[a].id, cases[b].id)).forEach((place, rank) => (ranks[place] = rank));
  return ranks;
}

// The choices of the menu "Sort", each as [value, words, comparison]. The data is in the first order.
function orders(list) {
  const rank = (check) => (caseRanks ??= rankCases(list))[check.case];
  return [
    ["", "Most worth reading", null],
    ["unsure", "Least confident first", byNumber("confidence", 1)],
    ["sure", "Most confident first", byNumber("confidence", -1)],
    ["failing", "Likeliest to fail first", byNumber("fail", -1)],
    ["case", "By case", (a, b) => rank(a) - rank(b) || a.rubric - b.rubric],
  ];
}

// Makes a test of whether a check, its case, a reason or a note holds a word, in any letter case.
function holding(list, word) {
  const pattern = new RegExp(word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"), "i");
  // Many checks share a case and many cases a source, so each is searched once.
  const inTexts = new Array(list.texts.length);
  const inCases = new Array(list.cases.length);
  const inText = (place) => place !== undefined && (inTexts[place] ??= pattern.test(list.texts[place]));
  const inCase = ({ id, metadata = {}, view = {} }) => pattern.test(id)
    || Object.values(metadata).some((value) => pattern.test(value))
    || Object.values(view).some((passages) => passages.some(([title, text]) => inText(text) || pattern.test(title)));
  return (check) => (inCases[check.case] ??= inCase(list.cases[check.case]))
    || pattern.test(list.rubrics[check.rubric].id) || inText(check.note) || pattern.test(check.answer ?? "")
    || check.verdicts.some(({ reason, pick, parts = [] }) => inText(reason) || pattern.test(pick ?? "")
      || parts.some((part) => inText(part.text) || inText(part.note)));
}

// Returns the checks that a state lets through, in its order.
function shownChecks(list, judges, state) {
  const tests = [];
  if (state.rubric) tests.push((check) => list.rubrics[check.rubric].id === state.rubric);
  if (state.status) tests.push((check) => check.verdicts.some((verdict) => verdict.status === state.status));
  if (state.show) tests.push(views(judges).find(([value]) => value === state.show)?.[2] ?? (() => false));
  if (state.field && state.value) tests.push((check) => list.cases[check.case].metadata?.[state.field] === state.value);
  // Words in quotes are a phrase.
  for (const [word, phrase] of (state.search ?? "").matchAll(/"([^"]+)"|\S+/g)) tests.push(holding(list, phrase ?? word));
  let checks = list.checks;
  if (state.selection) {
    const places = Object.hasOwn(list.selections, state.selection) ? list.selections[state.selection] : [];
    checks = places.map((place) => list.checks[place]);
  }
  const shown = checks.filter((check) => tests.every((test) => test(check)));
  const comparison = orders(list).find(([value]) => value === state.sort)?.[2];
  return comparison ? shown.sort(comparison) : shown;
}
