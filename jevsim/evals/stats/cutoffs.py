"""Two ways to pick the threshold below which a score fails.

Of the thresholds that qualify, both take the one with the highest balanced accuracy: the mean of
the shares of failures and of passes that it gets right. Always passing has 0.5 of that, however
rare failures are.
"""

from typing import NamedTuple

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, exact_lower_bound, exceeds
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
    accuracy, balanced = _accuracies(failing, scores, clusters)
    least = 0 if target is None else bar(target, clusters.average(failing))
    index = _best(balanced, accuracy >= least - EPSILON)
    return None if index is None else CUTOFFS[index]


def certified(
    failing: Flags, scores: Floats, clusters: Clusters, target: float
) -> Certified | None:
    """Pick the best threshold whose true accuracy meets the target, with 95% confidence.

    The bounds are exact binomial ones with Bonferroni's correction. They hold at all thresholds at
    once, so the same labels may choose among them.
    """
    accuracy, balanced = _accuracies(failing, scores, clusters)
    least = bar(target, clusters.average(failing))
    everything = np.ones(len(scores), dtype=bool)
    sizes = np.zeros(len(CUTOFFS))
    for candidate in np.flatnonzero(accuracy > least).tolist():
        right = fails(scores, CUTOFFS[candidate]) == failing
        sizes[candidate] = clusters.effective_size(right, everything)
    risk = RISK / len(CUTOFFS)
    index = _best(balanced, exceeds(accuracy * sizes, sizes, least, risk))
    if index is None:
        return None
    bound = exact_lower_bound(accuracy[index] * sizes[index], sizes[index], risk)
    return Certified(CUTOFFS[index], float(bound))


def _accuracies(failing: Flags, scores: Floats, clusters: Clusters) -> tuple[Floats, Floats]:
    """Return the accuracy and the balanced accuracy at each threshold. It needs both labels."""
    # How many of the thresholds each score reaches.
    reached = np.searchsorted(np.array(CUTOFFS) - EPSILON, scores, side="right")
    failures, passes = (
        np.bincount(reached, clusters.weighted(side), len(CUTOFFS) + 1).cumsum()
        for side in (failing, ~failing)
    )
    caught, let_through = failures[:-1], passes[-1] - passes[:-1]
    accuracy = (caught + let_through) / (failures[-1] + passes[-1])
    return accuracy, (caught / failures[-1] + let_through / passes[-1]) / 2


def _best(balanced: Floats, qualifies: Flags) -> int | None:
    """Find the qualifying threshold with the highest balanced accuracy, if that is above 0.5."""
    best = balanced[qualifies].max(initial=0)
    if best <= 0.5 + EPSILON:
        return None
    # The middle one of equals leaves the most room on both sides.
    equals = np.flatnonzero(qualifies & (balanced >= best - EPSILON))
    return int(equals[len(equals) // 2])
