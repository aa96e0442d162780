"""Each run's figures beside the first's, for each rubric and for all together."""

from collections.abc import Sequence

import numpy as np

from jevsim.evals.benchmark import answers, probabilities
from jevsim.evals.benchmark.detection import UNSEEN
from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.benchmark.rows import FAIL, REVIEW, SKIPPED, UNLABELLED, Rows, groups, objects
from jevsim.evals.compare import failures
from jevsim.evals.compare.costs import case_costs, questions_of
from jevsim.evals.compare.format import RubricFigures, RunFigures
from jevsim.evals.compare.pairing import Marks, verdict_of
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.stats.calibration import ece_interval
from jevsim.evals.stats.intervals import Flags, Ints
from jevsim.evals.stats.paired import change_p_value, error_correlation, holm, mean_change

_NO_LABELS = "no check has a label"


def figures_by_rubric(tables: Sequence[Rows], marks: Sequence[Marks] | None) -> list[RubricFigures]:
    """Measure each run, first on all the checks and then rubric by rubric."""
    first = tables[0]
    run_costs = [case_costs(rows.run) for rows in tables]
    asked = [np.fromiter(map(questions_of, rows.checks), float) for rows in tables]
    verdicts = [objects(map(verdict_of, rows.checks)) for rows in tables]
    scopes: list[tuple[str | None, Ints]] = [(None, np.arange(len(first)))]
    scopes += [(first.rubric_ids[rubric], places) for rubric, places in groups(first.rubric)]
    found = []
    for rubric_id, places in scopes:
        base = first.take(places)
        runs = []
        tested = []
        for index, whole in enumerate(tables):
            rows = whole.take(places)
            costs = run_costs[index]
            usd, ms = costs.spent(costs.shares(rows.position, asked[index][places]), len(rows))
            figures = RunFigures(estimates={}, usd_per_thousand=usd, mean_ms=ms)
            agreed = (verdicts[0][places] == verdicts[index][places]) & (base.status == rows.status)
            if index:
                figures.estimates["agreement"] = unweighted_rate(base, agreed)
                figures.estimates["agreementOnJudged"] = judged_rate(base, rows, agreed)
            if marks:
                ours, theirs = marks[index].take(places), marks[0].take(places)
                figures.estimates |= failures.failures_found(failures.with_verdict_labels(rows))
                figures.estimates |= _against_labels(rows, ours)
                if index and ours.known.any() and not rows.gap.any():
                    _add_against_first(figures, rows, ours, theirs, agreed)
                    before, after = map(failures.with_verdict_labels, (base, rows))
                    _add_failure_changes(figures, before, after)
                    tested.append((figures, failures.recall_p_value(before, after)))
            runs.append(figures)
        _allow_for_rivals(tested)
        found.append(RubricFigures(rubric_id, len(places), runs))
    return found


def unweighted_rate(rows: Rows, hits: Flags) -> Estimate:
    """Estimate a share of all the checks, in which the labels' weights have no part."""
    return rate(rows.unweighted, hits, rows.everything, "the runs share no check")


def judged_rate(first: Rows, second: Rows, hits: Flags) -> Estimate:
    """Estimate a share of the checks that either run judged, without the labels' weights."""
    judged = first.applicable | second.applicable
    return rate(first.unweighted, hits, judged, "both runs skipped every check")


def undecided(rows: Rows) -> Flags:
    """Mark the checks that are labelled pass or fail and got neither."""
    return (rows.expected <= FAIL) & np.isin(rows.status, (REVIEW, SKIPPED))


def _against_labels(rows: Rows, marks: Marks) -> Estimates:
    """Measure one run's accuracy and calibration."""
    if rows.gap.any():
        return {"accuracyOnAll": missing(UNSEEN, int(marks.known.sum()))}
    labelled = rows.take(rows.expected != UNLABELLED)
    excluded = probabilities.exclusions(labelled, sentences=False)
    error = probabilities.calibration_error(probabilities.calibrated_rows(labelled, excluded))
    picked = ~np.isnan(marks.pick_chance)
    picks = rows.take(picked)
    if error.value is None and picks.units.count >= probabilities.MIN_SAMPLE:
        chance = marks.pick_chance[picked]
        interval = ece_interval(marks.right[picked], chance, answers.BINS, picks.clusters)
        error = measured(interval, len(picks))
    return {
        "accuracyOnAll": rate(rows.clusters, marks.right, marks.known, _NO_LABELS),
        "undecided": rate(rows.clusters, undecided(rows), marks.known, _NO_LABELS),
        "expectedCalibrationError": error,
        "auroc": probabilities.auroc(labelled),
    }


def _add_failure_changes(figures: RunFigures, before: Rows, after: Rows) -> None:
    """Add how a run differs from run A in the failures that it finds."""
    figures.estimates |= failures.failure_changes(before, after)
    if gain := figures.estimates["difference"].value:
        ahead, behind = (after, before) if gain > 0 else (before, after)
        figures.owed_to_passing = failures.owed_to_passing(ahead, behind)


def _allow_for_rivals(tested: Sequence[tuple[RunFigures, float | None]]) -> None:
    """Adjust the tests for their number. Among many equal runs, some differ from A by luck.

    Each run comes with the p-value of its difference in recall, which all have or none has.
    """
    p_values = {
        "difference": [run.p_value for run, _ in tested if run.p_value is not None],
        "recallDifference": [p_value for _, p_value in tested if p_value is not None],
    }
    adjusted = {key: holm(values) for key, values in p_values.items() if values}
    for place, (run, _) in enumerate(tested):
        run.adjusted_p_values = {key: tidy(values[place]) for key, values in adjusted.items()}


def _add_against_first(
    figures: RunFigures, rows: Rows, ours: Marks, theirs: Marks, agreed: Flags
) -> None:
    """Add the figures that set a run's labelled checks beside those of run A."""
    known = ours.known
    both = ours.leans & theirs.leans
    changes = ours.right[known].astype(float) - theirs.right[known]
    clusters = rows.take(known).clusters
    figures.p_value = float(f"{change_p_value(changes, clusters):.10g}")
    together = error_correlation(ours.errs[both], theirs.errs[both], rows.take(both).clusters)
    if together:
        correlation = measured(together, int(both.sum()))
    else:
        correlation = missing("each run has to be both right and wrong somewhere", int(both.sum()))
    figures.estimates |= {
        "difference": measured(mean_change(changes, clusters), len(changes)),
        "accuracyIfAgreed": rate(
            rows.clusters, ours.right, known & agreed & ~undecided(rows), "they never agree"
        ),
        "errorCorrelation": correlation,
    }
