"""The figures by which simulated answers are held against real ones."""

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.stats.calibration import bin_of
from jevsim.simulator.draws import Floats, Integers

FIGURES = ("accuracy", "ECE", "coverage at 0.9")
_BINS = 10


def figures_of(answers: Floats, truths: Integers) -> Floats:
    """`FIGURES` for each trial, from answers shaped (trials, answers, options)."""
    answers = answers / answers.sum(axis=-1, keepdims=True)
    confidence = answers.max(axis=-1)
    right = answers.argmax(axis=-1) == truths
    trials, size = right.shape
    bins = bin_of(confidence, _BINS)
    cells = (bins + _BINS * np.arange(trials)[:, None]).ravel()
    gaps = np.bincount(cells, (confidence - right).ravel(), trials * _BINS).reshape(trials, _BINS)
    covered = confidence >= 0.9 - EPSILON
    return np.stack([right.mean(axis=1), np.abs(gaps).sum(axis=1) / size, covered.mean(axis=1)], 1)
