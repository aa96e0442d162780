"""Setting up a run of metric objects, so that it asks what `evaluate` would."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.metrics.datasets import as_cases, is_test_case
from jevsim.evals.metrics.deepeval_metrics import adopt_jev_eval, is_deepeval_metric
from jevsim.evals.metrics.metric import Metric
from jevsim.evals.metrics.models import OtherModel, TypeSafeModel
from jevsim.evals.rubrics.given_metrics import GivenMetricKind, rubric_ids, rubric_of
from jevsim.evals.run.options import RunOptions
from jevsim.evals.run.plans import RunPlan, plan_run

_ONE_JUDGE = "a run has one judge, and these metrics have different ones. Make a run for each."


class GivenMetrics:
    """The metrics of a call of `jevsim.run`, with its cases."""

    def __init__(self, metrics: Sequence[Any], cases: Any) -> None:
        self._evaluators = [_adopt(metric).evaluator() for metric in metrics]
        self._rubrics = list(map(rubric_of, rubric_ids(metrics), self._evaluators))
        self._test_cases: dict[str, Any] = {}
        # These two are the arguments of the run, in the form that it takes from any program.
        self.rubrics = [{"id": rubric.id, "kind": rubric.kind} for rubric in self._rubrics]
        self.cases = cases
        if isinstance(cases, list) and any(map(is_test_case, cases)):
            self.cases = as_cases(cases, metrics)
            self._test_cases = {x.id: given for x, given in zip(self.cases, cases, strict=True)}
            self._refuse_unfitting()

    def plan(self, options: RunOptions) -> RunPlan:
        """Plan the run. Its own arguments win over the metrics' settings."""
        has_own_judge = options.judge is not None or options.model is not None
        models = [evaluator.model for evaluator in self._evaluators]
        if not has_own_judge:
            options = _with_judge(options, models)
        if not all(evaluator.concurrent for evaluator in self._evaluators):
            options = msgspec.structs.replace(options, concurrency=1)
        jev = _connection([model for model in models if isinstance(model, TypeSafeModel)])
        # An application's outputs are judged, and not those of the test cases.
        test_cases = {} if options.app else self._test_cases
        kinds = []
        for rubric, evaluator, model in zip(self._rubrics, self._evaluators, models, strict=True):
            name = None
            if isinstance(model, TypeSafeModel) and not has_own_judge:
                name = model.model if options.config else model.name
            kinds.append(GivenMetricKind(rubric, evaluator, name, test_cases))
        plan = plan_run(msgspec.structs.replace(options, kinds=kinds, jev=jev))
        if self._test_cases and options.config is None:
            # `evaluate` never shortens a conversation.
            plan.config.digest = False
        return plan

    def _refuse_unfitting(self) -> None:
        kinds = {evaluator.conversational for evaluator in self._evaluators}
        for index, test_case in enumerate(self._test_cases.values()):
            if hasattr(test_case, "turns") not in kinds:
                raise InputError(
                    f"no metric fits cases[{index}], which is of type {type(test_case).__name__}. "
                    "A JevEval takes an LLMTestCase, a ConversationalJevEval a "
                    "ConversationalTestCase."
                )


def _adopt(metric: Any) -> Metric:
    if isinstance(metric, Metric):
        return metric
    if not is_deepeval_metric(metric):
        raise InputError(f"{clip(repr(metric))} is no metric. Give only metrics, or only rubrics.")
    if adopted := adopt_jev_eval(metric):
        return adopted
    raise InputError(
        f"{metric.__name__} calls a model of its own, and a run asks only its judge. Use "
        "`evaluate` inside jevsim.use: its result can be saved and benchmarked too."
    )


def _with_judge(options: RunOptions, models: list[TypeSafeModel | OtherModel]) -> RunOptions:
    """Make the metrics' judge, and its price, those of the run."""
    first = models[0]
    if any(isinstance(model, OtherModel) for model in models):
        if not isinstance(first, OtherModel) or len(set(models)) > 1:
            raise InputError(_ONE_JUDGE)
        price = options.price or first.pricing
        return msgspec.structs.replace(options, judge=first.given, price=price)
    if options.config is None:
        return msgspec.structs.replace(options, model=first.name)
    return options


def _connection(models: list[TypeSafeModel]) -> TypeSafeModel | None:
    """Return the one key, address and price at which all these models are asked."""
    if not models:
        return None
    keys = {model.api_key for model in models} - {None}
    if len(keys) > 1 or len({model.base_url for model in models}) > 1:
        raise InputError(_ONE_JUDGE)
    return replace(models[0], api_key=next(iter(keys), None))
