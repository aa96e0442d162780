"""A metric's score against labels. scikit-learn and scipy are the oracles."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest
from scipy.stats import beta
from sklearn import metrics as sk
from sklearn.linear_model import Ridge

from jevsim.evals.benchmark.format import read_benchmark
from jevsim.evals.stats.weighting import RIDGE, fit_slopes
from scripts import metric_coverage as study
from tests.evals.benchmark.runs import check, make, measure, result, save
from tests.paths import FROZEN

QUESTIONS = ("Is the order checked?", "Is the tone warm?", "Is the amount <b>stated</b>?")


def draw(size=100, seed=0, fail_rate=0.4, gaps=(0.3, 0.0, 0.2)):
    """Labels and values. The second question is noise, and the third often drops out."""
    rng = np.random.default_rng(seed)
    failing = rng.random(size) < fail_rate
    values = (0.85 - np.outer(failing, gaps) + rng.normal(0, 0.15, (size, 3))).clip(0, 1)
    values[rng.random(size) < 0.3, 2] = np.nan
    return failing, values.round(2)


def rows_of(failing, values, threshold=0.5, weights=(1, 1, 1), **label):
    rows = []
    for fails, row in zip(failing, values, strict=True):
        applies = ~np.isnan(row)
        score = float(np.average(row[applies], weights=np.array(weights)[applies]))
        breakdown = [
            {"question": text, "weight": weight, "value": None if np.isnan(x) else float(x)}
            for text, weight, x in zip(QUESTIONS, weights, row, strict=True)
        ]
        status = "skipped" if threshold is None else "pass" if score >= threshold else "fail"
        expected = {"expected": "fail" if fails else "pass"} | label
        rows.append((expected, check(status, score=score, breakdown=breakdown)))
    return rows


def scores_of(rows):
    return np.array([round(row[1]["score"], 9) for row in rows])


@pytest.mark.parametrize("weighted", [False, True])
def test_the_figures_equal_scikit_learns(weighted):
    failing, values = draw()
    rows = rows_of(failing, values)
    chances = np.resize([1, 0.5, 0.25] if weighted else [1.0], len(rows))
    if weighted:
        for (label, _), chance in zip(rows, chances.tolist(), strict=True):
            label["inclusion"] = chance
    scores, weights = scores_of(rows), {"sample_weight": 1 / chances}
    metric = result(rows).metrics["r"]
    auroc = sk.roc_auc_score(failing, -scores, **weights)
    assert metric.estimates["auroc"].value == pytest.approx(auroc)
    assert metric.estimates["alwaysPassing"].value == pytest.approx(
        sk.accuracy_score(failing, np.zeros_like(failing), **weights)
    )
    balanced = {}
    for point in metric.points[20::2]:
        said = scores < point.threshold
        found = {key: estimate.value for key, estimate in point.estimates.items()}
        assert found["accuracy"] == pytest.approx(sk.accuracy_score(failing, said, **weights))
        assert found["failRecall"] == pytest.approx(sk.recall_score(failing, said, **weights))
        if said.any():
            precision = sk.precision_score(failing, said, **weights)
            assert found["failPrecision"] == pytest.approx(precision)
        balanced[point.threshold] = sk.balanced_accuracy_score(failing, said, **weights)
    best = sk.balanced_accuracy_score(failing, scores < metric.suggestion.threshold, **weights)
    assert best >= max(balanced.values()) - 1e-9
    for question, column in zip(metric.questions, values.T, strict=True):
        applies = ~np.isnan(column)
        alone = sk.roc_auc_score(
            failing[applies], -column[applies], sample_weight=1 / chances[applies]
        )
        found = [question.estimates[key].value for key in ("meanValue", "applied", "auroc")]
        assert found == pytest.approx([np.nanmean(column), applies.mean(), alone])


def test_the_certified_bound_is_scipys():
    failing, values = draw(400)
    rows = rows_of(failing, values)
    certified = result(rows, target_accuracy=0.7).metrics["r"].certified
    right = int(np.sum((scores_of(rows) < certified.threshold) == failing))
    assert certified.lower_bound == pytest.approx(beta.ppf(0.05 / 50, right, 400 - right + 1))
    assert 0.7 <= certified.lower_bound < right / 400


def test_the_slopes_are_scikit_learns():
    failing, values = draw(gaps=(0.3, -0.2, 0.2))
    values, weights = np.nan_to_num(values, nan=0.7), np.resize([0.5, 1.5], 100)
    ridge = Ridge(RIDGE, positive=True, tol=1e-10).fit(values, ~failing, sample_weight=weights)
    assert fit_slopes(values, ~failing, weights) == pytest.approx(ridge.coef_, abs=1e-4)


def test_a_good_score_with_a_bad_threshold_gets_its_auroc_a_curve_and_a_threshold(cli):
    arguments = save(*make(rows_of(*draw(fail_rate=0.6))))
    done = cli("benchmark", *arguments, "--target-accuracy", "0.7", "-o", "out.json")
    found = json.loads(Path("out.json").read_text())["result"]
    metric = found["metrics"]["r"]
    assert found["failureDetection"]["accuracy"] < 0.6
    assert metric["estimates"]["auroc"]["value"] > 0.85
    assert metric["suggestion"]["estimates"]["accuracy"]["value"] > 0.8
    assert found["calibration"]["expectedCalibrationError"] is None
    assert "Question 2 may be dead weight" in done.text
    assert "Question 1 may" not in done.text
    assert "has scores" not in done.text
    assert cli("report", "out.json", "-o", "page.html").code == 0
    page = Path("page.html").read_text()
    assert "Failures found" in page
    assert "<b>stated" not in page


@pytest.mark.parametrize("fail_rate", [0.08, 0.92])
@pytest.mark.parametrize("gap", [0, 0.06])
def test_no_threshold_is_picked_for_what_one_verdict_for_all_would_earn(fail_rate, gap):
    rows = rows_of(*draw(600, fail_rate=fail_rate, gaps=(gap, 0, gap)))
    metric = result(rows, target_accuracy=0.75).metrics["r"]
    assert metric.certified.threshold is None
    if metric.suggestion.threshold is not None:
        share = metric.estimates["alwaysPassing"].value
        assert metric.suggestion.estimates["accuracy"].value > max(share, 1 - share)
    if not gap:
        assert result(rows).metrics["r"].suggestion.threshold is None


def test_copies_of_a_case_in_one_group_narrow_no_interval():
    rows = rows_of(*draw(60))
    copies = [(*row, {"metadata": {"group": n}}) for n, row in enumerate(rows) for _ in range(5)]
    alone, grouped = (result(each, target_accuracy=0.7).metrics["r"] for each in (rows, copies))
    assert grouped.estimates["auroc"].low == pytest.approx(alone.estimates["auroc"].low, abs=0.01)
    assert grouped.certified.lower_bound == pytest.approx(alone.certified.lower_bound, abs=0.01)


def test_weights_are_suggested_only_where_they_help():
    helped = result(rows_of(*draw(300), weights=(1, 5, 1))).metrics["r"].weights
    assert helped.suggested[1] < 0.2 * helped.suggested[0]
    assert helped.cross_validated_auroc > helped.current_auroc + 0.1
    assert result(rows_of(*draw(300, gaps=(0.2,) * 3))).metrics["r"].weights.suggested is None
    assert "it takes 10" in result(rows_of(*draw(15))).metrics["r"].weights.reason


def test_a_threshold_is_tuned_on_one_run_and_gated_on_another(cli):
    tuning, held_out = rows_of(*draw(200)), rows_of(*draw(200, seed=1, gaps=(0.1, 0, 0.1)))
    run, _, labels = save(*make(tuning, "t"), name="tuning")
    arguments = save(*make(held_out))
    tuned = (*arguments, "--tuned-on", run, "--tuned-labels", labels, "--target-accuracy", "0.7")
    assert cli("benchmark", *tuned, "--min-tuned-recall", "0.8", "-o", "out.json").code == 1
    pick = json.loads(Path("out.json").read_text())["result"]["metrics"]["r"]["suggestion"]
    assert pick["threshold"] == result(tuning).metrics["r"].suggestion.threshold
    assert pick["tuningEstimates"]["failRecall"]["value"] > 0.8
    assert cli("benchmark", *tuned, "--min-tuned-recall", "0.1").code == 0
    assert cli("benchmark", *arguments, "--min-tuned-recall", "0.1").code == 2


def test_a_score_with_no_threshold_can_be_gated_unless_scores_are_missing(cli):
    rows = rows_of(*draw(), threshold=None)
    arguments = save(*make(rows))
    assert cli("benchmark", *arguments, "--min-auroc", "0.8").code == 0
    assert cli("benchmark", *arguments, "--min-auroc", "0.99").code == 1
    assert cli("benchmark", *arguments, "--max-ece", "0.5").code == 2
    arguments = save(*make([*rows, ("fail", check("review"))]))
    assert cli("benchmark", *arguments, "--min-auroc", "0.8").code == 2


@pytest.mark.parametrize("breakdown", [None, [{"other": 1}], [{"question": 1, "weight": None}]])
def test_scores_need_no_breakdown(breakdown):
    rows = [(label, item | {"breakdown": breakdown}) for label, item in rows_of(*draw())]
    metric = measure(*make(rows)).result.metrics["r"]
    assert metric.suggestion.threshold
    assert (metric.questions, metric.weights) == ([], None)


def test_an_auroc_of_few_failures_or_of_no_scores_passes_no_gate(cli):
    failing, values = draw(fail_rate=0.04, gaps=(0.6, 0.6, 0.6))
    arguments = save(*make(rows_of(failing, values)))
    assert cli("benchmark", *arguments, "--min-auroc", "0.8").code == 2
    assert cli("benchmark", *arguments, "--min-auroc", "0.8", "--min-labels", "2").code == 0
    rows = rows_of(*draw()) + [("fail", check("review", rubricId="other"))] * 3
    arguments = save(*make(rows, rubrics=[{"id": "other", "kind": "jev-eval"}]))
    assert cli("benchmark", *arguments, "--min-auroc", "0.8").code == 2


def test_the_intervals_and_the_advice_hold_in_seeded_trials(monkeypatch):
    """A small size of `python -m scripts.metric_coverage`, with room for its noise."""
    monkeypatch.setattr(study, "POPULATION", 20_000)
    design = study.Design(80, 0.2, most_rows=4)
    assert min(study.coverage(design, 100).values()) >= 0.88
    certified, false = study.certificates(design, 20)
    assert certified > 0.5
    assert false <= 0.05
    assert study.weights_suggested(design, study.EVEN, 40) <= 0.05


def test_a_stored_benchmark_of_a_metric_opens_whole(cli):
    path = FROZEN / "benchmark-v1-metrics.json"
    stored = json.loads(path.read_text())["result"]["metrics"]
    assert json.loads(msgspec.json.encode(read_benchmark(path).result.metrics)) == stored
    assert cli("report", str(path), "-o", "page.md").code == 0
    assert "Suggested weights" in Path("page.md").read_text()


def test_a_metric_whose_low_scores_are_good_is_measured_that_way_round():
    failing, values = draw()
    scores = (1 - values[:, 0]).round(2)
    rows = [
        ("fail" if fails else "pass", check("fail" if score > 0.5 else "pass", score=score))
        for fails, score in zip(failing, scores.tolist(), strict=True)
    ]
    run, labels = make(rows, rubrics=[{"id": "r", "lowIsGood": True}])
    metric = measure(run, labels).result.metrics["r"]
    assert metric.estimates["auroc"].value == pytest.approx(sk.roc_auc_score(failing, scores))
    for point in (*metric.points, metric.suggestion):
        accuracy = sk.accuracy_score(failing, scores > point.threshold)
        assert point.estimates["accuracy"].value == pytest.approx(accuracy)


def test_no_threshold_is_certified_by_the_kinder_reading_of_the_labels():
    def scored(count, expected, score):
        return [(expected, check("fail" if score < 0.5 else "pass", score=score))] * count

    # If the labels went by verdict, most checks are passed ones, of which a tenth truly fail.
    rows = scored(400, "fail", 0.2) + scored(4, "pass", 0.2)
    rows += scored(180, "pass", 0.8) + scored(20, "fail", 0.8) + scored(2000, None, 0.8)
    rows += scored(100, None, 0.2)
    assert result(rows, target_accuracy=0.9, picked_by="class").metrics["r"].certified.threshold
    assert "--picked-by" in result(rows, target_accuracy=0.9).metrics["r"].certified.reason
