"""Measure, in seeded trials, how often intervals cover the truth and thresholds miss their target.

Usage: python scripts/interval_coverage.py [TRIALS]
"""

import sys
from collections import Counter
from collections.abc import Iterable
from statistics import NormalDist

import numpy as np

from jevsim.evals.stats import calibration, thresholds
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Interval, Ints, ratio
from jevsim.evals.stats.paired import holm, mcnemar, mean_change, precision_change
from jevsim.evals.stats.prevalence import Observed, corrected_rate

FAIL_RATE = 0.3
# Name -> cases, and the most rows in one. A case's rows share a label and half of their noise.
DESIGNS = {
    "100 cases": (100, 1),
    "1,000 cases": (1000, 1),
    "60 cases of 1-8 rows": (60, 8),
    "300 cases of 1-8 rows": (300, 8),
}
# Name -> groups, the cases in each, and the share that truly fail.
PAIR_DESIGNS = {
    "300 cases, 13% fail": (300, 1, 0.13),
    "300 cases, 3% fail": (300, 1, 0.03),
    "50 groups of 4, 40% fail": (50, 4, 0.4),
    "50 groups of 4, 5% fail": (50, 4, 0.05),
    "20 groups of 10, 13% fail": (20, 10, 0.13),
}


def draw(rng: np.random.Generator, cases: int, most: int) -> tuple[Ints, Flags, Floats]:
    """Each row's case, label and fail probability, from an over-confident judge."""
    case = np.repeat(np.arange(cases), rng.integers(1, most + 1, cases))
    failing = (rng.random(cases) < FAIL_RATE)[case]
    noise = (rng.normal(size=cases)[case] + rng.normal(size=len(case))) / np.sqrt(2)
    odds = 2 * (noise + np.where(failing, 1, -1)) + np.log(FAIL_RATE / (1 - FAIL_RATE))
    return case, failing, (1 / (1 + np.exp(-1.5 * odds))).round(2)


def figures(rng: np.random.Generator, cases: int, most: int) -> dict[str, Interval]:
    case, failing, probability = draw(rng, cases, most)
    clusters, flagged, loss = Clusters(case), probability >= 0.5, (probability - failing) ** 2
    right = flagged == failing
    other_case, _, unlabelled = draw(rng, 2 * cases, most)

    def observed(among: Flags, hits: Flags, by: Clusters = clusters) -> Observed:
        return Observed(float(hits[among].mean()), by.effective_size(hits, among))

    corrected = corrected_rate(
        observed(unlabelled >= 0, unlabelled >= 0.5, Clusters(other_case)),
        observed(failing, flagged),
        observed(~failing, ~flagged),
    )
    return {
        "accuracy": clusters.rate(right, probability >= 0),
        "precision": clusters.rate(failing, flagged),
        "recall": clusters.rate(flagged, failing),
        "Brier score": clusters.mean(loss),
        "skill": calibration.skill(loss, (failing.mean() - failing) ** 2, clusters),
        "AUROC": calibration.auroc(failing, probability, clusters),
        "ECE": calibration.ece_interval(failing, probability, 5, clusters),
        # A refusal counts as a miss.
        "corrected failure rate": corrected or Interval(np.nan, np.nan, np.nan),
        "paired difference": mean_change(right * 1.0 - ((probability >= 0.9) == failing), clusters),
    }


