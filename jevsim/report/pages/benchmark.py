"""A benchmark's page."""

from collections.abc import Iterator

from jevsim.formats.benchmarks import Automation, Benchmark, Calibration, Level
from jevsim.report import wording
from jevsim.report.figures import threshold_setting
from jevsim.report.pages import estimates as shared
from jevsim.report.pages.answers import answer_blocks
from jevsim.report.pages.blocks import (
    Axis,
    Block,
    Cell,
    Chart,
    Charts,
    Code,
    Guide,
    Page,
    Section,
    Table,
    Text,
)
from jevsim.report.pages.excerpts import Excerpts
from jevsim.report.pages.run import describe_run
from jevsim.text import clip

_SLICED = {
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Accuracy",
    "reviewRateOnBinary": "Review",
    "expectedCalibrationError": "ECE",
}
_CURVE = {
    "decidedShare": "Decided",
    "accuracy": "Accuracy",
    "failPrecision": "Fail precision",
    "failRecall": "Fail recall",
}


def benchmark_page(benchmark: Benchmark, excerpts: Excerpts) -> Page:
    result = benchmark.result
    sections = [
        Section(f"By {level.level}", list(_level_blocks(level, excerpts)))
        for level in result.levels()
    ]
    sections += [
        Section(f"Answers to {clip(rubric_id)}", list(answer_blocks(answers, excerpts)))
        for rubric_id, answers in result.answers.items()
    ]
    info = benchmark.run
    simulated = result.simulated or info.simulated
    facts = describe_run(info, result.latency_ms, result.usage, result.cost, simulated=simulated)
    alerts = list(_alerts(benchmark))
    if all(level is not result for level in result.levels()):
        alerts.append(Text(wording.counts(result), "quiet"))
    return Page(
        kind="Benchmark",
        title=f"{facts['Answered by']} against {clip(benchmark.labels_path)}",
        simulated=simulated,
        facts=facts,
        alerts=alerts,
        sections=sections,
    )


def _alerts(benchmark: Benchmark) -> Iterator[Text]:
    for warning in benchmark.warnings:
        yield Text(f"Warning: {warning}", "warning")
    if verdict := benchmark.verdict:
        yield Text(wording.gates_outcome(verdict), "good" if verdict.outcome == "passed" else "bad")
        yield from (Text(f"{wording.gate_result(gate)}.") for gate in verdict.gates)
        yield from (Text(f"Incomplete: {obstacle}.") for obstacle in verdict.obstacles)


def _level_blocks(level: Level, excerpts: Excerpts) -> Iterator[Block]:
    automation, calibration = level.automation, level.calibration
    yield Text(wording.counts(level), "quiet")
    yield from shared.tiles(wording.HEADLINE, wording.level_estimates(level))
    if automation.sample:
        second = _reliability(calibration) if calibration.computed else _detection(automation)
        yield Charts([_curve(automation), second])
        yield from _thresholds(automation)
    else:
        yield Text(wording.NO_CURVE, "quiet")
    yield from _calibration(calibration)
    seen = {status for row in level.matrix.values() for status, count in row.items() if count}
    undecided = [status for status in ("review", "skipped", "error") if status in seen]
    yield shared.confusion(level.matrix, ["pass", "fail", *undecided], undecided)
    yield from shared.slice_tables(level.slices, _SLICED)
    for rubric_id, rate in level.corrected.items():
        yield Text(f"Unlabelled checks of {clip(rubric_id)}", "strong")
        yield from shared.tiles(wording.CORRECTED, rate.estimates)
    if level.corrected:
        yield Text(wording.CORRECTION, "quiet")
    yield from shared.disagreements(level.disagreements, excerpts)


def _picked(automation: Automation) -> dict[float, str]:
    """The thresholds that were picked, and how."""
    names: dict[float, list[str]] = {}
    for name, pick in (("suggested", automation.suggestion), ("certified", automation.certified)):
        if pick and pick.threshold is not None:
            names.setdefault(pick.threshold, []).append(name)
    return {threshold: " and ".join(ways) for threshold, ways in names.items()}


def _by_threshold(automation: Automation, title: str, caption: str, *keys: str) -> Chart:
    xs = [point.threshold for point in automation.points]
    first, second = (
        shared.rates(_CURVE[key], xs, [point.estimates[key] for point in automation.points])
        for key in keys
    )
    guides = [Guide(f"{how} {x:.2f}", "x", x) for x, how in _picked(automation).items()]
    series = [first, second._replace(colour="second")]
    x_axis = Axis("Threshold", ticks=xs[::2])
    return Chart(title, caption, x_axis, shared.share_axis(""), series, guides)


def _curve(automation: Automation) -> Chart:
    caption = (
        "A check is decided when its likelier side reaches the threshold, and otherwise goes to "
        f"review. Bands are 95% intervals; n = {automation.sample:,}."
    )
    chart = _by_threshold(automation, "Automation curve", caption, "accuracy", "decidedShare")
    if pick := automation.suggestion:
        target = Guide(f"Target {pick.target_accuracy * 100:g}%", "y", pick.target_accuracy)
        return chart._replace(guides=[*chart.guides, target])
    return chart


def _detection(automation: Automation) -> Chart:
    caption = "Here recall is over all labelled failures, also those that go to review."
    return _by_threshold(automation, "Failures found", caption, "failPrecision", "failRecall")


def _reliability(calibration: Calibration) -> Chart:
    return shared.reliability(
        "Predicted chance of failing",
        "Labelled fail",
        [item.mean_predicted for item in calibration.bins],
        [item.estimates["observedFailRate"] for item in calibration.bins],
        f"n = {calibration.sample:,}.",
    )


def _thresholds(automation: Automation) -> Iterator[Block]:
    picked = _picked(automation)
    target = automation.suggestion.target_accuracy if automation.suggestion else None
    if target is None:
        yield Text("For a suggested and a certified threshold, give --target-accuracy.", "quiet")
    else:
        yield Text(f"Thresholds for {target * 100:g}% accuracy", "strong")
        yield from map(Text, wording.picks(automation))
    if picked:
        threshold, how = list(picked.items())[-1]
        yield Text(f"To use the {how} one, put this in jevsim.toml:", "quiet")
        yield Code(threshold_setting(threshold)[0])
        yield from (Text(caveat, "warning") for caveat in automation.caveats)
    rows = [
        [
            Cell(f"{point.threshold:.2f}", picked.get(point.threshold, "")),
            *(
                shared.rate_cell(point.estimates[key], target if key == "accuracy" else None)
                for key in _CURVE
            ),
        ]
        for point in automation.points
    ]
    yield Table(wording.curve_title(automation), ["Threshold", *_CURVE.values()], rows, folded=True)


def _calibration(calibration: Calibration) -> Iterator[Block]:
    if calibration.computed:
        rows = [
            shared.bin_row(item.range, item.mean_predicted, item.estimates["observedFailRate"])
            for item in calibration.bins
        ]
        header = ["Fail probability", "Predicted", "Labelled fail"]
        yield Table("Calibration by bin", header, rows, folded=True)
    remarks = wording.calibration_remarks(calibration) + wording.exclusions(calibration)
    yield from (Text(remark, "quiet") for remark in remarks)
