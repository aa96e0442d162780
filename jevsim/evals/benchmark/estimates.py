"""Figures with their denominators and intervals, as they are stored."""

import numpy as np

from jevsim.evals.figures.format import Estimate
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Interval


def tidy(value: float) -> float:
    """Round off the last digits, which depend on the order of a sum."""
    return round(float(value), 10) + 0.0


def missing(reason: str, total: int = 0) -> Estimate:
    """Make the estimate of a figure that is n/a."""
    return Estimate(None, None, None, total, reason=reason)


def measured(interval: Interval, total: int, scale: float = 1) -> Estimate:
    """Make an estimate from an interval over `total` rows."""
    value, low, high = (tidy(number * scale) for number in interval)
    return Estimate(value, low, high, total)


def rate(
    clusters: Clusters, hits: Flags, among: Flags, if_none: str, *, by_label: bool = False
) -> Estimate:
    """Estimate the share of `hits` among some rows.

    `if_none` is the reason to give where there are no such rows. `by_label` says that the label
    decides which rows those are, as it does for recall.
    """
    if not (total := int(np.count_nonzero(among))):
        return Estimate(None, None, None, 0, 0, if_none)
    value, low, high = interval = clusters.rate(hits, among, by_label=by_label)
    if clusters.weights is not None:
        return measured(interval, total)
    return Estimate(value, tidy(low), tidy(high), total, int(np.count_nonzero(hits & among)))
