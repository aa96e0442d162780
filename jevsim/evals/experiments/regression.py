"""The regression experiment: how many inputs and labels would catch a worse version?"""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np

from jevsim.core.errors import InputError
from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.experiments import study
from jevsim.evals.experiments.batches import run_batches, trial_streams
from jevsim.evals.experiments.format import RegressionPoint, RegressionPower
from jevsim.evals.stats.difference import assisted_difference
from jevsim.evals.stats.intervals import Floats
from jevsim.evals.stats.pair_sampling import pair_priorities, take_first
from jevsim.simulator import draws
from jevsim.simulator.model import Model
from jevsim.simulator.trials import fail_rate_of, judge_streams

REGRESSION = 0.1
INPUTS = (200, 500, 1000)
SIZES = (50, 100, 200, 500, 1000)
# A gate needs ten labels of each version.
_LEAST_LABELS = 20


class _Change(NamedTuple):
    """What the new version does to the outputs."""

    unchanged: float
    # The failure rates of A and of B, among the outputs that change.
    rates: tuple[float, float]


def regression_power(
    profile: study.ProfileLike = None,
    *,
    regression: float = REGRESSION,
    unchanged: float = 0.0,
    inputs: Iterable[int] = INPUTS,
    sizes: Iterable[int] = SIZES,
    rubric: str | None = None,
    trials: int = study.TRIALS,
    seed: int = 0,
    executor: Executor | None = None,
    **traits: float,
) -> RegressionPower:
    """By numbers of inputs and labels, the chance that `jevsim compare` shows B to be worse.

    A fails at the judge's base rate, and B on `regression` more of the inputs. The share
    `unchanged` of the outputs is the same in both. `traits` are the judge's.
    """
    study.check_trials(trials)
    inputs, sizes = study.check_sizes(inputs), study.check_sizes(sizes)
    if sizes[0] < _LEAST_LABELS:
        raise InputError(f"a comparison needs at least {_LEAST_LABELS} labels, not {sizes[0]}.")
    profile = study.settle_profile(profile, traits)
    model = study.judge_model(profile, rubric)
    change = _change(fail_rate_of(model), regression, unchanged)
    work = partial(_trials, model, change, seed, inputs, sizes)
    low, high = np.concatenate([*run_batches(work, trials, 2 * inputs[-1], executor)], axis=-1)
    points = [
        RegressionPoint(count, size, study.share_of(lows > 0), tidy((highs - lows).mean()))
        for count, own_lows, own_highs in zip(inputs, low, high, strict=True)
        for size, lows, highs in zip(sizes, own_lows, own_highs, strict=True)
    ]
    enough = [point for point in points if (point.caught.value or 0) >= study.ENOUGH]
    return RegressionPower(
        seed=seed,
        trials=trials,
        judge=study.judge_of(profile, model),
        notes=study.notes_of(profile, model),
        base_rate=tidy(fail_rate_of(model)),
        regression=regression,
        unchanged=unchanged,
        points=points,
        needed=min(enough, key=lambda point: (point.labels, point.inputs), default=None),
    )


def _change(base_rate: float, regression: float, unchanged: float) -> _Change:
    if not 0 <= unchanged < 1:
        raise InputError(f"the unchanged share must be at least 0 and below 1, not {unchanged:g}.")
    most = (1 - base_rate) * (1 - unchanged)
    if not 0 < regression <= most:
        raise InputError(
            f"with {base_rate:.1%} failing and {unchanged:.0%} of the outputs unchanged, the "
            f"regression must be above 0 and at most {most:.3f}, not {regression:g}."
        )
    return _Change(unchanged, (base_rate, base_rate + regression / (1 - unchanged)))


def _trials(
    model: Model, change: _Change, seed: int, inputs: list[int], sizes: list[int], batch: range
) -> Floats:
    """Return the ends of each trial's interval, shaped (2, inputs, sizes, trials)."""
    streams = trial_streams(seed, batch, inputs[-1], "versions")
    luck = draws.uniforms(streams.ravel(), 0, 4).T.reshape(4, *streams.shape)
    changed, numbers = luck[0] >= change.unchanged, luck[1]
    judged = [
        judge_streams(model, trial_streams(seed, batch, inputs[-1], name), own < rate)
        for name, own, rate in zip("AB", luck[2:], change.rates, strict=True)
    ]
    failed = np.stack([version.fails for version in judged], axis=1).astype(float)
    predicted = np.stack([version.fail_mass for version in judged], axis=1)
    ends = np.empty((2, len(inputs), len(sizes), len(batch)))
    for row, count in enumerate(inputs):
        scores, differs = predicted[..., :count], changed[:, :count]
        priority = pair_priorities(np.minimum(scores, 1 - scores), differs)
        for column, size in enumerate(sizes):
            taken, chance = take_first(priority, numbers[:, :count], size // 2)
            weights = np.divide(1, chance, out=np.zeros(chance.shape), where=taken)
            both = weights[:, None].repeat(2, axis=1)
            found = assisted_difference(scores, failed[..., :count], both, differs)
            ends[:, row, column] = found.low, found.high
    return ends
