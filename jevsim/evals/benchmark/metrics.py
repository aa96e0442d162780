"""What a metric's scores say against the labels, and the thresholds picked from them."""

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark.automation import UNSETTLED
from jevsim.evals.benchmark.detection import NO_BINARY_LABELS, UNSEEN
from jevsim.evals.benchmark.estimates import missing, rate, tidy
from jevsim.evals.benchmark.metrics_format import MetricFigures, ScorePoint, ScoreThreshold
from jevsim.evals.benchmark.metrics_questions import (
    question_figures,
    read_breakdowns,
    separation,
    weight_advice,
)
from jevsim.evals.benchmark.rows import FAIL, SKIPPED, Rows
from jevsim.evals.figures.format import Estimates
from jevsim.evals.run.format import low_is_good
from jevsim.evals.stats import cutoffs
from jevsim.evals.stats.cutoffs import CUTOFFS
from jevsim.evals.stats.intervals import Flags, Floats
from jevsim.evals.stats.thresholds import MIN_DECIDED

_METRIC_KINDS = ("jev-eval", "conversational-jev-eval", "deepeval")
# The figures of a threshold from a tuning run, which have gates, by their keys on the curve.
_TUNED = {"tunedPrecision": "failPrecision", "tunedRecall": "failRecall"}


def metric_figures(
    rows: Rows, target: float | None, tuning: Rows | None
) -> dict[str, MetricFigures]:
    """Measure each rubric that has scores and labels. `rows` are all of the run's checks.

    Thresholds and weights are picked on `tuning`, or else on `rows` themselves.
    """
    labelled = rows.take(rows.expected <= FAIL)
    # A metric counts even if it scored no labelled check, or its gates would pass unseen.
    declared = {rubric.id for rubric in rows.run.rubrics if rubric.kind in _METRIC_KINDS}
    is_metric = np.array([name in declared for name in rows.rubric_ids], dtype=bool)
    figures = {}
    for rubric in np.unique(labelled.rubric[is_metric[labelled.rubric] | _has_score(labelled)]):
        rubric_id = rows.rubric_ids[rubric]
        source = None if tuning is None else _usable(_of_rubric(tuning, rubric_id))
        figures[rubric_id] = _measure(_of_rubric(rows, rubric_id), target, source)
        if rubric_id in low_is_good(rows.run):
            _mirror_thresholds(figures[rubric_id])
    return dict(sorted(figures.items()))


def certify_metrics_under_both(
    by_class: dict[str, MetricFigures], by_verdict: dict[str, MetricFigures]
) -> None:
    """Withdraw each certificate that depends on how the labels were picked."""
    for rubric_id, metric in by_class.items():
        ours, theirs = metric.certified, by_verdict[rubric_id].certified
        if not ours or not theirs or ours.lower_bound is None:
            continue
        if ours.threshold != theirs.threshold or theirs.lower_bound is None:
            metric.certified = ScoreThreshold(reason=UNSETTLED)
        else:
            ours.lower_bound = min(ours.lower_bound, theirs.lower_bound)


def _measure(rows: Rows, target: float | None, tuning: Rows | None) -> MetricFigures:
    """Measure the checks of one metric."""
    has_score = _has_score(rows)
    binary = rows.expected <= FAIL
    usable = _usable(rows)
    scores = _scores(usable)
    estimates = {
        "auroc": separation(usable, scores),
        "alwaysPassing": rate(
            usable.clusters, ~usable.failing, usable.everything, NO_BINARY_LABELS
        ),
    }
    points = []
    if len(usable):
        points = [ScorePoint(at, _at_threshold(usable, scores, at)) for at in CUTOFFS]
    else:
        reason = UNSEEN if rows.gap.any() else "no check labelled pass or fail has a score"
        estimates = dict.fromkeys(estimates, missing(reason))
    suggestion, certified = _pick(usable if tuning is None else tuning, target)
    for pick in (suggestion, certified):
        if pick and pick.threshold is not None:
            pick.estimates = _at_threshold(usable, scores, pick.threshold)
            if tuning is not None:
                pick.tuning_estimates = _at_threshold(tuning, _scores(tuning), pick.threshold)
    for key, on_curve in _TUNED.items():
        if tuning is None:
            estimates[key] = missing("it takes a run to pick the threshold on, as --tuned-on")
        elif suggestion.threshold is None:
            estimates[key] = missing(f"no threshold was suggested, as {suggestion.reason}")
        else:
            estimates[key] = suggestion.estimates[on_curve]
    return MetricFigures(
        sample=int(np.count_nonzero(binary & has_score)),
        failures=int(np.count_nonzero(rows.failing & has_score)),
        unscored=int(np.count_nonzero(binary & ~has_score)),
        without_verdict=int(np.count_nonzero(binary & has_score & (rows.status == SKIPPED))),
        estimates=estimates,
        points=points,
        target_accuracy=target,
        suggestion=suggestion,
        certified=certified,
        questions=question_figures(rows.take(has_score), usable),
        weights=weight_advice(usable, tuning),
    )


