"""Which way round another tool's metric scores is told by its verdicts."""

import pytest

from jevsim.evals.api.evaluation_run import _fails_high_scores
from jevsim.evals.metrics.results import Evaluation, MetricData, TestResult


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        ({0.1: True, 0.5: True, 0.9: False}, True),
        ({0.1: True}, True),
        ({0.1: False, 0.5: True, 0.9: True}, False),
        ({0.5: True}, False),
    ],
)
def test_the_verdicts_give_the_direction(verdicts, expected):
    settings = {"name": "m", "threshold": 0.5, "strict_mode": False, "flaky": False}
    data = [MetricData(score=score, success=met, **settings) for score, met in verdicts.items()]
    result = TestResult(name="c", index=0, conversational=False, test_case=None, metrics_data=data)
    assert _fails_high_scores(Evaluation(test_results=[result], summaries=[]), "m") == expected
