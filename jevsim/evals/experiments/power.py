"""The power experiment: would a comparison notice that two judges differ?"""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.experiments import study
from jevsim.evals.experiments.batches import run_batches, trial_streams
from jevsim.evals.experiments.format import Power, PowerPoint
from jevsim.evals.stats.intervals import Flags
from jevsim.evals.stats.paired import mcnemar
from jevsim.evals.stats.thresholds import RISK, THRESHOLDS, decide
from jevsim.simulator import draws
from jevsim.simulator.model import Model
from jevsim.simulator.trials import Trials, fail_rate_of, judge_streams

DIFFERENCE = 0.05


class _Variant(NamedTuple):
    """A judge that agrees with the first on `overlap` of the cases, and is on its own elsewhere."""

    overlap: float
    own_accuracy: float


def detection_power(
    profile: study.ProfileLike = None,
    *,
    against: study.ProfileLike = None,
    difference: float | None = None,
    overlap: float = 0.0,
    sizes: Iterable[int] = study.SIZES,
    rubric: str | None = None,
    trials: int = study.TRIALS,
    seed: int = 0,
    executor: Executor | None = None,
    **traits: float,
) -> Power:
    """By sample size, the chance that the paired test of `jevsim compare` tells two judges apart.

    The second judge is the profile `against`, or else is right on `difference` more of the cases
    (0.05 by default) and shares the first's verdict on `overlap` of them. `traits` are the first's.
    """
    study.check_trials(trials)
    sizes = study.check_sizes(sizes)
    profile = study.settle_profile(profile, traits)
    model = study.judge_model(profile, rubric)
    accuracy = _accuracy(model)
    notes = study.notes_of(profile, model)
    other_judge = None
    other: Model | _Variant
    if against is None:
        difference = DIFFERENCE if difference is None else difference
        other = _variant(accuracy, difference, overlap)
        other_accuracy = accuracy + difference
    elif difference is not None or overlap:
        raise InputError("--against is a judge of its own. Leave out --difference and --overlap.")
    else:
        against = study.settle_profile(against, {})
        other = study.judge_model(against, rubric, fail_rate_of(model))
        other_accuracy = _accuracy(other)
        other_judge = study.judge_of(against, other)
        notes += study.notes_of(against, other)
    work = partial(_trials, model, other, seed, sizes)
    detected = np.vstack([*run_batches(work, trials, 2 * sizes[-1], executor)])
    points = [PowerPoint(size, study.share_of(detected[:, i])) for i, size in enumerate(sizes)]
    return Power(
        seed=seed,
        trials=trials,
        judge=study.judge_of(profile, model),
        notes=list(dict.fromkeys(notes)),
        base_rate=tidy(fail_rate_of(model)),
        against=other_judge,
        accuracy=tidy(accuracy),
        other_accuracy=tidy(other_accuracy),
        overlap=overlap,
        points=points,
        labels_needed=study.least_enough(sizes, (point.detected for point in points)),
    )


def _accuracy(model: Model) -> float:
    """The share of all cases that are decided rightly at the lowest threshold."""
    return float(study.truth_of(model).correct[0])


def _variant(accuracy: float, difference: float, overlap: float) -> _Variant:
    """Return the judge that is right on `difference` more of the cases, at this overlap."""
    if not 0 <= overlap < 1:
        raise InputError(f"the overlap must be at least 0 and below 1, not {overlap:g}.")
    own = accuracy + difference / (1 - overlap)
    if not 0 <= own <= 1:
        least, most = -accuracy * (1 - overlap), (1 - accuracy) * (1 - overlap)
        raise InputError(
            f"a judge that is right on {accuracy:.1%} of the cases leaves room, at an overlap of "
            f"{overlap:g}, for a difference from {least:.3f} to {most:.3f}, not {difference:g}."
        )
    return _Variant(overlap, own)


def _trials(
    model: Model, other: Model | _Variant, seed: int, sizes: list[int], batch: range
) -> Flags:
    """Whether the test finds a difference, shaped (trials, sizes)."""
    sample = study.draw_sample(model, seed, batch, sizes[-1], "first judge")
    streams = trial_streams(seed, batch, sizes[-1], "second judge")
    first = _right(sample)
    if isinstance(other, Model):
        second = _right(judge_streams(other, streams, sample.fails))
    else:
        copies, luck = draws.uniforms(streams.ravel(), 0, 2).T.reshape(2, *streams.shape)
        second = np.where(copies < other.overlap, first, luck < other.own_accuracy)
    ends = np.array(sizes) - 1
    fixed, broken = (flags.cumsum(axis=1)[:, ends] for flags in (second & ~first, first & ~second))
    return mcnemar(fixed, broken) < RISK


def _right(sample: Trials) -> Flags:
    passes, fails = decide(sample.pass_mass, sample.fail_mass, THRESHOLDS[0])
    return np.where(sample.fails, fails, passes)
