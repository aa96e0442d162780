"""The automation curve, and two ways to pick a threshold from it.

Checks, or thresholds, lie along the last axis. Any axes before it are trials.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jevsim.core.tolerance import EPSILON
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Ints, exact_lower_bound, exceeds, ratio

THRESHOLDS = tuple(percent / 100 for percent in range(50, 100, 5))
MIN_DECIDED = 20
RISK = 0.05
NO_THRESHOLD = -1


class Curve(NamedTuple):
    """The confusion counts at each of `THRESHOLDS`. Fail is the positive class."""

    true_positive: Ints
    false_positive: Ints
    false_negative: Ints
    true_negative: Ints

    @property
    def correct(self) -> Ints:
        return self.true_positive + self.true_negative

    @property
    def decided(self) -> Ints:
        return self.correct + self.false_positive + self.false_negative


def decide(pass_mass: Floats, fail_mass: Floats, threshold: float) -> tuple[Flags, Flags]:
    """Which checks pass and which fail, by the runner's rule with both thresholds set alike."""
    fails = fail_mass >= threshold - EPSILON
    return (pass_mass >= threshold - EPSILON) & ~fails, fails


def curve(failing: Flags, pass_mass: Floats, fail_mass: Floats) -> Curve:
    """Count the decisions at each threshold against `failing`, the labels."""
    counts = []
    for threshold in THRESHOLDS:
        passes, fails = decide(pass_mass, fail_mass, threshold)
        cells = (fails & failing, fails & ~failing, passes & failing, passes & ~failing)
        counts.append([np.count_nonzero(cell, axis=-1) for cell in cells])
    return Curve(*np.moveaxis(np.array(counts), 0, -1))


def effective_counts(
    failing: Flags, pass_mass: Floats, fail_mass: Floats, clusters: Clusters
) -> tuple[Floats, Floats]:
    """One sample's correct and decided counts, scaled down to what its clusters are worth."""
    correct, sizes = np.zeros((2, len(THRESHOLDS)))
    for index, threshold in enumerate(THRESHOLDS):
        passes, fails = decide(pass_mass, fail_mass, threshold)
        if (decided := passes | fails).any():
            sizes[index] = clusters.effective_size(fails == failing, decided)
            correct[index] = sizes[index] * clusters.average(fails == failing, decided)
    return correct, sizes


def bar(target: float, failing: float) -> float:
    """The accuracy that a threshold must reach, where this share of the checks truly fail.

    That is the target, and more than one verdict for every check would score. Where failures are
    rare, a judge that finds none of them would meet most targets.
    """
    return max(target, max(failing, 1 - failing) + 10 * EPSILON)


def suggested(correct: ArrayLike, decided: ArrayLike, target: float) -> Ints:
    """The index of the lowest threshold that met the target on at least 20 decided checks."""
    enough = np.asarray(decided) >= MIN_DECIDED
    return _lowest(enough & (ratio(correct, decided) >= target - EPSILON))


def accuracy_bounds(correct: ArrayLike, decided: ArrayLike) -> Floats:
    """Lower bounds on accuracy that hold at all thresholds at once, with 95% confidence."""
    return exact_lower_bound(correct, decided, RISK / len(THRESHOLDS))


def certified(correct: ArrayLike, decided: ArrayLike, target: float) -> Ints:
    """The index of the lowest threshold whose true accuracy meets the target, with 95% confidence.

    This is Learn then Test (Angelopoulos et al., 2021) with exact binomial tests and Bonferroni's
    correction. Testing in a fixed order would stop at once where the top threshold decides little.
    """
    return _lowest(exceeds(correct, decided, target, RISK / len(THRESHOLDS)))


def growth_needed(correct: Floats, decided: Floats, target: float) -> float | None:
    """How many times larger a sample with the same accuracies must be to certify a threshold."""
    factors = np.geomspace(1, 1e5, 600)[:, None]
    enough = certified(correct * factors, decided * factors, target) != NO_THRESHOLD
    return float(factors[enough.argmax(), 0]) if enough.any() else None


def _lowest(qualifies: Flags) -> Ints:
    return np.where(qualifies.any(axis=-1), qualifies.argmax(axis=-1), NO_THRESHOLD)
