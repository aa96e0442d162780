"""`evaluate` and `assert_test`: many metrics on many test cases."""

import copy
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.modes import Mode
from jevsim.core.secrets import Scrubber
from jevsim.evals.api.arguments import LabelData, StrPath
from jevsim.evals.metrics.deepeval_metrics import DeepevalEvaluator, is_deepeval_metric
from jevsim.evals.metrics.evaluator import CONCURRENCY, Evaluator, warn_of_missing_reasons
from jevsim.evals.metrics.metric import Metric, describe
from jevsim.evals.metrics.results import Evaluation, MetricData, MetricSummary, TestResult
from jevsim.evals.metrics.state import MissingTestCaseParamsError
from jevsim.record.backends import context

if TYPE_CHECKING:
    # They bring numpy, which measuring has no use for.
    from jevsim.evals.api.results import BenchmarkResult
    from jevsim.evals.api.runs import Run

_AnyEvaluator = Evaluator | DeepevalEvaluator


@dataclass(frozen=True, kw_only=True)
class AsyncConfig:
    """How many live requests `evaluate` has in flight."""

    run_async: bool = True
    max_concurrent: int = CONCURRENCY


@dataclass(frozen=True, kw_only=True)
class DisplayConfig:
    """What `evaluate` prints.

    `verbose_mode` overrides each metric's own setting. `show_indicator` is accepted because
    deepeval has it, and has no effect.
    """

    print_results: bool = True
    verbose_mode: bool | None = None
    show_indicator: bool = True


@dataclass(frozen=True, kw_only=True)
class ErrorConfig:
    """Which errors `evaluate` carries on past. A miss is never one of them."""

    ignore_errors: bool = False
    skip_on_missing_params: bool = False


@dataclass(kw_only=True)
class EvaluationResult(Evaluation):
    """What `evaluate` returns. It can be saved, benchmarked and reported, with no new request."""

    # Copies, since a program may change its test cases and metrics for the next evaluation.
    _test_cases: list[Any] = field(repr=False, compare=False)
    _metrics: list[Any] = field(repr=False, compare=False)
    _evaluators: list[_AnyEvaluator] = field(repr=False, compare=False)
    _mode: Mode = field(repr=False, compare=False)
    _scrubber: Scrubber = field(repr=False, compare=False)

    @cached_property
    def run(self) -> "Run":
        """The results as a run, in which each metric is a rubric."""
        from jevsim.evals.api.evaluation_run import stored_run
        from jevsim.evals.api.runs import Run
        from jevsim.evals.cases.given_rows import source_of
        from jevsim.evals.metrics.datasets import as_cases
        from jevsim.evals.rubrics.given_metrics import rubric_ids

        evaluators = dict(zip(rubric_ids(self._metrics), self._evaluators, strict=True))
        cases = as_cases(self._test_cases, self._metrics)
        stored = stored_run(self, cases, evaluators, self._mode, self._scrubber)
        return Run(stored, cases=source_of("cases", cases))

    def save(self, path: StrPath) -> None:
        """Write the run, as the file that the commands read."""
        self.run.save(path)

    def benchmark(self, labels: LabelData, **options: Any) -> "BenchmarkResult":
        """Measure the metrics against labels. The options are those of `Run.benchmark`."""
        return self.run.benchmark(labels, **options)

    def report(self, path: StrPath | None = None, **options: Any) -> str:
        """Return the page of the results. The options are those of `Run.report`."""
        return self.run.report(path, **options)


def evaluate(
    test_cases: Iterable[Any],
    metrics: Sequence[Any],
    *,
    identifier: str | None = None,
    hyperparameters: dict[str, Any] | None = None,
    async_config: AsyncConfig | None = None,
    display_config: DisplayConfig | None = None,
    error_config: ErrorConfig | None = None,
) -> EvaluationResult:
    """Apply each metric to each test case of its kind, print a summary, and return the results.

    `metrics` may mix ours and deepeval's, and are left as they were. Every case is checked against
    ours before any request is sent.
    """
    async_settings = async_config or AsyncConfig()
    display = display_config or DisplayConfig()
    errors = error_config or ErrorConfig()
    if not (isinstance(async_settings.max_concurrent, int) and async_settings.max_concurrent >= 1):
        raise InputError(f"max_concurrent is {async_settings.max_concurrent!r}. Use 1 or more.")
    evaluators = _evaluators(metrics, errors)
    results = _blank_results(test_cases, evaluators)
    summaries = _measure(results, metrics, evaluators, async_settings, display, errors)
    backend = context.current()
    evaluation = EvaluationResult(
        test_results=results,
        summaries=summaries,
        identifier=identifier,
        hyperparameters=hyperparameters,
        _test_cases=[copy.copy(result.test_case) for result in results],
        _metrics=list(map(copy.copy, metrics)),
        _evaluators=evaluators,
        _mode=backend.mode if backend else "live",
        _scrubber=Scrubber(backend.redactor.secrets if backend else ()),
    )
    if display.print_results:
        from jevsim.evals.metrics.report import evaluation_report

        evaluation_report(evaluation).show()
    warn_of_missing_reasons([data for result in results for data in result.metrics_data])
    if not errors.ignore_errors:
        _raise_for_errors(results)
    return evaluation


