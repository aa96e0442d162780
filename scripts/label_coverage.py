"""Measure, in seeded trials, how well the figures from chosen labels hold, and how narrow they are.

Usage: python scripts/label_coverage.py [TRIALS]

Each judge answers a fixed pool of cases. A trial draws a queue as `jevsim sample` does, reads the
true labels of its rows, and calls the estimators of `jevsim benchmark`. The truth is the pool's.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jevsim.evals.stats import calibration, sampling, thresholds
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Interval, Ints, ratio, score_interval
from jevsim.evals.stats.paired import mean_change
from jevsim.evals.stats.population import assisted_rate

PUBLISHED = Path(__file__).parents[1] / "fixtures" / "published"
CASES, LABELS, TARGET = 3000, 150, 0.9


class Pool(NamedTuple):
    failing: Flags
    probability: Floats


def published(name: str, rng: np.random.Generator) -> Pool:
    """Jev's answers, resampled. "No" fails in PubMedQA, and a level under 3 in HelpSteer2."""
    table = np.loadtxt(PUBLISHED / f"jev-{name}.csv", delimiter=",", skiprows=1)
    table = table[rng.integers(len(table), size=CASES)]
    if name == "pubmedqa":
        return Pool(table[:, 2] == 0, (1 - table[:, 3]).round(2))
    return Pool(table[:, 2] < 3, table[:, 3:6].sum(axis=1).clip(0, 1).round(2))


def simulated(rng: np.random.Generator, rate: float, sharpness: float) -> Pool:
    """A judge that is calibrated at a sharpness of 1, and over-confident above that."""
    failing = rng.random(CASES) < rate
    odds = 2.4 * (rng.normal(size=CASES) + np.where(failing, 1.2, -1.2)) + np.log(rate / (1 - rate))
    return Pool(failing, (1 / (1 + np.exp(-sharpness * odds))).round(2))


def draw(
    pool: Pool, rounds: tuple[int, ...], seed: int, done: int | None = None
) -> tuple[Ints, Floats]:
    """The first `done` rows of a queue, and their chances."""
    priority, bits = sampling.priorities(pool.probability), np.random.PCG64(seed)
    rows = np.arange(0)
    for size in rounds:
        new, chance = sampling.next_round(priority, pool.probability, rows, size, bits)
        rows = np.concatenate([rows, new[sampling.shuffled(size, bits)]])
    return rows[:done], chance[rows[:done]]


def by_verdict(pool: Pool, seed: int) -> tuple[Ints, Floats]:
    """As people pick by hand: 90 that the judge flagged, and 60 others."""
    rng, flagged = np.random.default_rng(seed), pool.probability >= 0.5
    rows = np.r_[
        rng.choice(np.flatnonzero(flagged), 90, replace=False),
        rng.choice(np.flatnonzero(~flagged), 60, replace=False),
    ]
    return rows, np.where(flagged[rows], 90 / flagged.sum(), 60 / (~flagged).sum())


def figures(pool: Pool, rows: Ints, weights: Floats) -> Iterator[tuple[str, Interval]]:
    """Those that the benchmark would give: it has none without a denominator."""
    failing, probability = pool.failing[rows], pool.probability[rows]
    clusters, flagged = Clusters(np.arange(len(rows)), weights), probability >= 0.5
    right = flagged == failing
    yield "failure rate", assisted_rate(pool.probability, rows, failing, weights)
    yield "accuracy", clusters.rate(right, probability >= 0)
    if flagged.any():
        yield "precision", clusters.rate(failing, flagged)
    if failing.any():
        yield "recall", clusters.rate(flagged, failing, by_label=True)
        yield "AUROC", calibration.auroc(failing, probability, clusters)
    if (sure := np.abs(probability - 0.5) >= 0.4).any():
        yield "accuracy at 0.9", clusters.rate(right, sure)
    yield "Brier score", clusters.mean((probability - failing) ** 2)
    yield "ECE", calibration.ece_interval(failing, probability, 5, clusters)
    yield (
        "paired difference",
        mean_change(right * 1.0 - ((probability >= 0.8) == failing), clusters),
    )


def measure(pool: Pool, pick: Callable[[int], tuple[Ints, Floats]], trials: int) -> dict[str, str]:
    count, rng = len(pool.failing), np.random.default_rng(1)
    truth = {name: x.value for name, x in figures(pool, np.arange(count), np.ones(count))}
    held: dict[str, list[bool]] = defaultdict(list)
    widths, curves = [], []
    for seed in range(trials):
        rows, chance = pick(seed)
        found = dict(figures(pool, rows, 1 / chance))
        for name, (_, low, high) in found.items():
            held[name].append(low - 1e-12 <= truth[name] <= high + 1e-12)
        widths.append(found["failure rate"].high - found["failure rate"].low)
        failing, probability = pool.failing[rows], pool.probability[rows]
        clusters = Clusters(np.arange(len(rows)), 1 / chance)
        curves.append(thresholds.effective_counts(failing, 1 - probability, probability, clusters))
    whole = thresholds.curve(pool.failing, 1 - pool.probability, pool.probability)
    short = ~(ratio(whole.correct, whole.decided) >= TARGET)
    correct, decided = np.moveaxis(np.array(curves), 1, 0)
    picks = thresholds.certified(correct, decided, TARGET)
    certified = picks != thresholds.NO_THRESHOLD
    table = {name: f"{np.mean(held[name]):.1%}" for name in truth}
    table["certified: found"] = f"{certified.mean():.1%}"
    table["certified: missed"] = f"{(certified & short[picks]).mean():.1%}"
    table["width"] = f"{np.mean(widths):.3f}"
    for name, size in (("as many", len(rows)), ("twice as many", min(2 * len(rows), count))):
        hits = rng.hypergeometric(pool.failing.sum(), (~pool.failing).sum(), size, trials)
        plain = [score_interval(hit / size, size) for hit in hits]
        table[f"width, {name} random"] = f"{np.mean([x.high - x.low for x in plain]):.3f}"
    return table


def main(trials: int) -> None:
    rng = np.random.default_rng(0)
    pubmed = published("pubmedqa", rng)
    pools = {
        "PubMedQA": pubmed,
        "HelpSteer2": published("helpsteer2", rng),
        "3% failures": simulated(rng, 0.03, 1),
        "Over-confident": simulated(rng, 0.3, 4),
        # Sure of most cases and torn on a few, which is where following its doubt costs most.
        "Useless": Pool(pubmed.failing, np.where(rng.random(CASES) < 0.15, 0.5, 0.0)),
    }
    columns = {
        name: measure(pool, partial(draw, pool, (LABELS,)), trials) for name, pool in pools.items()
    }
    designs = {
        "Second round half done": partial(draw, pubmed, (100, 100), done=LABELS),
        "30 labels": partial(draw, pubmed, (30,)),
        "Picked by verdict": partial(by_verdict, pubmed),
    }
    columns |= {name: measure(pubmed, pick, trials) for name, pick in designs.items()}
    small = Pool(pubmed.failing[:500], pubmed.probability[:500])
    columns["250 of 500"] = measure(small, partial(draw, small, (100, 150)), trials)
    print("| |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in columns["PubMedQA"]:
        print(f"| {name} |", " | ".join(column.get(name, "") for column in columns.values()), "|")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
