"""The automation curve of a run, and the thresholds picked from it."""

import math

import numpy as np

from jevsim.core.text import clip, plural
from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark.estimates import rate, tidy
from jevsim.evals.benchmark.format import Automation, Certificate, Point, Suggestion
from jevsim.evals.benchmark.rows import FAIL, PASS, REVIEW, Rows, groups
from jevsim.evals.stats import thresholds as stats
from jevsim.evals.stats.intervals import Flags
from jevsim.evals.stats.thresholds import MIN_DECIDED, NO_THRESHOLD, THRESHOLDS

_NO_SCORES = "no check labelled pass or fail has scores"
UNSETTLED = "it depends on how the labels were picked; say how with --picked-by"


def automation(
    rows: Rows, target: float | None, tuning: Rows | None, *, beat_one_verdict: bool = True
) -> Automation:
    """Measure `rows` at each threshold, and pick thresholds that reach the target accuracy.

    They are picked on `tuning`, or else on `rows` themselves. With `beat_one_verdict` they must
    also be right more often than a judge that passes every check, or one that fails every check.
    """
    rows = rows.scored
    result = Automation(len(rows), [_point(rows, threshold) for threshold in THRESHOLDS])
    if target is None:
        return result
    source = rows if tuning is None else tuning.scored
    bar = target
    if beat_one_verdict and len(source):
        bar = stats.bar(target, source.clusters.average(source.failing))
    result.suggestion = _suggest(source, target, bar)
    result.certified = _certify(source, target, bar)
    for pick in (result.suggestion, result.certified):
        if pick.threshold is not None:
            point = result.points[THRESHOLDS.index(pick.threshold)]
            pick.decided_share = point.decided_share
            pick.accuracy = point.accuracy
            pick.estimates = {name: point.estimates[name] for name in ("decidedShare", "accuracy")}
            if tuning is not None:
                pick.tuning_accuracy = _point(source, pick.threshold).estimates["accuracy"]
    result.caveats = _caveats(rows)
    return result


def certify_under_both(by_class: Automation, by_verdict: Automation) -> None:
    """Withdraw a certificate that depends on how the labels were picked."""
    ours, theirs = by_class.certified, by_verdict.certified
    if not ours or not theirs or ours.threshold is None:
        return
    if ours.threshold != theirs.threshold:
        by_class.certified = Certificate(target_accuracy=ours.target_accuracy, reason=UNSETTLED)
    elif ours.lower_bound is not None and theirs.lower_bound is not None:
        ours.lower_bound = min(ours.lower_bound, theirs.lower_bound)


def _point(rows: Rows, threshold: float) -> Point:
    """Measure what one threshold would decide."""
    passes, fails = stats.decide(rows.pass_mass, rows.fail_mass, threshold)
    decided = passes | fails
    right = fails == rows.failing
    estimates = {
        "decidedShare": rate(rows.clusters, decided, rows.everything, _NO_SCORES),
        "accuracy": rate(rows.clusters, right, decided, "no check is decided"),
        "failPrecision": rate(rows.clusters, right, fails, "no check fails"),
        "failRecall": rate(
            rows.clusters, fails, rows.failing, "no check is labelled fail", by_label=True
        ),
    }
    return Point(
        threshold=threshold,
        decided=estimates["accuracy"].total,
        decided_share=estimates["decidedShare"].value,
        accuracy=estimates["accuracy"].value,
        fail_precision=estimates["failPrecision"].value,
        fail_recall=estimates["failRecall"].value,
        estimates=estimates,
    )


def _goal(rows: Rows, target: float, bar: float) -> str:
    """Word what a threshold has to do, to follow "no threshold"."""
    if bar > target and rows.clusters.average(rows.failing) > 0.5:
        return f"beats always failing, which scores {bar:.1%},"
    if bar > target:
        return f"beats always passing, which scores {bar:.1%} and finds no failure,"
    return f"reaches {target * 100:g}%"


