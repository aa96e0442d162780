import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, chi2_contingency
from sklearn.metrics import roc_auc_score

from jevsim.evals.stats import calibration, sampling
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.paired import change_p_value, mean_change
from jevsim.evals.stats.population import assisted_rate
from jevsim.evals.stats.prevalence import Observed
from jevsim.evals.stats.selection import differ
from scripts.label_coverage import Pool, draw, published

doubts = st.lists(st.sampled_from([0, 0, 0.01, 0.1, 0.5]), min_size=1, max_size=40).map(np.array)


@given(doubts, st.integers(0, 50), st.integers(1, 50), st.integers(0, 9))
def test_rounds_have_their_size_and_no_repeats(doubt, first, second, seed):
    priority, bits = sampling.priorities(doubt), np.random.PCG64(seed)
    taken, _ = sampling.next_round(priority, doubt, np.arange(0), first, bits)
    more, chance = sampling.next_round(priority, doubt, taken, second, bits)
    size = min(first + second, len(doubt))
    assert len({*taken, *more}) == len(taken) + len(more) == size
    assert chance.sum() == pytest.approx(size)
    assert 0 < chance.min() <= chance.max() <= 1
    assert (1 / priority).mean() <= 1.2


@given(st.integers(0, 60), st.lists(st.integers(0, 20), min_size=1, max_size=5))
def test_a_round_is_shared_evenly_among_the_rubrics_with_room(size, room):
    given = sampling.shares(size, room)
    assert sum(given) == min(size, sum(room))
    assert all(x == most or most > x >= max(given) - 1 for x, most in zip(given, room, strict=True))


def test_checks_are_chosen_as_often_as_their_inclusion_says_over_two_rounds():
    pool = Pool(np.zeros(40, bool), np.repeat([0, 0.02, 0.2, 0.5], 10))
    counts, stated = np.zeros((2, 40))
    for seed in range(1000):
        rows, chance = draw(pool, (10, 18), seed)
        counts[rows] += 1
        stated[rows] = chance
    assert stated.max() > 1.8 * stated.min()
    assert counts / 1000 == pytest.approx(stated, abs=0.05)


def test_whole_weights_give_the_figures_of_repeated_rows():
    rng = np.random.default_rng(0)
    score, times = rng.random(60).round(1), rng.integers(1, 6, 60)
    failing = rng.random(60) < score
    weighted = Clusters(np.arange(60), times.astype(float))
    long_failing, long_score = np.repeat(failing, times), np.repeat(score, times)
    assert calibration.auroc(failing, score, weighted).value == pytest.approx(
        roc_auc_score(failing, score, sample_weight=times)
    )
    assert calibration.ece_interval(failing, score, 5, weighted).value == pytest.approx(
        calibration.ece(long_failing, long_score, 5)
    )
    assert weighted.mean(score).value == pytest.approx(long_score.mean())
    assert mean_change(score - 0.5, weighted).value == pytest.approx(long_score.mean() - 0.5)


def test_nearly_equal_weights_give_wilson_s_interval():
    hits = np.arange(80) < 30
    found = Clusters(np.arange(80), np.linspace(1, 1.0001, 80)).rate(hits, hits | ~hits)
    assert found[1:] == pytest.approx(binomtest(30, 80).proportion_ci(method="wilson"), abs=1e-4)


def test_the_paired_test_follows_the_weights():
    changes = np.repeat([1.0, -1.0], [40, 10])
    assert change_p_value(changes, Clusters(np.arange(50))) < 0.001
    assert change_p_value(changes, Clusters(np.arange(50), np.repeat([1.0, 4.0], [40, 10]))) == 1


def test_without_a_judge_the_failure_rate_has_wilson_s_interval():
    found = assisted_rate(np.full(10**5, 0.5), np.arange(400), np.arange(400) < 80, np.ones(400))
    wilson = binomtest(80, 400).proportion_ci(method="wilson")
    assert found == pytest.approx((0.2, *wilson), abs=3e-4)


@given(
    st.lists(st.tuples(st.floats(0, 1), st.booleans(), st.floats(1, 1e4)), min_size=1), st.data()
)
def test_the_failure_rate_never_contradicts_the_labels(rows, data):
    predicted, failing, weights = map(np.array, zip(*rows, strict=True))
    count = data.draw(st.integers(1, len(rows)))
    value, low, high = assisted_rate(predicted, np.arange(count), failing[:count], weights[:count])
    known = failing[:count].sum()
    assert (
        known / len(rows) <= low <= value <= high <= (known + len(rows) - count) / len(rows) + 1e-9
    )
    assert (low < high) == (count < len(rows))


def test_150_chosen_labels_hold_the_truth_as_narrowly_as_300_random_ones():
    pool = published("pubmedqa", np.random.default_rng(0))
    truth, found = pool.failing.mean(), []
    for seed in range(200):
        rows, chance = draw(pool, (150,), seed)
        found.append(assisted_rate(pool.probability, rows, pool.failing[rows], 1 / chance))
    _, low, high = np.array(found).T
    plain = binomtest(round(300 * truth), 300).proportion_ci(method="wilson")
    assert ((low <= truth) & (truth <= high)).mean() >= 0.93
    assert (high - low).mean() < plain.high - plain.low


@pytest.mark.parametrize("hits", range(20, 40, 3))
def test_a_plain_difference_is_one_that_chance_gives_once_in_a_thousand(hits):
    table = [[hits, 100 - hits], [150, 850]]
    p_value = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
    assert differ(Observed(hits / 100, 100), Observed(0.15, 1000)) == (p_value < 0.001)
