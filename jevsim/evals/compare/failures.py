"""How many failures each run finds, which accuracy hides where failures are rare.

Every function takes only the rows that are labelled pass or fail, as `with_verdict_labels` gives.
"""

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark.detection import UNSEEN, always_passing
from jevsim.evals.benchmark.estimates import measured, missing, rate
from jevsim.evals.benchmark.rows import FAIL, PASS, Rows
from jevsim.evals.figures.format import Estimates
from jevsim.evals.stats.intervals import Flags, Floats
from jevsim.evals.stats.paired import change_p_value, mean_change, precision_change

_NO_FAILURES = "no check is labelled fail"


def with_verdict_labels(rows: Rows) -> Rows:
    return rows.take(rows.expected <= FAIL)


def failures_found(rows: Rows) -> Estimates:
    """Measure one run's recall and precision, and what always passing would score."""
    if not len(rows):
        return {}
    flagged = _flagged(rows)
    estimates = {
        "recallOnAll": rate(rows.clusters, flagged, rows.failing, _NO_FAILURES, by_label=True),
        "precision": rate(rows.clusters, rows.failing, flagged, "it failed no labelled check"),
        "alwaysPassing": always_passing(rows),
    }
    return dict.fromkeys(estimates, missing(UNSEEN)) if rows.gap.any() else estimates


def failure_changes(before: Rows, after: Rows) -> Estimates:
    """Measure the paired differences in recall and in precision."""
    if not len(before):
        return {}
    if before.gap.any():
        return dict.fromkeys(("recallDifference", "precisionDifference"), missing(UNSEEN))
    recall = missing(_NO_FAILURES)
    if before.failing.any():
        changes = _newly_caught(before, after)
        recall = measured(mean_change(changes, before.take(before.failing).clusters), len(changes))
    flags = _flagged(before), _flagged(after)
    precision = missing("one of the runs failed no labelled check")
    if interval := precision_change(before.failing, *flags, before.clusters):
        precision = measured(interval, int(np.count_nonzero(flags[0] | flags[1])))
    return {"recallDifference": recall, "precisionDifference": precision}


def recall_p_value(before: Rows, after: Rows) -> float | None:
    """Test whether two runs catch as many of the true failures, by McNemar's test."""
    if not before.failing.any() or before.gap.any():
        return None
    return change_p_value(_newly_caught(before, after), before.take(before.failing).clusters)


def finds_failures(rows: Rows) -> bool:
    """Tell whether the checks that a run fails are failures more often than the others are."""
    flagged = _flagged(rows)
    if not flagged.any():
        return False
    average = rows.clusters.average
    return average(rows.failing, flagged) > average(rows.failing) + EPSILON


def owed_to_passing(ahead: Rows, behind: Rows) -> bool:
    """Tell whether a lead in accuracy comes only from passing more, as always passing would.

    It does if the run finds no failures, or if it is behind once failures count as much as passes.
    """
    if not len(ahead):
        return False
    if not finds_failures(ahead):
        # Both may be useless on the verdicts, while the lead comes from their other questions.
        return bool((ahead.status != behind.status).any()) and not ahead.failing.all()
    return _balanced_accuracy(ahead) < _balanced_accuracy(behind) - EPSILON


def _balanced_accuracy(rows: Rows) -> float:
    """Average the accuracy on the true failures and on the true passes. It takes both."""
    right = np.equal(rows.status, rows.expected)
    return sum(rows.clusters.average(right, rows.expected == side) for side in (PASS, FAIL)) / 2


def _flagged(rows: Rows) -> Flags:
    return np.equal(rows.status, FAIL)


def _newly_caught(before: Rows, after: Rows) -> Floats:
    """For each failure, 1 if only the later run catches it, and -1 if only the earlier does."""
    changes: Floats = _flagged(after).astype(float) - _flagged(before)
    return changes[before.failing]
