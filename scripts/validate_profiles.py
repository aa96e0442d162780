"""Fit profiles to half of Jev's published answers, and hold them against the other half.

Run it from the project's root as `python -m scripts.validate_profiles`. It needs scikit-learn.
"""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_predict

from jevsim.evals.experiments.fitting import FIT_FIGURES, fit_figures
from jevsim.evals.experiments.tabulating import SMOOTHING_SCALE, tabulate
from jevsim.simulator.draws import Floats, Integers
from jevsim.simulator.profiles import Profile
from jevsim.simulator.trials import answer_model, simulate_answers
from scripts.build_profiles import read_answers, sample_of

SEEDS = 40
RESAMPLES = 200


class Half(NamedTuple):
    truths: Integers
    # Shaped (items, repeats, options).
    answers: Floats


def pooled_figures(answers: Floats, truths: Integers) -> Floats:
    """The figures of each trial, from answers shaped (trials, items, repeats, options)."""
    trials, _, repeats, size = answers.shape
    return fit_figures(answers.reshape(trials, -1, size), np.repeat(truths, repeats, axis=-1))


def standard_errors(half: Half, random: np.random.RandomState) -> Floats:
    """By a bootstrap of whole items, as the repeats of one item are one cluster."""
    picks = random.randint(len(half.truths), size=(RESAMPLES, len(half.truths)))
    errors: Floats = pooled_figures(half.answers[picks], half.truths[picks]).std(axis=0, ddof=1)
    return errors


def classifier_auc(real: Half, simulated: Floats) -> float:
    """How well a random forest tells real answers from simulated ones for items it hasn't seen."""
    items, repeats, size = real.answers.shape
    answers = np.concatenate([real.answers, simulated]).reshape(-1, size)
    item = np.tile(np.repeat(np.arange(items), repeats), 2)
    truths = real.truths[item]
    on_truth = answers[np.arange(len(answers)), truths]
    features = np.column_stack([answers, truths, on_truth, answers.max(1), answers.sum(1).round(2)])
    is_real = np.arange(len(answers)) < items * repeats
    forest = RandomForestClassifier(50, min_samples_leaf=5, random_state=0)
    scores = cross_val_predict(
        forest, features, is_real, groups=item, cv=GroupKFold(5), method="predict_proba"
    )
    return float(roc_auc_score(is_real, scores[:, 1]))


def try_split(
    name: str,
    split: int,
    profiles: Sequence[str] = ("fitted", "default"),
    *,
    scale: float = SMOOTHING_SCALE,
    classify: bool = True,
) -> dict[str, list[float]]:
    """For each profile: whether each figure is close, and then the AUC."""
    truths, answers = read_answers(name)
    random = np.random.RandomState(split)
    fit, held = (Half(truths[i], answers[i]) for i in np.split(random.permutation(len(truths)), 2))
    table = tabulate(sample_of(*fit), scale)
    real = pooled_figures(held.answers[None], held.truths)[0]
    error = np.hypot(standard_errors(fit, random), standard_errors(held, random))
    seeds = range(split * SEEDS, (split + 1) * SEEDS)
    results = {}
    for label in profiles:
        profile = Profile(tables=[table] if label == "fitted" else [])
        model = answer_model(profile, table, held.truths)
        repeats = [simulate_answers(model, held.truths, seeds, r) for r in range(answers.shape[1])]
        simulated = np.stack(repeats, axis=2)
        close = np.abs(pooled_figures(simulated, held.truths).mean(axis=0) - real) <= 2 * error
        results[label] = [*close, classifier_auc(held, simulated[0]) if classify else np.nan]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-split", type=int, default=0)
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--smoothing-scale", type=float, default=SMOOTHING_SCALE)
    options = parser.parse_args()
    splits = range(options.first_split, options.first_split + options.splits)
    print(f"| Answers | Profile | {' | '.join(FIT_FIGURES)} | mean AUC |\n{'|---' * 6}|")
    for name in ("jev-pubmedqa", "jev-helpsteer2"):
        tries = [try_split(name, split, scale=options.smoothing_scale) for split in splits]
        for label in tries[0]:
            results = np.array([one[label] for one in tries])
            close = " | ".join(f"{n:.0f} of {len(splits)}" for n in results[:, :-1].sum(axis=0))
            print(f"| {name} | {label} | {close} | {results[:, -1].mean():.3f} |")


if __name__ == "__main__":
    main()
