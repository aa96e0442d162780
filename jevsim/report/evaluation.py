"""What `evaluate` prints."""

from jevsim.metrics.results import EvaluationResult, MetricData, MetricSummary, TestResult
from jevsim.report.console import NOT_MEASURED, SIMULATED_NOTICE, say, show_table
from jevsim.report.figures import NOT_AVAILABLE, decimal, percent
from jevsim.text import clip, plural

_MOST_ROWS = 20
_MOST_REASONS = 5

_Row = tuple[TestResult, MetricData]


def show_evaluation(evaluation: EvaluationResult) -> None:
    rows = [(result, data) for result in evaluation.test_results for data in result.metrics_data]
    failures = [row for row in rows if row[1].success is False]
    if evaluation.simulated:
        say(SIMULATED_NOTICE, "yellow")
    if len(rows) <= _MOST_ROWS:
        _show_rows("Results", rows)
    elif failures:
        shown = failures[:_MOST_ROWS]
        _show_rows(f"Failures and errors ({len(shown)} of {len(failures):,} shown)", shown)
    explained = [(result, data) for result, data in failures if data.error or data.reason]
    if explained:
        say()
    for result, data in explained[:_MOST_REASONS]:
        say(f"{clip(result.name)}, {clip(data.name)}: {clip(data.error or data.reason or '', 600)}")
    header = ["Metric", "Mean score", "Passed", "Rate (95% interval)", "Errors"]
    show_table("Summary", header, list(map(_summary_row, evaluation.summaries)))
    models = sorted({data.evaluation_model for _, data in rows if data.evaluation_model})
    cost = evaluation.evaluation_cost
    say()
    for summary in evaluation.summaries:
        if summary.skipped:
            skipped = plural(summary.skipped, "test case")
            say(f"{_short_name(summary.name)} skipped {skipped} for want of a listed field.")
    say(
        f"Answered by {clip(', '.join(models)) or 'no model'}. "
        f"Cost of the answers: {NOT_MEASURED if cost is None else f'${cost:.6f}'}."
    )


def _show_rows(title: str, rows: list[_Row]) -> None:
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
    show_table(title, ["Test case", "Metric", "Result", "Score", "Threshold"], cells, left=3)


def _verdict(data: MetricData) -> str:
    word = "error" if data.error else {True: "pass", False: "fail", None: "scored"}[data.success]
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
    """Without the metric's class in brackets, which would fill a narrow terminal."""
    return clip(name.rpartition(" [")[0])
