"""Making a page's list of checks from runs, their labels and their text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from jevsim.core.text import plural
from jevsim.core.wire.answers import Answer, noul_answer, pick_of
from jevsim.evals.benchmark.answers import labelled_option, sole_answer
from jevsim.evals.benchmark.answers_scales import level_names_in
from jevsim.evals.benchmark.rows import Rows
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.labels import Label, Labels
from jevsim.evals.report.check_list import (
    Agreement,
    CheckList,
    ListedCase,
    ListedCheck,
    ListedPart,
    ListedRubric,
    ListedVerdict,
)
from jevsim.evals.rubrics.checks import Check, Part, confidence_of
from jevsim.evals.rubrics.state import response_of
from jevsim.evals.run.case_view import case_view, rubric_view
from jevsim.evals.run.format import CaseResult
from jevsim.evals.run.page_text import PageRedactor, PageText

# With both limits reached, a page still opens in a few seconds.
MAX_CHECKS = 100_000
MAX_CHARACTERS = 40_000_000
# Roughly what one probability and one part add to the page.
_PER_OPTION, _PER_PART = 25, 60
_DECIDED = ("pass", "fail")
_URGENCY = {"error": 0, "fail": 1, "review": 2, "pass": 3, "skipped": 4}


def list_checks(
    tables: Sequence[Rows],
    labels: Labels,
    text: PageText | None,
    members: Iterable[tuple[str, int]],
) -> CheckList:
    """List the checks of one run, or of several whose rows are aligned.

    Each of `members` is a selection's name and one of its rows. Without `text` the list holds no
    case, metadata, sentence, reason or note. What is most worth reading comes first, so that is
    what a page at its limits keeps.
    """
    first = tables[0]
    lister = _Lister(tables, labels, text)
    checks = [lister.summary(row) for row in range(len(first))]
    order = sorted(range(len(checks)), key=lambda row: _rank(checks[row]))[:MAX_CHECKS]
    for row in order:
        lister.complete(row, checks[row])
    place_of = {row: place for place, row in enumerate(order)}
    selections: dict[str, set[int]] = defaultdict(set)
    for name, row in members:
        if row in place_of:
            selections[name].add(place_of[row])
    return CheckList(
        checks=[checks[row] for row in order],
        cases=lister.cases,
        rubrics=list(map(lister.rubric, first.rubric_ids)),
        texts=list(lister.texts),
        selections={name: sorted(places) for name, places in selections.items()},
        notices=list(lister.notices(len(order))),
        lacks_dataset=text is not None and not text.cases,
        disagreements=sum(_is_wrong(checks[row]) for row in order),
    )


def _is_wrong(check: ListedCheck) -> bool:
    return any(verdict.agreement == "wrong" for verdict in check.verdicts)


def _rank(check: ListedCheck) -> tuple[bool, bool, int, float]:
    """Put first where judges differ, then mistakes, the surest first, and then what didn't pass."""
    first = check.verdicts[0]
    differ = any((v.status, v.pick) != (first.status, first.pick) for v in check.verdicts[1:])
    if _is_wrong(check):
        return not differ, False, 0, -(first.confidence or 1)
    # A check without scores was decided by a rule, which is sure.
    return not differ, True, _URGENCY[first.status], -(1 if first.fail is None else first.fail)


def _agreement(expected: str, status: str) -> Agreement:
    if expected in _DECIDED and status in _DECIDED:
        return "right" if status == expected else "wrong"
    if expected in _DECIDED or status == "error":
        return "undecided"
    return "wrong" if status in _DECIDED else "right"


def _rounded(chance: float | None) -> float | None:
    return None if chance is None else round(chance, 4)


