"""jeval's fixtures file, which pins simulated answers by case and question."""

from pathlib import Path

import msgspec

from jevsim.formats.documents import read_settings
from jevsim.harness.judging import Judged
from jevsim.protocol.answers import Answer, InvalidAnswerError, make_answer, validate
from jevsim.rubrics.readers import SECOND_READER
from jevsim.simulator.script import Ask


class _Pinned(msgspec.Struct):
    probabilities: dict[str, float]
    confidence: float | None = None


class _File(msgspec.Struct):
    cases: dict[str, dict[str, _Pinned]]


class Fixtures:
    """Where `strict`, a question that isn't pinned is an error instead of being simulated."""

    def __init__(self, path: Path | None, *, strict: bool) -> None:
        self._cases = read_settings(path, _File).cases if path else {}
        self._strict = strict

    def apply(self, case_id: str, ask: Ask, judged: Judged) -> None:
        for key, question in ask.questionnaire.questions.items():
            pinned = self._find(case_id, key)
            try:
                if pinned:
                    options = ask.questionnaire.options[key]
                    judged.answers[key] = _answer(pinned, question.type, options)
                elif self._strict:
                    raise InvalidAnswerError("none is pinned, and strictFixtures is on")
            except InvalidAnswerError as error:
                del judged.answers[key]
                judged.problems[key] = f"in the fixtures, {error}"

    def _find(self, case_id: str, key: str) -> _Pinned | None:
        names = (key, key.removesuffix(SECOND_READER), key.removesuffix(".claim"), f"{key}.claim")
        found = (self._cases.get(case, {}).get(name) for case in (case_id, "*") for name in names)
        return next(filter(None, found), None)


def _answer(pinned: _Pinned, kind: str, options: tuple[str, ...]) -> Answer:
    # Checked as a choice, since a fixture gives even a noul as probabilities.
    given = Answer(type="choice", probabilities=pinned.probabilities, confidence=pinned.confidence)
    answer = make_answer(
        kind, options, list(validate("choice", options, given).probabilities.values())
    )
    if pinned.confidence is not None:
        answer.confidence = pinned.confidence
    return answer
