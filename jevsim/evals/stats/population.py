"""The rate among all of a run's checks, from the judge on all of them and labels on some."""

import math

import numpy as np

from jevsim.evals.stats.intervals import Flags, Floats, Interval, Ints, Z, poisson_floor

# With fewer labels, a fitted slope is mostly noise.
_MIN_TO_FIT = 10


def assisted_rate(predicted: Floats, places: Ints, happened: Flags, weights: Floats) -> Interval:
    """How often a thing happened in all the checks, given whether it did at `places`.

    This is the regression estimator of survey sampling (Särndal et al., 1992), which PPI++
    (Angelopoulos et al., 2023) also arrives at: the labels' weighted rate, moved by how far their
    mean prediction is from that of all checks. A useless judge gets a slope near 0.
    """
    total = len(predicted)
    count = len(places)
    hits = int(happened.sum())
    # Whatever the estimate, the labelled checks are known.
    least, most = hits / total, 1 - (count - hits) / total
    if count == total:
        return Interval(least, least, least)
    weights = weights * (total / weights.sum())
    rate, centre = (float(weights @ x) / total for x in (happened, predicted[places]))
    offsets = predicted[places] - centre
    gap = float(predicted.mean()) - centre
    spread = float(weights @ offsets**2)
    slope = 0.0
    pull = np.ones(count)
    if count >= _MIN_TO_FIT and spread > 1e-12 * total:
        slope = max(float(weights @ (offsets * happened)) / spread, 0.0)
    if slope > 0:
        # A label counts for more where the sample is short of checks like it.
        pull += gap * total * offsets / spread
    value = min(max(rate + slope * gap, least), most)
    fitted = rate + slope * offsets
    # A label stands for itself and for `others` checks, and only those are in doubt.
    others = np.maximum(weights - 1, 0)
    errors = (happened - fitted) * pull / total
    variance = float((weights * others) @ errors**2) * count / max(count - 2, 1)
    skew = float((weights * others**2) @ errors**3)
    # A sample often lacks the rare large error. This is what one more would add, up and down.
    moves = others * np.where(happened, fitted, 1 - fitted).clip(0, 1) / total
    up, down = (
        float(moves[side] @ others[side]) / max(float(others[side].sum()), 1e-300)
        for side in (~happened, happened)
    )
    # Errors of both kinds may hide and cancel, as Bonett and Price (2012) allow for pairs.
    padded = variance + 2 * up * down
    size = total**2 / float(weights @ others)
    below = max(_reach(padded, -skew, down, size), _fluke(variance, skew))
    above = max(_reach(padded, skew, up, size), _fluke(variance, -skew))
    # The truth moves in whole checks, which matters once most of them are labelled.
    step = 1 / total
    return Interval(value, max(value - below - step, least), min(value + above + step, most))


def _fluke(variance: float, skew: float) -> float:
    """How far a few large errors of one kind may have carried the estimate."""
    if skew <= 1e-30:
        return 0.0
    count = variance**3 / skew**2
    return skew / variance * (count - poisson_floor(count))


def _reach(variance: float, skew: float, unseen: float, size: float) -> float:
    """How far one end of a score interval is: the d with d² = z² (variance + slope d - d² / size).

    Were the truth further out, there would be more errors on that side, and more variance. Its
    slope is the errors' third moment over their second, counting one unseen error. Without that
    error and without a judge, this is Wilson's interval.
    """
    slope = (skew + unseen**3) / max(variance + unseen**2, 1e-300)
    shrink, half = 1 + Z * Z / size, Z * Z * slope / 2
    return (half + math.sqrt(half * half + shrink * Z * Z * variance)) / shrink
