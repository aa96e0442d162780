"""How well probabilities match what happened, and how well they rank it."""

import math

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.stats.clusters import Clusters, bounded
from jevsim.evals.stats.intervals import Flags, Floats, Interval, Ints, Z


def bin_of(probability: Floats, bins: int) -> Ints:
    """Return the bin of each probability. Bins are equal and `[lo, hi)`, but the last is closed."""
    return np.minimum(((probability + EPSILON) * bins).astype(np.intp), bins - 1)


def ece(happened: Flags, probability: Floats, bins: int) -> float:
    """The expected calibration error: the bins' mean gap between frequency and probability."""
    gaps = np.bincount(bin_of(probability, bins), happened - probability)
    return float(np.abs(gaps).sum() / len(probability))


def ece_interval(happened: Flags, probability: Floats, bins: int, clusters: Clusters) -> Interval:
    """The ECE, with an interval for the ECE of these bins on endless data.

    Noise only ever inflates an ECE, so resampling it gives intervals that can miss even the
    estimate. Instead the lower end takes off the most that the bins' noise is likely to add.
    """
    place, gaps, count = bin_of(probability, bins), happened - probability, len(probability)
    weighted = clusters.weighted
    # A bin in which nothing unlikely has happened yet is no surer than its probabilities say.
    least = np.bincount(place, weighted(weighted(probability * (1 - probability))), bins) / count**2
    seen = [clusters.variance(np.where(place == index, gaps, 0)) for index in range(bins)]
    variances = np.maximum(seen, least)
    totals = np.bincount(place, weighted(gaps), bins)
    value = float(np.abs(totals).sum() / count)
    signed = clusters.variance(gaps * np.sign(totals.round(9))[place])
    error = math.sqrt(max(signed, variances.sum()) + 1 / (clusters.worth() + 1) ** 2)
    inflation = math.sqrt(2 / math.pi) * float(np.sqrt(variances).sum())
    low = value - inflation - Z * error * math.sqrt(1 - 2 / math.pi)
    return Interval(value, max(min(low, value - Z * error), 0.0), min(value + Z * error, 1.0))


def ece_if_calibrated(probability: Floats, bins: int, outcomes: Clusters) -> float:
    """The mean ECE of a judge whose probabilities are these and are exactly right.

    The rows of one cluster in `outcomes`, such as repeats, share a single outcome.
    """
    place, expected = bin_of(probability, bins), 0.0
    spread = probability * (1 - probability)
    for index in range(bins):
        inside = place == index
        if inside.any() and 0 < (mean := outcomes.average(probability, inside)) < 1:
            masses = outcomes.totals(inside)
            mass = float(masses.sum())
            size = mass**2 / float(masses @ masses)
            # Unequal probabilities vary less in sum than equal ones with the same mean.
            narrowing = math.sqrt(outcomes.average(spread, inside) / (mean * (1 - mean)))
            expected += mass * narrowing * _binomial_deviation(size, mean) / size
    return expected / len(probability)


def _binomial_deviation(size: float, chance: float) -> float:
    """De Moivre's mean absolute deviation of a binomial count."""
    above = math.floor(size * chance) + 1
    ways = math.lgamma(size + 1) - math.lgamma(above) - math.lgamma(size - above + 1)
    return 2 * math.exp(ways + above * math.log(chance) + (size - above + 1) * math.log1p(-chance))


def auroc(positive: Flags, score: Floats, clusters: Clusters) -> Interval:
    """The chance that a positive outscores a negative, a tie counting half. It needs both.

    The variance is DeLong's (1988), summed by cluster as in Obuchowski (1997).
    """
    value, influence = auroc_influence(positive, score, clusters)
    fewer = min(clusters.worth(positive), clusters.worth(~positive))
    # A small class often lacks its rare badly ranked member, so allow for one that was not seen.
    unseen = (0.5 / (fewer + 1)) ** 2 / 2
    return bounded(value, clusters.variance(influence) + unseen, fewer)


def auroc_influence(positive: Flags, score: Floats, clusters: Clusters) -> tuple[float, Floats]:
    """The AUROC, and each row's influence on it. The variance of their mean is the AUROC's."""
    _, rank = np.unique(score.round(9), return_inverse=True)
    positives, negatives = (np.bincount(rank, clusters.weighted(s)) for s in (positive, ~positive))
    beats = (np.cumsum(negatives) - negatives / 2) / negatives.sum()
    beaten = 1 - (np.cumsum(positives) - positives / 2) / positives.sum()
    value = min(float((positives * beats).sum() / positives.sum()), 1.0)
    influence = len(score) * np.where(
        positive, (beats[rank] - value) / positives.sum(), (beaten[rank] - value) / negatives.sum()
    )
    return value, influence


def brier(target: Ints, probabilities: Floats) -> Floats:
    """Each row's Brier score summed over the classes, from 0 to 2."""
    truth = np.arange(probabilities.shape[-1]) == target[..., None]
    return np.asarray(np.square(probabilities - truth).sum(axis=-1))


def ranked_probability_score(target: Ints, probabilities: Floats) -> Floats:
    """Each row's ranked probability score over K - 1, from 0 to 1."""
    levels = probabilities.shape[-1]
    reached = np.arange(levels) >= target[..., None]
    squares = np.square(probabilities.cumsum(axis=-1) - reached)
    return np.asarray(squares.sum(axis=-1) / max(levels - 1, 1))


def skill(loss: Floats, base_loss: Floats, clusters: Clusters) -> Interval:
    """1 - loss / base loss, with the delta method's interval for the logarithm of the ratio."""
    base = clusters.average(base_loss)
    share = clusters.average(loss) / base
    variance = clusters.variance((loss - share * base_loss) / base)
    # As for a mean loss, allow for a large one that was not seen.
    error = Z * math.sqrt(variance + (2 / (clusters.worth() + 1)) ** 2)
    if error >= share:
        return Interval(1 - share, 1 - share - 2 * error, 1.0)
    stretch = math.exp(error / share)
    return Interval(1 - share, 1 - share * stretch, 1 - share / stretch)
