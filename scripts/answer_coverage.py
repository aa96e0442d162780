"""How often the intervals of grades and classes hold the true figure.

Run it from the project's root as `python -m scripts.answer_coverage`. Each setting is a large
population of ratings and picks, whose true figures come from scipy and scikit-learn.
"""

import argparse
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr  # type: ignore[import-untyped]
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from jevsim.evals.benchmark.answers import confidence_estimates
from jevsim.evals.benchmark.answers_levels import class_estimates, grade_estimates
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Floats, Ints

TOP = 4
POPULATION = 100_000


class Setting(NamedTuple):
    shares: tuple[float, ...] = (0.1, 0.2, 0.3, 0.25, 0.15)
    # The deviation of the judge's error, in levels, and the share of its picks that are random.
    noise: float = 0.8
    wild: float = 0.0
    groups: int = 150
    group_size: int = 1
    raters: int = 1
    # Whether answers of which the judge is unsure are likelier to be labelled.
    chosen: bool = False


RARE = (0.02, 0.02, 0.03, 0.08, 0.85)
SETTINGS = {
    "Even": Setting(),
    "30 labels": Setting(groups=30),
    "Rare levels": Setting(RARE, noise=0.5, wild=0.02),
    "Near perfect": Setting(noise=0.2, wild=0.02, groups=80),
    "Groups": Setting(groups=40, group_size=4),
    "Rare, in groups": Setting(RARE, noise=0.5, groups=50, group_size=4),
    "Mean of 3 raters": Setting(raters=3),
    "Chosen, rare": Setting(RARE, noise=0.5, wild=0.02, chosen=True),
}


class Population(NamedTuple):
    """Columns shaped (groups, group size)."""

    ratings: Floats
    nearest: Ints
    picks: Ints
    chances: Floats


def populate(setting: Setting, random: np.random.RandomState) -> Population:
    """Draw cases. Those of a group share their level, and most of the judge's error."""
    shape = (POPULATION, setting.group_size)
    levels = np.broadcast_to(random.choice(TOP + 1, (POPULATION, 1), p=setting.shares), shape)
    error = 0.8 * random.normal(size=(POPULATION, 1)) + 0.6 * random.normal(size=shape)
    seen = levels + setting.noise * (error + 0.25)
    seen = np.where(random.rand(*shape) < setting.wild, random.uniform(0, TOP, shape), seen)
    ratings = levels.astype(float)
    if setting.raters > 1:
        slips = random.randint(-1, 2, (setting.raters, *shape))
        ratings = (levels + slips).clip(0, TOP).mean(axis=0)
    picks = np.rint(seen).clip(0, TOP).astype(np.intp)
    nearest = np.floor(ratings + 0.5).astype(np.intp)
    sureness = 1.2 * (picks == nearest) + random.normal(size=shape) + 0.5
    return Population(ratings, nearest, picks, (0.3 + 0.7 / (1 + np.exp(-2 * sureness))).round(2))


def true_figures(population: Population) -> dict[str, float]:
    ratings, nearest, picks, chances = (column.ravel() for column in population)
    right = picks == nearest
    gaps = np.bincount(np.ceil(chances * 10 - 1e-9).astype(int), right - chances)
    return {
        "spearman": spearmanr(ratings, picks).statistic,
        "weightedKappa": cohen_kappa_score(nearest, picks, weights="quadratic"),
        "withinOne": np.mean(np.abs(picks - ratings) <= 1 + 1e-9),
        "bias": np.mean(picks - ratings),
        # Of the rarest class.
        "classPrecision": np.mean(right[picks == 0]),
        "classRecall": np.mean(right[nearest == 0]),
        "pickAuroc": roc_auc_score(right, chances),
        "upperClosedEce": np.abs(gaps).sum() / len(right),
    }


def coverage(setting: Setting, trials: int) -> dict[str, float]:
    """Return each figure's share of intervals that hold the truth, among those that it has."""
    random = np.random.RandomState(0)
    population = populate(setting, random)
    truth = true_figures(population)
    priority = np.ones(POPULATION)
    if setting.chosen:
        priority = 1.2 - population.chances[:, 0]
    samples = random.choice(POPULATION, (trials, setting.groups), p=priority / priority.sum())
    ids = np.repeat(np.arange(setting.groups), setting.group_size)
    held = defaultdict(list)
    for sample in samples:
        ratings, nearest, picks, chances = (column[sample].ravel() for column in population)
        clusters = Clusters(ids, 10 / priority[sample][ids] if setting.chosen else None)
        estimates = grade_estimates(ratings, nearest, picks, TOP, clusters)
        estimates |= class_estimates(nearest == 0, picks == 0, clusters)
        estimates |= confidence_estimates(picks == nearest, chances, clusters)
        for key, found in estimates.items():
            if found.low is not None and found.high is not None:
                held[key].append(found.low - 1e-9 <= truth[key] <= found.high + 1e-9)
    return {key: float(np.mean(held[key])) for key in truth}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    for number, (name, setting) in enumerate(SETTINGS.items()):
        shares = coverage(setting, trials)
        if not number:
            print(
                f"| | {' | '.join(f'`{key}`' for key in shares)} |\n{'|---' * (len(shares) + 1)}|"
            )
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares.values())} |", flush=True)


if __name__ == "__main__":
    main()
