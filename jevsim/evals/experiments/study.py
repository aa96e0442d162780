"""What the experiments share: their arguments, the judge, and its truth on endless cases."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.spelling import SpellingError, convert
from jevsim.core.text import clip, plural, suggest
from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.experiments.batches import MAX_TRIALS, trial_streams
from jevsim.evals.experiments.format import JudgeInfo, TruePoint
from jevsim.evals.figures.format import Estimate
from jevsim.evals.stats.intervals import Flags, ratio, wilson
from jevsim.evals.stats.thresholds import THRESHOLDS, bar, curve
from jevsim.simulator.draws import Floats
from jevsim.simulator.model import Model
from jevsim.simulator.profiles import Profile, Traits, load_profile, refuse_conflict, traits_of
from jevsim.simulator.trials import (
    Trials,
    draw_failures,
    fail_rate_of,
    judge_streams,
    verdict_model,
)

ProfileLike = str | Path | Profile | None

TRIALS = 1000
SIZES = (50, 100, 200, 500, 1000, 2000)
MAX_SIZE = 1_000_000
# The usual bar for a study's chance of success.
ENOUGH = 0.8
# A recall under this is no use to anyone.
_NEXT_TO_NOTHING = 0.1
_ENDLESS = 200_000


class TrueShares(NamedTuple):
    """At each threshold, the shares of endless cases that are decided, and decided rightly."""

    decided: Floats
    correct: Floats
    # Of the failures alone, the share that is caught.
    recall: Floats

    @property
    def accuracy(self) -> Floats:
        return ratio(self.correct, self.decided)

    def points(self) -> list[TruePoint]:
        rows = zip(THRESHOLDS, self.decided, self.accuracy, self.recall, strict=True)
        return [
            TruePoint(level, tidy(share), mean_of(right), tidy(recall))
            for level, share, right, recall in rows
        ]

    def doubts(self, target: float) -> list[str]:
        """Return a note for each threshold whose accuracy is too near the target to call."""
        error = np.sqrt(ratio(target * (1 - target), self.decided * _ENDLESS))
        return [
            f"At the threshold {THRESHOLDS[index]:.2f} the true accuracy is too near the target "
            "to tell whether it meets it."
            for index in np.flatnonzero(np.abs(self.accuracy - target) < 2 * error)
        ]


def settle_profile(profile: ProfileLike, traits: Mapping[str, float]) -> Profile:
    """Load a profile, and return a copy in which the given traits replace its own."""
    loaded = profile if isinstance(profile, Profile) else load_profile(profile)
    try:
        given = msgspec.structs.asdict(convert(dict(traits), Traits))
    except SpellingError as error:
        raise InputError(str(error)) from None
    settled = msgspec.structs.replace(loaded, **{k: v for k, v in given.items() if v is not None})
    refuse_conflict(settled)
    return settled


def judge_model(profile: Profile, rubric: str | None, fail_rate: float | None = None) -> Model:
    """The judge of one rubric, which has to be named if the profile tells several apart."""
    fitted = list(dict.fromkeys(table.rubric for table in profile.tables if table.rubric))
    named = list(dict.fromkeys([*fitted, *profile.rubrics]))
    if rubric is None and len(named) > 1:
        listed = clip(", ".join(named), 300)
        raise InputError(f"the profile has several rubrics. Name one with --rubric: {listed}.")
    if rubric is not None and named and rubric not in named:
        raise InputError(f"the profile has no rubric {clip(rubric)!r}. {suggest(rubric, named)}")
    return verdict_model(profile, rubric or next(iter(named), None), fail_rate)


def describe_judge(profile: Profile, rubric: str | None, *, fitted: bool) -> JudgeInfo:
    """Describe a profile, as it applies to one rubric, for an experiment's result."""
    traits = msgspec.to_builtins(Traits(**traits_of(profile, rubric)))
    return JudgeInfo(profile.name, profile.source, fitted, traits)


def judge_of(profile: Profile, model: Model) -> JudgeInfo:
    fitted = bool(model.side_table or model.option_table)
    return describe_judge(profile, model.shape.rubric, fitted=fitted)


