"""Sampling error where rows have weights, or come in clusters such as the repeats of one case."""

from functools import lru_cache

import numpy as np

from jevsim.evals.stats.intervals import (
    Flags,
    Floats,
    Interval,
    Ints,
    Z,
    poisson_floor,
    score_interval,
)

MAX_BOOTSTRAP_CLUSTERS = 1000
_RESAMPLES = 2000
_SEED = 0


class Clusters:
    """The cluster of each row, and its weight: one over the chance that it was chosen.

    With one row a cluster and no weights, `rate` is Wilson's interval exactly.
    """

    def __init__(self, ids: Ints, weights: Floats | None = None) -> None:
        sizes = np.bincount(ids)
        self.ids: Ints = (np.cumsum(sizes > 0) - 1)[ids]
        self.sizes = sizes[sizes > 0]
        self.count = len(self.sizes)
        self.shared = self.count < len(ids)
        self._sampled = weights is not None and bool((weights > 1).any())
        # The weights are scaled to a mean of 1, and are None where they are all alike.
        self.weights: Floats | None = None
        if weights is not None and len(weights) and np.ptp(weights) > 1e-9 * weights[0]:
            self.weights = weights / weights.mean()

    def weighted(self, values: Floats | Flags) -> Floats:
        """Multiply each row's value by its weight."""
        return np.asarray(values if self.weights is None else values * self.weights, dtype=float)

    def totals(self, values: Floats | Flags) -> Floats:
        """Sum the weighted values of each cluster."""
        return np.bincount(self.ids, self.weighted(values), self.count).astype(float, copy=False)

    def average(self, values: Floats | Flags, among: Flags | slice = slice(None)) -> float:
        """Return the weighted mean of `values` in some rows."""
        weights = None if self.weights is None else self.weights[among]
        return float(np.average(values[among], weights=weights))

    def worth(self, among: Flags | None = None) -> float:
        """Count the clusters that hold these rows, or with weights, the typical ones they equal."""
        inside = np.ones(self.count, dtype=bool)
        if among is not None:
            inside = np.bincount(self.ids[among], minlength=self.count) > 0
        if self.weights is None:
            return int(inside.sum())
        weights = np.bincount(self.ids, self.weights) / self.sizes
        return float(weights[inside].sum()) / _typical(weights)

    def effective_size(self, hits: Flags, among: Flags, *, by_label: bool = False) -> float:
        """How many independent rows the rate of `hits` among some rows is worth.

        This is Korn and Graubard's (1998) effective size, kept between the number of rows and
        what they would be worth if the rows of each cluster were copies of one another. With
        weights it is the size that gives the lower end of `rate`.
        """
        total = int(np.count_nonzero(among))
        if total and self.weights is not None:
            value, low, high = self.rate(hits, among, by_label=by_label)
            end = low if value else high
            return Z * Z * end * (1 - end) / (value - end) ** 2
        if not self.shared or not total:
            return total
        sizes = np.bincount(self.ids[among], minlength=self.count)
        least = total * total / int(sizes @ sizes)
        counts = np.bincount(self.ids[hits & among], minlength=self.count)
        rate = int(counts.sum()) / total
        if least == total or rate in (0, 1):
            return least
        variance = _ratio_variance(counts.astype(float), sizes, bootstrap=True)
        return min(max(rate * (1 - rate) / max(variance, 1e-300), least), total)

    def rate(self, hits: Flags, among: Flags, *, by_label: bool = False) -> Interval:
        """The share of `hits` among some rows, of which there must be at least one.

        `by_label` says that the label decides which rows those are, as it does for recall.
        """
        if self.weights is not None:
            return self._weighted_rate(hits, among, by_label)
        value = int(np.count_nonzero(hits & among)) / int(np.count_nonzero(among))
        interval = _repaired_wilson if self._sampled else score_interval
        return interval(value, self.effective_size(hits, among))

    def variance(self, values: Floats) -> float:
        """The variance of the mean of `values`, widened where there are few clusters."""
        if self.weights is not None:
            sizes = self.totals(np.ones(len(values)))
            return _ratio_variance(self.totals(values), sizes, bootstrap=False)
        return _ratio_variance(self.totals(values), self.sizes, bootstrap=self.shared)

    def mean(self, values: Floats) -> Interval:
        """The mean of values from 0 to 1, such as losses."""
        value = self.average(values)
        worth = self.worth()
        # A small sample often lacks the rare large loss, so allow for one that was not seen.
        unseen = (max(value, 1 - value) / (worth + 1)) ** 2 / 2
        return bounded(value, self.variance(values) + unseen, worth)

    def _weighted_rate(self, hits: Flags, among: Flags, by_label: bool) -> Interval:
        """Wilson's interval for the counts of hits and misses, with the odds scaled by weight.

        Each side's weight is averaged with that of one more row which might have been on it.
        Otherwise a sample that lacks a miss among its heavy rows would rule such misses out.
        """
        masses, units = [], []
        for side in (hits, ~hits):
            seen = self.totals(side & among)
            unseen = _typical(self.totals(side if by_label and side.any() else among))
            masses.append(float(seen.sum()))
            units.append(float(seen @ seen + unseen**2) / (masses[-1] + unseen))
        counts = [mass / unit for mass, unit in zip(masses, units, strict=True)]
        _, *ends = _repaired_wilson(counts[0] / sum(counts), sum(counts))
        low, high = (end * units[0] / (end * units[0] + (1 - end) * units[1]) for end in ends)
        return Interval(masses[0] / sum(masses), low, high)


