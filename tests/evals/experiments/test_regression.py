from statistics import NormalDist

import pytest

import jevsim
from tests.paths import FROZEN


def test_with_every_output_labelled_it_is_the_power_of_the_paired_test():
    result = jevsim.regression_power(base_rate=0.2, inputs=[300], sizes=[600], trials=400)
    error = ((0.2 * 0.8 + 0.3 * 0.7) / 300) ** 0.5
    (point,) = result.points
    assert point.width == pytest.approx(2 * 1.96 * error, rel=0.03)
    assert point.caught.value == pytest.approx(NormalDist().cdf(0.1 / error - 1.96), abs=0.06)


def test_a_better_judge_and_unchanged_outputs_narrow_the_interval():
    def width(**options):
        result = jevsim.regression_power(inputs=[400], sizes=[100], trials=30, **options)
        return result.points[0].width

    assert width(accuracy=0.55) > width(accuracy=0.95) > width(accuracy=0.95, unchanged=0.7)


def test_the_command_names_the_fewest_labels_and_refuses_what_cannot_be(cli):
    sizes = ("--inputs", "30,300", "--sizes", "20,200", "--trials", 30)
    done = cli("experiment", "regression", "--regression", "20%", *sizes)
    assert "200 labels are the fewest that catch a regression of 20 points" in done.text
    assert "with 300 inputs" in done.text
    assert "at most 0.080" in cli("experiment", "regression", "--unchanged", 0.9).text


def test_a_stored_result_opens(cli):
    page = cli("report", FROZEN / "experiment-v1-regression.json", "-o", "-").out
    assert "Would the regression be caught?" in page
