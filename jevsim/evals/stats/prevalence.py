"""The true rate behind the rate that an imperfect judge reports."""

import math
from typing import NamedTuple

from jevsim.core.tolerance import EPSILON
from jevsim.evals.stats.intervals import Interval, Z


class Observed(NamedTuple):
    """A rate, and the number of independent checks that it is worth."""

    rate: float
    size: float

    def padded(self, extra: float) -> "Observed":
        """Return the rate with `extra` more hits and as many more misses."""
        size = self.size + 2 * extra
        return Observed((self.rate * self.size + extra) / size, size)

    @property
    def variance(self) -> float:
        return self.rate * (1 - self.rate) / self.size


def corrected_rate(
    judged: Observed, sensitivity: Observed, specificity: Observed
) -> Interval | None:
    """Rogan and Gladen's (1978) estimate, or None for a judge that is no better than chance.

    The interval is Lang and Reiczigel's (2014), which counts the error of all three rates.
    """
    if sensitivity.rate + specificity.rate <= 1 + EPSILON:
        return None
    value = _clip(_rogan_gladen(judged, sensitivity, specificity))
    judged = judged.padded(Z * Z / 2)
    sensitivity, specificity = sensitivity.padded(1), specificity.padded(1)
    youden = sensitivity.rate + specificity.rate - 1
    if youden <= Z * math.sqrt(sensitivity.variance + specificity.variance):
        # The labels do not show that the judge beats chance, so any true rate would fit.
        return Interval(value, 0.0, 1.0)
    rate = _rogan_gladen(judged, sensitivity, specificity)
    missed, flagged = rate * sensitivity.variance, (1 - rate) * specificity.variance
    centre = rate + 2 * Z * Z * (missed - flagged)
    half = Z * math.sqrt(judged.variance + rate * missed + (1 - rate) * flagged) / youden
    return Interval(value, min(_clip(centre - half), value), max(_clip(centre + half), value))


def _rogan_gladen(judged: Observed, sensitivity: Observed, specificity: Observed) -> float:
    return (judged.rate + specificity.rate - 1) / (sensitivity.rate + specificity.rate - 1)


def _clip(rate: float) -> float:
    return min(max(rate, 0.0), 1.0)
