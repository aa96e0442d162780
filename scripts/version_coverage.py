"""Measure the interval of a comparison of two versions: `python -m scripts.version_coverage`.

Each trial draws fresh inputs, has a simulated judge score both versions' outputs, and labels the
pairs that `jevsim sample A B` would choose. It exits 1 if any coverage is under 93%.
"""

import argparse
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jevsim.evals.stats.difference import Difference, assisted_difference
from jevsim.evals.stats.intervals import Flags, Floats, Ints
from jevsim.evals.stats.pair_sampling import pair_priorities, take_first

LEAST_COVERAGE = 0.93


class Scenario(NamedTuple):
    """Two versions of an application, a judge, and how much is labelled."""

    name: str
    # The failure rates of A and of B, among the outputs that change.
    rates: tuple[float, float] = (0.3, 0.4)
    auroc: float = 0.92
    unchanged: float = 0.0
    # What the judge adds to the log odds that an output of B fails.
    lean: float = 0.0
    # The share of inputs on which the same luck decides both versions' outputs.
    shared: float = 0.3
    inputs: int = 373
    labels: int = 120
    # How many cases are copies of each input.
    copies: int = 1

    @property
    def truth(self) -> float:
        return (self.rates[1] - self.rates[0]) * (1 - self.unchanged)


SCENARIOS = (
    Scenario("all outputs changed"),
    Scenario("70% unchanged", unchanged=0.7),
    Scenario("97% unchanged", unchanged=0.97),
    Scenario("no difference", rates=(0.3, 0.3)),
    Scenario("rare failures", rates=(0.02, 0.04)),
    Scenario("rare failures, in B alone", rates=(0.002, 0.05)),
    Scenario("rare failures, useless judge", rates=(0.01, 0.05), auroc=0.5),
    Scenario("rare failures, 70% unchanged", rates=(0.02, 0.06), unchanged=0.7),
    Scenario("useless judge", auroc=0.5),
    Scenario("nearly perfect judge", auroc=0.995),
    Scenario("judge leans against B", rates=(0.35, 0.25), lean=3),
    Scenario("judge leans towards B", rates=(0.25, 0.35), lean=-3),
    Scenario("judge is blind to B's failures", rates=(0.1, 0.2), lean=-8),
    Scenario("outputs fail together", rates=(0.3, 0.34), shared=1),
    Scenario("20 labels", labels=20),
    Scenario("40 labels of 2,000 inputs", inputs=2000, labels=40),
    Scenario("30 inputs, all labelled", inputs=30),
    Scenario("75 inputs, 5 copies of each", inputs=75, copies=5),
)


def judge(rng: np.random.Generator, failed: Flags, rate: float, auroc: float) -> Floats:
    """Return the log odds of failure from a judge that is calibrated at this failure rate."""
    gap = 2**0.5 * NormalDist().inv_cdf(auroc)
    signal = rng.standard_normal(failed.shape) + gap * (failed - 0.5)
    return np.asarray(gap * signal + np.log(rate / (1 - rate)))


def estimate(
    rng: np.random.Generator,
    predicted: Floats,
    failed: Flags,
    changed: Flags,
    labels: int,
    groups: Ints | None = None,
) -> Difference:
    """Choose the outputs to label, and estimate the difference from those labels alone."""
    priority = pair_priorities(np.minimum(predicted, 1 - predicted), changed)
    taken, chance = take_first(priority, rng.random(changed.shape), labels // 2)
    weights = np.divide(1, chance, out=np.zeros(chance.shape), where=taken)[..., None, :]
    seen = np.where(weights > 0, failed, np.nan)
    return assisted_difference(predicted, seen, weights.repeat(2, axis=-2), changed, groups)


def simulate(scenario: Scenario, trials: int, seed: int = 0) -> tuple[Difference, Floats]:
    """Return each trial's estimate, and the difference in the judge's own verdicts."""
    rng = np.random.default_rng(seed)
    shape = (trials, scenario.inputs)
    luck = rng.random((trials, 2, scenario.inputs))
    luck[:, 1] = np.where(rng.random(shape) < scenario.shared, luck[:, 0], luck[:, 1])
    failed = luck < np.array(scenario.rates)[:, None]
    odds = judge(rng, failed, sum(scenario.rates) / 2, scenario.auroc)
    odds[:, 1] += scenario.lean
    changed = rng.random(shape) >= scenario.unchanged
    groups = np.arange(scenario.inputs).repeat(scenario.copies)
    predicted = 1 / (1 + np.exp(-odds[..., groups]))
    found = estimate(
        rng, predicted, failed[..., groups], changed[..., groups], scenario.labels, groups
    )
    return found, (np.diff((odds > 0) * 1.0, axis=1)[:, 0] * changed).mean(axis=-1)


def coverage(found: Difference, truth: float) -> float:
    return float(((found.low <= truth) & (truth <= found.high)).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    trials = parser.parse_args().trials
    print(f"{'':34}{'truth':>7}{'judge':>8}{'ours':>8}{'width':>8}{'coverage':>10}")
    least = 1.0
    for scenario in SCENARIOS:
        found, judged = simulate(scenario, trials)
        covered = coverage(found, scenario.truth)
        least = min(least, covered)
        print(
            f"{scenario.name:34}{scenario.truth:+7.3f}{judged.mean():+8.3f}"
            f"{found.value.mean():+8.3f}{(found.high - found.low).mean():8.3f}{covered:10.1%}"
        )
    raise SystemExit(least < LEAST_COVERAGE)


if __name__ == "__main__":
    main()
