"""The checks that CI runs at a smaller size."""

from tests.evals.metrics.test_against_deepeval import check_random_metrics, deepeval  # noqa: F401
from tests.evals.stats.test_stats import check_coverage


def test_500_random_metrics_equal_deepevals(deepeval, jev):  # noqa: F811
    check_random_metrics(deepeval, jev, 500)


def test_intervals_cover_where_cases_are_repeated():
    check_coverage((60, 8))
