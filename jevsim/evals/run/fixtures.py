"""jeval's fixtures file, which pins simulated answers by case and question."""

import math
from pathlib import Path

import msgspec

from jevsim.core.documents import read_settings
from jevsim.core.wire.answers import Answer, InvalidAnswerError, make_answer, validate
from jevsim.core.wire.queries import Query
from jevsim.evals.cases.cases import Case
from jevsim.evals.judges.judge import JudgeResult
from jevsim.evals.rubrics.jeval_sentences import NUMBERING_REMEDY, first_difference, split_as_jeval
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.readers import SECOND_READER
from jevsim.evals.rubrics.sentences import MAX_SENTENCES
from jevsim.evals.rubrics.state import response_of


class _Pinned(msgspec.Struct):
    probabilities: dict[str, float]
    confidence: float | None = None


class _File(msgspec.Struct):
    cases: dict[str, dict[str, _Pinned]]


class Fixtures:
    """The answers that a fixtures file pins.

    With `strict`, a question that isn't pinned is an error instead of being simulated.
    """

    def __init__(self, path: Path | None, *, strict: bool) -> None:
        self._cases = read_settings(path, _File).cases if path else {}
        self._strict = strict

    def apply(self, case_id: str, query: Query, result: JudgeResult) -> None:
        """Replace a query's simulated answers with those that are pinned."""
        for key, question in query.questionnaire.questions.items():
            pinned = self._find(case_id, key)
            try:
                if pinned:
                    options = query.questionnaire.options[key]
                    result.answers[key] = _answer(pinned, question.type, options)
                elif self._strict:
                    raise InvalidAnswerError("none is pinned, and strictFixtures is on")
            except InvalidAnswerError as error:
                del result.answers[key]
                result.problems[key] = f"in the fixtures, {error}"

    def doubt(self, kind: Kind, case: Case, plan: Plan) -> str | None:
        """A warning, if an answer is pinned to a sentence whose number depends on the tool."""
        if not kind.by_sentence or kind.split:
            return None
        ours = plan.notes
        theirs = split_as_jeval(response_of(case) or "", max(len(ours), MAX_SENTENCES))
        first = first_difference(ours, theirs)
        if not first:
            return None
        numbers = range(first, max(len(ours), len(theirs)) + 1)
        if not any(self._find(case.id, f"{kind.id}.s{number}") for number in numbers):
            return None
        return (
            "the fixtures may be on the wrong sentences, which jeval splits differently. "
            + NUMBERING_REMEDY
        )

    def _find(self, case_id: str, key: str) -> _Pinned | None:
        """The pinned answer to a question, for this case or for every case (`*`)."""
        names = (key, key.removesuffix(SECOND_READER), key.removesuffix(".claim"), f"{key}.claim")
        found = (self._cases.get(case, {}).get(name) for case in (case_id, "*") for name in names)
        return next(filter(None, found), None)


def _answer(pinned: _Pinned, kind: str, options: tuple[str, ...]) -> Answer:
    shares = pinned.probabilities
    # As in jeval, they are weights and need not sum to 1.
    if all(0 <= p <= 1 for p in shares.values()) and (total := math.fsum(shares.values())):
        shares = {option: round(p / total, 12) for option, p in shares.items()}
    # Checked as a choice, since a fixture gives even a noul as probabilities.
    given = Answer(type="choice", probabilities=shares, confidence=pinned.confidence)
    answer = make_answer(
        kind, options, list(validate("choice", options, given).probabilities.values())
    )
    if pinned.confidence is not None:
        answer.confidence = pinned.confidence
    return answer
