import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaincinv
from scipy.stats import binom, binomtest

from jevsim.evals.stats import calibration, thresholds
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import exact_lower_bound, exceeds, wilson
from jevsim.evals.stats.paired import mcnemar
from jevsim.evals.stats.prevalence import Observed, corrected_rate
from scripts.interval_coverage import coverage, threshold_misses


def test_wilson_at_the_edges():
    low, high = wilson([10, 0, 0], [10, 50, 0])
    assert [*low[:2], *high[:2]] == pytest.approx([0.7225, 0, 1, 0.0713], abs=5e-5)
    assert np.isnan([low[2], high[2]]).all()


@given(st.integers(0, 300), st.integers(1, 300))
def test_counts_agree_with_scipy(hits, misses):
    test = binomtest(hits, hits + misses)
    assert wilson(hits, hits + misses) == pytest.approx(test.proportion_ci(method="wilson"))
    assert mcnemar(hits, misses) == pytest.approx(test.pvalue, rel=1e-11, abs=0)
    bound = exact_lower_bound(hits, hits + misses, 0.025)
    assert bound == pytest.approx(test.proportion_ci().low, abs=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("most", [3, 100, 10_000, 1_000_000])
def test_exact_bounds_on_fractional_counts_agree_with_scipy(most):
    rng = np.random.default_rng(0)
    rates = np.r_[rng.random(200), rng.random(50) ** 6, 1 - rng.random(50) ** 6, [0, 1] * 10]
    total = np.r_[0, rng.random(len(rates) - 1) * most]
    count = rates * total
    expected = np.where(count > 0, betaincinv(count + (count == 0), total - count + 1, 0.005), 0)
    assert exact_lower_bound(count, total, 0.005) == pytest.approx(expected, rel=0, abs=1e-12)
    for rate in (0, 0.5, 0.9, 0.999, 1):
        assert exceeds(count, total, rate, 0.005).tolist() == (expected >= rate).tolist()


def test_mcnemar_with_few_changes_or_very_many():
    assert mcnemar([0, 0, 7, 0], [0, 1, 7, 6]) == pytest.approx([1, 1, 1, 2 / 2**6], rel=1e-14)
    assert mcnemar(50_000, 50_600) == pytest.approx(binomtest(50_000, 100_600).pvalue, rel=1e-9)


@pytest.mark.parametrize(
    ("happened", "probability", "expected"),
    [([1, 0], [0.95, 1.0], 0.475), ([1, 0] * 5, [0.9] * 10, 0.4)],
)
def test_ece_by_hand(happened, probability, expected):
    probability = np.array(probability)
    assert calibration.ece(np.array(happened, bool), probability, 10) == pytest.approx(expected)
    assert np.bincount(calibration.bin_of(probability, 10)).tolist() == [0] * 9 + [len(happened)]


@given(st.lists(st.tuples(st.booleans(), st.floats(0, 1), st.integers(0, 9)), min_size=1))
def test_an_ece_interval_contains_its_estimate(rows):
    happened, probability, ids = map(np.array, zip(*rows, strict=True))
    value, low, high = calibration.ece_interval(happened, probability, 5, Clusters(ids))
    assert 0 <= low <= value <= high <= 1


def test_the_ece_of_a_calibrated_judge_matches_simulation():
    rng = np.random.default_rng(0)
    probability = rng.beta(0.5, 0.8, 100)
    drawn = [calibration.ece(rng.random(100) < probability, probability, 5) for _ in range(2000)]
    for repeats in (1, 3):
        outcomes = Clusters(np.arange(100).repeat(repeats))
        found = calibration.ece_if_calibrated(probability.repeat(repeats), 5, outcomes)
        assert found == pytest.approx(np.mean(drawn), rel=0.05)


def test_the_correction_is_refused_at_chance():
    judged, sensitivity = Observed(0.8, 1000), Observed(0.9, 100)
    found = corrected_rate(judged, sensitivity, Observed(0.7, 100))
    assert found.value == pytest.approx(0.833, abs=5e-4)
    assert corrected_rate(judged, sensitivity, Observed(0.1, 100)) is None


def test_trials_give_what_they_give_one_by_one():
    rng = np.random.default_rng(0)
    mass = rng.random((4, 300))
    failing = rng.random((4, 300)) < mass
    together = thresholds.curve(failing, 1 - mass, mass)
    for pick in (thresholds.suggested, thresholds.certified):
        curves = map(thresholds.curve, failing, 1 - mass, mass)
        alone = [pick(curve.correct, curve.decided, 0.8) for curve in curves]
        assert pick(together.correct, together.decided, 0.8).tolist() == alone


def test_certifying_a_flawless_judge_takes_the_exact_number_of_checks():
    least = next(n for n in range(1, 99) if binom.pmf(n, n, 0.9) <= 0.05 / 10)
    counts = np.array([[least - 1] * 10, [least] * 10])
    assert thresholds.certified(counts, counts, 0.9).tolist() == [thresholds.NO_THRESHOLD, 0]


def test_intervals_cover_and_certified_thresholds_hold():
    check_coverage((100, 1))


def check_coverage(design):
    covered = coverage(*design, trials=1000)
    assert min(covered.values()) >= 0.93, covered
    misses = threshold_misses(*design, trials=300, target=0.9)
    assert misses["certified: missed"] <= 0.05 < misses["suggested: missed"]
