"""The labels-needed experiment: how many labels does it take to certify a threshold?"""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.experiments import study
from jevsim.evals.experiments.batches import run_batches
from jevsim.evals.experiments.format import LabelsNeeded, SizePoint
from jevsim.evals.stats.intervals import Floats, wilson
from jevsim.evals.stats.thresholds import NO_THRESHOLD, certified, curve
from jevsim.simulator.model import Model
from jevsim.simulator.trials import fail_rate_of


def labels_needed(
    profile: study.ProfileLike = None,
    *,
    target_accuracy: float = 0.9,
    sizes: Iterable[int] = study.SIZES,
    rubric: str | None = None,
    trials: int = study.TRIALS,
    seed: int = 0,
    executor: Executor | None = None,
    **traits: float,
) -> LabelsNeeded:
    """By sample size: the width of the intervals, and the chance of certifying the target.

    `traits` are a profile's, such as `accuracy=0.9` or `base_rate=0.1`.
    """
    study.check_target(target_accuracy)
    study.check_trials(trials)
    sizes = study.check_sizes(sizes)
    profile = study.settle_profile(profile, traits)
    model = study.judge_model(profile, rubric)
    bar = study.bar_for(model, target_accuracy)
    work = partial(_trials, model, seed, sizes, bar)
    outcomes = np.dstack([*run_batches(work, trials, sizes[-1], executor)])
    truth = study.truth_of(model)
    points = [
        SizePoint(
            size=size,
            accuracy_width=study.mean_of(accuracy_widths),
            recall_width=study.mean_of(recall_widths),
            certified=study.share_of(picks != NO_THRESHOLD),
            decided_share=study.mean_of(truth.decided[picks[picks != NO_THRESHOLD].astype(int)]),
        )
        for size, (accuracy_widths, recall_widths, picks) in zip(sizes, outcomes, strict=True)
    ]
    return LabelsNeeded(
        seed=seed,
        trials=trials,
        judge=study.judge_of(profile, model),
        notes=study.notes_of(profile, model)
        + study.rare_failure_notes(model, truth, target_accuracy)
        + _out_of_reach(truth, bar),
        target_accuracy=target_accuracy,
        base_rate=tidy(fail_rate_of(model)),
        truth=truth.points(),
        points=points,
        labels_needed=study.least_enough(sizes, (point.certified for point in points)),
    )


def _trials(model: Model, seed: int, sizes: list[int], target: float, batch: range) -> Floats:
    """Two widths and the certified threshold, shaped (sizes, 3, trials).

    A smaller sample is the start of a larger one, as it is for a team that goes on labelling.
    """
    fails, pass_mass, fail_mass = study.draw_sample(model, seed, batch, sizes[-1], "labels")
    outcomes = []
    for size in sizes:
        counts = curve(fails[:, :size], pass_mass[:, :size], fail_mass[:, :size])
        accuracy = wilson(counts.correct[:, 0], counts.decided[:, 0])
        recall = wilson(counts.true_positive[:, 0], fails[:, :size].sum(axis=1))
        picks = certified(counts.correct, counts.decided, target)
        outcomes.append([accuracy[1] - accuracy[0], recall[1] - recall[0], picks])
    return np.array(outcomes)


def _out_of_reach(truth: study.TrueShares, target: float) -> list[str]:
    """Return a note if no threshold truly meets the target."""
    best = np.nan_to_num(truth.accuracy).max()
    if best > target:
        return []
    return [
        f"No threshold is truly above the target (the best gives {best:.1%}), so no number of "
        "labels will certify it."
    ]
