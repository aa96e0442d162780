"""Each run's figures beside the first's, for each rubric and for all together."""

from collections.abc import Sequence

import numpy as np

from jevsim.evals.benchmark import answers, probabilities
from jevsim.evals.benchmark.detection import UNSEEN
from jevsim.evals.benchmark.estimates import measured, missing, rate
from jevsim.evals.benchmark.rows import FAIL, REVIEW, SKIPPED, UNLABELLED, Rows, groups, objects
from jevsim.evals.compare.format import Standing, Standings
from jevsim.evals.compare.pairing import Marks, verdict_of
from jevsim.evals.compare.spending import bill_of, questions_of
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.stats.calibration import ece_interval
from jevsim.evals.stats.intervals import Flags, Ints
from jevsim.evals.stats.paired import change_p_value, error_correlation, mean_change

_NO_LABELS = "no check has a label"


def standings(tables: Sequence[Rows], marks: Sequence[Marks] | None) -> list[Standings]:
    """First for all the checks, and then by rubric."""
    first = tables[0]
    bills = [bill_of(rows.run) for rows in tables]
    asked = [np.fromiter(map(questions_of, rows.checks), float) for rows in tables]
    verdicts = [objects(map(verdict_of, rows.checks)) for rows in tables]
    scopes: list[tuple[str | None, Ints]] = [(None, np.arange(len(first)))]
    scopes += [(first.rubric_ids[rubric], places) for rubric, places in groups(first.rubric)]
    found = []
    for rubric_id, places in scopes:
        base, runs = first.take(places), []
        for index, whole in enumerate(tables):
            rows, bill = whole.take(places), bills[index]
            usd, ms = bill.spent(bill.shares(rows.position, asked[index][places]), len(rows))
            standing = Standing(estimates={}, usd_per_thousand=usd, mean_ms=ms)
            agreed = (verdicts[0][places] == verdicts[index][places]) & (base.status == rows.status)
            if index:
                standing.estimates["agreement"] = unweighted_rate(base, agreed)
            if marks:
                ours, theirs = marks[index].take(places), marks[0].take(places)
                standing.estimates |= _own(rows, ours)
                if index and ours.known.any() and not rows.gap.any():
                    _beside(standing, rows, ours, theirs, agreed)
            runs.append(standing)
        found.append(Standings(rubric_id, len(places), runs))
    return found


def unweighted_rate(rows: Rows, hits: Flags) -> Estimate:
    """A share of all the checks, in which the labels' weights have no part."""
    return rate(rows.unweighted, hits, rows.everything, "the runs share no check")


def undecided(rows: Rows) -> Flags:
    """The checks that are labelled pass or fail and got neither."""
    return (rows.expected <= FAIL) & np.isin(rows.status, (REVIEW, SKIPPED))


def _own(rows: Rows, marks: Marks) -> Estimates:
    if rows.gap.any():
        return {"accuracyOnAll": missing(UNSEEN, int(marks.known.sum()))}
    labelled = rows.take(rows.expected != UNLABELLED)
    excluded = probabilities.exclusions(labelled, sentences=False)
    error = probabilities.calibration_error(probabilities.calibrated_rows(labelled, excluded))
    picked = ~np.isnan(marks.pick_chance)
    if error.value is None and (picks := rows.take(picked)).units.count >= probabilities.MIN_SAMPLE:
        chance = marks.pick_chance[picked]
        interval = ece_interval(marks.right[picked], chance, answers.BINS, picks.clusters)
        error = measured(interval, len(picks))
    return {
        "accuracyOnAll": rate(rows.clusters, marks.right, marks.known, _NO_LABELS),
        "undecided": rate(rows.clusters, undecided(rows), marks.known, _NO_LABELS),
        "expectedCalibrationError": error,
        "auroc": probabilities.auroc(labelled),
    }


def _beside(standing: Standing, rows: Rows, ours: Marks, theirs: Marks, agreed: Flags) -> None:
    known, both = ours.known, ours.leans & theirs.leans
    changes, clusters = (
        ours.right[known].astype(float) - theirs.right[known],
        rows.take(known).clusters,
    )
    standing.p_value = float(f"{change_p_value(changes, clusters):.10g}")
    together = error_correlation(ours.errs[both], theirs.errs[both], rows.take(both).clusters)
    standing.estimates |= {
        "difference": measured(mean_change(changes, clusters), len(changes)),
        "accuracyIfAgreed": rate(
            rows.clusters, ours.right, known & agreed & ~undecided(rows), "they never agree"
        ),
        "errorCorrelation": measured(together, int(both.sum()))
        if together
        else missing("each run has to be both right and wrong somewhere", int(both.sum())),
    }
