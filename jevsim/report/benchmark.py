"""A benchmark in the terminal."""

from jevsim.formats.benchmarks import (
    Answers,
    Automation,
    Benchmark,
    Calibration,
    Level,
    Suggestion,
)
from jevsim.formats.runs import STATUSES
from jevsim.report import wording
from jevsim.report.console import SIMULATED_NOTICE, say, show_table, warn
from jevsim.report.estimates import (
    compact,
    paragraph,
    show_disagreements,
    show_estimates,
    show_matrix,
    show_slices,
    show_verdict,
)
from jevsim.report.figures import in_words, interval, judge, percent, threshold_setting
from jevsim.text import clip

_SLICED = {"precision": "Precision", "recall": "Recall", "reviewRateOnBinary": "Review"}
_ECE = {"expectedCalibrationError": "ECE"}
_MAX_MATRIX_OPTIONS = 8


def show_benchmark(benchmark: Benchmark, *, brief: bool = True) -> None:
    """`brief` keeps to the first level's headline figures and curve, and a line for the rest."""
    result = benchmark.result
    say(f"Benchmark against {benchmark.labels_path}: {judge(benchmark.run)}", "bold")
    if result.simulated:
        paragraph(SIMULATED_NOTICE, "yellow")
    paragraph(wording.counts(result))
    measured = wording.measurements(result.latency_ms, result.usage, result.cost)
    paragraph(" ".join(f"{name}: {amount}." for name, amount in measured.items()))
    for level in result.levels():
        if level is not result:
            say()
            paragraph(wording.counts(level))
        if brief and level is not result:
            _show_in_a_line("Sentence accuracy", level)
        else:
            _show_level(level, brief)
    for rubric_id, answers in result.answers.items():
        _show_answers(rubric_id, answers, brief)
    say()
    paragraph(wording.INTERVALS, "dim")
    if brief:
        paragraph(
            "`jevsim benchmark RUN --labels FILE` adds slices, disagreements and more.", "dim"
        )
    if benchmark.verdict:
        show_verdict(benchmark.verdict)
    for warning in benchmark.warnings:
        warn(warning)


def _show_in_a_line(name: str, level: Level) -> None:
    paragraph(f"{name}: {in_words(level.failure_detection.estimates['accuracy'])}.")


def _show_level(level: Level, brief: bool) -> None:
    show_estimates(f"By {level.level}", wording.HEADLINE, wording.level_estimates(level))
    _show_calibration(level.calibration, brief)
    if not brief:
        show_matrix("Labels (rows) and the judge's statuses", level.matrix, STATUSES)
        show_slices(level.slices, _SLICED | _ECE)
        show_disagreements(level.disagreements)
    _show_corrected(level)
    _show_automation(level.automation)


def _show_calibration(calibration: Calibration, brief: bool) -> None:
    for remark in wording.calibration_remarks(calibration):
        paragraph(remark)
    if brief or not calibration.computed:
        return
    for exclusion in wording.exclusions(calibration):
        paragraph(exclusion, "dim")
    rows = [
        [
            f"{item.range[0]:.1f}-{item.range[1]:.1f}",
            f"{item.count:,}",
            percent(item.mean_predicted),
            compact(item.estimates["observedFailRate"]),
        ]
        for item in calibration.bins
    ]
    show_table("Calibration", ["Fail probability", "Count", "Predicted", "Labelled fail"], rows)


def _show_corrected(level: Level) -> None:
    for rubric_id, rate in level.corrected.items():
        show_estimates(f"Unlabelled checks of {clip(rubric_id)}", wording.CORRECTED, rate.estimates)
    if level.corrected:
        paragraph(wording.CORRECTION, "dim")


def _show_automation(automation: Automation) -> None:
    target = automation.suggestion.target_accuracy if automation.suggestion else None
    if not automation.sample:
        say()
        paragraph(wording.NO_CURVE)
        return
    rows = [
        [
            f"{point.threshold:.2f}",
            f"{point.decided:,}",
            compact(point.estimates["decidedShare"]),
            compact(point.estimates["accuracy"], target),
            compact(point.estimates["failPrecision"]),
            compact(point.estimates["failRecall"]),
        ]
        for point in automation.points
    ]
    header = ["At", "n", "Decided", "Accuracy", "Precision", "Recall"]
    show_table(wording.curve_title(automation), header, rows)
    paragraph("In brackets, each rate's 95% interval. Recall counts undecided failures too.", "dim")
    if automation.suggestion and automation.certified:
        _show_picks(automation.suggestion, automation)


def _show_picks(suggestion: Suggestion, automation: Automation) -> None:
    say()
    say(f"Thresholds for {suggestion.target_accuracy * 100:g}% accuracy", "bold")
    for pick in wording.picks(automation):
        paragraph(pick)
    certified = automation.certified
    picks = {"suggested": suggestion.threshold, "certified": certified and certified.threshold}
    for name, threshold in picks.items():
        if threshold and (name == "suggested" or threshold != suggestion.threshold):
            toml, json = threshold_setting(threshold)
            say(f"\nTo use the {name} one, put this in jevsim.toml:\n{toml}")
            say(f"or in a JSON config: {json}")
    if any(picks.values()):
        for caveat in automation.caveats:
            paragraph(caveat, "yellow")


def _show_answers(rubric_id: str, answers: Answers, brief: bool) -> None:
    title = f"Answers to {clip(rubric_id)}"
    if not answers.sample:
        paragraph(f"\n{title}: {wording.NO_ANSWERS}")
        return
    if brief:
        paragraph(f"{title}: accuracy {in_words(answers.estimates['accuracy'])}.")
        return
    title += f" ({wording.answer_counts(answers)})"
    show_estimates(title, wording.answer_names(answers), answers.estimates)
    if answers.expected_calibration_error is not None:
        paragraph(wording.noise_floor(answers.ece_if_calibrated))
    rows = [
        [
            f"{point.confidence:g}",
            f"{point.estimates['accuracy'].total:,}",
            *(
                f"{percent(estimate.value)} {interval(estimate):>11}"
                for estimate in (point.estimates["coverage"], point.estimates["accuracy"])
            ),
        ]
        for point in answers.by_confidence
    ]
    show_table("By the pick's probability", ["At least", "Answers", "Coverage", "Accuracy"], rows)
    if len(answers.options) <= _MAX_MATRIX_OPTIONS:
        show_matrix("Labels (rows) and the judge's picks", answers.matrix, answers.options)
    show_slices(answers.slices, {"accuracy": "Accuracy"} | _ECE)
    show_disagreements(answers.disagreements)
