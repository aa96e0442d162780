"""The part of a benchmark's report that is about a metric's score."""

from collections.abc import Iterator

from jevsim.core.text import clip, plural
from jevsim.core.tolerance import reaches
from jevsim.evals.benchmark.automation_report import picked_thresholds
from jevsim.evals.benchmark.blocks import figure_cell, meanings, rate_cell, rates, share_axis, tiles
from jevsim.evals.benchmark.metrics_format import MetricFigures, ScoreThreshold, WeightAdvice
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.figures.table import METRIC_QUESTIONS, METRIC_SCORE, METRIC_THRESHOLDS
from jevsim.evals.report.blocks import Axis, Cell, Chart, Grid, Guide, Heading, ReportBlock, Text
from jevsim.evals.report.figures import decimal, in_words, interval, percent
from jevsim.evals.stats.weighting import MIN_OF_EACH_LABEL

# The table shows every fifth threshold, and those that were picked.
_TABLE_STEP = 5
_CHANCE = 0.5


def metrics_gist(metrics: dict[str, MetricFigures]) -> Iterator[str]:
    """Say how well each metric's score works, ahead of what is said of the run's verdicts."""
    for name, metric in metrics.items():
        yield from _gist(name, metric)
    if any(metric.suggestion.threshold is not None for metric in metrics.values()):
        yield "What follows is at the threshold that the run used."


def _gist(name: str, metric: MetricFigures) -> Iterator[str]:
    auroc = metric.estimates["auroc"]
    if auroc.value is not None:
        yield f"The score of {clip(name)} has an AUROC of {_auroc(auroc)}, where 0.5 is chance."
    pick = metric.suggestion
    if pick.threshold is not None:
        recall, accuracy = (
            percent(pick.estimates[key].value) for key in ("failRecall", "accuracy")
        )
        yield (
            f"The suggested threshold of {pick.threshold:.2f} would catch {recall} of the "
            f"failures, and be right on {accuracy}."
        )


def metric_blocks(name: str, metric: MetricFigures) -> Iterator[ReportBlock]:
    """Show a metric's AUROC, its curve, the thresholds picked on it, and its questions."""
    yield Heading(f"The score of {clip(name)}")
    text = (
        f"{plural(metric.sample, 'labelled check')} with a score, {metric.failures:,} of them fail"
    )
    if metric.unscored:
        text += f"; {metric.unscored:,} more without a score"
    yield Text(f"{text}. A score is no probability, so it has no ECE.", "quiet")
    yield from tiles("", METRIC_SCORE, metric.estimates)
    if metric.points:
        yield _chart(metric, "Failures found", "failPrecision", "failRecall")
        yield _chart(metric, "Right verdicts", "accuracy")
        yield _threshold_table(metric)
    yield from _picks(metric)
    if metric.questions:
        yield from _question_blocks(metric)
    if metric.weights:
        yield Text(_weights(metric.weights))


def _auroc(estimate: Estimate) -> str:
    if estimate.value is None:
        return f"n/a ({estimate.reason})"
    return f"{decimal(estimate.value)} ({interval(estimate, as_percent=False)})"


def _failing_side(metric: MetricFigures) -> str:
    return "above the threshold" if metric.low_is_good else "below the threshold"


def _chart(metric: MetricFigures, title: str, *keys: str) -> Chart:
    xs = [point.threshold for point in metric.points]
    series = [
        rates(METRIC_THRESHOLDS[key].name, xs, [point.estimates[key] for point in metric.points])
        for key in keys
    ]
    guides = [Guide(f"{how} {x:.2f}", "x", x) for x, how in picked_thresholds(metric).items()]
    always_passing = metric.estimates["alwaysPassing"].value
    if "accuracy" in keys and always_passing is not None:
        guides.append(Guide("Always passing", "y", always_passing))
    caption = (
        f"A score {_failing_side(metric)} fails. Bands are 95% intervals; n = {metric.sample:,}."
    )
    return Chart(
        title,
        caption,
        Axis("Threshold", limits=(0, 1), fractions=True),
        share_axis(),
        series,
        guides,
    )


def _threshold_table(metric: MetricFigures) -> Grid:
    picked = picked_thresholds(metric)
    columns = METRIC_THRESHOLDS.columns()
    rows = []
    for number, point in enumerate(metric.points, 1):
        if number % _TABLE_STEP and point.threshold not in picked:
            continue
        threshold = f"{point.threshold:.2f}"
        row = [Cell(threshold, picked.get(point.threshold, ""), [threshold])]
        for figure in columns.values():
            estimate = point.estimates[figure.key]
            cell = rate_cell(estimate)
            if cell.bar:
                cell = cell._replace(narrow=[f"{cell.text} ({interval(estimate, digits=0)})"])
            row.append(cell)
        rows.append(row)
    return Grid(
        f"If a score {_failing_side(metric)} fails",
        ["Threshold", *columns],
        rows,
        "folded",
        meanings=meanings(columns),
    )