def _finds_the_rarer(rows: Rows) -> Flags:
    """Mark the thresholds that are right on some check with the rarer label.

    One that gives only the common verdict may beat always giving it by luck alone.
    """
    curve = stats.curve(rows.failing, rows.pass_mass, rows.fail_mass)
    mostly_failing = rows.clusters.average(rows.failing) > 0.5
    return (curve.true_negative if mostly_failing else curve.true_positive) > 0


def _suggest(rows: Rows, target: float, bar: float) -> Suggestion:
    """Pick the lowest threshold that reached the target on these rows."""
    curve = stats.curve(rows.failing, rows.pass_mass, rows.fail_mass)
    correct = curve.correct.astype(float)
    if rows.clusters.weights is not None:
        accuracy = [_point(rows, threshold).accuracy or 0 for threshold in THRESHOLDS]
        correct = curve.decided * np.array(accuracy)
    if bar > target:
        correct = correct * _finds_the_rarer(rows)
    index = int(stats.suggested(correct, curve.decided, bar))
    if index != NO_THRESHOLD:
        return Suggestion(target_accuracy=target, threshold=THRESHOLDS[index])
    reason = f"no threshold {_goal(rows, target, bar)} on at least {MIN_DECIDED} decided checks"
    return Suggestion(target_accuracy=target, reason=reason if len(rows) else _NO_SCORES)


def _certify(rows: Rows, target: float, bar: float) -> Certificate:
    """Pick the lowest threshold that reaches the target with 95% confidence.

    If none does, estimate how many labels it would take.
    """
    if not len(rows):
        return Certificate(target_accuracy=target, reason=_NO_SCORES)
    correct, sizes = stats.effective_counts(
        rows.failing, rows.pass_mass, rows.fail_mass, rows.clusters
    )
    if bar > target:
        correct = correct * _finds_the_rarer(rows)
    index = int(stats.certified(correct, sizes, bar))
    if index != NO_THRESHOLD:
        bound = tidy(stats.accuracy_bounds(correct, sizes)[index])
        return Certificate(target_accuracy=target, threshold=THRESHOLDS[index], lower_bound=bound)
    reason = f"no threshold {_goal(rows, target, bar)} with 95% confidence"
    if (growth := stats.growth_needed(correct, sizes, bar)) is None:
        reason += ", and at these accuracies more labels would not change that"
        return Certificate(target_accuracy=target, reason=reason)
    needed = rows.units.count * growth
    # Rounded up to two significant digits, since it is only a rough figure.
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    labels = math.ceil(needed / step) * step
    reason += (
        f"; at these accuracies it would take about {labels:,} labels, not {rows.units.count:,}"
    )
    return Certificate(target_accuracy=target, reason=reason, labels_needed=labels)


def _caveats(rows: Rows) -> list[str]:
    """List the reasons why setting a threshold might not give the curve's decisions."""
    with_own_thresholds = []
    decided_otherwise = 0
    for rubric, places in groups(rows.rubric):
        used = next((check.thresholds for check in rows.checks[places] if check.thresholds), None)
        if used is None:
            continue
        if rows.run.thresholds not in (None, used):
            with_own_thresholds.append(rows.rubric_ids[rubric])
        passes = np.where(rows.pass_mass[places] >= used.pass_ - EPSILON, PASS, REVIEW)
        by_scores = np.where(rows.fail_mass[places] >= used.fail - EPSILON, FAIL, passes)
        decided_otherwise += int(np.count_nonzero(by_scores != rows.status[places]))
    caveats = []
    if with_own_thresholds:
        caveats.append(
            "A rubric's own `thresholds` override the config's, so also set or remove them in: "
            f"{clip(', '.join(sorted(with_own_thresholds)), 300)}."
        )
    if decided_otherwise:
        caveats.append(
            f"The status of {plural(decided_otherwise, 'check')} does not follow from scores and "
            "thresholds alone (two readers who disagree, say), so a new run may differ from the "
            "curve there."
        )
    return caveats
