"""The names and explanations of a benchmark's figures, for the terminal and for pages."""

from typing import Any

from jevsim.formats.benchmarks import (
    Answers,
    Automation,
    Calibration,
    Estimate,
    Estimates,
    Gate,
    Level,
    Suggestion,
    Verdict,
)
from jevsim.formats.runs import Latency, TotalUsage
from jevsim.report.console import NOT_MEASURED
from jevsim.report.figures import decimal, in_words, interval, percent
from jevsim.stats.tolerance import reaches
from jevsim.text import clip, plural

HEADLINE = {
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
CORRECTED = {
    "judgedFailureRate": "Judged to fail",
    "sensitivity": "Sensitivity, on the labelled",
    "specificity": "Specificity, on the labelled",
    "failureRate": "Corrected failure rate",
}
# The estimates that are no shares, and so are not shown as percentages.
DECIMALS = {"auroc", "brier", "loss", "skill", "expectedCalibrationError", "meanDrift", "meanShift"}
CORRECTION = (
    "The correction (Rogan-Gladen) assumes that the labels are right, and that the judge errs as "
    "often on the unlabelled checks as on the labelled ones."
)
INTERVALS = "Intervals are 95%. A rate's is Wilson's, widened where checks share a case."
NO_CURVE = "No automation curve and no threshold: no check labelled pass or fail has scores."
NO_ANSWERS = "n/a, as no labelled check holds a single answer."


def value_and_interval(key: str, estimate: Estimate) -> tuple[str, str]:
    plain = key in DECIMALS
    value = decimal(estimate.value) if plain else percent(estimate.value)
    return value, interval(estimate, as_percent=not plain)


def level_estimates(level: Level) -> Estimates:
    """Those that `HEADLINE` names."""
    estimates = level.failure_detection.estimates | level.abstention.estimates
    # These apply to few runs, so they take no line where they don't.
    optional = level.undecidable.estimates | level.estimates | level.calibration.estimates
    return estimates | {key: value for key, value in optional.items() if value.value is not None}


def answer_names(answers: Answers) -> dict[str, str]:
    hidden = {"loss"} if answers.type != "score" else set()
    hidden |= {"flipRate", "anyFlipRate"} if answers.any_flip_rate is None else set()
    return {key: name for key, name in _ANSWERS.items() if key not in hidden}


def answer_counts(answers: Answers) -> str:
    lacking = f", {answers.unanswered:,} unanswered" if answers.unanswered else ""
    return f"{clip(answers.type or '')}, {plural(answers.case_count, 'case')}{lacking}"


def counts(level: Level) -> str:
    noun = "check" if level.level == "case" else "sentence"
    sources = ", ".join(f"{count:,} {source}" for source, count in level.label_sources.items())
    skipped = level.skipped_without_label or 0
    return (
        f"{plural(level.sample_count, f'labelled {noun}')} in {plural(level.case_count, 'case')}"
        f"{f' ({sources})' if sources else ''}; {plural(level.execution_errors, 'error')}, "
        f"{plural(level.labels_without_prediction, 'label')} without a prediction, "
        f"{plural(level.predictions_without_label, noun)} without a label"
        f"{f' ({skipped:,} of them skipped, not passed or failed)' if skipped else ''}."
    )


def measurements(
    times: Latency | None, usage: TotalUsage | None, costs: dict[str, Any] | None
) -> dict[str, str]:
    latency = tokens = cost = NOT_MEASURED
    if times and times.p50 is not None and times.p95 is not None:
        latency = f"p50 {times.p50:,.0f} ms, p95 {times.p95:,.0f} ms"
    if usage:
        ways = {"in": usage.input_tokens, "out": usage.output_tokens}
        tokens = ", ".join(f"{n:,} {way}" for way, n in ways.items() if n is not None) or tokens
    if isinstance(usd := (costs or {}).get("estimatedUsd"), int | float):
        cost = f"an estimated ${usd:.4f}"
    return {"Latency": latency, "Tokens": tokens, "Cost": cost}


def noise_floor(floor: float | None) -> str:
    return f"A perfectly calibrated judge would show an ECE of about {decimal(floor)} here."


def calibration_remarks(calibration: Calibration) -> list[str]:
    if not calibration.computed:
        return [f"Calibration was not computed: {calibration.reason}."]
    remarks = [noise_floor(calibration.ece_if_calibrated)]
    if calibration.jeval_ece is not None:
        remarks.append(
            f"jeval's ECE, of `contradicted` alone, is {decimal(calibration.jeval_ece)}."
        )
    return remarks


def exclusions(calibration: Calibration) -> list[str]:
    excluded = calibration.excluded if calibration.computed else {}
    return [f"No ECE for {clip(rubric_id)}: {reason}." for rubric_id, reason in excluded.items()]


def curve_title(automation: Automation) -> str:
    failures = automation.points[0].estimates["failRecall"].total
    return f"Automation by threshold: {automation.sample:,} with scores, {failures:,} labelled fail"


def picks(automation: Automation) -> list[str]:
    """What the suggested and the certified threshold do."""
    said = []
    if automation.suggestion:
        said.append(_pick("Suggested", automation.suggestion, ""))
    if certified := automation.certified:
        at_least = percent(certified.lower_bound, certified.target_accuracy)
        promise = f" Its accuracy is at least {at_least}, with 95% confidence."
        said.append(_pick("Certified", certified, promise))
    return said


def _pick(name: str, pick: Suggestion, promise: str) -> str:
    if pick.threshold is None:
        return f"{name}: none, as {pick.reason}."
    target = pick.target_accuracy
    here = (
        f"decides {in_words(pick.estimates['decidedShare'])} at an accuracy of "
        f"{in_words(pick.estimates['accuracy'], target)}"
    )
    if pick.tuning_accuracy is None:
        return f"{name}: {pick.threshold:.2f}, which {here}.{promise}"
    held = pick.accuracy is not None and reaches(pick.accuracy, target)
    return (
        f"{name}: {pick.threshold:.2f}, picked on the tuning run at "
        f"{in_words(pick.tuning_accuracy, target)}.{promise} On this run it {here}, which "
        f"{'meets' if held else 'misses'} the target."
    )


def gate_result(gate: Gate) -> str:
    value = f"{gate.value:,}" if isinstance(gate.value, int) else decimal(gate.value, gate.limit)
    reason = f" ({gate.reason})" if gate.reason else ""
    mark = "met" if gate.passed else "not met"
    return f"Gate {mark}: {clip(gate.name)} is {value}{reason}; at {gate.bound} {gate.limit:.10g}"


def gates_outcome(verdict: Verdict) -> str:
    ending = "do not pass: incomplete" if verdict.outcome == "incomplete" else verdict.outcome
    return f"Gates {ending}."
