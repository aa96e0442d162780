import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from jevsim.evals.stats.paired import holm
from scripts.interval_coverage import pair_coverage


def test_holm_matches_a_hand_calculation():
    # In order they are multiplied by 4, 3, 2 and 1, and none may fall below the one before.
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([]) == []


def test_holm_equals_statsmodels():
    p_values = np.random.default_rng(0).random(12) ** 3
    assert holm(list(p_values)) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("design", [(300, 1, 0.03), (50, 4, 0.05)])
def test_the_intervals_of_a_comparison_cover_with_groups_and_rare_failures(design):
    # So few trials miss by some points. `scripts/interval_coverage.py` runs 2,000.
    assert min(pair_coverage(*design, trials=150).values()) >= 0.89
