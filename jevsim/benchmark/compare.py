"""What changed between two runs of the same cases."""

from typing import NamedTuple

import numpy as np

from jevsim.benchmark import cautions, gates
from jevsim.benchmark.answers import read_picks, sole_answer
from jevsim.benchmark.detection import UNSEEN
from jevsim.benchmark.estimates import measured, missing, rate, tidy
from jevsim.benchmark.rows import (
    ERROR,
    FAIL,
    REVIEW,
    SKIPPED,
    UNLABELLED,
    Rows,
    check_rows,
    groups,
    objects,
    respelt,
)
from jevsim.benchmark.selection import select
from jevsim.errors import InputError
from jevsim.formats.benchmarks import Estimate, Estimates, PickedBy, Verdict
from jevsim.formats.comparisons import Comparison, Flip, Paired
from jevsim.formats.labels import Labels
from jevsim.formats.runs import STATUSES, Check, StoredRun
from jevsim.stats.intervals import Flags, Floats
from jevsim.stats.paired import change_p_value, mean_change
from jevsim.text import plural


class ChangeLimits(NamedTuple):
    max_flip_rate: float | None = None
    max_new_failures: int | None = None
    max_accuracy_drop: float | None = None


def compare(
    first: StoredRun,
    second: StoredRun,
    labels: Labels | None = None,
    picked_by: PickedBy | None = None,
) -> Comparison:
    labels = labels and respelt(labels, first)
    a, b, problems = _pair(check_rows(first, labels or {}), check_rows(second, labels or {}))
    before, after = (objects(map(_verdict, rows.checks)) for rows in (a, b))
    flipped, shift = (before != after) | (a.status != b.status), b.fail_mass - a.fail_mass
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
    counts = np.bincount(a.status * ERROR + b.status, minlength=ERROR**2).reshape(ERROR, ERROR)
    flip_rate = rate(a.clusters, flipped, a.everything, "the runs share no check")
    notes, paired = _notes(a, b), None
    if labels and len(a):
        # Labels that went by a judge's verdict are taken to have gone by A's.
        selection = select(a, labels, picked_by)
        paired = _paired(selection.rows, selection.applied_to(b))
        warnings = selection.warnings + cautions.queue_warnings(labels)
        notes += [warning.removesuffix(".") for warning in warnings]
        problems += selection.obstacles
    return Comparison(
        a=cautions.run_info(first),
        b=cautions.run_info(second),
        simulated=first.simulated or second.simulated,
        problems=problems,
        notes=notes,
        compared=len(a),
        new_failures=int(np.count_nonzero((b.status == FAIL) & (a.status != FAIL))),
        estimates={"flipRate": flip_rate} | _drift_estimates(a, drift, shift),
        max_drift=None if np.isnan(drift).all() else tidy(np.nanmax(drift)),
        matrix={
            status: dict(zip(STATUSES, row, strict=False))
            for status, row in zip(STATUSES, counts.tolist(), strict=False)
        },
        flips=flips,
        paired=paired,
    )


def unjudged_cases(run: StoredRun, labels: Labels) -> int:
    """How many labelled cases the run says nothing about."""
    labelled = {case_id for case_id, _ in respelt(labels, run)}
    return len(labelled - {case.case_id for case in run.cases})


def gate_comparison(
    comparison: Comparison, limits: ChangeLimits, *, unjudged: int, allow_simulated: bool
) -> Verdict:
    """Runs that can't be compared are incomplete, with or without a gate."""
    drop = missing("there are no labelled checks in both runs")
    if comparison.paired:
        drop = comparison.paired.estimates["difference"]
        if drop.value is not None:
            drop = Estimate(tidy(-drop.value), None, None, drop.total)
    failures = Estimate(comparison.new_failures, None, None, comparison.compared)
    if sum(row["skipped"] for row in comparison.matrix.values()) == comparison.compared:
        failures = missing("B gives no check a verdict, so none could fail")
    figures = {
        "flip rate": comparison.estimates["flipRate"],
        "new failures": failures,
        "accuracy drop": drop,
    }
    held = [
        gates.gate(name, "most", limit, estimate)
        for limit, (name, estimate) in zip(limits, figures.items(), strict=True)
        if limit is not None
    ]
    obstacles = comparison.problems + _unseen_skips(comparison, limits)
    if held and unjudged:
        obstacles.append(f"{plural(unjudged, 'labelled case')} missing from A")
    unproven = bool(held) and comparison.simulated and not allow_simulated
    return gates.verdict(held, obstacles + [gates.SIMULATED] * unproven)


def _unseen_skips(comparison: Comparison, limits: ChangeLimits) -> list[str]:
    """A check that B skips can't be a new failure, and only the flip rate counts every one."""
    count = sum(row["skipped"] for status, row in comparison.matrix.items() if status != "skipped")
    if not count or limits.max_new_failures is None or limits.max_flip_rate is not None:
        return []
    return [f"{plural(count, 'check')} skipped only in B; add --max-flip-rate to allow some"]


