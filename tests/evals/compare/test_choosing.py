"""`compare` by rubric, `cascade` and `recalibrate`, on runs whose figures are known by hand."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from jevsim import Run
from jevsim.core.errors import InputError
from tests.evals.benchmark.runs import check, make, save
from tests.project import read_json


def verdict(fail, **fields):
    return check("fail" if fail >= 0.5 else "pass" if fail <= 0.25 else "review", fail, **fields)


def two_rubrics(second_fails, cases=30):
    def checks(number):
        other = check("fail" if number < second_fails else "pass", rubricId="other")
        return {"checks": [check("pass"), other]}

    return make([("pass", check("pass"), checks(number)) for number in range(cases)])


def test_flips_in_one_rubric_show_in_its_row(cli):
    save(*two_rubrics(0), "a"), save(*two_rubrics(12), "b"), save(*two_rubrics(3), "c")
    assert cli("compare", "a.json", "b.json", "c.json", "-o", "out.json").code == 0
    agreement = {
        scope["rubricId"]: [run["estimates"]["agreement"]["value"] for run in scope["runs"][1:]]
        for scope in read_json("out.json")["rubrics"]
    }
    assert agreement == {"r": [1, 1], "other": [0.6, 0.9]}


def test_a_limited_run_is_compared_on_the_shared_cases(cli):
    save(*two_rubrics(0), "a"), save(*two_rubrics(0, cases=10), "b")
    refused = cli("compare", "a.json", "b.json")
    assert (refused.code, "add --shared" in refused.text) == (2, True)
    shared = cli("compare", "a.json", "b.json", "--shared", "--max-flip-rate", 0)
    assert (shared.code, "left out 40 checks" in shared.text) == (0, True)


def pair(unsure, sure):
    """The first judge is wrong on half of those at 0.62, and the second on a tenth of the rest."""
    first = [("pass", verdict(0.62)), ("fail", verdict(0.62))] * (unsure // 2)
    second = [("pass", verdict(0.1)), ("fail", verdict(0.9))] * (unsure // 2)
    first += [("pass", verdict(0.03))] * sure
    second += [("pass", verdict(0.9 if number % 10 == 0 else 0.1)) for number in range(sure)]
    save(*make(first, cost={"estimatedUsd": 0.1}), "a")
    return save(*make(second, cost={"estimatedUsd": 2}), "b")


def test_the_curve_and_the_advice(cli):
    assert cli("cascade", "a.json", *pair(40, 160), "--out", "out.json").code == 0
    result = read_json("out.json")
    curve = {mix["threshold"]: (mix["escalated"], mix["accuracyOnAll"]) for mix in result["curve"]}
    assert list(curve) == [percent / 100 for percent in range(50, 101, 5)]
    assert [curve[t] for t in (0.6, 0.65, 0.95, 1)] == [(0, 0.9), (0.2, 1), (0.2, 1), (1, 0.92)]
    assert (result["advice"], result["threshold"]) == ("cascade", 0.65)
    # $0.50 for the first judge's 1,000 checks, and a fifth of the second's $10.
    assert result["curve"][3]["usdPerThousand"] == pytest.approx(2.5)
    cli("cascade", "a.json", *pair(40, 160), "--out", "page.html")
    assert "Accuracy against cost" in Path("page.html").read_text()


def test_few_labels_cannot_tell(cli):
    result = cli("cascade", "a.json", *pair(4, 16), "--out", "out.json")
    assert "The labels can't tell" in result.text
    assert read_json("out.json")["threshold"] is None


def too_sure(seed, prefix, size=2000):
    """It says three times the true log-odds, plus 1."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(0, 1, size)
    fails, said = rng.random(size) < 1 / (1 + np.exp(-odds)), 1 / (1 + np.exp(-3 * odds - 1))
    rows = [("fail" if f else "pass", verdict(p)) for f, p in zip(fails, said, strict=True)]
    save(*make(rows, prefix), prefix)
    return np.log((said + 1e-4) / (1 - said + 1e-4)), fails


