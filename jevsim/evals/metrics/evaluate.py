"""`evaluate` and `assert_test`: many metrics on many test cases."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from jevsim.core.errors import InputError, JevsimError
from jevsim.evals.metrics.foreign import DeepevalGauge, is_deepeval_metric
from jevsim.evals.metrics.measuring import CONCURRENCY, Gauge, warn_of_missing_reasons
from jevsim.evals.metrics.metric import Metric, describe
from jevsim.evals.metrics.results import EvaluationResult, MetricData, MetricSummary, TestResult
from jevsim.evals.metrics.state import MissingTestCaseParamsError

_AnyGauge = Gauge | DeepevalGauge


@dataclass(frozen=True, kw_only=True)
class AsyncConfig:
    """How many live requests `evaluate` has in flight."""

    run_async: bool = True
    max_concurrent: int = CONCURRENCY


@dataclass(frozen=True, kw_only=True)
class DisplayConfig:
    """`verbose_mode` overrides the metrics' own. There is no indicator to show or hide."""

    print_results: bool = True
    verbose_mode: bool | None = None
    show_indicator: bool = True


@dataclass(frozen=True, kw_only=True)
class ErrorConfig:
    """Which errors `evaluate` carries on past. A miss is never one of them."""

    ignore_errors: bool = False
    skip_on_missing_params: bool = False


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
    pace, display = async_config or AsyncConfig(), display_config or DisplayConfig()
    errors = error_config or ErrorConfig()
    if not (isinstance(pace.max_concurrent, int) and pace.max_concurrent >= 1):
        raise InputError(f"max_concurrent is {pace.max_concurrent!r}. Use 1 or more.")
    gauges = _gauges(metrics, errors)
    results = _blank_results(test_cases, gauges)
    summaries = _measure(results, metrics, gauges, pace, display, errors)
    evaluation = EvaluationResult(
        test_results=results,
        summaries=summaries,
        identifier=identifier,
        hyperparameters=hyperparameters,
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
    gauges = _gauges(metrics, errors)
    for gauge in gauges:
        if (
            isinstance(gauge, DeepevalGauge)
            and not gauge.conversational
            and hasattr(test_case, "turns")
        ):
            gauge.take_last_exchanges()
            warnings.warn(
                f"jevsim: {gauge.blank.name} judges one response, so it sees only the last "
                "exchange. For the whole conversation, use a conversational metric.",
                stacklevel=2,
            )
        gauge.check_kind(test_case)
    if all(gauge.blank.threshold is None or gauge.blank.flaky for gauge in gauges):
        raise InputError(
            f"nothing can fail this {type(test_case).__name__}. Give it a metric "
            "that has a threshold and is not flaky."
        )
    (result,) = _blank_results([test_case], gauges)
    _measure([result], metrics, gauges, AsyncConfig(run_async=run_async), DisplayConfig(), errors)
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
    gauges: list[_AnyGauge],
    pace: AsyncConfig,
    display: DisplayConfig,
    errors: ErrorConfig,
) -> list[MetricSummary]:
    """Fill in the results, metric by metric."""
    prepared = [_prepare(gauge, results, errors) for gauge in gauges]
    summaries = []
    for metric, gauge, work in zip(metrics, gauges, prepared, strict=True):
        skipped = sum(r.conversational == gauge.conversational for r in results) - len(work)
        summaries.append(summary := MetricSummary(name=gauge.blank.name, skipped=skipped))
        jobs = [job for _, job in work if not isinstance(job, MetricData)]
        measured = iter(gauge.measure(jobs, pace.max_concurrent if pace.run_async else 1))
        # A verbose metric of deepeval's prints for itself.
        verbose = isinstance(metric, Metric) and metric.verbose_mode
        for result, job in work:
            if (data := job if isinstance(job, MetricData) else next(measured)) is None:
                summary.skipped += 1
                continue
            result.metrics_data.append(data)
            summary.add(data)
            if verbose if display.verbose_mode is None else display.verbose_mode:
                print(describe(data))
    return summaries


def _gauges(metrics: Sequence[Any], errors: ErrorConfig) -> list[_AnyGauge]:
    if not isinstance(metrics, list | tuple) or not metrics:
        raise InputError("`metrics` must be a list of at least one metric.")
    for metric in metrics:
        if not (isinstance(metric, Metric) or is_deepeval_metric(metric)):
            kind = type(metric)
            raise InputError(
                f"{kind.__module__}.{kind.__name__} is not jevsim's JevEval or "
                "ConversationalJevEval, nor a metric of deepeval's. Run other metrics with their "
                "own tool, inside jevsim.use."
            )
    return [
        metric.gauge()
        if isinstance(metric, Metric)
        else DeepevalGauge(metric, skip_on_missing_params=errors.skip_on_missing_params)
        for metric in metrics
    ]


def _blank_results(test_cases: Iterable[Any], gauges: list[_AnyGauge]) -> list[TestResult]:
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
    kinds = {gauge.conversational for gauge in gauges}
    for result in results:
        if result.conversational not in kinds:
            raise InputError(
                f"no metric fits {result.name}, which is of type {type(result.test_case).__name__}."
                " A JevEval takes an LLMTestCase, a ConversationalJevEval a ConversationalTestCase."
            )
    return results


def _prepare(
    gauge: _AnyGauge, results: list[TestResult], errors: ErrorConfig
) -> list[tuple[TestResult, Any]]:
    """For each case that the metric takes, its request, or the error that is to be ignored."""
    work: list[tuple[TestResult, Any]] = []
    for result in results:
        if result.conversational != gauge.conversational:
            continue
        try:
            work.append((result, gauge.prepare(result.test_case)))
        except InputError as error:
            if errors.skip_on_missing_params and isinstance(error, MissingTestCaseParamsError):
                continue
            if not errors.ignore_errors:
                raise type(error)(f"{result.name}, {gauge.blank.name}: {error}") from None
            work.append((result, gauge.failure(str(error))))
    return work


def _raise_for_errors(results: list[TestResult]) -> None:
    for result in results:
        for data in result.metrics_data:
            if data.error:
                raise JevsimError(f"{result.name}, {data.name} got no score: {data.error}")
