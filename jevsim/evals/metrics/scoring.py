"""Turning Jev's answers into a metric's score."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.questions import Questionnaire
from jevsim.evals.metrics.questions import MetricQuestion

Breakdown = list[dict[str, Any]]


class Scorer:
    """Holds a metric's questions, under the ids that deepeval sends, and scores their answers."""

    def __init__(self, questions: Sequence[MetricQuestion], *, strict: bool) -> None:
        if not questions:
            raise InputError("a metric needs `questions`: at least one Noul, Score or Choice.")
        if math.isinf(sum(float(question.weight) for question in questions)):
            raise InputError("the questions' weights are too large to add up. Scale them down.")
        self.strict = strict
        self.questions = {f"q_{index}": question for index, question in enumerate(questions)}
        wire = {key: question.to_wire() for key, question in self.questions.items()}
        self.questionnaire = Questionnaire(wire)
        self._rows = [
            (key, question, wire[key].instructions, wire[key].type, float(question.weight))
            for key, question in self.questions.items()
        ]

    def score(self, answers: Mapping[str, Answer]) -> tuple[float, Breakdown]:
        """Return the score, and a breakdown with an entry for each question.

        The score is the weighted mean of the questions that apply. In strict mode it is 1 if each
        of them got its best answer, and otherwise 0.
        """
        breakdown = []
        earned = weights = 0.0
        flawless = True
        for key, question, text, kind, weight in self._rows:
            answer = answers[key]
            value = question.value(answer)
            entry = {
                "question": text,
                "type": kind,
                "weight": weight,
                "value": value,
                "applicable": value is not None,
                "probabilities": question.named(answer),
                "confidence": answer.confidence,
            }
            if value is not None:
                earned += weight * value
                weights += weight
            if self.strict:
                entry["passed"] = None if value is None else question.is_best(answer)
                if entry["passed"] is False:
                    flawless = False
            breakdown.append(entry)
        if self.strict:
            return float(flawless), breakdown
        # Where no question applies, nothing was there to fail.
        return earned / weights if weights else 1.0, breakdown


def settle_threshold(threshold: float | None, *, strict: bool) -> float | None:
    """Check a metric's threshold and return the one to use, which in strict mode is 1."""
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"the threshold is {threshold!r}. Use 0 to 1, or None for a score alone.")
    if strict:
        return 1.0
    # Compared with one of numpy's numbers, a score would give a verdict that is no `bool`.
    return None if threshold is None else float(threshold)


def format_score(score: float, threshold: float | None) -> str:
    """Format a score with three decimals, or more where three would hide that it falls short."""
    shown = f"{score:.3f}"
    if threshold is not None and score < threshold <= float(shown):
        return f"{score:.9f}".rstrip("0").ljust(5, "0")
    return shown
