"""A published automation curve beside the curves of many simulated runs of its size."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.tolerance import EPSILON
from jevsim.evals.experiments.batches import run_batches
from jevsim.evals.publish.manifests import CountedPoint, SimulatedCurve, read_curve
from jevsim.evals.publish.sources import Files
from jevsim.evals.stats.intervals import Flags, Floats, ratio
from jevsim.evals.stats.thresholds import THRESHOLDS, Curve, curve
from jevsim.simulator.profiles import Profile, bundled_names, load_profile
from jevsim.simulator.trials import simulate_labels

FIGURES = ("Decided", "Accuracy", "Fail precision", "Fail recall")
SEEDS = 2000
COVERAGE = 0.95


class Band(NamedTuple):
    """A published figure, and the range that simulated runs give it."""

    published: float
    # NaN where no simulated run has the figure.
    low: float
    high: float

    @property
    def holds(self) -> bool:
        return self.low - EPSILON <= self.published <= self.high + EPSILON


class BandedPoint(NamedTuple):
    threshold: float
    # One for each of `FIGURES`, or None where the published denominator is zero.
    bands: list[Band | None]


def simulate_curve(source: SimulatedCurve, files: Files) -> list[BandedPoint]:
    """Put each point of a published curve in its simulated bands."""
    path = files.find(source.counts)
    points = read_curve(path, source.run)
    for point in points:
        _check(point, source, path)
    bundled = source.profile in bundled_names()
    profile = load_profile(source.profile if bundled else files.find(source.profile))
    fails = np.repeat([True, False], [source.labelled_fail, source.labelled_pass])
    published = curve_figures(Curve(*np.array([[p.tp, p.fp, p.fn, p.tn] for p in points]).T), fails)
    batches = run_batches(partial(simulated_figures, profile, fails), SEEDS, len(fails), None)
    trials = np.concatenate(list(batches))
    low, high = envelope(trials[:, [THRESHOLDS.index(point.threshold) for point in points]])
    rows = np.stack([published, low, high], axis=-1).tolist()
    return [
        BandedPoint(point.threshold, [None if np.isnan(band[0]) else Band(*band) for band in row])
        for point, row in zip(points, rows, strict=True)
    ]


def _check(point: CountedPoint, source: SimulatedCurve, path: Path) -> None:
    """Refuse a point that can't be on the manifest's curve."""
    if point.threshold not in THRESHOLDS:
        raise InputError(
            f"the threshold {point.threshold:g} is not on the curve. Use 0.5, 0.55 ... 0.95.", path
        )
    if point.tp + point.fn > source.labelled_fail or point.fp + point.tn > source.labelled_pass:
        raise InputError(
            f"at {point.threshold:g} more cases are decided than the manifest has labelled. "
            "Correct `labelledFail` and `labelledPass`.",
            path,
        )


def simulated_figures(profile: Profile, fails: Flags, seeds: range) -> Floats:
    """The curve's figures for each seed."""
    return curve_figures(curve(*simulate_labels(profile, fails, seeds)), fails)


def curve_figures(counts: Curve, fails: Flags) -> Floats:
    """Compute `FIGURES` from a curve's counts, along a new last axis."""
    found = counts.true_positive
    shares = [
        counts.decided / len(fails),
        ratio(counts.correct, counts.decided),
        ratio(found, found + counts.false_positive),
        found / fails.sum(),
    ]
    return np.stack(shares, axis=-1)


def envelope(trials: Floats) -> tuple[Floats, Floats]:
    """The narrowest bands, each trimming as many trials, that hold `COVERAGE` of the trials whole.

    This is the global rank envelope (Myllymäki et al., 2017). With a 95% band for each figure,
    far more than 5% of sound runs would fall outside one or another.
    """
    ordered = np.sort(trials, axis=0)
    # NaN sorts last, and is outside no band.
    last = np.maximum(np.count_nonzero(~np.isnan(trials), axis=0) - 1, 0)

    def trimmed(count: int) -> tuple[Floats, Floats]:
        cut = np.minimum(count, last // 2)
        low, high = np.take_along_axis(ordered, np.stack([cut, last - cut]), axis=0)
        return low, high

    for count in range(1, len(trials)):
        low, high = trimmed(count)
        outside = ((trials < low) | (trials > high)).reshape(len(trials), -1).any(axis=1)
        if 1 - outside.mean() < COVERAGE:
            break
    return trimmed(count - 1)
