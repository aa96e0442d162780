"""Running deepeval's own metrics beside ours.

deepeval is imported only if one is given, and by name, which keeps the type checker out of it.
"""

import copy
import inspect
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from importlib import import_module
from typing import Any

from jevsim.core.errors import InputError, MissError
from jevsim.core.text import clip
from jevsim.core.wire.messages import SIMULATED_MODEL, Origin, Request
from jevsim.evals.metrics.cases import LLMTestCase
from jevsim.evals.metrics.metric import ConversationalJevEval, JevEval, Metric
from jevsim.evals.metrics.results import MetricData
from jevsim.evals.metrics.scoring import Breakdown
from jevsim.record.backends import context
from jevsim.record.backends.backend import ReplyWatch


def is_deepeval_metric(metric: object) -> bool:
    module = sys.modules.get("deepeval.metrics.base_metric")
    if module is None:
        return False
    return isinstance(metric, module.BaseMetric | module.BaseConversationalMetric)


def adopt_jev_eval(metric: Any) -> Metric | None:
    """Return our metric for one of deepeval's two JevEval classes, and None for any other.

    It writes no reasons, since deepeval's asks no LLM for them.
    """
    theirs = type(metric)
    classes: dict[str, type[JevEval] | type[ConversationalJevEval]] = {
        "JevEval": JevEval,
        "ConversationalJevEval": ConversationalJevEval,
    }
    ours = classes.get(theirs.__name__)
    if ours is None or not theirs.__module__.startswith("deepeval."):
        return None
    return ours(
        metric.name,
        metric.evaluation_params,
        metric.questions,
        metric.system_one_model,
        threshold=metric.threshold,
        strict_mode=metric.strict_mode,
        async_mode=metric.async_mode,
        flaky=metric.flaky,
        include_reason=False,
    )


class DeepevalEvaluator:
    """Runs one of deepeval's metrics, behind the same methods as our `Evaluator`.

    The metric calls its model through its own client, which the enclosing `jevsim.use` answers.
    """

    def __init__(self, metric: Any, *, skip_on_missing_params: bool) -> None:
        self._metric = metric
        self._skip_on_missing_params = skip_on_missing_params
        self._last_exchange = False
        self.conversational = isinstance(
            metric, import_module("deepeval.metrics").BaseConversationalMetric
        )
        self.blank = MetricData(
            name=metric.__name__,
            threshold=metric.threshold,
            strict_mode=bool(metric.strict_mode),
            flaky=bool(getattr(metric, "flaky", False)),
        )

    def take_last_exchanges(self) -> None:
        """Let a single-turn metric take conversations, of which it sees the last exchange."""
        self.conversational = self._last_exchange = True

    def check_kind(self, test_case: Any) -> None:
        if self.conversational and not hasattr(test_case, "turns"):
            given = type(test_case).__name__
            raise InputError(f"{self.blank.name} needs a ConversationalTestCase, not {given}.")

    def prepare(self, test_case: Any) -> Any:
        """Convert the case to deepeval's own classes, which its metrics insist on."""
        if self._last_exchange:
            test_case = _last_exchange(test_case)
        try:
            return _converted(test_case)
        except (TypeError, ValueError) as error:
            raise InputError(f"deepeval refuses the test case: {clip(str(error), 300)}") from None

    def measure(self, jobs: Sequence[Any], concurrency: int = 1) -> list[MetricData | None]:
        """Measure each case, and return its data, or None if it was skipped.

        `concurrency` is ignored, because a deepeval metric is not known to be thread-safe.
        """
        return [self._measure(job) for job in jobs]

    def failure(self, error: str) -> MetricData:
        return replace(self.blank, error=error, success=False)

    def _measure(self, test_case: Any) -> MetricData | None:
        # A deepeval metric keeps its result on itself.
        metric = copy.copy(self._metric)
        options = {}
        if "_show_indicator" in inspect.signature(metric.measure).parameters:
            options["_show_indicator"] = False
        try:
            with _origins() as origins:
                metric.measure(test_case, **options)
        except import_module("deepeval.errors").MissingTestCaseParamsError as error:
            return None if self._skip_on_missing_params else self.failure(str(error))
        except Exception as error:
            _raise_any_miss(error)
            return self.failure(f"{type(error).__name__}: {error}")
        if metric.error or metric.score is None:
            return self.failure(str(metric.error or "the metric set no score"))
        simulated = "simulated" in origins
        measured: dict[str, Any] = {}
        if not simulated:
            names = ("evaluation_cost", "input_tokens", "output_tokens")
            measured = {name: getattr(metric, name, None) for name in names}
        return replace(
            self.blank,
            score=metric.score,
            success=metric.is_successful(),
            reason=metric.reason,
            score_breakdown=_breakdown(metric),
            simulated=simulated,
            evaluation_model=SIMULATED_MODEL if simulated else metric.evaluation_model,
            **measured,
        )


def _breakdown(metric: Any) -> Breakdown | None:
    """Return the breakdown of a JevEval. Other metrics keep other things under that name."""
    breakdown = getattr(metric, "score_breakdown", None)
    return breakdown if hasattr(metric, "questions") and isinstance(breakdown, list) else None


@contextmanager
def _origins() -> Iterator[set[Origin]]:
    """Collect the origin of each reply that the enclosing block gives while this is open."""
    origins: set[Origin] = set()
    if (backend := context.current()) is None:
        yield origins
        return
    watch = backend.watch

    def note(request: Request, origin: Origin, key: str | None) -> ReplyWatch | None:
        origins.add(origin)
        return watch(request, origin, key) if watch else None

    backend.watch = note
    try:
        yield origins
    finally:
        backend.watch = watch


def _raise_any_miss(error: BaseException | None) -> None:
    """Raise the `MissError` behind an error, if a client wrapped one in an error of its own."""
    while error is not None:
        if isinstance(error, MissError):
            raise error
        error = error.__cause__ or error.__context__


def _last_exchange(conversation: Any) -> LLMTestCase:
    """Make a single-turn case of the assistant's last turn and the user's turn before it."""
    turns = list(conversation.turns)
    while turns and turns[-1].role != "assistant":
        turns.pop()
    if not turns:
        raise InputError("the assistant never speaks, so there is no response to judge.")
    return LLMTestCase(
        next((turn.content for turn in reversed(turns) if turn.role == "user"), ""),
        turns[-1].content,
        context=conversation.context,
        retrieval_context=turns[-1].retrieval_context,
        tools_called=turns[-1].tools_called,
    )


def _converted(value: Any) -> Any:
    """Convert our test cases, turns and tool calls to deepeval's classes of the same names."""
    if isinstance(value, list):
        return list(map(_converted, value))
    ours = next((c for c in type(value).__mro__ if c.__module__ == LLMTestCase.__module__), None)
    if ours is None or not is_dataclass(ours):
        return value
    given = {field.name: _converted(getattr(value, field.name)) for field in fields(ours)}
    theirs = getattr(import_module("deepeval.test_case"), ours.__name__)
    return theirs(**{k: v for k, v in given.items() if v is not None})