def coverage(cases: int, most: int, trials: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    truth = {name: found.value for name, found in figures(rng, 500_000, 1).items()}
    truth["corrected failure rate"] = FAIL_RATE
    covered: Counter[str] = Counter()
    for _ in range(trials):
        for name, found in figures(rng, cases, most).items():
            covered[name] += found.low <= truth[name] <= found.high
    return {name: covered[name] / trials for name in truth}


def threshold_misses(cases: int, most: int, trials: int, target: float) -> dict[str, float]:
    """The share of all trials in which a threshold was picked, and picked but short of target."""
    rng = np.random.default_rng(0)
    _, failing, probability = draw(rng, 500_000, 1)
    endless = thresholds.curve(failing, 1 - probability, probability)
    short = ratio(endless.correct, endless.decided) < target
    counts: Counter[str] = Counter()
    for _ in range(trials):
        case, failing, probability = draw(rng, cases, most)
        curve, clusters = thresholds.curve(failing, 1 - probability, probability), Clusters(case)
        effective = thresholds.effective_counts(failing, 1 - probability, probability, clusters)
        picks = {
            "suggested": thresholds.suggested(curve.correct, curve.decided, target),
            "certified": thresholds.certified(*effective, target),
        }
        for name, index in picks.items():
            found = int(index) != thresholds.NO_THRESHOLD
            counts[f"{name}: found"] += found
            counts[f"{name}: missed"] += found and bool(short[index])
    return {name: count / trials for name, count in counts.items()}


def draw_pair(
    rng: np.random.Generator, groups: int, size: int, fail_rate: float
) -> tuple[Ints, Flags, Floats, Flags]:
    """Each case's group and label, one judge's fail probability, and another's verdict.

    Half of what decides a label belongs to the group, and so does part of the judges' noise.
    """
    group = np.repeat(np.arange(groups), size)

    def noise() -> Floats:
        shared = rng.normal(size=groups)[group]
        return np.asarray((shared + rng.normal(size=len(group))) / np.sqrt(2))

    failing = noise() < NormalDist().inv_cdf(fail_rate)
    evidence = np.where(failing, 1.1, -1.1) + 0.8 * noise()
    probability = 1 / (1 + np.exp(-2 * (evidence + 0.6 * noise())))
    return group, failing, probability, evidence + 0.6 * noise() > 0.5


def pair_figures(
    rng: np.random.Generator, groups: int, size: int, fail_rate: float
) -> dict[str, Interval | None]:
    """The figures of a comparison. One whose denominator is empty is None."""
    group, failing, probability, second = draw_pair(rng, groups, size, fail_rate)
    first = probability > 0.5
    clusters = Clusters(group)

    def rate(hits: Flags, among: Flags) -> Interval | None:
        return clusters.rate(hits, among) if among.any() else None

    everything = group >= 0
    caught = (second * 1.0 - first)[failing]
    return {
        "accuracy": rate(first == failing, everything),
        "always passing": rate(~failing, everything),
        "recall": rate(first, failing),
        "precision": rate(failing, first),
        "Brier score": clusters.mean((probability - failing) ** 2),
        "AUROC": calibration.auroc(failing, probability, clusters) if failing.any() else None,
        "ECE": calibration.ece_interval(failing, probability, 5, clusters),
        "flipped, agreed or escalated": rate(first != second, everything),
        "accuracy difference": mean_change(
            (second == failing) * 1.0 - (first == failing), clusters
        ),
        "recall difference": mean_change(caught, Clusters(group[failing])) if len(caught) else None,
        "precision difference": precision_change(failing, first, second, clusters),
    }


def pair_coverage(groups: int, size: int, fail_rate: float, trials: int) -> dict[str, float]:
    """How often each interval of a comparison holds the truth, among the trials that have it."""
    rng = np.random.default_rng(0)
    truth = pair_figures(rng, 500_000, 1, fail_rate)
    covered: Counter[str] = Counter()
    measured: Counter[str] = Counter()
    for _ in range(trials):
        for name, found in pair_figures(rng, groups, size, fail_rate).items():
            true = truth[name]
            if found and true:
                measured[name] += 1
                covered[name] += found.low <= true.value <= found.high
    return {name: covered[name] / measured[name] for name in truth}


def false_findings(rivals: int, trials: int) -> dict[str, float]:
    """How often some rival is said to differ from a judge that is just as good, on 300 cases."""
    rng = np.random.default_rng(0)
    counts: Counter[str] = Counter()
    for _ in range(trials):
        right = rng.random((rivals + 1, 300)) < 0.8
        p_values = mcnemar((right[1:] & ~right[0]).sum(axis=1), (~right[1:] & right[0]).sum(axis=1))
        counts["each tested alone"] += p_values.min() < 0.05
        counts["with Holm's adjustment"] += min(holm(list(p_values))) < 0.05
    return {name: count / trials for name, count in counts.items()}


def print_table(designs: Iterable[str], columns: list[dict[str, float]]) -> None:
    print("| |", " | ".join(designs), "|\n" + "|---" * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", " | ".join(f"{column[name]:.1%}" for column in columns), "|")


def main(trials: int) -> None:
    columns = [
        coverage(*design, trials) | threshold_misses(*design, trials, 0.9)
        for design in DESIGNS.values()
    ]
    print_table(DESIGNS, columns)
    print()
    print_table(PAIR_DESIGNS, [pair_coverage(*design, trials) for design in PAIR_DESIGNS.values()])
    print()
    print_table(["False findings among 13 equal judges"], [false_findings(12, trials)])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
