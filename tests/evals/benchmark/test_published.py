import csv
import json

import numpy as np
import pytest
from sklearn import metrics

from tests.evals.benchmark.runs import check, make, measure, result
from tests.paths import ROOT

PUBLISHED = ROOT / "fixtures" / "published"
COUNTS = json.loads((PUBLISHED / "jeval-counts.json").read_text())["runs"]
CELLS = {
    "tp": ("fail", "fail"),
    "fp": ("pass", "fail"),
    "fn": ("fail", "pass"),
    "tn": ("pass", "pass"),
}


def test_the_published_curve_and_suggestion():
    points, rows = COUNTS["ragtruth-response"]["curve"], []
    for point, above in zip(points, [*points[1:], dict.fromkeys(CELLS, 0)], strict=True):
        for cell, (label, side) in CELLS.items():
            mass = point["threshold"] + 0.02
            rows += [(label, check(side, mass if side == "fail" else 1 - mass))] * (
                point[cell] - above[cell]
            )
    automation = result(rows, target_accuracy=0.9).automation
    shown = {
        p.threshold: f"{p.decided_share:.0%} {p.accuracy:.1%} "
        f"{p.fail_precision:.1%} {p.fail_recall:.1%}"
        for p in automation.points
    }
    assert (
        shown.items()
        >= {
            0.5: "100% 71.7% 72.1% 70.7%",
            0.6: "88% 75.8% 78.3% 67.3%",
            0.7: "77% 81.0% 82.1% 64.0%",
            0.75: "71% 82.1% 83.3% 60.0%",
            0.8: "63% 81.6% 82.7% 54.0%",
            0.9: "43% 89.2% 89.0% 43.3%",
            0.95: "30% 95.5% 94.4% 34.0%",
        }.items()
    )
    assert automation.suggestion.threshold == 0.95
    assert automation.certified.threshold is None
    assert automation.certified.labels_needed > 300


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("ragtruth-response", "82.8% 78.3% 36.3%"),
        ("ragtruth-sentence-case", "88.3% 98.1% 31.7%"),
        ("ragtruth-sentence", "76.7% 89.5% 17.1%"),
    ],
)
def test_the_published_headlines(name, figures):
    counts, rows = COUNTS[name], []
    for cell, (label, status) in CELLS.items():
        rows += [(label, check(status))] * counts["confusion"][cell]
    for label in ("fail", "pass"):
        rows += [(label, check("review"))] * counts["review"][f"onLabelled{label.title()}"]
    found = result(rows)
    rates = (
        found.failure_detection.precision,
        found.failure_detection.recall,
        found.abstention.review_rate_on_binary,
    )
    assert " ".join(f"{rate:.1%}" for rate in rates) == figures


def published_answers(name, **options):
    rows = []
    for row in csv.DictReader((PUBLISHED / name).read_text().splitlines()):
        if "p_yes" in row:
            answer = {"type": "noul", "noul": float(row["p_yes"])}
        else:
            answer = {"type": "score", "probabilities": {k: float(row[f"p{k}"]) for k in "01234"}}
        case = {"caseId": row["item"], "repeat": int(row["repeat"])}
        rows.append(({"answer": int(row["target"])}, check("skipped", answers={"r": answer}), case))
    return measure(*make(rows), **options).result.answers["r"]


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("jev-pubmedqa.csv", [0.9127, 0.0504, 0.1459, 69.0274, 0, 0]),
        ("jev-helpsteer2.csv", [0.4127, 0.1966, 0.1489, 9.2034, 0.0233, 0.0033]),
    ],
)
def test_the_published_answer_figures(name, figures):
    a = published_answers(name)
    found = [a.accuracy, a.expected_calibration_error, a.loss, a.decision_score, a.flip_rate]
    assert [*found, a.by_confidence[-1].coverage] == pytest.approx(figures, abs=5e-5)


def test_pubmedqa_interval_treats_repeats_as_one_cluster():
    answers = published_answers("jev-pubmedqa.csv", confidences=[0.91])
    accuracy = answers.estimates["accuracy"]
    assert (accuracy.low, accuracy.high) == pytest.approx((0.8787, 0.9433), abs=0.01)
    [point] = [point for point in answers.by_confidence if point.confidence == 0.91]
    assert (point.coverage, point.accuracy) == pytest.approx((0.49, 0.9864), abs=5e-5)


@pytest.mark.parametrize("seed", range(5))
def test_agrees_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    failing = rng.random(200) < 0.4
    mass = (rng.random(200) * 0.7 + failing * 0.3).round(2)
    statuses = rng.choice(["pass", "fail", "review"], 200)
    found = result(
        [
            ("fail" if y else "pass", check(str(s), float(p)))
            for y, s, p in zip(failing, statuses, mass, strict=True)
        ]
    )
    decided, detection = statuses != "review", found.failure_detection
    expected = metrics.precision_recall_fscore_support(
        failing[decided], statuses[decided] == "fail", average="binary"
    )
    assert (detection.precision, detection.recall, detection.f1) == pytest.approx(expected[:3])
    assert found.auroc == pytest.approx(metrics.roc_auc_score(failing, mass))
    assert found.calibration.brier == pytest.approx(metrics.brier_score_loss(failing, mass))