def _repaired_wilson(value: float, size: float) -> Interval:
    """Wilson's interval, widened where a side has so few rows that they may be a fluke."""
    _, low, high = score_interval(value, size)
    # Rounding must not turn five rows into fewer.
    hits, misses = (poisson_floor(round(x * size, 9)) / size for x in (value, 1 - value))
    return Interval(value, min(low, hits), max(high, 1 - misses))


def _typical(weights: Floats) -> float:
    """Return the weight of the row that stands for a check picked at random."""
    return float(weights @ weights / weights.sum())


def bounded(value: float, variance: float, least: float) -> Interval:
    """An interval inside 0 to 1 for a figure that is at least as sure as a rate out of `least`."""
    size = value * (1 - value) / variance if variance > 0 else 0
    return score_interval(value, max(size, least))


def _ratio_variance(counts: Floats, sizes: Ints | Floats, *, bootstrap: bool) -> float:
    """Estimate the variance of sum(counts) / sum(sizes), given one entry for each cluster.

    It is widened by Student's t, because a variance from few clusters is itself uncertain.
    """
    clusters = int(np.count_nonzero(sizes))
    if clusters < 2:
        return 1.0
    if bootstrap and len(sizes) <= MAX_BOOTSTRAP_CLUSTERS:
        # Sorted, so that the order of the rows has no say in the result.
        order = np.lexsort((counts.round(9), sizes))
        drawn = _resamples(len(sizes)) @ np.column_stack([counts, sizes])[order]
        drawn = drawn[drawn[:, 1] > 0]
        variance = float(np.var(drawn[:, 0] / drawn[:, 1]))
    else:
        residuals = counts - counts.sum() / sizes.sum() * sizes
        variance = float(np.square(residuals).sum()) / float(sizes.sum()) ** 2
    return variance * clusters / (clusters - 1) * (student(clusters - 1) / Z) ** 2


@lru_cache(maxsize=2)
def _resamples(clusters: int) -> Floats:
    """How often each resample draws each cluster. Raw bits are the same in every numpy."""
    picks = np.random.PCG64(_SEED).random_raw((_RESAMPLES, clusters)) % np.uint64(clusters)
    cells = picks.astype(np.intp) + np.arange(_RESAMPLES)[:, None] * clusters
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def student(freedom: int) -> float:
    """Student's 97.5% quantile by Fisher's expansion."""
    return Z + 2.372271 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3