def _picks(metric: MetricFigures) -> Iterator[Text]:
    """Say what the suggested and the certified threshold do, and how to use one."""
    target = metric.target_accuracy
    if target is not None:
        yield Text(f"Thresholds for {target * 100:g}% accuracy", "strong")
    yield Text(f"Suggested threshold: {_what_it_does(metric.suggestion, target)}")
    if metric.certified:
        yield Text(f"Certified threshold: {_what_it_does(metric.certified, target)}")
    if not picked_thresholds(metric):
        return
    advice = "To use a threshold, make it the metric's `threshold`. That needs no new recording."
    if metric.suggestion.tuning_estimates is None:
        advice += " It was picked on these labels, so check it on other cases with --tuned-on."
    if target is None:
        advice += " For a certified one, give --target-accuracy."
    yield Text(advice, "quiet")


def _what_it_does(pick: ScoreThreshold, target: float | None) -> str:
    if pick.threshold is None:
        return f"none, as {pick.reason}."
    text = f"{pick.threshold:.2f}."
    if pick.tuning_estimates is not None:
        accuracy = in_words(pick.tuning_estimates["accuracy"], target)
        text = f"{pick.threshold:.2f}, picked on the tuning run at an accuracy of {accuracy}."
    if pick.lower_bound is not None:
        at_least = percent(pick.lower_bound, target)
        text += f" Its accuracy is at least {at_least}, with 95% confidence."
    text += f" On this run {_verdicts(pick.estimates, target)}"
    if pick.tuning_estimates is None or target is None:
        return f"{text}."
    held = reaches(pick.estimates["accuracy"].value or 0, target)
    return f"{text}, which {'meets' if held else 'misses'} the target."


def _verdicts(estimates: Estimates, target: float | None) -> str:
    return (
        f"its recall is {in_words(estimates['failRecall'])}, its precision "
        f"{in_words(estimates['failPrecision'])} and its accuracy "
        f"{in_words(estimates['accuracy'], target)}"
    )


def _question_blocks(metric: MetricFigures) -> Iterator[ReportBlock]:
    """Show each question's figures, and name those that don't tell failures from passes."""
    questions = metric.questions
    # With a handful of labels, even a perfect question's interval reaches down to chance.
    enough_labels = min(metric.failures, metric.sample - metric.failures) >= MIN_OF_EACH_LABEL
    columns = METRIC_QUESTIONS.columns()
    rows = [
        [
            Cell(f"{number}. {clip(each.question, 100)}"),
            Cell(f"{each.weight:g}"),
            *(figure_cell(figure, each.estimates[figure.key]) for figure in columns.values()),
        ]
        for number, each in enumerate(questions, 1)
    ]
    yield Grid(
        "Each question alone", ["Question", "Weight", *columns], rows, meanings=meanings(columns)
    )
    for number, each in enumerate(questions, 1):
        auroc = each.estimates["auroc"]
        if each.estimates["applied"].value == 0:
            yield Text(f"Question {number} never applied, so it is dead weight here.", "warning")
        elif auroc.high is not None and auroc.high < _CHANCE:
            yield Text(
                f"Question {number} points the wrong way: failures get higher values than passes. "
                "Check its wording, and the order of its levels or its credits.",
                "warning",
            )
        elif enough_labels and auroc.low is not None and auroc.low <= _CHANCE:
            yield Text(
                f"Question {number} may be dead weight: these labels don't show that it separates "
                "failures from passes."
            )


def _weights(advice: WeightAdvice) -> str:
    if advice.suggested is None:
        return f"No other weights are suggested, as {advice.reason}."
    text = (
        f"Suggested weights, in the questions' order: "
        f"{', '.join(f'{weight:g}' for weight in advice.suggested)}. In cross-validation, fitted "
        f"weights raise the AUROC from {decimal(advice.current_auroc)} to "
        f"{decimal(advice.cross_validated_auroc)}."
    )
    if advice.held_out_auroc:
        text += (
            f" They were fitted on the tuning run, and reach {_auroc(advice.held_out_auroc)} here."
        )
    return f"{text} New weights change the scores, so pick the threshold again."
