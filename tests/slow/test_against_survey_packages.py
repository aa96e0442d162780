"""The weighted estimators against ppi-python and samplics, which are heavy and installed apart."""

import warnings

import numpy as np
import pytest

from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.population import assisted_rate
from scripts.label_coverage import draw, published

SEEDS = range(20)


@pytest.fixture(scope="module")
def pool():
    return published("pubmedqa", np.random.default_rng(0))


def imported(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return pytest.importorskip(name)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_failure_rate_is_the_prediction_powered_estimate(pool, seed):
    ppi = imported("ppi_py")
    rows, chance = draw(pool, (150,), seed)
    failing, predicted = pool.failing[rows] * 1.0, pool.probability[rows]
    ours = assisted_rate(pool.probability, rows, pool.failing[rows], 1 / chance)
    slope = np.polyfit(predicted, failing, 1, w=chance**-0.5)[0]
    data, options = (failing, predicted, pool.probability), {"lam": slope, "w": 1 / chance}
    assert ours.value == pytest.approx(ppi.ppi_mean_pointestimate(*data, **options).item())
    # Theirs is a Wald interval for endless data, so the widths agree only roughly.
    low, high = ppi.ppi_mean_ci(*data, alpha=0.05, **options)
    assert ours.high - ours.low == pytest.approx((high - low).item(), rel=0.2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", SEEDS)
def test_weighted_rates_and_variances_are_a_survey_package_s(pool, seed):
    samplics = imported("samplics")
    rows, chance = draw(pool, (600,), seed)
    failing, flagged = pool.failing[rows], pool.probability[rows] >= 0.5
    clusters = Clusters(np.arange(len(rows)), 1 / chance)

    recall = samplics.TaylorEstimator(samplics.PopParam.ratio)
    recall.estimate(y=(flagged & failing) * 1.0, x=failing * 1.0, samp_weight=1 / chance)
    ours = clusters.rate(flagged, failing, by_label=True)
    assert ours.value == pytest.approx(recall.point_est)
    assert ours.high - ours.low == pytest.approx(recall.upper_ci - recall.lower_ci, rel=0.1)

    loss, cases = (pool.probability[rows] - failing) ** 2, np.arange(len(rows)) // 3
    mean = samplics.TaylorEstimator(samplics.PopParam.mean)
    mean.estimate(y=loss, samp_weight=1 / chance, psu=cases)
    grouped = Clusters(cases, 1 / chance)
    assert grouped.average(loss) == pytest.approx(mean.point_est)
    # Ours has Student's widening built in.
    half = 1.959964 * grouped.variance(loss) ** 0.5
    assert half == pytest.approx(mean.upper_ci - mean.point_est, rel=1e-4)