def _mirror_thresholds(metric: MetricFigures) -> None:
    """Put the thresholds of a metric whose low scores are good back on its own scale."""
    metric.low_is_good = True
    metric.points.reverse()
    for point in metric.points:
        point.threshold = tidy(1 - point.threshold)
    for pick in (metric.suggestion, metric.certified):
        if pick and pick.threshold is not None:
            pick.threshold = tidy(1 - pick.threshold)


def _at_threshold(rows: Rows, scores: Floats, threshold: float) -> Estimates:
    """Measure the verdicts that one threshold would give."""
    fails = cutoffs.fails(scores, threshold)
    right = fails == rows.failing
    return {
        "failPrecision": rate(rows.clusters, right, fails, "no check fails"),
        "failRecall": rate(
            rows.clusters, fails, rows.failing, "no check is labelled fail", by_label=True
        ),
        "accuracy": rate(rows.clusters, right, rows.everything, NO_BINARY_LABELS),
    }


def _pick(rows: Rows, target: float | None) -> tuple[ScoreThreshold, ScoreThreshold | None]:
    """Suggest a threshold and, if there is a target accuracy, certify one."""
    if reason := _why_no_threshold(rows):
        certified = None if target is None else ScoreThreshold(reason=reason)
        return ScoreThreshold(reason=reason), certified
    sample = (rows.failing, _scores(rows), rows.clusters)
    failing = rows.clusters.average(rows.failing)
    verdict = "failing" if failing > 0.5 else "passing"
    baseline = f"beats always {verdict} ({max(failing, 1 - failing):.1%})"
    reason = "no threshold separates failures from passes"
    if target is not None:
        reason = f"no threshold both reaches {target * 100:g}% and {baseline}"
    threshold = cutoffs.suggested(*sample, target)
    suggestion = ScoreThreshold(threshold=threshold, reason=reason if threshold is None else None)
    if target is None:
        return suggestion, None
    if (found := cutoffs.certified(*sample, target)) is None:
        return suggestion, ScoreThreshold(reason=f"{reason} with 95% confidence")
    return suggestion, ScoreThreshold(
        threshold=found.threshold, lower_bound=tidy(found.lower_bound)
    )


def _why_no_threshold(rows: Rows) -> str | None:
    """Say why these checks can't support any threshold, if they can't."""
    breakdowns = read_breakdowns(rows)
    if breakdowns and breakdowns.strict:
        return "a strict metric's threshold is always 1"
    if (count := rows.units.count) < MIN_DECIDED:
        return f"it takes {MIN_DECIDED} labelled checks with a score to pick one, not {count}"
    scores = _scores(rows)
    if scores.min() < -EPSILON or scores.max() > 1 + EPSILON:
        return "the scores are not from 0 to 1"
    auroc = separation(rows, scores)
    if auroc.low is None:
        return auroc.reason
    if auroc.low <= 0.5:
        return "the labels don't show that failures score worse than passes"
    return None


def _of_rubric(rows: Rows, rubric_id: str) -> Rows:
    is_it = np.array([name == rubric_id for name in rows.rubric_ids], dtype=bool)
    return rows.take(is_it[rows.rubric])


def _usable(rows: Rows) -> Rows:
    """Keep the checks that have a score, and a label of pass or fail from a sample with no gap."""
    return rows.take(_has_score(rows) & (rows.expected <= FAIL) & (rows.gap == 0))


def _has_score(rows: Rows) -> Flags:
    return np.array([check.score is not None for check in rows.checks.tolist()], dtype=bool)


def _scores(rows: Rows) -> Floats:
    """Return the checks' scores, turned round where that makes the high ones good."""
    scores = np.array([check.score for check in rows.checks.tolist()], dtype=float)
    if not np.isfinite(scores).all():
        where = rows.describe(int(np.isfinite(scores).argmin()))
        raise InputError(f"in the run, the score of {where} is not a number. Judge it again.")
    mirrored = low_is_good(rows.run)
    is_mirrored = np.array([name in mirrored for name in rows.rubric_ids], dtype=bool)
    return np.where(is_mirrored[rows.rubric], 1 - scores, scores)
