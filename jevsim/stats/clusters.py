"""Sampling error where rows come in clusters, such as the sentences or repeats of one case."""

from functools import lru_cache

import numpy as np

from jevsim.stats.intervals import Flags, Floats, Interval, Ints, Z, score_interval

MAX_BOOTSTRAP_CLUSTERS = 1000
_RESAMPLES = 2000
_SEED = 0


class Clusters:
    """The cluster of each row. With one row a cluster, `rate` is Wilson's interval exactly."""

    def __init__(self, ids: Ints) -> None:
        sizes = np.bincount(ids)
        self.ids: Ints = (np.cumsum(sizes > 0) - 1)[ids]
        self.sizes = sizes[sizes > 0]
        self.count = len(self.sizes)
        self.shared = self.count < len(ids)

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.ids, values, self.count).astype(float, copy=False)

    def effective_size(self, hits: Flags, among: Flags) -> float:
        """How many independent rows the rate of `hits` among some rows is worth.

        This is Korn and Graubard's (1998) effective size, kept between the number of rows and
        what they would be worth if the rows of each cluster were copies of one another.
        """
        total = int(np.count_nonzero(among))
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

    def rate(self, hits: Flags, among: Flags) -> Interval:
        """The share of `hits` among some rows, of which there must be at least one."""
        value = int(np.count_nonzero(hits & among)) / int(np.count_nonzero(among))
        return score_interval(value, self.effective_size(hits, among))

    def variance(self, values: Floats) -> float:
        """The variance of the mean of `values`, widened where there are few clusters."""
        return _ratio_variance(self.totals(values), self.sizes, bootstrap=self.shared)

    def mean(self, values: Floats) -> Interval:
        """The mean of values from 0 to 1, such as losses."""
        value = float(values.mean())
        # A small sample often lacks the rare large loss, so allow for one that was not seen.
        unseen = (max(value, 1 - value) / (self.count + 1)) ** 2 / 2
        return bounded(value, self.variance(values) + unseen, self.count)


def bounded(value: float, variance: float, least: float) -> Interval:
    """An interval inside 0 to 1 for a figure that is at least as sure as a rate out of `least`."""
    size = value * (1 - value) / variance if variance > 0 else 0
    return score_interval(value, max(size, least))


def _ratio_variance(counts: Floats, sizes: Ints, *, bootstrap: bool) -> float:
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
        variance = float(np.square(residuals).sum()) / int(sizes.sum()) ** 2
    return variance * clusters / (clusters - 1) * (_student(clusters - 1) / Z) ** 2


@lru_cache(maxsize=2)
def _resamples(clusters: int) -> Floats:
    """How often each resample draws each cluster. Raw bits are the same in every numpy."""
    picks = np.random.PCG64(_SEED).random_raw((_RESAMPLES, clusters)) % np.uint64(clusters)
    cells = picks.astype(np.intp) + np.arange(_RESAMPLES)[:, None] * clusters
    return np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _student(freedom: int) -> float:
    """Student's 97.5% quantile by Fisher's expansion."""
    return Z + 2.372271 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3
