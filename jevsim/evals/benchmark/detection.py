"""What the judge's statuses say against the labels."""

from functools import partial

import numpy as np

from jevsim.evals.benchmark.estimates import missing, rate, tidy
from jevsim.evals.benchmark.format import Abstention, Confusion, FailureDetection, Undecidable
from jevsim.evals.benchmark.rows import ERROR, FAIL, PASS, REVIEW, SKIPPED, UNSEEN_DECISIONS, Rows
from jevsim.evals.figures.format import Estimate
from jevsim.evals.rubrics.checks import STATUSES
from jevsim.evals.stats.intervals import Flags, Ints

NO_BINARY_LABELS = "no check is labelled pass or fail"
UNSEEN = "the labels were picked by verdict, and one verdict has none"


def matrix(rows: Rows) -> dict[str, dict[str, int]]:
    """Count the checks by their label, and then by the judge's status."""
    size = len(STATUSES)
    counts = np.bincount(rows.expected * size + rows.status, minlength=size * size).tolist()
    return {
        expected: dict(zip(STATUSES, counts[row * size :], strict=False))
        for row, expected in enumerate(STATUSES[:ERROR])
    }


def failure_detection(rows: Rows) -> FailureDetection:
    """Measure how well the judge finds failures, among the labelled checks that it decided."""
    decided = (rows.expected <= FAIL) & (rows.status <= FAIL)
    flagged = decided & (rows.status == FAIL)
    failing = decided & rows.failing
    caught = flagged & failing
    right = flagged == failing
    cells = (caught, flagged & ~failing, failing & ~flagged, decided & ~flagged & ~failing)
    of_failures = partial(rate, rows.clusters, by_label=True)
    estimates = {
        "precision": rate(rows.clusters, caught, flagged, "the judge failed no labelled check"),
        "recall": of_failures(flagged, failing, "no labelled failure was decided"),
        "f1": _f1(of_failures(caught, flagged | failing, "no decided check is a failure")),
        "accuracy": rate(rows.clusters, right, decided, "no labelled check was decided"),
    }
    if (rows.gap == UNSEEN_DECISIONS).any():
        estimates |= dict.fromkeys(("recall", "f1", "accuracy"), missing(UNSEEN))
    return FailureDetection(
        decided=_count(decided),
        confusion=Confusion(*map(_count, cells)),
        precision=estimates["precision"].value,
        recall=estimates["recall"].value,
        f1=estimates["f1"].value,
        accuracy=estimates["accuracy"].value,
        estimates=estimates,
    )


def _f1(jaccard: Estimate) -> Estimate:
    """Work out F1 from the Jaccard index, TP / (TP + FP + FN).

    F1 rises with that plain rate, and so takes its interval from it.
    """
    if jaccard.value is None or jaccard.low is None or jaccard.high is None:
        return missing(jaccard.reason or "", jaccard.total)
    value, low, high = (tidy(2 * x / (1 + x)) for x in (jaccard.value, jaccard.low, jaccard.high))
    if jaccard.count is None:
        return Estimate(value, low, high, jaccard.total)
    return Estimate(2 * jaccard.count / (jaccard.total + jaccard.count), low, high, jaccard.total)


def abstention(rows: Rows) -> Abstention:
    """Measure how often the judge gave no verdict on checks labelled pass or fail."""
    binary = rows.expected <= FAIL
    passing = rows.expected == PASS
    review = rows.status == REVIEW
    abstained = _undecided(rows.status)
    not_skipped = binary & (rows.status != SKIPPED)
    if_all_skipped = "every labelled check was skipped" if binary.any() else NO_BINARY_LABELS
    of_class = partial(rate, rows.clusters, by_label=True)
    estimates = {
        "reviewRateOnBinary": rate(rows.clusters, review, binary, NO_BINARY_LABELS),
        "reviewRate": rate(rows.clusters, review, not_skipped, if_all_skipped),
        "onBinary": rate(rows.clusters, abstained, binary, NO_BINARY_LABELS),
        "onLabelledFail": of_class(abstained, rows.failing, "no check is labelled fail"),
        "onLabelledPass": of_class(abstained, passing, "no check is labelled pass"),
    }
    if rows.gap.any():
        estimates = dict.fromkeys(estimates, missing(UNSEEN))
    return Abstention(
        review=_count(binary & review),
        skipped=_count(binary & (rows.status == SKIPPED)),
        error=_count(binary & (rows.status == ERROR)),
        review_on_labelled_fail=_count(rows.failing & review),
        review_on_labelled_pass=_count(passing & review),
        review_rate_on_binary=estimates["reviewRateOnBinary"].value,
        estimates=estimates,
    )


def undecidable(rows: Rows) -> Undecidable:
    """Measure how often the judge abstains on the checks labelled review or skipped."""
    among = _undecided(rows.expected)
    abstained = _undecided(rows.status)
    none = "no check is labelled review or skipped"
    agreement = rate(rows.clusters, abstained, among, none, by_label=True)
    return Undecidable(
        agree=_count(among & abstained),
        predicted_decided=_count(among & (rows.status <= FAIL)),
        error=_count(among & (rows.status == ERROR)),
        agreement_rate=agreement.value,
        estimates={"agreementRate": agreement},
    )


def flip_rates(rows: Rows, verdicts: Ints) -> tuple[Estimate, Estimate]:
    """Measure how often repeat 1 differs from repeat 0, and how often any later repeat does."""
    first = rows.repeat == 0
    reason = "no check was repeated"
    if first.all():
        return missing(reason), missing(reason)
    unit = rows.units.ids
    original = np.full(rows.units.count, -1)
    original[unit[first]] = verdicts[first]
    flipped = verdicts != original[unit]
    ever = np.bincount(unit, flipped)[unit] > 0
    return (
        rate(rows.clusters, flipped, (rows.repeat == 1) & (original[unit] >= 0), reason),
        rate(rows.clusters, ever, first & (rows.units.sizes[unit] > 1), reason),
    )


def any_flip_rate(rows: Rows) -> Estimate:
    """Measure how often any repeat of a check that was judged differs from the first."""
    judged = np.bincount(rows.units.ids, rows.applicable)[rows.units.ids] > 0
    rows = rows.take(judged)
    return flip_rates(rows, rows.status)[1]


def always_passing(rows: Rows) -> Estimate:
    """Measure the accuracy of a judge that passes every check."""
    if (rows.gap == UNSEEN_DECISIONS).any():
        return missing(UNSEEN)
    return rate(rows.clusters, rows.expected == PASS, rows.expected <= FAIL, NO_BINARY_LABELS)


def _undecided(codes: Ints) -> Flags:
    return np.asarray((codes == REVIEW) | (codes == SKIPPED))


def _count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))