def test_recalibration_is_a_logistic_regression_and_holds_on_other_cases(cli):
    odds, fails = too_sure(0, "tuning")
    too_sure(1, "held")
    tuned = ("--tuned-on", "tuning.json", "--tuned-labels", "tuning.jsonl")
    result = cli("recalibrate", "held.json", *tuned, "--labels", "held.jsonl", "-o", "new.json")
    assert (result.code, "ECE" in result.out) == (0, True)
    fit = read_json("new.json")["settings"]["recalibration"]["r"]
    oracle = LogisticRegression(C=1e9).fit(odds[:, None], fails)
    assert fit["slope"] == pytest.approx(oracle.coef_[0, 0], abs=0.002)
    assert fit["shift"] == pytest.approx(oracle.intercept_[0], abs=0.002)
    gate = ("--labels", "held.jsonl", "--max-ece", 0.05)
    assert [cli("benchmark", name, *gate).code for name in ("held.json", "new.json")] == [1, 0]

    assert cli("recalibrate", "tuning.json", *tuned, "-o", "own.json").code == 0
    own = cli("benchmark", "own.json", "--labels", "tuning.jsonl", "--max-ece", 0.05)
    assert (own.code, "2,000 of its own cases" in own.text) == (2, True)
    with pytest.raises(InputError, match="recalibrated already"):
        Run.load("new.json").recalibrate("tuning.json", "tuning.jsonl")


def test_a_question_with_no_pass_rule_is_softened_to_how_often_it_is_right(cli):
    answers = {"q": {"type": "choice", "probabilities": {"a": 0.99, "b": 0.01}}}
    rows = [
        ({"answer": "b" if n % 4 == 0 else "a"}, check("skipped", answers=answers))
        for n in range(40)
    ]
    save(*make(rows))
    run = Run.load("run.json")
    [after] = run.recalibrate(run, "run.jsonl").cases[0].checks[0].answers.values()
    assert after.probabilities["a"] == pytest.approx(0.75, abs=1e-4)
    assert run.cases[0].checks[0].answers["q"].probabilities["a"] == 0.99


def test_recalibration_refuses_too_few_labels_and_another_judge(cli):
    too_sure(0, "few", 12)
    with pytest.raises(InputError, match="20 labelled checks"):
        Run.load("few.json").recalibrate("few.json", "few.jsonl")
    save(*make([("pass", verdict(0.1))], provider={"model": "other"}))
    with pytest.raises(InputError, match="the model changed"):
        Run.load("run.json").recalibrate("few.json", "few.jsonl")


def nine_to_one(fails, passes, *, labelled=True):
    """Rows of a judge that flags nine in ten failures, and one in ten passes."""
    flagged, passed = verdict(0.9), verdict(0.1)
    rows = [("fail", flagged)] * 9 + [("fail", passed)]
    rows = rows * (fails // 10) + ([("pass", passed)] * 9 + [("pass", flagged)]) * (passes // 10)
    return rows if labelled else [(None, item) for _, item in rows]


@pytest.mark.parametrize("others", [0, 1])
def test_a_balanced_sample_does_not_carry_its_failure_rate_into_the_run(cli, others):
    unlabelled = nine_to_one(100 * others, 900 * others, labelled=False)
    save(*make(nine_to_one(200, 200) + unlabelled, "t"), "tuning")
    save(*make(nine_to_one(100, 900)))
    run = Run.load("run.json")
    with pytest.raises(InputError, match=r"picked.by.*class"):
        run.recalibrate("tuning.json", "tuning.jsonl")
    after = run.recalibrate("tuning.json", "tuning.jsonl", picked_by="class")
    # Of the run's 180 flagged checks 90 fail, and of its other 820, 10 do.
    chances = [after.cases[n].checks[0].scores.unacceptable for n in (0, 9)]
    assert chances == pytest.approx([90 / 180, 10 / 820], rel=0.06)
