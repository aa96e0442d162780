"""Two simulated judges that share a truth, measured with scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import matthews_corrcoef

import jevsim
from tests.evals.benchmark.runs import check, make, save
from tests.project import POLITE, case, read_json, run_args, write_project

CASES = [case(number) for number in range(5000)]
TOPIC = {
    "id": "topic",
    "kind": "question",
    "question": {"type": "choice", "instructions": "Which?", "criteria": dict.fromkeys("abcde")},
}


def simulate(rubric=POLITE, cases=CASES, **settings):
    return jevsim.run(cases, [rubric], mode="simulated", **settings)


def checks(run):
    return [one.checks[0] for one in run.cases]


def errors(run):
    return np.array(
        [
            (c.scores.unacceptable >= c.scores.acceptable) != (c.truth == "fail")
            if c.scores
            else next(iter(c.answers.values())).choice != c.true_answer
            for c in checks(run)
        ]
    )


@pytest.mark.parametrize(
    ("rubric", "first", "second", "wanted"),
    [
        (POLITE, {}, {}, 0.71),
        (POLITE, {"seed": 3}, {"correlation": 0, "accuracy": 0.9}, 0),
        (POLITE, {"profile": "jev-ragtruth"}, {"correlation": 0.4, "temperature": 0.3}, 0.4),
        (TOPIC, {"accuracy": 0.7}, {"correlation": 0.5, "accuracy": 0.8}, 0.5),
    ],
)
def test_errors_correlate_as_stated_about_one_truth(rubric, first, second, wanted):
    one = simulate(rubric, **first)
    two = simulate(rubric, beside=one, **second)
    truths = [[(c.truth, c.true_answer) for c in checks(run)] for run in (one, two)]
    assert truths[0] == truths[1]
    assert matthews_corrcoef(errors(one), errors(two)) == pytest.approx(wanted, abs=0.04)


def test_the_second_judge_keeps_its_own_accuracy_and_is_calibrated():
    two = simulate(beside=simulate(base_rate=0.5), accuracy=0.9, correlation=0.5)
    assert 1 - errors(two).mean() == pytest.approx(0.9, abs=0.015)
    said = np.array([c.scores.unacceptable for c in checks(two)])
    failing = np.array([c.truth == "fail" for c in checks(two)])
    for band in (said < 0.2, (said >= 0.2) & (said < 0.5), said >= 0.5):
        assert failing[band].mean() == pytest.approx(said[band].mean(), abs=0.05)


def test_the_seed_tells_second_judges_apart_and_no_other_case_has_a_say():
    one = simulate(cases=CASES[:50])
    rows = [
        simulate(cases=CASES[:n], beside=one, seed=s).rows() for n, s in [(50, 1), (9, 1), (50, 2)]
    ]
    assert rows[0][:9] == rows[1]
    assert rows[0] != rows[2]


def test_what_cannot_be_shared_is_said(cli):
    write_project(30, [POLITE])
    assert cli(*run_args("simulated", "--truth-out", "truth.jsonl", out="a.json")).code == 0
    result = cli(*run_args("simulated", "--beside", "a.json", "--accuracy", 0.99))
    assert "can't correlate at 0.71" in result.text
    for flags, cause in {
        ("--beside", "a.json", "--truth", "truth.jsonl"): "other labels as its truth",
        ("--beside", "run.json"): "a second judge itself",
        ("--correlation", 0.5): "Name its run with --beside",
        ("--beside", "a.json", "--base-rate", 0.5): "Leave --base-rate out",
    }.items():
        assert cause in cli(*run_args("simulated", *flags, out="b.json")).text
    labelled = ("--truth", "truth.jsonl")
    assert cli(*run_args("simulated", *labelled, out="a.json")).code == 0
    assert cli(*run_args("simulated", *labelled, "--beside", "a.json", "--repeats", 2)).code == 0


def test_the_correlation_is_fitted_from_two_runs(cli):
    rng = np.random.default_rng(0)
    failing, wrong = rng.random(400) < 0.5, rng.random(400) < 0.2
    errs = {"a": wrong, "b": np.where(rng.random(400) < 0.6, wrong, rng.random(400) < 0.2)}
    for name, erring in errs.items():
        rows = [
            ("fail" if fails else "pass", check(*(("fail", 0.9) if fails != e else ("pass", 0.1))))
            for fails, e in zip(failing, erring, strict=True)
        ]
        arguments = save(*make(rows), name)
    assert cli("profile", "fit", *arguments, "--beside", "a.json", "-o", "p.json").code == 0
    wanted = matthews_corrcoef(*errs.values())
    assert read_json("p.json")["correlation"] == pytest.approx(wanted, abs=0.001)
    one = simulate(accuracy=0.8, base_rate=0.5)
    two = simulate(beside=one, profile="p.json")
    assert matthews_corrcoef(errors(one), errors(two)) == pytest.approx(wanted, abs=0.04)
