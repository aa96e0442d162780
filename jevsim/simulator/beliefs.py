"""Noisy evidence about a hidden truth, as log-likelihoods whose posterior is calibrated.

A truth of -1 is none of the classes, which leaves only the noise.
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from jevsim.core.errors import InputError
from jevsim.simulator.draws import Floats, Integers

_NORMAL = NormalDist()
# Perfect accuracy needs infinite skill; this much errs once in a million million answers.
_BEST_ACCURACY = 1 - 1e-12


def nominal_evidence(noise: Floats, truth: Integers, skill: float) -> Floats:
    """Return the log-likelihood of each unordered class.

    Each class gives off a standard normal signal, and the true class's is raised by `skill`.
    """
    signals = noise + skill * (np.arange(noise.shape[1]) == truth[:, None])
    evidence: Floats = skill * signals
    return evidence


def ordinal_evidence(noise: Floats, truth: Integers, levels: int, sharpness: float) -> Floats:
    """Return the log-likelihood of each level of a scale.

    The judge reads the true level with a normal error whose deviation is 1 / `sharpness`.
    """
    distance = sharpness * (truth[:, None] - np.arange(levels)) + noise
    evidence: Floats = -0.5 * distance**2
    return evidence


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def log_of(shares: Floats) -> Floats:
    """Take the logarithm, with minus infinity for 0 and no warning."""
    logs: Floats = np.log(shares, out=np.full(shares.shape, -np.inf), where=shares > 0)
    return logs


def apportion(shares: Floats, totals: Integers | int = 100) -> Integers:
    """Round shares to whole hundredths that add up to the totals, by largest remainder.

    Real answers nearly always sum to 1.00, which rounding each share on its own would often miss.
    """
    exact: Floats = shares * np.asarray(totals)[..., None]
    if shares.shape[1] == 2:
        whole: Integers = np.rint(exact).astype(np.int64)
        whole[:, 1] = totals - whole[:, 0]
        return whole
    whole = exact.astype(np.int64)
    ranks = (whole - exact).argsort(axis=1, kind="stable").argsort(axis=1)
    whole += ranks < (totals - whole.sum(axis=1))[:, None]
    return whole


@lru_cache(maxsize=1024)
def nominal_skill(accuracy: float, classes: int) -> float:
    """Find the skill at which the true class has the strongest signal with this probability."""
    accuracy = _attainable(accuracy, classes)
    if classes == 2:
        return math.sqrt(2) * _NORMAL.inv_cdf(accuracy)
    grid = [(step / 10, _NORMAL.pdf(step / 10) / 10) for step in range(-85, 86)]
    low, high = 0.0, 12.0
    for _ in range(40):
        skill = (low + high) / 2
        right = math.fsum(mass * _NORMAL.cdf(z + skill) ** (classes - 1) for z, mass in grid)
        if right < accuracy:
            low = skill
        else:
            high = skill
    return round(low, 9)


def ordinal_sharpness(accuracy: float, levels: int) -> float:
    """Find the sharpness at which the nearest level is the true one with this probability."""
    # An inner level can be misread in two directions, and the two outer ones in one.
    one_way = (1 - _attainable(accuracy, levels)) * levels / (2 * (levels - 1))
    return -2 * _NORMAL.inv_cdf(one_way)


def _attainable(accuracy: float, classes: int) -> float:
    if accuracy < 1 / classes:
        raise InputError(
            f"an accuracy of {accuracy} is below chance on a question with {classes} answers. "
            f"Use at least {math.ceil(100 / classes) / 100}."
        )
    return min(accuracy, _BEST_ACCURACY)
