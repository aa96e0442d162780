"""Comparing two judges on the same checks."""

import math

import numpy as np
from numpy.typing import ArrayLike

from jevsim.stats import beta
from jevsim.stats.clusters import Clusters
from jevsim.stats.intervals import Floats, Interval, Z


def mcnemar(fixed: ArrayLike, broken: ArrayLike) -> Floats:
    """The exact two-sided p-value, for counts of any shape."""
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
    value, worth = clusters.average(changes), clusters.worth()
    padded = worth + 2
    kept = worth / padded
    half = Z * math.sqrt(clusters.variance(changes) * kept**2 + 2 / padded**2)
    low, high = max(value * kept - half, -1.0), min(value * kept + half, 1.0)
    return Interval(value, min(low, value), max(high, value))
