"""A benchmark in the terminal."""

from jevsim.formats.benchmarks import (
    Answers,
    Automation,
    Benchmark,
    Calibration,
    Level,
    Result,
    Suggestion,
)
from jevsim.formats.runs import STATUSES
from jevsim.report.console import NOT_MEASURED, SIMULATED_NOTICE, say, show_table, warn
from jevsim.report.estimates import (
    compact,
    paragraph,
    show_disagreements,
    show_estimates,
    show_matrix,
    show_slices,
    show_verdict,
)
from jevsim.report.figures import decimal, in_words, interval, judge, percent, threshold_setting
from jevsim.stats.tolerance import reaches
from jevsim.text import clip, plural

_HEADLINE = {
    "precision": "Failure precision",
    "recall": "Failure recall",
    "f1": "F1",
    "accuracy": "Accuracy on decided",
    "reviewRateOnBinary": "Sent to review",
    "onLabelledFail": "Abstained, labelled fail",
    "onLabelledPass": "Abstained, labelled pass",
    "agreementRate": "Abstained, labelled undecidable",
    "flipRate": "Flipped on a repeat",
    "auroc": "AUROC",
    "brier": "Brier score",
    "expectedCalibrationError": "Calibration error (ECE)",
}
_ANSWERS = {
    "accuracy": "Accuracy",
    "expectedCalibrationError": "Calibration error (ECE)",
    "brier": "Brier score, summed",
    "loss": "Ranked probability score",
    "skill": "Skill over the base rate",
    "auroc": "AUROC",
    "flipRate": "Flipped, repeat 0 to 1",
    "anyFlipRate": "Flipped in any repeat",
}
_SLICED = {"precision": "Precision", "recall": "Recall", "reviewRateOnBinary": "Review"}
_ECE = {"expectedCalibrationError": "ECE"}
_MAX_MATRIX_OPTIONS = 8


def show_benchmark(benchmark: Benchmark, *, brief: bool = True) -> None:
    """`brief` keeps to the first level's headline figures and curve, and a line for the rest."""
    result = benchmark.result
    say(f"Benchmark against {benchmark.labels_path}: {judge(benchmark.run)}", "bold")
    if result.simulated:
        paragraph(SIMULATED_NOTICE, "yellow")
    _show_counts(result)
    _show_measurements(result)
    for level in result.levels():
        if level is not result:
            say()
            _show_counts(level)
        if brief and level is not result:
            _show_in_a_line("Sentence accuracy", level)
        else:
            _show_level(level, brief)
    for rubric_id, answers in result.answers.items():
        _show_answers(rubric_id, answers, brief)
    if brief:
        paragraph(
            "`jevsim benchmark RUN --labels FILE` adds slices, disagreements and more.", "dim"
        )
    if benchmark.verdict:
        show_verdict(benchmark.verdict)
    for warning in benchmark.warnings:
        warn(warning)


def _show_counts(level: Level) -> None:
    noun = "check" if level.level == "case" else "sentence"
    sources = ", ".join(f"{count:,} {source}" for source, count in level.label_sources.items())
    paragraph(
        f"{plural(level.sample_count, f'labelled {noun}')} in {plural(level.case_count, 'case')}"
        f"{f' ({sources})' if sources else ''}; {plural(level.execution_errors, 'error')}, "
        f"{plural(level.labels_without_prediction, 'label')} without a prediction, "
        f"{plural(level.predictions_without_label, noun)} without a label."
    )


def _show_measurements(result: Result) -> None:
    latency = tokens = cost = NOT_MEASURED
    if (times := result.latency_ms) and times.p50 is not None and times.p95 is not None:
        latency = f"p50 {times.p50:,.0f} ms, p95 {times.p95:,.0f} ms"
    if usage := result.usage:
        counts = {"in": usage.input_tokens, "out": usage.output_tokens}
        tokens = ", ".join(f"{n:,} {way}" for way, n in counts.items() if n is not None) or tokens
    if isinstance(usd := (result.cost or {}).get("estimatedUsd"), int | float):
        cost = f"an estimated ${usd:.4f}"
    paragraph(f"Latency: {latency}. Tokens: {tokens}. Cost: {cost}.")


def _show_in_a_line(name: str, level: Level) -> None:
    paragraph(f"{name}: {in_words(level.failure_detection.estimates['accuracy'])}.")


def _show_level(level: Level, brief: bool) -> None:
    estimates = level.failure_detection.estimates | level.abstention.estimates
    # These apply to few runs, so they take no line where they don't.
    optional = level.undecidable.estimates | level.estimates | level.calibration.estimates
    estimates |= {key: value for key, value in optional.items() if value.value is not None}
    show_estimates(f"By {level.level}", _HEADLINE, estimates)
    _show_calibration(level.calibration, brief)
    if not brief:
        show_matrix("Labels (rows) and the judge's statuses", level.matrix, STATUSES)
        show_slices(level.slices, _SLICED | _ECE)
        show_disagreements(level.disagreements)
    _show_corrected(level)
    _show_automation(level.automation)


