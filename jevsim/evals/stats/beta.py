"""The beta distribution, whose tails are the binomial's. Arguments broadcast as numpy's do."""

import math
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

_log_gamma = np.vectorize(math.lgamma, otypes=[float])
_NEWTON_STEPS = 10


def cdf(x: ArrayLike, a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
    """The regularised incomplete beta function, for 0 < x < 1 and positive a and b."""
    x, a, b = (np.asarray(value, dtype=float) for value in (x, a, b))
    # The continued fraction converges quickly only on one side, and the other is its mirror.
    mirrored = x > (a + 1) / (a + b + 2)
    near = (np.where(mirrored, *pair) for pair in ((1 - x, x), (b, a), (a, b)))
    tail = _kernel(x, a, b) / _continued_fraction(*near)
    return np.where(mirrored, 1 - tail, tail)


def lower_quantile(chance: float, a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
    """Where `cdf` is `chance`, for a chance of at most a half and b of at least 1.

    log(cdf) is then concave in log(x), so Newton's method on the logarithms can't diverge.
    """
    a, b = np.asarray(a, dtype=float), np.asarray(b, dtype=float)
    x = a / (a + b)
    for _ in range(_NEWTON_STEPS):
        below = cdf(x, a, b)
        slope = _kernel(x, a, b) / (1 - x) / below
        x = np.maximum(x * np.exp(np.log(chance / below) / slope), 1e-300)
    return np.asarray(x)


def _kernel(x: ArrayLike, a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
    """Return x^a (1 - x)^b / B(a, b)."""
    scale = _log_gamma(np.add(a, b)) - _log_gamma(a) - _log_gamma(b)
    return np.asarray(np.exp(scale + np.log(x) * a + np.log1p(np.negative(x)) * b))


def _continued_fraction(
    x: NDArray[np.float64], a: NDArray[np.float64], b: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Evaluate the continued fraction of DLMF 8.17.22 by Lentz's (1976) method."""
    upper = 1 - (a + b) * x / (a + 1)
    value, lower, going = a * upper, np.ones_like(x), np.ones_like(x, dtype=bool)
    for m in count(1):
        for factor, place in ((m * (b - m), a + 2 * m - 1), (-(a + m) * (a + b + m), a + 2 * m)):
            term = factor * x / (place * (place + 1))
            upper, lower = 1 + term / upper, 1 / (1 + term * lower)
            value = np.where(going, value * upper * lower, value)
        going &= abs(upper * lower - 1) > 1e-15
        if not going.any():
            break
    return value
