"""Measure, in seeded trials, how far a benchmark's figures for a metric's score can be trusted.

It prints how often each interval covers the truth, how often a certified threshold misses its
target, and how often weights are suggested where they help and where they don't. The last
takes a quarter of the trials, as each is slow.

Usage: python -m scripts.metric_coverage [TRIALS]
"""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jevsim.evals.stats import calibration, cutoffs, weighting
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Interval, Ints

# By how many standard deviations each question's log-odds are lower on a failure.
EVEN = (1.5, 1.5, 1.5)
WITH_NOISE = (2.2, 0.0, 0.0)
NOISE = (0.0, 0.0, 0.0)
EQUAL_WEIGHTS = np.ones(3)
THRESHOLD = 0.6
POPULATION = 400_000


class Design(NamedTuple):
    """How a sample is drawn. The rows of a group share a label and half of their noise."""

    groups: int
    fail_rate: float
    most_rows: int = 1
    # Whether low scores are four times as likely to get a label, as in a queue.
    weighted: bool = False


DESIGNS = {
    "100 cases, 40% fail": Design(100, 0.4),
    "400 cases, 5% fail": Design(400, 0.05),
    "80 groups of 1-6, 30% fail": Design(80, 0.3, 6),
    "200 groups of 1-6, 8% fail": Design(200, 0.08, 6),
    "weighted labels of 600, 15% fail": Design(600, 0.15, weighted=True),
    "weighted labels of 150 groups of 1-6, 20% fail": Design(150, 0.2, 6, weighted=True),
    "weighted labels of 300 groups of 1-6, 6% fail": Design(300, 0.06, 6, weighted=True),
}


class Sample(NamedTuple):
    """The labels and values of some checks, with their groups."""

    failing: Flags
    values: Floats
    group: Ints
    weights: Floats

    @property
    def scores(self) -> Floats:
        return weighting.weighted_scores(self.values, EQUAL_WEIGHTS)

    @property
    def clusters(self) -> Clusters:
        return Clusters(self.group, self.weights)

    def take(self, which: Flags) -> "Sample":
        return Sample(
            self.failing[which], self.values[which], self.group[which], self.weights[which]
        )


def draw(rng: np.random.Generator, design: Design, gaps: tuple[float, ...]) -> Sample:
    """Draw a run's checks. The last question applies to seven groups in ten."""
    count = design.groups
    group = np.repeat(np.arange(count), rng.integers(1, design.most_rows + 1, count))
    failing = (rng.random(count) < design.fail_rate)[group]
    noise = (rng.normal(size=(count, 3))[group] + rng.normal(size=(len(group), 3))) / np.sqrt(2)
    values = (1 / (1 + np.exp(np.outer(failing, gaps) - noise - 1.7))).round(2)
    values[(rng.random(count) < 0.3)[group], -1] = np.nan
    return Sample(failing, values, group, np.ones(len(group)))


def labelled(rng: np.random.Generator, design: Design, run: Sample) -> Sample:
    """Choose the checks that get a label."""
    if not design.weighted:
        return run
    chance = np.where(run.scores < 0.7, 0.8, 0.2)
    return run._replace(weights=1 / chance).take(rng.random(len(chance)) < chance)


def population(design: Design, gaps: tuple[float, ...]) -> Sample:
    """Draw so many single cases that their figures can stand for the true ones."""
    return draw(np.random.default_rng(0), Design(POPULATION, design.fail_rate), gaps)


def auroc(sample: Sample, scores: Floats) -> Interval:
    return calibration.auroc(sample.failing, -scores, sample.clusters)


def intervals(run: Sample, sample: Sample) -> Iterator[tuple[str, Interval]]:
    """Yield each figure that is not n/a, computed as the benchmark does."""
    failing, clusters = sample.failing, sample.clusters
    everything = np.ones(len(failing), dtype=bool)
    fails = cutoffs.fails(sample.scores, THRESHOLD)
    yield "always passing", clusters.rate(~failing, everything)
    yield "accuracy", clusters.rate(fails == failing, everything)
    if fails.any():
        yield "precision", clusters.rate(failing, fails)
    if failing.any():
        yield "recall", clusters.rate(fails, failing, by_label=True)
        yield "AUROC", auroc(sample, sample.scores)
    applies = ~np.isnan(run.values[:, -1])
    yield "applied", run.clusters.rate(applies, np.ones(len(applies), dtype=bool))
    yield "mean value", run.take(applies).clusters.mean(run.values[applies, -1])
    where = sample.take(~np.isnan(sample.values[:, -1]))
    if where.failing.any():
        yield "AUROC alone", auroc(where, where.values[:, -1])


def coverage(design: Design, trials: int) -> dict[str, float]:
    """Return the share of each figure's intervals that hold its true value."""
    everyone = population(design, EVEN)
    truth = {name: found.value for name, found in intervals(everyone, everyone)}
    rng = np.random.default_rng(1)
    given: Counter[str] = Counter()
    covered: Counter[str] = Counter()
    for _ in range(trials):
        run = draw(rng, design, EVEN)
        for name, found in intervals(run, labelled(rng, design, run)):
            given[name] += 1
            covered[name] += found.low <= truth[name] <= found.high
    return {name: covered[name] / given[name] for name in truth}


def certificates(design: Design, trials: int) -> tuple[float, float]:
    """Return the shares of trials with a certified threshold, and with one whose bound is false.

    A target of 0 certifies all that beats always passing, which is the most that can be false.
    """
    everyone = population(design, (2.5, 2.5, 2.5))
    scores = everyone.scores
    true = {at: np.mean(cutoffs.fails(scores, at) == everyone.failing) for at in cutoffs.CUTOFFS}
    rng = np.random.default_rng(2)
    certified = false = 0
    for _ in range(trials):
        sample = labelled(rng, design, draw(rng, design, (2.5, 2.5, 2.5)))
        if not sample.failing.any():
            continue
        if found := cutoffs.certified(sample.failing, sample.scores, sample.clusters, 0):
            certified += 1
            false += bool(true[found.threshold] < found.lower_bound)
    return certified / trials, false / trials


def weights_suggested(design: Design, gaps: tuple[float, ...], trials: int) -> float:
    """Return the share of trials in which other weights than equal ones are suggested."""
    rng = np.random.default_rng(3)
    suggested = 0
    for _ in range(trials):
        sample = labelled(rng, design, draw(rng, design, gaps))
        found = weighting.reweigh(sample.failing, sample.values, EQUAL_WEIGHTS, sample.clusters)
        suggested += bool(found and found.helps)
    return suggested / trials


def main(trials: int) -> None:
    for name, design in DESIGNS.items():
        print(f"{name}, {trials:,} trials")
        covered = coverage(design, trials)
        print("  covered:", ", ".join(f"{key} {share:.1%}" for key, share in covered.items()))
        certified, false = certificates(design, trials)
        print(f"  a threshold is certified in {certified:.1%}, and falsely in {false:.1%}")
        even, noise, uneven = (
            weights_suggested(design, gaps, trials // 4) for gaps in (EVEN, NOISE, WITH_NOISE)
        )
        print(
            f"  weights are suggested in {even:.1%} where equal ones are best, {noise:.1%} where "
            f"all questions are noise, and {uneven:.1%} where two of three are",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