def _show_calibration(calibration: Calibration, brief: bool) -> None:
    if not calibration.computed:
        paragraph(f"Calibration was not computed: {calibration.reason}.")
        return
    _show_noise_floor(calibration.ece_if_calibrated)
    if calibration.jeval_ece is not None:
        paragraph(f"jeval's ECE, of `contradicted` alone, is {decimal(calibration.jeval_ece)}.")
    if brief:
        return
    for rubric_id, reason in calibration.excluded.items():
        paragraph(f"No ECE for {clip(rubric_id)}: {reason}.", "dim")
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


def _show_noise_floor(floor: float | None) -> None:
    paragraph(f"A perfectly calibrated judge would show an ECE of about {decimal(floor)} here.")


def _show_corrected(level: Level) -> None:
    names = {
        "judgedFailureRate": "Judged to fail",
        "sensitivity": "Sensitivity, on the labelled",
        "specificity": "Specificity, on the labelled",
        "failureRate": "Corrected failure rate",
    }
    for rubric_id, rate in level.corrected.items():
        show_estimates(f"Unlabelled checks of {clip(rubric_id)}", names, rate.estimates)
    if level.corrected:
        paragraph(
            "The correction (Rogan-Gladen) assumes that the labels are right, and that the judge "
            "errs as often on the unlabelled checks as on the labelled ones.",
            "dim",
        )


def _show_automation(automation: Automation) -> None:
    target = automation.suggestion.target_accuracy if automation.suggestion else None
    if not automation.sample:
        say()
        paragraph(
            "No automation curve and no threshold: no check labelled pass or fail has scores."
        )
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
    failures = automation.points[0].estimates["failRecall"].total
    show_table(
        f"Automation by threshold: {automation.sample:,} with scores, {failures:,} labelled fail",
        ["At", "n", "Decided", "Accuracy", "Precision", "Recall"],
        rows,
    )
    paragraph("Each rate has its 95% interval. Recall counts undecided failures too.", "dim")
    if automation.suggestion and automation.certified:
        _show_picks(automation.suggestion, automation.certified.lower_bound, automation)


def _show_picks(suggestion: Suggestion, bound: float | None, automation: Automation) -> None:
    say()
    say(f"Thresholds for {suggestion.target_accuracy * 100:g}% accuracy", "bold")
    _show_pick("Suggested", suggestion, "")
    if certified := automation.certified:
        at_least = percent(bound, suggestion.target_accuracy)
        _show_pick(
            "Certified", certified, f" Its accuracy is at least {at_least}, with 95% confidence."
        )
    picks = {"suggested": suggestion.threshold, "certified": certified and certified.threshold}
    for name, threshold in picks.items():
        if threshold and (name == "suggested" or threshold != suggestion.threshold):
            toml, json = threshold_setting(threshold)
            say(f"\nTo use the {name} one, put this in jevsim.toml:\n{toml}")
            say(f"or in a JSON config: {json}")
    if any(picks.values()):
        for caveat in automation.caveats:
            paragraph(caveat, "yellow")


def _show_pick(name: str, pick: Suggestion, promise: str) -> None:
    if pick.threshold is None:
        paragraph(f"{name}: none, as {pick.reason}.")
        return
    target = pick.target_accuracy
    here = (
        f"decides {in_words(pick.estimates['decidedShare'])} at an accuracy of "
        f"{in_words(pick.estimates['accuracy'], target)}"
    )
    if pick.tuning_accuracy is None:
        paragraph(f"{name}: {pick.threshold:.2f}, which {here}.{promise}")
        return
    held = pick.accuracy is not None and reaches(pick.accuracy, target)
    paragraph(
        f"{name}: {pick.threshold:.2f}, picked on the tuning run at "
        f"{in_words(pick.tuning_accuracy, target)}.{promise} On this run it {here}, which "
        f"{'meets' if held else 'misses'} the target."
    )


def _show_answers(rubric_id: str, answers: Answers, brief: bool) -> None:
    title = f"Answers to {clip(rubric_id)}"
    if not answers.sample:
        paragraph(f"\n{title}: n/a, as no labelled check holds a single answer.")
        return
    if brief:
        paragraph(f"{title}: accuracy {in_words(answers.estimates['accuracy'])}.")
        return
    hidden = {"loss"} if answers.type != "score" else set()
    hidden |= {"flipRate", "anyFlipRate"} if answers.any_flip_rate is None else set()
    names = {key: name for key, name in _ANSWERS.items() if key not in hidden}
    lacking = f", {answers.unanswered:,} unanswered" if answers.unanswered else ""
    title += f" ({clip(answers.type or '')}, {plural(answers.case_count, 'case')}{lacking})"
    show_estimates(title, names, answers.estimates)
    if answers.expected_calibration_error is not None:
        _show_noise_floor(answers.ece_if_calibrated)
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
