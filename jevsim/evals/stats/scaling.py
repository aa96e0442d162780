"""Fitting a recalibration by maximum likelihood."""

import numpy as np

from jevsim.evals.stats.intervals import Flags, Floats, Ints

_STEPS = 100


def fit_platt(log_odds: Floats, fails: Flags, weights: Floats) -> tuple[float, float]:
    """Fit the slope, never below 0, and the shift that turn log-odds into calibrated ones.

    As in Platt (1999), the labels are pulled in from 0 and 1, so that a judge which is always
    right on a few labels doesn't get an endless slope.
    """
    failing = int(fails.sum())
    targets = np.where(fails, (failing + 1) / (failing + 2), 1 / (len(fails) - failing + 2))
    columns = np.column_stack([log_odds, np.ones(len(log_odds))])

    def loss(fit: Floats) -> float:
        z = columns @ fit
        return float(weights @ (np.logaddexp(0, z) - targets * z))

    rate = float(np.average(targets, weights=weights))
    flat = fit = np.array([0.0, np.log(rate / (1 - rate))])
    if not np.ptp(log_odds):
        return float(flat[0]), float(flat[1])
    for _ in range(_STEPS):
        chance = 0.5 + np.tanh(columns @ fit / 2) / 2
        curvature = (columns.T * weights * chance * (1 - chance)) @ columns
        step = np.linalg.lstsq(curvature, columns.T @ (weights * (chance - targets)), rcond=None)[0]
        while loss(fit - step) > loss(fit):
            step /= 2
        fit = fit - step
        if np.abs(step).max() < 1e-9:
            break
    slope, shift = fit if fit[0] > 0 else flat
    return float(slope), float(shift)


def fit_sharpness(logs: Floats, truth: Ints, weights: Floats) -> float:
    """Fit the factor by which log-probabilities are multiplied to calibrate them.

    `logs` has a row for each answer, with NaN for an option that the row lacks.
    The factor stays from 0.01 to 10: at 0 the pick itself would be lost.
    """
    low, high = 0.01, 10.0
    below_top = logs - np.nanmax(logs, axis=1, keepdims=True)
    true = below_top[np.arange(len(logs)), truth]
    for _ in range(50):
        middle = (low + high) / 2
        shares = np.exp(middle * below_top)
        expected = np.nansum(shares * below_top, axis=1) / np.nansum(shares, axis=1)
        if weights @ (true - expected) > 0:
            low = middle
        else:
            high = middle
    return low
