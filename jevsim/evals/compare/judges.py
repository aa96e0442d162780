"""What changed from one run to others of the same cases."""

from collections.abc import Sequence

import numpy as np

from jevsim.evals.benchmark import cautions
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.benchmark.detection import UNSEEN, always_passing
from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.benchmark.format import PickedBy
from jevsim.evals.benchmark.rows import ERROR, FAIL, Rows, objects
from jevsim.evals.cases.labels import Labels
from jevsim.evals.compare import failures
from jevsim.evals.compare.costs import compared_run
from jevsim.evals.compare.format import LETTERS, SCHEMA_VERSION, Comparison, Flip, Paired
from jevsim.evals.compare.pairing import Marks, align, mark, verdict_of
from jevsim.evals.compare.side_by_side import figures_by_rubric, judged_rate, unweighted_rate
from jevsim.evals.figures.format import Estimates
from jevsim.evals.rubrics.checks import STATUSES, Check
from jevsim.evals.run.format import StoredRun
from jevsim.evals.stats.intervals import Floats
from jevsim.evals.stats.paired import change_p_value, mean_change


def compare(
    runs: Sequence[StoredRun],
    names: Sequence[str | None],
    labels: Labels | None = None,
    picked_by: PickedBy | None = None,
    *,
    shared: bool = False,
) -> Comparison:
    """Compare each later run with the first, on the checks that they all hold."""
    tables, problems, _, notes, either = align(runs, labels, picked_by, shared=shared)
    marks = mark(tables) if labels and len(tables[0]) else None
    pairs = []
    differences = []
    for place in range(1, len(tables)):
        paired = _paired(tables[0], tables[place], marks[0], marks[place]) if marks else None
        pair = _changes(tables[0], tables[place], paired)
        pairs.append(pair)
        prefix = f"in {LETTERS[place]}, " if len(runs) > 2 else ""
        differences += [prefix + note for note in pair.notes]
    result = pairs[0]
    result.others = pairs[1:]
    result.problems = problems
    result.notes = differences + notes
    if marks and result.others and cautions.is_held_out(runs[0]):
        result.notes.append(
            "these cases are a held-out split, which no longer gives a fair figure once the best "
            "of several runs is picked on it. Pick it on the tuning split"
        )
    result.fits_both_readings = either
    result.simulated = any(run.simulated for run in runs)
    result.runs = list(map(compared_run, runs, names))
    if result.compared:
        result.overall, *result.rubrics = figures_by_rubric(tables, marks)
    return result


def _changes(a: Rows, b: Rows, paired: Paired | None) -> Comparison:
    """Measure what changed from one run to another."""
    before, after = (objects(map(verdict_of, rows.checks)) for rows in (a, b))
    flipped = (before != after) | (a.status != b.status)
    shift = b.fail_mass - a.fail_mass
    drift = np.abs(shift)
    for row in np.flatnonzero(np.isnan(drift)):
        drift[row] = _other_drift(a.checks[row], b.checks[row])
    flips = [
        Flip(
            case_id=a.key(row)[0],
            repeat=int(a.repeat[row]),
            rubric_id=a.key(row)[1],
            before=before[row],
            after=after[row],
            expected=_expected(a, row),
            drift=None if np.isnan(drift[row]) else tidy(drift[row]),
        )
        for row in np.flatnonzero(flipped).tolist()
    ]
    flips.sort(key=lambda flip: (-(flip.drift or 0), flip.case_id, flip.rubric_id, flip.repeat))
    flip_rates = {
        "flipRateOnJudged": judged_rate(a, b, flipped),
        "flipRate": unweighted_rate(a, flipped),
    }
    counts = np.bincount(a.status * ERROR + b.status, minlength=ERROR**2).reshape(ERROR, ERROR)
    return Comparison(
        schema_version=SCHEMA_VERSION,
        a=cautions.run_info(a.run),
        b=cautions.run_info(b.run),
        simulated=a.run.simulated or b.run.simulated,
        problems=[],
        notes=_notes(a, b),
        compared=len(a),
        new_failures=int(np.count_nonzero((b.status == FAIL) & (a.status != FAIL))),
        estimates=flip_rates | _drift_estimates(a, drift, shift),
        max_drift=None if np.isnan(drift).all() else tidy(np.nanmax(drift)),
        matrix={
            status: dict(zip(STATUSES, row, strict=False))
            for status, row in zip(STATUSES, counts.tolist(), strict=False)
        },
        flips=flips,
        paired=paired,
    )


def _notes(a: Rows, b: Rows) -> list[str]:
    """List how the set-up differs between two runs."""
    notes = cautions.judge_differences(a.run, b.run)
    used = ((x.thresholds, y.thresholds) for x, y in zip(a.checks, b.checks, strict=True))
    if any(old and new and old != new for old, new in used):
        notes.append("the thresholds changed")
    datasets = {rows.run.dataset and rows.run.dataset.fingerprint for rows in (a, b)}
    if len(datasets - {None}) > 1:
        notes.append("the dataset's file changed")
    return notes


def _expected(rows: Rows, row: int) -> str | None:
    label = rows.labels[row]
    return None if label is None else label.expected or str(label.answer)


def _other_drift(old: Check, new: Check) -> float:
    """Measure the drift of a check that has no scores.

    It is the change in a metric's score, or the largest change in an answer's probabilities.
    """
    if old.score is not None and new.score is not None:
        return min(abs(new.score - old.score), 1.0)
    first, second = sole_answer(old), sole_answer(new)
    if not (first and second and first.probabilities and second.probabilities):
        return np.nan
    before, after = first.probabilities, second.probabilities
    return min(max(abs(after.get(o, 0) - before.get(o, 0)) for o in before | after), 1.0)


def _drift_estimates(rows: Rows, drift: Floats, shift: Floats) -> Estimates:
    estimates = dict.fromkeys(("meanDrift", "meanShift"), missing("no check has probabilities"))
    known = ~np.isnan(drift)
    if known.any():
        interval = rows.take(known).unweighted.mean(drift[known])
        estimates["meanDrift"] = measured(interval, int(known.sum()))
    known = ~np.isnan(shift)
    if known.any():
        interval = mean_change(shift[known], rows.take(known).unweighted)
        estimates["meanShift"] = measured(interval, int(known.sum()))
    return estimates


def _paired(a: Rows, b: Rows, before: Marks, after: Marks) -> Paired:
    """Test which of two runs is right more often on the same labelled checks."""
    known = before.known
    right_a, right_b = before.right, after.right
    changes = right_b[known].astype(float) - right_a[known]
    clusters = a.take(known).clusters
    by_case = np.bincount(clusters.ids, changes)
    better, worse = int((by_case > 0).sum()), int((by_case < 0).sum())
    estimates = {
        "accuracyA": rate(a.clusters, right_a, known, ""),
        "accuracyB": rate(a.clusters, right_b, known, ""),
        "difference": measured(mean_change(changes, clusters), len(changes)),
    }
    if a.gap.any():
        estimates = dict.fromkeys(estimates, missing(UNSEEN, len(changes)))
    old, new = map(failures.with_verdict_labels, (a, b))
    estimates |= failures.failure_changes(old, new)
    if len(old):
        estimates["alwaysPassing"] = always_passing(old)
    return Paired(
        fixed=int((changes > 0).sum()),
        broken=int((changes < 0).sum()),
        cases_better=better,
        cases_worse=worse,
        p_value=float(f"{change_p_value(changes, clusters):.10g}"),
        estimates=estimates,
        weighted=clusters.weights is not None,
    )
