"""The text of a check, with its failing sentences marked."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.report.blocks import Mark, Quote, Span
from jevsim.evals.rubrics.checks import Part
from jevsim.evals.run.format import CaseResult, StoredRun, kept_cases
from jevsim.evals.run.page_text import REDACTED, PageRedactor

_GAP = " […] "
# How many characters are kept on each side of a mark, of a marked part, and of unmarked text.
_AROUND = 240
_MARKED = 800
_WHOLE = 1200
_MAX_MARKS = 12

CheckKey = tuple[str, int, str]


class Excerpts:
    """Quotes from a run's cases where it holds them or a dataset does, and else from its parts."""

    def __init__(
        self,
        run: StoredRun | None = None,
        dataset: Source | None = None,
        redactor: PageRedactor | None = None,
    ) -> None:
        self._results = {(case.case_id, case.repeat): case for case in run.cases} if run else {}
        self._redactor = redactor or PageRedactor()
        self._cases = kept_cases(run) if run else {}
        self._dataset = None if self._cases else dataset
        if self._dataset:
            self._cases = {case.id: case for case in read_cases(self._dataset)}

    def finding(
        self,
        key: CheckKey,
        verdicts: list[tuple[str, str]],
        failing: Sequence[Part],
        remarks: Mapping[str, str | None],
    ) -> Quote:
        """Quote one check for a report, with its `failing` parts marked."""
        case_id, repeat, rubric_id = key
        result = self._results.get((case_id, repeat))
        case = self._case(case_id, result)
        rubric = rubric_id.partition("#")[0]
        checks = result.checks if result else []
        parts = next((check.parts for check in checks if check.rubric_id == rubric), None)
        quoted: list[str] = []
        if case:
            case, quoted = self._redactor.case(case)
        response = response_of(case)
        shown = self._redactor.text(response, quoted)

        def hidden(part: Part) -> Part:
            return replace(part, text=self._redactor.piece(part.text, response, quoted))

        marked = list(map(hidden, failing[:_MAX_MARKS]))
        spans = _spans(shown, list(map(hidden, parts or failing)), marked)
        if self._redactor.hides_responses and remarks.get("Reason"):
            remarks = {**remarks, "Reason": REDACTED}
        given = {"Input": case.input if case else None, **remarks}
        remarks = {name: self._redactor.text(text or "", quoted) for name, text in given.items()}
        if unmarked := failing[_MAX_MARKS:]:
            remarks["Failing parts that are not marked"] = f"{len(unmarked):,}"
        return Quote(
            clip(case_id) + (f", repeat {repeat}" if repeat else ""),
            clip(rubric_id),
            verdicts,
            spans,
            [(name, clip(text, 300)) for name, text in remarks.items() if text and text.strip()],
        )

    def _case(self, case_id: str, result: CaseResult | None) -> Case | None:
        """The dataset's case.

        One that changed since it was judged is refused, as it would mislead.
        """
        if self._dataset is None:
            return self._cases.get(case_id)
        if (case := self._cases.get(case_id)) is None:
            problem = f"there is no case {clip(case_id)!r}"
        elif result and result.fingerprint not in (None, case.fingerprint()):
            problem = f"case {clip(case_id)!r} has changed since it was judged"
        else:
            return case
        raise InputError(f"{problem}. Give the run's own dataset, or none.", self._dataset)


def response_of(case: Case | None) -> str:
    """Return the text that was judged, or nothing if the case has none to quote."""
    if case is None:
        return ""
    if case.output is not None:
        return case.output
    if case.turns:
        return "\n".join(f"{turn.role}: {turn.content}" for turn in case.turns)
    return case.state if isinstance(case.state, str) else ""


def _spans(response: str, parts: Sequence[Part], failing: Sequence[Part]) -> list[Span]:
    """The response as plain and marked spans, shortened around the marks."""
    if response and all(_lies_in(response, part) for part in failing):
        spans = _marked_in(response, failing)
    else:
        spans = _joined(parts, {part.id for part in failing})
    if len(spans) == 1:
        return [Span(_shortened(spans[0].text, _WHOLE, 0))] if spans[0].text else []
    shown = []
    for place, (text, mark) in enumerate(spans):
        if mark:
            head = _MARKED
            tail = 0
        else:
            head = _AROUND if place > 0 else 0
            tail = _AROUND if place < len(spans) - 1 else 0
        shown.append(Span(_shortened(text, head, tail), mark))
    return [span for span in shown if span.text]


def _lies_in(response: str, part: Part) -> bool:
    return (part.start or 0) >= 0 and response[part.start : part.end] == part.text


def _mark(part: Part) -> Mark:
    return "judge" if part.status == "fail" else "label"


def _marked_in(response: str, failing: Sequence[Part]) -> list[Span]:
    """Cut the response into plain and marked spans by turns, the first and the last plain."""
    spans = []
    done = 0
    for start, part in sorted(((part.start or 0, part) for part in failing), key=itemgetter(0)):
        if start >= done:
            spans += [Span(response[done:start]), Span(part.text, _mark(part))]
            done = start + len(part.text)
    return [*spans, Span(response[done:])]


def _joined(parts: Sequence[Part], failing: set[str]) -> list[Span]:
    """The response as far as its parts tell it, in the same shape as `_marked_in` gives."""
    spans = []
    plain = []
    end = None
    for place, part in enumerate(parts):
        if place:
            # Sentences lie a space or a few line breaks apart, and values further.
            adjacent = end is not None and part.start is not None and 0 <= part.start - end <= 4
            plain.append(" " if adjacent else _GAP)
        if part.id in failing:
            spans += [Span("".join(plain)), Span(part.text, _mark(part))]
            plain = []
        else:
            plain.append(part.text)
        end = part.end
    return [*spans, Span("".join(plain))]


def _shortened(text: str, head: int, tail: int) -> str:
    """Keep about `head` characters of a text's start and `tail` of its end, cut between words."""
    if len(text) <= head + tail + 40:
        return text
    start = text[:head].rsplit(" ", 1)[0]
    end = text[len(text) - tail :].split(" ", 1)[-1]
    return (start + _GAP if head else _GAP.lstrip()) + end
