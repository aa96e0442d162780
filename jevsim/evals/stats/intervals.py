"""95% intervals from counts. Counts may be fractional, as effective sample sizes are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jevsim.evals.stats import beta

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

Z = 1.959963984540054


class Interval(NamedTuple):
    """An estimate with the ends of its 95% interval."""

    value: float
    low: float
    high: float


def ratio(count: ArrayLike, total: ArrayLike) -> Floats:
    """Divide `count` by `total`, giving NaN where the total is zero."""
    total = np.asarray(total, dtype=float)
    return np.asarray(np.asarray(count) / np.where(total > 0, total, np.nan))


def wilson(count: ArrayLike, total: ArrayLike) -> tuple[Floats, Floats]:
    """The ends of Wilson's (1927) score interval, for counts of any shape. NaN for 0 of 0."""
    rate, pull = ratio(count, total), ratio(Z * Z, total)
    centre = (rate + pull / 2) / (1 + pull)
    half = np.sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull)
    # Rounding must not move an end off 0 or 1 when the rate itself is there.
    return np.where(rate <= 0, 0.0, centre - half), np.where(rate >= 1, 1.0, centre + half)


def score_interval(value: float, size: float) -> Interval:
    """Wilson's interval round a figure from 0 to 1 that is as sure as a rate out of `size`."""
    low, high = wilson(value * size, size)
    return Interval(value, float(low), float(high))


def poisson_floor(count: float) -> float:
    """The least mean that a small count fits, where Wilson's interval says too much.

    The repair is Brown, Cai and DasGupta's (2001), with Byar's form of the one-sided bound.
    """
    if not 0 < count < 5:
        return count
    return count * max(1 - 1 / (9 * count) - 1.645 / (3 * math.sqrt(count)), 0) ** 3


def exact_lower_bound(count: ArrayLike, total: ArrayLike, risk: float) -> Floats:
    """Clopper and Pearson's one-sided bound, which the true rate is under with chance `risk`."""
    count = np.asarray(count, dtype=float)
    bound = beta.lower_quantile(risk, np.maximum(count, 1e-9), np.asarray(total) - count + 1)
    return np.where(count > 0, bound, 0.0)


def exceeds(count: ArrayLike, total: ArrayLike, rate: float, risk: float) -> Flags:
    """Whether `exact_lower_bound` reaches a rate, without the cost of finding it."""
    count, total = np.broadcast_arrays(count, total)
    found = np.asarray((ratio(count, total) > rate) | (rate <= 0))
    if 0 < rate < 1:
        hits, misses = count[found], (total - count)[found]
        found[found.copy()] = beta.cdf(rate, hits, misses + 1) <= risk
    return found
