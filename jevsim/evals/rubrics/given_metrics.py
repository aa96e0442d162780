"""Metric objects that a program gives in place of a file of rubrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.cases import Case
from jevsim.evals.metrics.evaluator import Evaluator
from jevsim.evals.metrics.questions import Choice, MetricQuestion
from jevsim.evals.rubrics.checks import Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.metric import MetricKind, check_dataset_fields


class GivenMetricKind(MetricKind):
    """A metric object as a rubric.

    It builds each state from the test case itself, as `evaluate` does, so both send the same
    request. With no `test_cases` it reads the dataset's cases as a rubric in a file would.
    """

    def __init__(
        self, rubric: Rubric, evaluator: Evaluator, model: str | None, test_cases: Mapping[str, Any]
    ) -> None:
        super().__init__(rubric, Thresholds())
        self.conversational = evaluator.conversational
        self._evaluator = evaluator
        self._test_cases = test_cases
        threshold = evaluator.blank.threshold
        self._set_up(evaluator.states, evaluator.scorer, threshold, model, evaluator.llm)
        if not test_cases:
            try:
                check_dataset_fields(evaluator.states, conversational=self.conversational)
            except ValueError as error:
                raise InputError(f"metric {clip(rubric.id)!r}: {error}") from None

    def _fits(self, case: Case) -> bool:
        return not self._test_cases or bool(case.turns) == self.conversational

    def _state(self, case: Case) -> dict[str, Any]:
        if not self._test_cases:
            return super()._state(case)
        return self._evaluator.prepare(self._test_cases[case.id]).state


def rubric_ids(metrics: Sequence[Any]) -> list[str]:
    """Return the id of each metric's rubric, which is its name."""
    names = [str(getattr(metric, "name", None) or metric.__name__).strip() for metric in metrics]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"two metrics are named {clip(name)!r}. Give each its own name.")
        if "#" in name:
            raise InputError(f"labels can't name the metric {clip(name)!r}. Take the '#' out.")
    return names


def rubric_of(rubric_id: str, evaluator: Evaluator) -> Rubric:
    """Describe a metric by all that its score depends on, for the rubric's fingerprint.

    The threshold is left out, so that runs which differ only in that stay comparable.
    """
    return Rubric(
        id=rubric_id,
        kind="conversational-jev-eval" if evaluator.conversational else "jev-eval",
        required=not evaluator.blank.flaky,
        params={
            "evaluationParams": evaluator.states.names,
            "questions": list(map(_describe, evaluator.scorer.questions.values())),
            "strictMode": evaluator.scorer.strict,
        },
    )


def _describe(question: MetricQuestion) -> tuple[Any, ...]:
    credits = question.credits if isinstance(question, Choice) else None
    return question.to_wire(), float(question.weight), credits