def assert_test(test_case: Any, metrics: Sequence[Any], *, run_async: bool = True) -> None:
    """Raise `AssertionError`, with each failing metric's breakdown, unless the test case passes.

    Where the metric or the case is flaky, a failure is only a warning.
    """
    __tracebackhide__ = True
    errors = ErrorConfig()
    evaluators = _evaluators(metrics, errors)
    for evaluator in evaluators:
        needs_one_exchange = hasattr(test_case, "turns") and not evaluator.conversational
        if needs_one_exchange and isinstance(evaluator, DeepevalEvaluator):
            evaluator.take_last_exchanges()
            warnings.warn(
                f"jevsim: {evaluator.blank.name} judges one response, so it sees only the last "
                "exchange. For the whole conversation, use a conversational metric.",
                stacklevel=2,
            )
        evaluator.check_kind(test_case)
    if all(evaluator.blank.threshold is None or evaluator.blank.flaky for evaluator in evaluators):
        raise InputError(
            f"nothing can fail this {type(test_case).__name__}. Give it a metric "
            "that has a threshold and is not flaky."
        )
    (result,) = _blank_results([test_case], evaluators)
    _measure(
        [result], metrics, evaluators, AsyncConfig(run_async=run_async), DisplayConfig(), errors
    )
    warn_of_missing_reasons(result.metrics_data)
    _raise_for_errors([result])
    failures = "\n".join(describe(data) for data in result.metrics_data if data.success is False)
    if result.success is False and not getattr(test_case, "flaky", False):
        raise AssertionError(failures)
    if failures:
        warnings.warn(f"jevsim: a flaky test failed.\n{failures}", stacklevel=2)


def _measure(
    results: list[TestResult],
    metrics: Sequence[Any],
    evaluators: list[_AnyEvaluator],
    async_settings: AsyncConfig,
    display: DisplayConfig,
    errors: ErrorConfig,
) -> list[MetricSummary]:
    """Add each metric's data to the results, and return a summary of each metric."""
    # Every case is prepared first, so that a bad one is refused before any request is sent.
    prepared = [_prepare(evaluator, results, errors) for evaluator in evaluators]
    concurrency = async_settings.max_concurrent if async_settings.run_async else 1
    summaries = []
    for metric, evaluator, work in zip(metrics, evaluators, prepared, strict=True):
        fitting = sum(result.conversational == evaluator.conversational for result in results)
        summary = MetricSummary(name=evaluator.blank.name, skipped=fitting - len(work))
        summaries.append(summary)
        verbose = display.verbose_mode
        if verbose is None:
            # A verbose metric of deepeval's prints for itself.
            verbose = isinstance(metric, Metric) and metric.verbose_mode
        jobs = [job for _, job in work if not isinstance(job, MetricData)]
        measured = iter(evaluator.measure(jobs, concurrency))
        for result, job in work:
            data = job if isinstance(job, MetricData) else next(measured)
            if data is None:
                summary.skipped += 1
                continue
            result.metrics_data.append(data)
            summary.add(data)
            if verbose:
                print(describe(data))
    return summaries


def _evaluators(metrics: Sequence[Any], errors: ErrorConfig) -> list[_AnyEvaluator]:
    if not isinstance(metrics, list | tuple) or not metrics:
        raise InputError("`metrics` must be a list of at least one metric.")
    return [_evaluator_for(metric, errors) for metric in metrics]


def _evaluator_for(metric: Any, errors: ErrorConfig) -> _AnyEvaluator:
    if isinstance(metric, Metric):
        return metric.evaluator()
    if is_deepeval_metric(metric):
        return DeepevalEvaluator(metric, skip_on_missing_params=errors.skip_on_missing_params)
    kind = type(metric)
    raise InputError(
        f"{kind.__module__}.{kind.__name__} is not jevsim's JevEval or "
        "ConversationalJevEval, nor a metric of deepeval's. Run other metrics with their "
        "own tool, inside jevsim.use."
    )


def _blank_results(test_cases: Iterable[Any], evaluators: list[_AnyEvaluator]) -> list[TestResult]:
    """Return an empty result for each test case, after checking that some metric fits it."""
    # A lone deepeval test case is iterable, as every pydantic model is, so look for its field.
    if not isinstance(test_cases, Iterable) or hasattr(test_cases, "flaky"):
        raise InputError("`test_cases` must be a list. Put the test case in brackets.")
    results = [
        TestResult(
            name=getattr(case, "name", None) or f"test_case_{index}",
            index=index,
            conversational=hasattr(case, "turns"),
            test_case=case,
            metrics_data=[],
        )
        for index, case in enumerate(test_cases)
    ]
    if not results:
        raise InputError("`test_cases` is empty. Give it at least one test case.")
    kinds = {evaluator.conversational for evaluator in evaluators}
    for result in results:
        if result.conversational not in kinds:
            raise InputError(
                f"no metric fits {result.name}, which is of type {type(result.test_case).__name__}."
                " A JevEval takes an LLMTestCase, a ConversationalJevEval a ConversationalTestCase."
            )
    return results


def _prepare(
    evaluator: _AnyEvaluator, results: list[TestResult], errors: ErrorConfig
) -> list[tuple[TestResult, Any]]:
    """Pair each case that the metric takes with its request, or with its ignored error."""
    work: list[tuple[TestResult, Any]] = []
    for result in results:
        if result.conversational != evaluator.conversational:
            continue
        try:
            work.append((result, evaluator.prepare(result.test_case)))
        except InputError as error:
            if errors.skip_on_missing_params and isinstance(error, MissingTestCaseParamsError):
                continue
            if not errors.ignore_errors:
                raise type(error)(f"{result.name}, {evaluator.blank.name}: {error}") from None
            work.append((result, evaluator.failure(str(error))))
    return work


def _raise_for_errors(results: list[TestResult]) -> None:
    for result in results:
        for data in result.metrics_data:
            if data.error:
                raise JevsimError(f"{result.name}, {data.name} got no score: {data.error}")
