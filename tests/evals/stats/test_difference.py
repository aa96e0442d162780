import numpy as np
import pytest

from jevsim.evals.stats.difference import assisted_difference, mean_difference
from jevsim.evals.stats.pair_sampling import pair_priorities, take_first
from scripts.version_coverage import SCENARIOS, coverage, simulate


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_the_interval_holds_the_truth(scenario):
    """The script runs 2,000 trials. With 200, a true 95% is under 90% once in 1,000 seeds."""
    found, _ = simulate(scenario, 200)
    assert coverage(found, scenario.truth) >= 0.9
    assert found.value.mean() == pytest.approx(scenario.truth, abs=0.25 * found.value.std() + 1e-3)


def test_with_many_pairs_the_interval_is_the_textbooks():
    changes = np.repeat([1.0, -1.0, 0.0], [1500, 1000, 7500])
    half = 1.96 * ((0.25 - 0.05**2) / 10_000) ** 0.5
    assert mean_difference(changes)[:3] == pytest.approx((0.05, 0.05 - half, 0.05 + half), abs=1e-4)


def test_swapping_the_versions_mirrors_it_and_full_labels_leave_the_judge_no_say():
    rng = np.random.default_rng(0)
    predicted, failed = rng.random((2, 80)), (rng.random((2, 80)) < 0.3) * 1.0
    changed, weights = rng.random(80) < 0.7, (rng.random((2, 80)) < 0.5) * 2.0
    value, low, high, _ = assisted_difference(predicted, failed, weights, changed)
    mirrored = assisted_difference(predicted[::-1], failed[::-1], weights[::-1], changed)
    assert mirrored[:3] == pytest.approx((-value, -high, -low))
    exact = mean_difference((failed[1] - failed[0]) * changed)
    labelled = assisted_difference(predicted, failed, np.ones((2, 80)), changed)
    assert labelled[:3] == pytest.approx(exact[:3])


def test_each_pairs_weight_is_right_on_average():
    doubt = np.tile(np.linspace(0, 0.5, 12), (20_000, 2, 1))
    changed = np.tile(np.arange(12) != 5, (20_000, 1))
    numbers = np.random.default_rng(0).random(changed.shape)
    taken, chance = take_first(pair_priorities(doubt, changed), numbers, 6)
    assert set(taken.sum(axis=1)) == {6}
    weights = np.divide(1, chance, out=np.zeros(chance.shape), where=taken)
    assert weights.mean(axis=0) == pytest.approx(changed[0] * 1.0, abs=0.04)