def _pair(a: Rows, b: Rows) -> tuple[Rows, Rows, list[str]]:
    """The rows that can be compared, side by side, and what is wrong with the others."""
    places = {key: row for row, key in enumerate(_keys(b))}
    partner = np.array([places.get(key, -1) for key in _keys(a)], dtype=np.intp)
    shared = partner >= 0
    counts = [
        (len(a) - int(shared.sum()), "check", "of A missing from B"),
        (len(b) - int(shared.sum()), "check", "of B missing from A"),
        (gates.absent_cases(a.run), "case", "of its dataset missing from A"),
        (gates.absent_cases(b.run), "case", "of its dataset missing from B"),
    ]
    a, b = a.take(shared), b.take(partner[shared])
    old, new = (objects(c.fingerprint or "" for c in x.run.cases)[x.position] for x in (a, b))
    edited = (old != new) & (old != "") & (new != "")
    errors = (a.status == ERROR) | (b.status == ERROR)
    counts += [
        (int(edited.sum()), "check", "of cases whose content changed"),
        (int(errors.sum()), "check", "with an error in A or B"),
    ]
    problems = [f"{plural(count, noun)} {what}" for count, noun, what in counts if count]
    if not len(a):
        problems.append("the runs share no check")
    if a.run.simulated != b.run.simulated:
        problems.append("one run is simulated and the other is not")
    return a.take(~edited & ~errors), b.take(~edited & ~errors), problems


def _keys(rows: Rows) -> list[tuple[str, int, str]]:
    return [(c.case_id, c.repeat, check.rubric_id) for c in rows.run.cases for check in c.checks]


def _notes(a: Rows, b: Rows) -> list[str]:
    notes = cautions.judge_differences(a.run, b.run)
    used = ((x.thresholds, y.thresholds) for x, y in zip(a.checks, b.checks, strict=True))
    if any(old and new and old != new for old, new in used):
        notes.append("the thresholds changed")
    datasets = {rows.run.dataset and rows.run.dataset.fingerprint for rows in (a, b)}
    if len(datasets - {None}) > 1:
        notes.append("the dataset's file changed")
    if b.run.simulated and len(labelled := b.take(b.expected != UNLABELLED)):
        notes += [warning.removesuffix(".") for warning in cautions.unseen_labels([labelled])]
    return notes


def _verdict(check: Check) -> str:
    """A question without a pass rule is always skipped, so there its pick is what can flip."""
    if check.status == "skipped" and check.scores is None and (answer := sole_answer(check)):
        return max(answer.probabilities, key=answer.probabilities.__getitem__)
    return check.status


def _expected(rows: Rows, row: int) -> str | None:
    label = rows.labels[row]
    return None if label is None else label.expected or str(label.answer)


def _other_drift(old: Check, new: Check) -> float:
    """For checks without scores: the change in a metric's score, or the largest in an answer."""
    if old.score is not None and new.score is not None:
        return min(abs(new.score - old.score), 1.0)
    if not ((first := sole_answer(old)) and (second := sole_answer(new))):
        return np.nan
    before, after = first.probabilities, second.probabilities
    return min(max(abs(after.get(o, 0) - before.get(o, 0)) for o in before | after), 1.0)


def _drift_estimates(rows: Rows, drift: Floats, shift: Floats) -> Estimates:
    estimates = dict.fromkeys(("meanDrift", "meanShift"), missing("no check has probabilities"))
    if (known := ~np.isnan(drift)).any():
        interval = rows.take(known).clusters.mean(drift[known])
        estimates["meanDrift"] = measured(interval, int(known.sum()))
    if (known := ~np.isnan(shift)).any():
        interval = mean_change(shift[known], rows.take(known).clusters)
        estimates["meanShift"] = measured(interval, int(known.sum()))
    return estimates


def _rightness(rows: Rows) -> tuple[Flags, Flags]:
    """Which rows have a label to go by, and which agree with it."""
    known = rows.expected < ERROR
    right = known & (rows.status == rows.expected)
    right |= np.isin(rows.expected, (REVIEW, SKIPPED)) & np.isin(rows.status, (REVIEW, SKIPPED))
    answers = {
        row: answer
        for row in np.flatnonzero(~known).tolist()
        if rows.expected[row] != UNLABELLED and (answer := sole_answer(rows.checks[row]))
    }
    answered = np.array(list(answers), dtype=np.intp)
    for _, among in groups(rows.rubric[answered]):
        places = answered[among]
        picks = read_picks(rows.take(places), [answers[row] for row in places])
        known[places], right[places] = True, picks.pick == picks.target
    return known, right


def _paired(a: Rows, b: Rows) -> Paired:
    (known_a, right_a), (known_b, right_b) = _rightness(a), _rightness(b)
    # A question that only one run answers counts against the other.
    if not (known := known_a | known_b).any():
        raise InputError(
            f"no label matches a check of both runs, such as {a.describe(0)}. Check that these "
            "are the labels of the runs' dataset."
        )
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
    return Paired(
        fixed=int((changes > 0).sum()),
        broken=int((changes < 0).sum()),
        cases_better=better,
        cases_worse=worse,
        p_value=float(f"{change_p_value(changes, clusters):.10g}"),
        estimates=estimates,
        weighted=clusters.weights is not None,
    )
