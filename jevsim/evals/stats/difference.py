"""How much more often one version fails than another, from a judge and labels on some outputs.

Arrays of outputs are shaped (..., 2, pairs), with version A first, and arrays of pairs are shaped
(..., pairs). Any leading axes are independent trials.
"""

from typing import NamedTuple

import numpy as np

from jevsim.evals.stats.clusters import student
from jevsim.evals.stats.intervals import Flags, Floats, Ints, Z

# With fewer labels of a version, a fitted slope is mostly noise.
_MIN_TO_FIT = 10
_TINY = 1e-300


class Difference(NamedTuple):
    """B's failure rate minus A's, with the ends of its 95% interval."""

    value: Floats
    low: Floats
    high: Floats
    # The share of the variance that labelling every changed output would remove.
    owed_to_labels: Floats


def assisted_difference(
    predicted: Floats, failed: Floats, weights: Floats, changed: Flags, groups: Ints | None = None
) -> Difference:
    """Estimate the difference on inputs like these.

    `weights` has one over each labelled output's chance of being labelled, and 0 for the others.
    Each version gets the regression estimator of `assisted_rate`, on the changed outputs alone and
    with a line of its own, since a judge may favour one version's style. The variance is that of
    the pairs' linearised terms, which holds both the choice of inputs and the choice of labels.
    """
    inside = changed[..., None, :]
    labelled = (weights > 0) & inside
    count, total = _sum(labelled), _sum(inside)
    # A label stands for itself and for `others` outputs, which add up to the unlabelled ones.
    others = np.where(labelled, np.maximum(weights - 1, 0), 0)
    others *= (total - count) / np.maximum(_sum(others), _TINY)
    weights = labelled.astype(float) + others
    fitted = _fitted(predicted, failed, weights, count >= _MIN_TO_FIT)
    errors = np.where(labelled, failed - fitted, 0)
    known = _across(np.where(inside, fitted + errors, 0))
    value = (known + _across(others * errors)).mean(axis=-1)
    # The line was fitted to these very labels, so their errors are a little too small.
    inflation = np.sqrt(count / np.maximum(count - 2, 1))
    terms = known + _across(others * errors * inflation)
    unseen = (_sum(weights**2) / np.maximum(total, 1)).max(axis=(-2, -1))
    low, high, variance = _interval(value, terms, np.maximum(unseen, 1), groups)
    of_labels = (_across(np.sqrt(weights * others) * errors * inflation) ** 2).sum(axis=-1)
    share = of_labels / changed.shape[-1] ** 2 / np.maximum(variance, _TINY)
    return Difference(value.clip(-1, 1), low, high, share.clip(0, 1))


def mean_difference(changes: Floats, groups: Ints | None = None) -> Difference:
    """Estimate the mean of paired changes from -1 to 1, where every pair's is known."""
    value = changes.mean(axis=-1)
    low, high, _ = _interval(value, changes, np.ones_like(value), groups)
    return Difference(value, low, high, np.zeros_like(value))


def _fitted(predicted: Floats, failed: Floats, weights: Floats, has_enough: Flags) -> Floats:
    """Fit each version's labels to the judge's probabilities. A useless judge gets no slope."""
    shares = weights / np.maximum(_sum(weights), _TINY)
    failed = np.where(weights > 0, failed, 0)
    offsets = predicted - _sum(shares * predicted)
    spread = _sum(shares * offsets**2)
    slope = _sum(shares * offsets * failed) / np.maximum(spread, _TINY)
    slope = np.where(has_enough & (spread > 1e-12), np.maximum(slope, 0), 0)
    # Where the probabilities bunch, the line is steep, and would run wild beyond the labelled ones.
    return np.asarray(_sum(shares * failed) + slope * offsets).clip(0, 1)


def _interval(
    value: Floats, terms: Floats, unseen: Floats, groups: Ints | None
) -> tuple[Floats, Floats, Floats]:
    """Return the ends of a score interval round the mean of `terms`, and that mean's variance.

    A sample often lacks the rare pair that differs. So each end allows for one more on its side,
    which counts for `unseen` pairs. Were the truth further out there would be more such pairs, and
    more variance, at a slope of the terms' third moment over their second.
    """
    pairs = terms.shape[-1]
    deviations = (terms - value[..., None]) / pairs
    if groups is not None:
        order = np.argsort(groups, kind="stable")
        _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
        deviations = np.add.reduceat(deviations[..., order], starts, axis=-1)
        # The pairs of a group may all differ together.
        unseen = unseen + sizes @ sizes / pairs - 1
    unseen = unseen / pairs
    clusters = deviations.shape[-1]
    squares = deviations**2
    variance = squares.sum(axis=-1)
    if clusters < 2:
        return -np.ones_like(value), np.ones_like(value), variance
    skew = (squares * deviations).sum(axis=-1)
    widened = variance * clusters / (clusters - 1) * (student(clusters - 1) / Z) ** 2
    # Pairs that differ in opposite ways may hide and cancel, which matters while few are seen.
    padded = widened + 2 * unseen**4 / (unseen**2 + variance / 2)
    ends = []
    for side in (-1, 1):
        slope = np.maximum(side * skew + unseen**3, 0) / (variance + unseen**2)
        half = Z * Z * slope / 2
        ends.append((value + side * (half + np.sqrt(half**2 + Z * Z * padded))).clip(-1, 1))
    return ends[0], ends[1], variance


def _sum(values: Floats | Flags) -> Floats:
    return np.asarray(values.sum(axis=-1, keepdims=True), dtype=float)


def _across(outputs: Floats) -> Floats:
    """Return B's value minus A's for each pair."""
    return outputs[..., 1, :] - outputs[..., 0, :]
