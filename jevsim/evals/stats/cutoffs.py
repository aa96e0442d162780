"""Two ways to pick the threshold below which a score fails.

Of the thresholds that qualify, both take the one with the highest balanced accuracy: the mean of
the shares of failures and of passes that it gets right. Always passing has 0.5 of that, however
rare failures are.
"""

from typing import NamedTuple

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, exact_lower_bound
from jevsim.evals.stats.thresholds import RISK, bar

CUTOFFS = tuple(step / 50 for step in range(1, 51))


class Certified(NamedTuple):
    """A threshold whose true accuracy is at least `lower_bound`, with 95% confidence."""

    threshold: float
    lower_bound: float


def fails(scores: Floats, threshold: float) -> Flags:
    """Mark the scores that a metric with this threshold fails."""
    return scores < threshold - EPSILON


def suggested(
    failing: Flags, scores: Floats, clusters: Clusters, target: float | None
) -> float | None:
    """Pick the best threshold on these checks, of those that reach any target accuracy."""
    qualifies = np.ones(len(CUTOFFS), dtype=bool)
    if target is not None:
        accuracy = np.array([clusters.average(right) for right in _right(failing, scores)])
        qualifies = accuracy >= _bar(failing, clusters, target) - EPSILON
    index = _best(failing, scores, clusters, qualifies)
    return None if index is None else CUTOFFS[index]


def certified(
    failing: Flags, scores: Floats, clusters: Clusters, target: float
) -> Certified | None:
    """Pick the best threshold whose true accuracy meets the target, with 95% confidence.

    The bounds are exact binomial ones with Bonferroni's correction. They hold at all thresholds at
    once, so the same labels may choose among them.
    """
    everything = np.ones(len(scores), dtype=bool)
    verdicts = _right(failing, scores)
    sizes = np.array([clusters.effective_size(right, everything) for right in verdicts])
    accuracy = np.array([clusters.average(right) for right in verdicts])
    bounds = exact_lower_bound(accuracy * sizes, sizes, RISK / len(CUTOFFS))
    index = _best(failing, scores, clusters, bounds >= _bar(failing, clusters, target))
    return None if index is None else Certified(CUTOFFS[index], float(bounds[index]))


def _right(failing: Flags, scores: Floats) -> list[Flags]:
    return [fails(scores, threshold) == failing for threshold in CUTOFFS]


def _bar(failing: Flags, clusters: Clusters, target: float) -> float:
    """Raise the target above what one verdict for every check would earn."""
    share = clusters.average(failing)
    return bar(target, max(share, 1 - share))


def _best(failing: Flags, scores: Floats, clusters: Clusters, qualifies: Flags) -> int | None:
    """Find the qualifying threshold with the highest balanced accuracy, if that is above 0.5."""
    balanced = np.array(
        [
            (clusters.average(right, failing) + clusters.average(right, ~failing)) / 2
            for right in _right(failing, scores)
        ]
    )
    best = balanced[qualifies].max(initial=0)
    if best <= 0.5 + EPSILON:
        return None
    # The middle one of equals leaves the most room on both sides.
    equals = np.flatnonzero(qualifies & (balanced >= best - EPSILON))
    return int(equals[len(equals) // 2])
