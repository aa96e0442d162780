"""What the judge's statuses say against the labels."""

import numpy as np
from msgspec.structs import replace

from jevsim.benchmark.estimates import measured, missing, rate, tidy
from jevsim.benchmark.rows import ERROR, FAIL, PASS, REVIEW, SKIPPED, UNLABELLED, Rows, groups
from jevsim.formats.benchmarks import (
    Abstention,
    Confusion,
    CorrectedRate,
    Estimate,
    FailureDetection,
    Undecidable,
)
from jevsim.formats.runs import STATUSES
from jevsim.stats.intervals import Flags, Ints
from jevsim.stats.prevalence import Observed, corrected_rate

MIN_UNLABELLED = 20
NO_BINARY_LABELS = "no check is labelled pass or fail"


def matrix(rows: Rows) -> dict[str, dict[str, int]]:
    size = len(STATUSES)
    counts = np.bincount(rows.expected * size + rows.status, minlength=size * size).tolist()
    return {
        expected: dict(zip(STATUSES, counts[row * size :], strict=False))
        for row, expected in enumerate(STATUSES[:ERROR])
    }


def failure_detection(rows: Rows) -> FailureDetection:
    decided = (rows.expected <= FAIL) & (rows.status <= FAIL)
    flagged, failing = decided & (rows.status == FAIL), decided & rows.failing
    caught, right = flagged & failing, flagged == failing
    cells = (caught, flagged & ~failing, failing & ~flagged, decided & ~flagged & ~failing)
    estimates = {
        "precision": rate(rows.clusters, caught, flagged, "the judge failed no labelled check"),
        "recall": rate(rows.clusters, caught, failing, "no labelled failure was decided"),
        "f1": _f1(rate(rows.clusters, caught, flagged | failing, "no decided check is a failure")),
        "accuracy": rate(rows.clusters, right, decided, "no labelled check was decided"),
    }
    precision, recall, f1, accuracy = (estimate.value for estimate in estimates.values())
    confusion = Confusion(*map(_count, cells))
    return FailureDetection(_count(decided), confusion, precision, recall, f1, accuracy, estimates)


def _f1(jaccard: Estimate) -> Estimate:
    """F1 rises with TP / (TP + FP + FN), a plain rate, and so takes its interval from that."""
    if jaccard.count is None or jaccard.low is None or jaccard.high is None:
        return replace(jaccard, count=None)
    low, high = (tidy(2 * end / (1 + end)) for end in (jaccard.low, jaccard.high))
    return Estimate(2 * jaccard.count / (jaccard.total + jaccard.count), low, high, jaccard.total)


def abstention(rows: Rows) -> Abstention:
    binary, passing, review = rows.expected <= FAIL, rows.expected == PASS, rows.status == REVIEW
    abstained = _undecided(rows.status)
    estimates = {
        "reviewRateOnBinary": rate(rows.clusters, review, binary, NO_BINARY_LABELS),
        "onBinary": rate(rows.clusters, abstained, binary, NO_BINARY_LABELS),
        "onLabelledFail": rate(rows.clusters, abstained, rows.failing, "no check is labelled fail"),
        "onLabelledPass": rate(rows.clusters, abstained, passing, "no check is labelled pass"),
    }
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
    among, abstained = _undecided(rows.expected), _undecided(rows.status)
    agreement = rate(rows.clusters, abstained, among, "no check is labelled review or skipped")
    return Undecidable(
        agree=_count(among & abstained),
        predicted_decided=_count(among & (rows.status <= FAIL)),
        error=_count(among & (rows.status == ERROR)),
        agreement_rate=agreement.value,
        estimates={"agreementRate": agreement},
    )


def flip_rates(rows: Rows, verdicts: Ints) -> tuple[Estimate, Estimate]:
    """The share of checks whose repeat 1 differs from repeat 0, and whose any later repeat does."""
    first, reason = rows.repeat == 0, "no check was repeated"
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


def corrected_rates(rows: Rows) -> dict[str, CorrectedRate]:
    """For each rubric that has both labels and enough unlabelled checks."""
    if _count(rows.expected == UNLABELLED) < MIN_UNLABELLED:
        return {}
    rows, rates = rows.take(rows.status <= REVIEW), {}
    for rubric, places in groups(rows.rubric):
        expected = rows.expected[places]
        if _count(expected == UNLABELLED) >= MIN_UNLABELLED and (expected <= FAIL).any():
            rates[rows.rubric_ids[rubric]] = _corrected(rows.take(places))
    return dict(sorted(rates.items()))


def _corrected(rows: Rows) -> CorrectedRate:
    flagged = rows.status == FAIL
    samples = {
        "judgedFailureRate": (flagged, rows.expected == UNLABELLED),
        "sensitivity": (flagged, rows.failing),
        "specificity": (~flagged, rows.expected == PASS),
    }
    lacking = "it takes checks labelled pass and checks labelled fail"
    estimates = {name: rate(rows.clusters, *sample, lacking) for name, sample in samples.items()}
    observed = [
        Observed(value, rows.clusters.effective_size(*sample))
        for name, sample in samples.items()
        if (value := estimates[name].value) is not None
    ]
    total = estimates["judgedFailureRate"].total
    if len(observed) < len(samples):
        true = missing(lacking, total)
    elif interval := corrected_rate(*observed):
        true = measured(interval, total)
    else:
        true = missing("sensitivity and specificity sum to 1 or less: no better than chance", total)
    judged, sensitivity, specificity = (estimate.value for estimate in estimates.values())
    estimates["failureRate"] = true
    return CorrectedRate(true.value, judged, sensitivity, specificity, estimates)


def _undecided(codes: Ints) -> Flags:
    return np.asarray((codes == REVIEW) | (codes == SKIPPED))


def _count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))