class _Lister:
    """Builds the entries of a list, and counts the room that they take."""

    def __init__(self, tables: Sequence[Rows], labels: Labels, text: PageText | None) -> None:
        self._tables = tables
        self._labels = labels
        self._text = text
        self._redactor = text.redactor if text else PageRedactor()
        self._levels = level_names_in(tables[0].run)
        self._has_part_labels = any("#" in name for _, name in labels)
        self.cases: list[ListedCase] = []
        self.texts: dict[str, int] = {}
        self._characters = 0
        self._cut_short = 0
        # By a case's id: its place in `cases`, and the values of its redacted fields.
        self._known: dict[str, tuple[int, list[str]]] = {}
        # By a text as it was given, its place in `texts`. This spares cleaning it again.
        self._places: dict[str, int] = {}

    def summary(self, row: int) -> ListedCheck:
        """Make a row's entry with what it is sorted and filtered by, but no case or text yet."""
        first = self._tables[0]
        label: Label | None = first.labels[row]
        result = first.run.cases[first.position[row]]
        entry = ListedCheck(
            case=0,
            rubric=int(first.rubric[row]),
            repeat=result.repeat,
            label=label.expected if label else None,
            verdicts=[self._verdict(result, rows.checks[row], label) for rows in self._tables],
        )
        if label and label.answer is not None:
            check = first.checks[row]
            answer = sole_answer(check)
            option = labelled_option(label, answer) if answer else None
            entry.answer = self._named(check.rubric_id, option or str(label.answer))
        return entry

    def complete(self, row: int, entry: ListedCheck) -> None:
        """Add a row's case and, while there is room, its texts and every probability."""
        first = self._tables[0]
        result = first.run.cases[first.position[row]]
        has_room = self._characters < MAX_CHARACTERS
        if result.case_id not in self._known:
            self._add_case(result, has_room)
        entry.case, quoted = self._known[result.case_id]
        if not has_room:
            self._cut_short += 1
            return
        if label := first.labels[row]:
            entry.note = self._place(label.note, quoted)
        for rows, verdict in zip(self._tables, entry.verdicts, strict=True):
            check: Check = rows.checks[row]
            if not self._redactor.hides_responses:
                verdict.reason = self._place(check.reason, quoted)
            if check.answers:
                verdict.answers = {
                    key: self._chances(check.rubric_id, answer)
                    for key, answer in check.answers.items()
                }
            if check.parts:
                verdict.parts = [self._part(result, check, part, quoted) for part in check.parts]

    def rubric(self, rubric_id: str) -> ListedRubric:
        rubric = self._text.rubrics.get(rubric_id) if self._text else None
        passages = rubric_view(rubric) if rubric else []
        wording = [(title, self._redactor.text(words)) for title, words in passages]
        return ListedRubric(id=rubric_id, wording=wording)

    def notices(self, listed: int) -> Iterator[str]:
        """Say what the list holds, and what it leaves out."""
        if self._text is None:
            yield "The cases' text and metadata, the reasons and the notes are left out."
        elif self._text.cases:
            yield "The page holds the cases' whole text and metadata. Share it with care."
        else:
            yield (
                "The dataset was not at hand, so the page holds only the metadata, sentences and "
                "reasons that the run has."
            )
        if self._text and self._text.cases and not self._text.rubrics:
            yield "The run's rubrics were not at hand, so their wording is left out."
        if self._text and (fields := self._redactor.fields):
            yield f"These fields are redacted: {', '.join(sorted(fields))}."
        if self._text and (unset := self._redactor.unset):
            yield f"These secrets' variables are not set, so nothing hid them: {', '.join(unset)}."
        if left_out := len(self._tables[0]) - listed:
            yield (
                f"A page lists at most {MAX_CHECKS:,} checks, so it leaves out the {left_out:,} "
                "that are least worth reading. The figures count them all."
            )
        if self._cut_short:
            yield (
                f"A page holds about {MAX_CHARACTERS:,} characters, so it leaves out the details "
                f"of the {plural(self._cut_short, 'check')} least worth reading."
            )

    def _verdict(self, result: CaseResult, check: Check, label: Label | None) -> ListedVerdict:
        verdict = ListedVerdict(
            status=check.status,
            confidence=_rounded(confidence_of(check)),
            score=_rounded(check.score),
        )
        if check.scores:
            verdict.fail = _rounded(check.scores.unacceptable)
            verdict.pass_ = _rounded(check.scores.acceptable)
        is_answered = label is not None and label.answer is not None
        has_no_verdict = check.status == "skipped" and not check.scores
        answer = sole_answer(check) if is_answered or has_no_verdict else None
        if answer:
            verdict.pick = self._named(check.rubric_id, pick_of(answer)[0])
        if label and label.expected:
            verdict.agreement = _agreement(label.expected, check.status)
        elif label and answer:
            is_right = _is_labelled(label, answer)
            verdict.agreement = "right" if is_right else "wrong"
        elif label:
            verdict.agreement = "undecided"
        elif self._has_part_labels:
            verdict.agreement = self._agreement_of_parts(result, check)
        return verdict

    def _agreement_of_parts(self, result: CaseResult, check: Check) -> Agreement | None:
        """Return the worst agreement of a check's labelled sentences."""
        found = set()
        for part in check.parts or ():
            if (label := self._label_of(result, check, part)) and label.expected:
                found.add(_agreement(label.expected, part.status))
        worst_first: tuple[Agreement, ...] = ("wrong", "undecided", "right")
        return next((agreement for agreement in worst_first if agreement in found), None)

    def _label_of(self, result: CaseResult, check: Check, part: Part) -> Label | None:
        return self._labels.get((result.case_id, f"{check.rubric_id}#{part.id}"))

    def _part(self, result: CaseResult, check: Check, part: Part, quoted: list[str]) -> ListedPart:
        label = self._label_of(result, check, part)
        case = self._text.cases.get(result.case_id) if self._text else None
        response = response_of(case) if case else None
        self._characters += _PER_PART
        return ListedPart(
            id=part.id,
            text=self._place(self._redactor.piece(part.text, response or "", quoted), quoted),
            start=part.start,
            status=part.status,
            fail=_rounded(part.scores.unacceptable) if part.scores else None,
            label=label.expected if label else None,
            note=self._place(label.note, quoted) if label else None,
        )

    def _chances(self, rubric_id: str, answer: Answer) -> dict[str, float]:
        """Return each option's probability, or the pick's if that is all that is known."""
        chances = answer.probabilities
        if not chances and answer.noul is not None:
            chances = noul_answer(answer.noul).probabilities
        elif not chances and answer.choice and answer.p is not None:
            chances = {answer.choice: answer.p}
        self._characters += _PER_OPTION * len(chances)
        return {self._named(rubric_id, option): round(p, 4) for option, p in chances.items()}

    def _named(self, rubric_id: str, option: str) -> str:
        """Return a level's name in place of its number, and any other option as it is."""
        levels = self._levels.get(rubric_id, [])
        if option.isdecimal() and int(option) < len(levels) == len(set(levels)):
            return levels[int(option)]
        return option

    def _add_case(self, result: CaseResult, has_room: bool) -> None:
        entry = ListedCase(id=self._redactor.text(result.case_id))
        quoted: list[str] = []
        if self._text:
            found = self._text.cases.get(result.case_id) or Case(id=result.case_id)
            case = msgspec.structs.replace(found, metadata=result.metadata)
            case, quoted = self._redactor.case(case)
            for name, value in _flattened(case.metadata or {}):
                if has_room or len(value) < 100:
                    entry.metadata[name] = self._redactor.text(value, quoted)
                    self._characters += len(name) + len(value)
            if has_room and self._text.cases:
                entry.view = {
                    section: [
                        (self._redactor.text(title, quoted), self._add(words, quoted))
                        for title, words in passages
                    ]
                    for section, passages in case_view(case).items()
                }
        self._known[result.case_id] = len(self.cases), quoted
        self.cases.append(entry)

    def _place(self, text: str | None, quoted: list[str]) -> int | None:
        """Add a text if there is one and the page may hold it, and return its place."""
        return self._add(text, quoted) if text and self._text else None

    def _add(self, text: str, quoted: list[str]) -> int:
        if not quoted and text in self._places:
            return self._places[text]
        shown = self._redactor.text(text, quoted)
        if shown not in self.texts:
            self.texts[shown] = len(self.texts)
            self._characters += len(shown)
        if not quoted:
            self._places[text] = self.texts[shown]
        return self.texts[shown]


def _is_labelled(label: Label, answer: Answer) -> bool:
    """Tell whether an answer picks the option that its label names."""
    pick = pick_of(answer)[0]
    if answer.probabilities or (answer.type == "score" and isinstance(label.answer, float)):
        return labelled_option(label, answer) == pick
    return label.option((pick,)) is not None


def _flattened(metadata: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each field of metadata by its dotted name, as `--by` takes it, with its value."""
    for name, value in metadata.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        elif isinstance(value, str):
            yield prefix + name, value
        elif value is not None:
            yield prefix + name, msgspec.json.encode(value).decode()
