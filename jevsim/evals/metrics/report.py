"""The report of `evaluate`."""

from collections.abc import Iterator

from jevsim.core.text import clip, plural
from jevsim.evals.metrics.results import Evaluation, MetricData, MetricSummary, TestResult
from jevsim.evals.report.blocks import Grid, ReportBlock, Text
from jevsim.evals.report.console import NOT_MEASURED
from jevsim.evals.report.figures import NOT_AVAILABLE, decimal, percent
from jevsim.evals.report.report import Report

_MOST_ROWS = 20
_MOST_REASONS = 5
_VERDICT_WORDS = {True: "pass", False: "fail", None: "scored"}

_Row = tuple[TestResult, MetricData]


def evaluation_report(evaluation: Evaluation) -> Report:
    cases = plural(len(evaluation.test_results), "test case")
    blocks = list(_blocks(evaluation))
    return Report(kind="Evaluation", title=cases, simulated=evaluation.simulated, blocks=blocks)


def _blocks(evaluation: Evaluation) -> Iterator[ReportBlock]:
    rows = [(result, data) for result in evaluation.test_results for data in result.metrics_data]
    failures = [row for row in rows if row[1].success is False]
    if len(rows) <= _MOST_ROWS:
        yield _results("Results", rows)
    elif shown := failures[:_MOST_ROWS]:
        yield _results(f"Failures and errors ({len(shown)} of {len(failures):,} shown)", shown)
    explained = [(case, data, why) for case, data in failures if (why := data.error or data.reason)]
    for case, data, why in explained[:_MOST_REASONS]:
        yield Text(f"{clip(case.name)}, {clip(data.name)}: {clip(why, 600)}")
    header = ["Metric", "Mean score", "Passed", "Rate (95% interval)", "Errors"]
    yield Grid("Summary", header, list(map(_summary_row, evaluation.summaries)))
    for summary in evaluation.summaries:
        if summary.skipped:
            skipped = plural(summary.skipped, "test case")
            yield Text(f"{_short_name(summary.name)} skipped {skipped} for want of a listed field.")
    models = sorted({data.evaluation_model for _, data in rows if data.evaluation_model})
    usd = evaluation.evaluation_cost
    cost = NOT_MEASURED if usd is None else f"${usd:.6f}"
    yield Text(f"Answered by {clip(', '.join(models)) or 'no model'}. Cost of the answers: {cost}.")


def _results(title: str, rows: list[_Row]) -> Grid:
    cells = [
        [
            clip(result.name),
            _short_name(data.name),
            _verdict(data),
            decimal(data.score, data.threshold),
            "none" if data.threshold is None else f"{data.threshold:g}",
        ]
        for result, data in rows
    ]
    return Grid(title, ["Test case", "Metric", "Result", "Score", "Threshold"], cells, left=3)


def _verdict(data: MetricData) -> str:
    word = "error" if data.error else _VERDICT_WORDS[data.success]
    return f"{word} (flaky)" if data.flaky else word


def _summary_row(summary: MetricSummary) -> list[str]:
    rate = NOT_AVAILABLE
    if summary.pass_rate:
        value, low, high = summary.pass_rate
        rate = f"{percent(value)} ({low * 100:.1f}-{high * 100:.1f})"
    return [
        _short_name(summary.name),
        decimal(summary.mean_score),
        f"{summary.passed:,} of {summary.passed + summary.failed:,}",
        rate,
        f"{summary.errors:,}",
    ]


def _short_name(name: str) -> str:
    """Drop the class in brackets from a metric's name, as it would fill a narrow terminal."""
    return clip(name.rpartition(" [")[0] or name)
