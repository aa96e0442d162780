"""Each rubric's true failure rate, in all of the run's checks and in the unlabelled ones."""

from dataclasses import replace
from operator import attrgetter

import msgspec
import numpy as np

from jevsim.evals.benchmark.detection import UNSEEN, failure_detection
from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.benchmark.format import CorrectedRate, Population, Readings
from jevsim.evals.benchmark.rows import ERROR, FAIL, PASS, REVIEW, UNLABELLED, Rows, groups
from jevsim.evals.benchmark.selection import RubricChecks
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.stats.intervals import Flags, Interval
from jevsim.evals.stats.population import assisted_rate
from jevsim.evals.stats.prevalence import Observed, corrected_rate

MIN_UNLABELLED = 20
_BOTH_CLASSES = "it takes checks labelled pass and checks labelled fail"


def populations(pools: list[RubricChecks]) -> dict[str, Population]:
    """Estimate each rubric's true failure rate in the whole run."""
    return {pool.rubric_id: _population(pool) for pool in pools if _has_binary_labels(pool)}


def readings(pools: list[RubricChecks]) -> dict[str, Readings]:
    """Measure labels that are plainly no random sample in both ways that they may be picked."""
    found = {}
    for pool in pools:
        if pool.difference and _has_binary_labels(pool):
            by_verdict, by_class = (
                failure_detection(rows.take(pool.labelled)).estimates
                for rows in (pool.by_verdict(), _unweighted(pool.rows))
            )
            found[pool.rubric_id] = Readings(
                used="verdict" if pool.basis == "verdict" else "class",
                class_ruled_out=pool.class_ruled_out,
                by_verdict=by_verdict | {"failureRate": _by_verdict(pool)},
                by_class=by_class | {"failureRate": _by_class(pool)},
            )
    return found


def corrected_rates(rows: Rows, pools: list[RubricChecks]) -> dict[str, CorrectedRate]:
    """Estimate the failure rate of each rubric's unlabelled checks.

    A rubric needs both labels and enough checks without one.
    """
    if np.count_nonzero(rows.expected == UNLABELLED) < MIN_UNLABELLED:
        return {}
    rows = _unweighted(rows.take(rows.status <= REVIEW))
    rates = {}
    by_id = {pool.rubric_id: pool for pool in pools}
    for rubric, places in groups(rows.rubric):
        expected = rows.expected[places]
        pool = by_id.get(rows.rubric_ids[rubric])
        enough = np.count_nonzero(expected == UNLABELLED) >= MIN_UNLABELLED
        if pool and enough and (expected <= FAIL).any():
            rates[pool.rubric_id] = _corrected(rows.take(places), pool)
    return dict(sorted(rates.items()))


def _has_binary_labels(pool: RubricChecks) -> bool:
    return bool((pool.rows.expected <= FAIL).any())


def _unweighted(rows: Rows) -> Rows:
    return replace(rows, weight=np.ones(len(rows)), gap=np.zeros_like(rows.gap))


def _population(pool: RubricChecks) -> Population:
    rows = pool.rows
    true = _failure_rate(pool)
    passed_over = sum(map(attrgetter("blanks_above"), rows.labels[pool.labelled]))
    return Population(
        passed_over=passed_over or msgspec.UNSET,
        basis=pool.basis,
        check_count=len(rows),
        label_count=int(np.count_nonzero(rows.expected < ERROR)),
        unsure_count=int(np.count_nonzero(rows.expected == REVIEW)),
        failure_rate=true.value,
        judged_failure_rate=tidy((rows.status == FAIL).mean()),
        estimates={"failureRate": true},
    )


def _failure_rate(pool: RubricChecks) -> Estimate:
    """Estimate a rubric's failure rate, by the method that suits how its labels were picked."""
    match pool.basis:
        case "verdict":
            return _by_verdict(pool)
        case "class":
            return _by_class(pool)
        case "either":
            return _spanning(_by_class(pool), _by_verdict(pool))
        case _:
            return measured(_weighted(pool.rows), len(pool.rows))


def _weighted(rows: Rows) -> Interval:
    """Estimate the failure rate from labels that have weights.

    A label of `review` could be either, so the interval holds both ways of settling them all.
    """
    places = np.flatnonzero(rows.expected < ERROR)
    labelled = rows.take(rows.expected < ERROR)

    def share(hits: Flags) -> Interval:
        # The judge's help is measured for checks that were drawn one by one, as sentences are not.
        if len(labelled) < len(rows) and _in_bunches(labelled):
            return labelled.clusters.rate(hits, labelled.everything)
        return assisted_rate(rows.fail_chance, places, hits, labelled.weight)

    least = share(labelled.failing)
    unsure = labelled.expected == REVIEW
    if not unsure.any():
        return least
    most = share(labelled.failing | unsure)
    value = least.value / max(1 - (most.value - least.value), 1e-9)
    low, high = min(least.low, most.low), max(least.high, most.high)
    return Interval(min(max(value, low), high), low, high)


