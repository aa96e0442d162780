"""The threshold-transfer experiment: will a threshold picked on a tuning sample hold?"""

from concurrent.futures import Executor
from functools import partial
from typing import Literal

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.experiments import study
from jevsim.evals.experiments.batches import run_batches
from jevsim.evals.experiments.format import ThresholdTransfer, Transfer
from jevsim.evals.stats.intervals import Floats, ratio
from jevsim.evals.stats.thresholds import NO_THRESHOLD, THRESHOLDS, certified, curve, suggested
from jevsim.simulator.model import Model
from jevsim.simulator.trials import fail_rate_of

_NO_PICK = "no trial picked a threshold"


def threshold_transfer(
    profile: study.ProfileLike = None,
    *,
    target_accuracy: float = 0.9,
    size: int = 200,
    fresh_size: int | None = None,
    rubric: str | None = None,
    trials: int = study.TRIALS,
    seed: int = 0,
    executor: Executor | None = None,
    **traits: float,
) -> ThresholdTransfer:
    """Pick a threshold on `size` labelled cases, as `jevsim benchmark` does, and see if it holds.

    It is tried on endless cases and on `fresh_size` new ones, by default as many as it was tuned
    on. `traits` are a profile's, such as `accuracy=0.9` or `base_rate=0.1`.
    """
    fresh_size = size if fresh_size is None else fresh_size
    study.check_target(target_accuracy)
    study.check_trials(trials)
    study.check_sizes([size, fresh_size])
    profile = study.settle_profile(profile, traits)
    model = study.judge_model(profile, rubric)
    work = partial(_trials, model, seed, size, fresh_size, study.bar_for(model, target_accuracy))
    of_suggested, of_certified = np.dstack(
        [*run_batches(work, trials, size + fresh_size, executor)]
    )
    truth = study.truth_of(model)
    return ThresholdTransfer(
        seed=seed,
        trials=trials,
        judge=study.judge_of(profile, model),
        notes=study.notes_of(profile, model)
        + study.rare_failure_notes(model, truth, target_accuracy)
        + truth.doubts(target_accuracy),
        target_accuracy=target_accuracy,
        base_rate=tidy(fail_rate_of(model)),
        tuning_size=size,
        fresh_size=fresh_size,
        truth=truth.points(),
        suggested=_transfer("suggested", of_suggested, truth, target_accuracy),
        certified=_transfer("certified", of_certified, truth, target_accuracy),
    )


def _trials(
    model: Model, seed: int, size: int, fresh_size: int, target: float, batch: range
) -> Floats:
    """Each method's pick and its accuracy on both samples, shaped (2, 3, trials)."""
    tuning = curve(*study.draw_sample(model, seed, batch, size, "tuning"))
    fresh = curve(*study.draw_sample(model, seed, batch, fresh_size, "fresh"))
    accuracies = [ratio(counts.correct, counts.decided) for counts in (tuning, fresh)]
    rows = np.arange(len(batch))
    picks = [pick(tuning.correct, tuning.decided, target) for pick in (suggested, certified)]
    return np.array([[pick, *(accuracy[rows, pick] for accuracy in accuracies)] for pick in picks])


def _transfer(
    method: Literal["suggested", "certified"],
    outcomes: Floats,
    truth: study.TrueShares,
    target: float,
) -> Transfer:
    """Summarise how one method's picks fared, from its outcomes shaped (3, trials)."""
    picked = outcomes[0] != NO_THRESHOLD
    indexes, on_tuning, on_fresh = outcomes[:, picked]
    picks = indexes.astype(int)
    holds = truth.accuracy[picks] >= target - EPSILON
    return Transfer(
        method=method,
        picked=study.share_of(picked),
        misses=study.rate_of(int(np.count_nonzero(~holds)), len(picked)),
        holds=study.share_of(holds, _NO_PICK),
        holds_on_fresh=study.share_of(on_fresh >= target - EPSILON, _NO_PICK),
        tuning_accuracy=study.mean_of(on_tuning),
        true_accuracy=study.mean_of(truth.accuracy[picks]),
        decided_share=study.mean_of(truth.decided[picks]),
        picks=np.bincount(picks, minlength=len(THRESHOLDS)).tolist(),
    )
