"""The studies of sample size, thresholds and power, against exact binomial sums."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import jevsim
from jevsim.simulator.profiles import Profile, Table, Traits


def sure_judge(accuracy):
    """Every answer is 0 or 1, so every threshold is right on one binomial count of the cases."""
    right, wrong = accuracy, 1 - accuracy
    rows = {
        "pass": [[right, 1, 0, 0], [wrong, 0, 1, 0]],
        "fail": [[wrong, 1, 0, 0], [right, 0, 1, 0]],
    }
    return Profile(tables=[Table(type="verdict", options=["pass", "fail", "review"], rows=rows)])


def near(estimate, chance):
    error = np.sqrt(chance * (1 - chance) / estimate.total)
    return estimate.value == pytest.approx(chance, abs=3 * error)


def chance_of_certifying(size, accuracy, target):
    counts = np.arange(size + 1)
    # Each of the ten thresholds is tested at a tenth of the 5% risk.
    passes = stats.binom.sf(counts - 1, size, target) <= 0.005
    return stats.binom.pmf(counts, size, accuracy) @ passes


def test_labels_needed():
    result = jevsim.labels_needed(sure_judge(0.95), sizes=[400, 100, 250, 600])
    assert [point.size for point in result.points] == [100, 250, 400, 600]
    for point in result.points:
        assert near(point.certified, chance_of_certifying(point.size, 0.95, 0.9))
        for width, size in (
            (point.accuracy_width, point.size),
            (point.recall_width, point.size / 2),
        ):
            low, high = proportion_confint(0.95 * size, size, method="wilson")
            assert width == pytest.approx(high - low, rel=0.05)
    assert chance_of_certifying(250, 0.95, 0.9) < 0.8 < chance_of_certifying(400, 0.95, 0.9)
    assert result.labels_needed == 400


def test_says_when_no_number_of_labels_would_do():
    result = jevsim.labels_needed(sure_judge(0.8), sizes=[500], trials=50)
    assert result.labels_needed is None
    assert result.points[0].decided_share is None
    assert "no number of labels will certify it" in result.notes[-1]


def test_a_threshold_that_only_luck_suggests_never_holds():
    result = jevsim.threshold_transfer(sure_judge(0.88), size=50, fresh_size=100)
    plain = result.suggested
    assert near(plain.picked, stats.binom.sf(44, 50, 0.88))
    assert (plain.holds.count, plain.misses.count) == (0, plain.picked.count)
    assert near(plain.holds_on_fresh, stats.binom.sf(89, 100, 0.88))
    assert plain.tuning_accuracy > 0.9 > plain.true_accuracy == pytest.approx(0.88, abs=0.002)
    assert (result.certified.holds.value, result.certified.holds.total) == (None, 0)


def test_the_worked_question():
    """Of the published thresholds only 0.95 meets 90%, with 85 right of 89."""
    result = jevsim.threshold_transfer("jev-ragtruth", size=120)
    assert result.truth[-2].accuracy == pytest.approx(116 / 130, abs=0.003)
    assert result.truth[-1].accuracy == pytest.approx(85 / 89, abs=0.003)
    assert result.suggested.holds.count == result.suggested.picks[-1]
    # The figures that the docs quote.
    assert (result.suggested.picked.count, result.suggested.holds.count) == (937, 488)
    assert result.certified.misses.value <= 0.05


def exact_power(size, fixed, broken):
    power = 0.0
    for changed in range(1, size + 1):
        counts = np.arange(changed + 1)
        p_values = 2 * stats.binom.cdf(np.minimum(counts, changed - counts), changed, 0.5)
        chances = stats.binom.pmf(counts, changed, fixed / (fixed + broken))
        power += stats.binom.pmf(changed, size, fixed + broken) * (chances @ (p_values < 0.05))
    return power


@pytest.mark.parametrize(
    ("other", "fixed", "broken"),
    [
        ({"difference": 0.1}, 0.2 * 0.9, 0.8 * 0.1),
        ({"difference": 0}, 0.2 * 0.8, 0.8 * 0.2),
        # On the half that is its own, the other judge has to be right 90% of the time.
        ({"difference": 0.05, "overlap": 0.5}, 0.5 * 0.2 * 0.9, 0.5 * 0.8 * 0.1),
        ({"against": sure_judge(0.7)}, 0.2 * 0.7, 0.8 * 0.3),
    ],
)
def test_power(other, fixed, broken):
    result = jevsim.detection_power(sure_judge(0.8), sizes=[150], **other)
    assert near(result.points[0].detected, exact_power(150, fixed, broken))


def test_an_abstaining_judge_decides_less():
    result = jevsim.labels_needed(accuracy=1, abstention=0.25, sizes=[10], trials=1)
    assert result.truth[0].decided_share == pytest.approx(0.75, abs=0.005)


def test_workers_and_batches_change_nothing(monkeypatch):
    monkeypatch.setattr("jevsim.evals.experiments.study._ENDLESS", 10_000)

    def study(**options):
        return jevsim.detection_power(
            "jev-pubmedqa", against="default", sizes=[40], trials=90, **options
        )

    expected = study()
    assert study(seed=1).points != expected.points
    monkeypatch.setattr("jevsim.evals.experiments.batches._BATCH_ANSWERS", 600)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(7) as many:
        assert study(executor=one) == study(executor=many) == expected


def test_a_profile_of_several_rubrics_needs_one_named():
    profile = Profile(rubrics={"tone": Traits(base_rate=0.4), "facts": Traits(base_rate=0.1)})
    assert jevsim.labels_needed(profile, rubric="facts", trials=1).base_rate == 0.1
    with pytest.raises(jevsim.InputError, match="--rubric: tone, facts"):
        jevsim.labels_needed(profile)
    with pytest.raises(jevsim.InputError, match="Did you mean 'tone'"):
        jevsim.labels_needed(profile, rubric="tones")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"trials": 0}, "number of trials"),
        ({"sizes": []}, "at least one"),
        ({"sizes": [1.5]}, "whole number"),
        ({"sizes": [10**6], "trials": 10**6}, "over the limit"),
        ({"target_accuracy": float("nan")}, "target accuracy"),
        ({"acuracy": 0.9}, "Did you mean 'accuracy'"),
        ({"base_rate": float("nan")}, "baseRate"),
        ({"profile": "jev-ragtruth", "accuracy": 0.9}, "that of its table"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(jevsim.InputError, match=message):
        jevsim.labels_needed(**arguments)
