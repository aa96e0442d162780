"""Comparing two judges on the same checks."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from jevsim.evals.stats import beta
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Interval, Z


def mcnemar(fixed: ArrayLike, broken: ArrayLike) -> Floats:
    """Return the exact two-sided p-value of McNemar's test, for counts of any shape."""
    fewer, more = np.minimum(fixed, broken), np.maximum(fixed, broken)
    # With counts at most one apart, the two tails hold every outcome.
    return np.where(more > fewer + 1, 2 * beta.cdf(0.5, np.maximum(more, 1), fewer + 1), 1.0)


def change_p_value(changes: Floats, clusters: Clusters) -> float:
    """McNemar's test by cluster. Weighted clusters are counted in units of a typical one."""
    signs = np.sign(clusters.totals(changes).round(9))
    if clusters.weights is not None and signs.any():
        signs *= np.bincount(clusters.ids, clusters.weights) / clusters.sizes
        signs *= np.abs(signs).sum() / (signs @ signs)
    return float(mcnemar(round(signs[signs > 0].sum()), round(-signs[signs < 0].sum())))


def mean_change(changes: Floats, clusters: Clusters) -> Interval:
    """The mean of paired differences from -1 to 1.

    As in Bonett and Price (2012), the interval adds one pair that changed in each direction, so
    that it does not shrink to nothing when few did.
    """
    value = clusters.average(changes)
    worth = clusters.worth()
    padded = worth + 2
    kept = worth / padded
    half = Z * math.sqrt(clusters.variance(changes) * kept**2 + 2 / padded**2)
    low, high = max(value * kept - half, -1.0), min(value * kept + half, 1.0)
    return Interval(value, min(low, value), max(high, value))


def precision_change(
    failing: Flags, before: Flags, after: Flags, clusters: Clusters
) -> Interval | None:
    """The difference between the precision of two judges. None if either flags nothing.

    The interval is the delta method's, by cluster. As in `mean_change`, each judge gets rows that
    the other did not flag, half of them rightly, so that it keeps a width on small counts.
    """
    if not (before.any() and after.any()):
        return None
    value = clusters.average(failing, after) - clusters.average(failing, before)
    centre = variance = 0.0
    influence = np.zeros(clusters.count)
    for sign, flagged in ((-1, before), (1, after)):
        sizes, hits = clusters.totals(flagged), clusters.totals(flagged & failing)
        # An added row is as heavy as a typical cluster of those that were flagged.
        unit = float(sizes @ sizes / sizes.sum())
        total = float(sizes.sum()) + 2 * unit
        precision = (float(hits.sum()) + unit) / total
        centre += sign * precision
        influence += sign * (hits - precision * sizes) / total
        variance += (unit / total) ** 2 * (precision**2 + (1 - precision) ** 2)
    half = Z * math.sqrt(variance + float(influence @ influence))
    low, high = max(centre - half, -1.0), min(centre + half, 1.0)
    return Interval(value, min(low, value), max(high, value))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's (1979) method, so that 5% is the chance of any false finding."""
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return [float(p) for p in adjusted]


def error_correlation(first: Flags, second: Flags, clusters: Clusters) -> Interval | None:
    """Pearson's correlation of two judges' errors (phi). None if either never varies.

    The interval is the delta method's on Fisher's scale, for the table with half a row more in
    each cell, so that it keeps a width where the judges always err together.
    """
    if any(errs.all() or not errs.any() for errs in (first, second)):
        return None
    cell = first * 2 + second
    shares = np.bincount(cell, clusters.weights, 4) / len(cell)
    worth = clusters.worth()
    padded = (shares * worth + 0.5) / (worth + 2)
    value, _ = _phi(shares)
    centre, influence = _phi(padded)
    variance = max(clusters.variance(influence[cell]), float(padded @ influence**2) / worth)
    half = Z * math.sqrt(variance) / (1 - centre**2)
    low, high = (math.tanh(math.atanh(centre) + side * half) for side in (-1, 1))
    return Interval(value, min(low, value), max(high, value))


def _phi(shares: Floats) -> tuple[float, Floats]:
    """Return the correlation of a table's four cells, and the influence on it of a row in each."""
    errs = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])
    means = (errs @ shares)[:, None]
    x, y = (errs - means) / np.sqrt(means * (1 - means))
    phi = float(shares @ (x * y))
    return phi, x * y - phi * (x * x + y * y) / 2
