"""A benchmark's automation curve, and the thresholds that were picked on it."""

from collections.abc import Iterator

from jevsim.core.tolerance import reaches
from jevsim.evals.benchmark.blocks import meanings, rate_cell, rates, share_axis
from jevsim.evals.benchmark.format import Automation, Certificate, Suggestion
from jevsim.evals.benchmark.metrics_format import MetricFigures
from jevsim.evals.figures.format import Estimate
from jevsim.evals.figures.table import AUTOMATION
from jevsim.evals.report.blocks import Axis, Cell, Chart, Code, Grid, Guide, ReportBlock, Text
from jevsim.evals.report.figures import in_words, interval, percent

_AT = ("At", "A check is decided if its likelier side is at least this likely, and n counts those.")


def automation_chart(automation: Automation) -> Chart:
    """Chart the accuracy and the share decided against the threshold."""
    caption = (
        "A check is decided when its likelier side reaches the threshold, and otherwise goes to "
        f"review. Bands are 95% intervals; n = {automation.sample:,}."
    )
    chart = _threshold_chart(automation, "Automation curve", caption, "accuracy", "decidedShare")
    if pick := automation.suggestion:
        target = Guide(f"Target {pick.target_accuracy * 100:g}%", "y", pick.target_accuracy)
        return chart._replace(guides=[*chart.guides, target])
    return chart


def detection_chart(automation: Automation) -> Chart:
    """Chart the precision and recall of failures against the threshold."""
    caption = "Here recall is over all labelled failures, also those that go to review."
    return _threshold_chart(automation, "Failures found", caption, "failPrecision", "failRecall")


def _threshold_chart(automation: Automation, title: str, caption: str, *keys: str) -> Chart:
    xs = [point.threshold for point in automation.points]
    series = [
        rates(AUTOMATION[key].name, xs, [point.estimates[key] for point in automation.points])
        for key in keys
    ]
    guides = [Guide(f"{how} {x:.2f}", "x", x) for x, how in picked_thresholds(automation).items()]
    return Chart(title, caption, Axis("Threshold", ticks=xs[::2]), share_axis(), series, guides)


def picked_thresholds(curve: Automation | MetricFigures) -> dict[float, str]:
    """Map each threshold that was picked to how: suggested, certified or both."""
    names: dict[float, list[str]] = {}
    for name, pick in (("suggested", curve.suggestion), ("certified", curve.certified)):
        if pick and pick.threshold is not None:
            names.setdefault(pick.threshold, []).append(name)
    return {threshold: " and ".join(kinds) for threshold, kinds in names.items()}


def threshold_blocks(automation: Automation) -> Iterator[ReportBlock]:
    """Show the table of thresholds, those that were picked, and the setting to paste."""
    picked = picked_thresholds(automation)
    target = automation.suggestion.target_accuracy if automation.suggestion else None
    # A benchmark that an earlier release stored lacks the figures that came later.
    stored = automation.points[0].estimates
    columns = {
        name: figure for name, figure in AUTOMATION.columns().items() if figure.key in stored
    }
    rows = []
    for point in automation.points:
        threshold = f"{point.threshold:.2f}"
        row = [
            Cell(threshold, picked.get(point.threshold, ""), [threshold]),
            Cell(f"{point.decided:,}"),
        ]
        for figure in columns.values():
            against = target if figure.key == "accuracy" else None
            row.append(_threshold_cell(point.estimates[figure.key], against))
        rows.append(row)
    failures = automation.points[0].estimates["failRecall"].total
    title = (
        f"Automation by threshold: {automation.sample:,} with scores, {failures:,} labelled fail"
    )
    yield Grid(title, ["At", "n", *columns], rows, "folded", meanings=[_AT, *meanings(columns)])
    yield Text("Each rate has its 95% interval. Recall counts undecided failures too.", "quiet")
    if target is None:
        yield Text("For a suggested and a certified threshold, give --target-accuracy.", "quiet")
        return
    yield Text(f"Thresholds for {target * 100:g}% accuracy", "strong")
    for name, pick in (("Suggested", automation.suggestion), ("Certified", automation.certified)):
        if pick:
            yield Text(f"{name}: {_what_it_does(pick)}")
    for x, how in picked.items():
        yield Text(f"To use the {how} one, put this in jevsim.toml:", "quiet")
        yield Code(f"[thresholds]\npass = {x}\nfail = {x}")
        yield Text(f'or in a JSON config: "thresholds": {{"pass": {x}, "fail": {x}}}', "quiet")
    if picked:
        yield from (Text(caveat, "warning") for caveat in automation.caveats)


def _threshold_cell(estimate: Estimate, against: float | None) -> Cell:
    """Show a rate on one line even in a narrow terminal, where `n` gives its denominator."""
    cell = rate_cell(estimate, against)
    narrow = [f"{cell.text} ({interval(estimate, digits=0)})"]
    return cell._replace(narrow=narrow) if cell.bar else cell


def _what_it_does(pick: Suggestion) -> str:
    """Say what a threshold that was picked decides on this run."""
    if pick.threshold is None:
        return f"none, as {pick.reason}."
    target = pick.target_accuracy
    promise = ""
    if isinstance(pick, Certificate):
        at_least = percent(pick.lower_bound, target)
        promise = f" Its accuracy is at least {at_least}, with 95% confidence."
    here = (
        f"decides {in_words(pick.estimates['decidedShare'])} at an accuracy of "
        f"{in_words(pick.estimates['accuracy'], target)}"
    )
    if pick.tuning_accuracy is None:
        return f"{pick.threshold:.2f}, which {here}.{promise}"
    held = pick.accuracy is not None and reaches(pick.accuracy, target)
    return (
        f"{pick.threshold:.2f}, picked on the tuning run at "
        f"{in_words(pick.tuning_accuracy, target)}.{promise} On this run it {here}, which "
        f"{'meets' if held else 'misses'} the target."
    )
