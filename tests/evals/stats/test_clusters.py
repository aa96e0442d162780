import numpy as np
import pytest

from jevsim.evals.stats.clusters import Clusters


def test_a_mean_of_few_clusters_gets_students_interval():
    values = np.array([0.1, 0.9, 0.4, 0.3, 0.8, 0.2, 0.6, 0.5, 0.7, 0.0])
    half_width = 1.959964 * np.sqrt(Clusters(np.arange(10)).variance(values))
    # From a table of Student's t, at 97.5% with nine degrees of freedom.
    assert half_width == pytest.approx(2.262 * values.std(ddof=1) / np.sqrt(10), rel=1e-3)