def _in_bunches(labelled: Rows) -> bool:
    """Tell whether the labels came by whole cases or whole groups, and not one by one."""
    if labelled.case_count < len(labelled):
        return True
    drawn_singly = any(label.inclusion for label in labelled.labels)
    return labelled.clusters.shared and not drawn_singly


def _by_verdict(pool: RubricChecks) -> Estimate:
    """Estimate the failure rate, if the labels were picked by the judge's verdict."""
    rows = pool.by_verdict()
    unseen = pool.unseen_verdicts()
    if rows.gap.any():
        return missing(UNSEEN, len(rows))
    value, low, high = _weighted(rows.take(~unseen))
    share = float(unseen.mean())
    return measured(Interval(value, low * (1 - share), high * (1 - share) + share), len(rows))


def _by_class(pool: RubricChecks) -> Estimate:
    """Estimate the failure rate, if the labels were balanced by true class."""
    rows = _unweighted(pool.rows)
    rest = float((~pool.labelled).mean())
    unlabelled = _rogan_gladen(rows.take(rows.status <= REVIEW))["failureRate"]
    return _rescaled(unlabelled, float(rows.failing.mean()), rest, len(rows))


def _corrected(rows: Rows, pool: RubricChecks) -> CorrectedRate:
    """Estimate the failure rate of one rubric's unlabelled checks."""
    estimates = _rogan_gladen(rows)
    rest = (~pool.labelled).mean()
    if pool.basis in ("inclusion", "verdict", "either") and rest:
        whole = _by_verdict(pool) if pool.basis == "either" else _failure_rate(pool)
        known = float(pool.rows.failing.mean())
        total = estimates["failureRate"].total
        true = _rescaled(whole, -known / rest, 1 / rest, total)
        if pool.basis == "either":
            true = _spanning(estimates["failureRate"], true)
        else:
            estimates |= _error_rates(pool.rows.take(pool.labelled))
        estimates["failureRate"] = true
    return CorrectedRate(
        failure_rate=estimates["failureRate"].value,
        judged_failure_rate=estimates["judgedFailureRate"].value,
        sensitivity=estimates["sensitivity"].value,
        specificity=estimates["specificity"].value,
        estimates=estimates,
    )


def _samples(rows: Rows) -> dict[str, tuple[Flags, Flags]]:
    """Return the hits, and the rows they are among, for each rate that the correction needs."""
    flagged = rows.status == FAIL
    return {
        "judgedFailureRate": (flagged, rows.expected == UNLABELLED),
        "sensitivity": (flagged, rows.failing),
        "specificity": (~flagged, rows.expected == PASS),
    }


def _error_rates(labelled: Rows) -> Estimates:
    """Measure sensitivity and specificity with the labels' weights."""
    names = ("sensitivity", "specificity")
    rows = labelled.take(labelled.status <= REVIEW)
    if labelled.gap.any():
        return dict.fromkeys(names, missing(UNSEEN))
    pairs = _samples(rows)
    return {name: rate(rows.clusters, *pairs[name], _BOTH_CLASSES, by_label=True) for name in names}


def _rogan_gladen(rows: Rows) -> Estimates:
    """Correct the judged failure rate for the judge's errors (Rogan and Gladen, 1978)."""
    samples = _samples(rows)
    estimates = {name: rate(rows.clusters, *pair, _BOTH_CLASSES) for name, pair in samples.items()}
    observed = [
        Observed(value, rows.clusters.effective_size(*pair))
        for name, pair in samples.items()
        if (value := estimates[name].value) is not None
    ]
    total = estimates["judgedFailureRate"].total
    if len(observed) < len(samples):
        true = missing(_BOTH_CLASSES, total)
    elif not (interval := corrected_rate(*observed)):
        true = missing("sensitivity and specificity sum to 1 or less: no better than chance", total)
    elif interval.low == interval.high:
        true = missing("no true rate fits both the labelled and the unlabelled checks", total)
    else:
        true = measured(interval, total)
    return estimates | {"failureRate": true}


def _rescaled(estimate: Estimate, offset: float, factor: float, total: int) -> Estimate:
    """Map an estimate and its interval to `offset + factor * x`, kept within 0 and 1."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return missing(estimate.reason or "", total)
    ends = np.clip(offset + factor * np.array([estimate.value, estimate.low, estimate.high]), 0, 1)
    return measured(Interval(*ends), total)


def _spanning(first: Estimate, second: Estimate) -> Estimate:
    """Return the first estimate, with an interval that holds under either reading."""
    if first.value is None or first.low is None or first.high is None:
        return first
    if second.low is None or second.high is None:
        return missing("it depends on how the labels were picked; use --picked-by", first.total)
    low, high = min(first.low, second.low), max(first.high, second.high)
    return Estimate(first.value, low, high, first.total)