def notes_of(profile: Profile, model: Model) -> list[str]:
    """Return the caveats of the fitted table, if the model uses one."""
    if not model.match:
        return []
    table = model.match.table
    notes = list(model.match.notes)
    if table.unit == "sentence":
        notes.append("the table is for single sentences, so each case here is a sentence")
    notes.append(
        f"it rests on {plural(table.sample_size, 'label')}, and the intervals here leave out "
        "their sampling error"
    )
    return [f"Profile {clip(profile.name or '')!r}: {note}." for note in notes]


def draw_sample(model: Model, seed: int, batch: range, size: int, purpose: str) -> Trials:
    """Simulate `size` cases and the judge's answers to them, for each trial of the batch."""
    streams = trial_streams(seed, batch, size, purpose)
    return judge_streams(model, streams, draw_failures(model, streams))


def truth_of(model: Model) -> TrueShares:
    """Measure what each threshold does on so many cases that sampling error is negligible.

    It simulates as many failing cases as passing ones, and weights them by the base rate. The
    experiment's seed does not move it.
    """
    fails = np.array([[False], [True]])
    counts = curve(*judge_streams(model, trial_streams(0, range(2), _ENDLESS, "truth"), fails))
    weights = np.array([1 - fail_rate_of(model), fail_rate_of(model)]) / _ENDLESS
    recall = counts.true_positive[1] / _ENDLESS
    return TrueShares(weights @ counts.decided, weights @ counts.correct, recall)


def bar_for(model: Model, target: float) -> float:
    """Return the accuracy that a threshold must reach, which is more than always passing scores."""
    return bar(target, 1 - fail_rate_of(model))


def rare_failure_notes(model: Model, truth: TrueShares, target: float) -> list[str]:
    """Warn if the judge finds next to no failures, or if always passing meets the target."""
    notes = []
    if (recall := truth.recall.max()) < _NEXT_TO_NOTHING:
        notes.append(
            f"This judge finds nothing, or next to nothing: it catches {recall:.1%} of the "
            "failures at best. No number of labels makes it useful."
        )
    if bar_for(model, target) > target:
        notes.append(
            f"Always passing scores {1 - fail_rate_of(model):.1%} and meets the target, so a "
            "threshold counts only if it beats that."
        )
    return notes


def check_count(name: str, count: int, most: int = MAX_SIZE) -> None:
    if not isinstance(count, int | np.integer) or not 1 <= count <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {count}.")


def check_trials(trials: int) -> None:
    check_count("the number of trials", trials, MAX_TRIALS)


def check_sizes(sizes: Iterable[int]) -> list[int]:
    """Check the sample sizes, and return the distinct ones in rising order."""
    if not (listed := list(sizes)):
        raise InputError("give at least one sample size.")
    for size in listed:
        check_count("a sample size", size)
    return sorted(set(map(int, listed)))


def check_target(target: float) -> None:
    if not 0 < target <= 1:
        raise InputError(f"the target accuracy must be above 0 and at most 1, not {target:g}.")


def share_of(happened: Flags, reason: str = "there is no such trial") -> Estimate:
    """Return the share of trials in which something happened, with its Wilson interval."""
    return rate_of(int(happened.sum()), len(happened), reason)


def rate_of(count: int, total: int, reason: str | None = None) -> Estimate:
    """Return a rate with its Wilson interval. `reason` says why there is none if `total` is 0."""
    if not total:
        return Estimate(None, None, None, 0, 0, reason)
    low, high = wilson(count, total)
    return Estimate(tidy(count / total), tidy(float(low)), tidy(float(high)), total, count)


def mean_of(values: Floats) -> float | None:
    """Return the mean of the values that are not NaN, or None if there is none."""
    numbers = np.atleast_1d(values)[np.atleast_1d(~np.isnan(values))]
    return tidy(numbers.mean()) if numbers.size else None


def least_enough(sizes: Iterable[int], rates: Iterable[Estimate]) -> int | None:
    """Return the first size whose rate of success reaches `ENOUGH`, if any does."""
    return next((n for n, r in zip(sizes, rates, strict=True) if (r.value or 0) >= ENOUGH), None)
