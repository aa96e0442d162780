"""Where failures are rare, a judge that passes everything must earn nothing."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import accuracy_score, precision_score, recall_score

import jevsim
from tests.evals.benchmark.runs import check, make, save

FAILING = np.arange(300) < 39
# It catches 32 of the 39 failures, and raises 92 false alarms.
STRICT = (np.arange(300) < 32) | (np.arange(300) >= 208)
# It catches 37, and raises 4 false alarms.
GOOD = (np.arange(300) < 37) | (np.arange(300) >= 296)
LENIENT = np.zeros(300, dtype=bool)


def run_of(name, flagged, failing=FAILING, **fields):
    """Save a run that fails the flagged checks, with varied confidence, and return its path."""
    sure = 0.55 + 0.4 * (np.arange(len(flagged)) * 7 % 10) / 10
    rows = [
        ("fail" if truth else "pass", check("fail", p) if flag else check("pass", 1 - p), fields)
        for truth, flag, p in zip(failing, flagged, sure.tolist(), strict=True)
    ]
    return save(*make(rows), name)[0]


def compared(first, second, **gates):
    return jevsim.Run.load(run_of("a", first)).compare(run_of("b", second), "a.jsonl", **gates)


def test_the_figures_of_a_comparison_equal_scikit_learns(cli):
    first, second = compared(STRICT, GOOD).overall.runs
    for figures, flagged in ((first, STRICT), (second, GOOD)):
        found = {key: estimate.value for key, estimate in figures.estimates.items()}
        assert found["recallOnAll"] == pytest.approx(recall_score(FAILING, flagged))
        assert found["precision"] == pytest.approx(precision_score(FAILING, flagged))
        assert found["alwaysPassing"] == pytest.approx(accuracy_score(FAILING, LENIENT))
    for key, score in (("recall", recall_score), ("precision", precision_score)):
        expected = score(FAILING, GOOD) - score(FAILING, STRICT)
        assert found[f"{key}Difference"] == pytest.approx(expected)
    assert second.adjusted_p_values["recallDifference"] == pytest.approx(binomtest(5, 5).pvalue)


@pytest.mark.parametrize(("a", "b", "ahead"), [(STRICT, LENIENT, "B"), (LENIENT, STRICT, "A")])
def test_always_passing_is_not_said_to_be_right_more_often(cli, a, b, ahead):
    text = cli("compare", run_of("a", a), run_of("b", b), "--labels", "a.jsonl").text
    assert "often than A" not in text
    assert f"no reason to prefer {ahead}" in text
    assert "Always passing would be right on 87.0%" in text
    assert text.index("recall is") < text.index("accuracy differs")


def test_a_better_judge_is_said_to_be_so_and_advised(cli):
    assert "B is right more often than A" in compared(STRICT, GOOD).report(format="markdown")
    cascade = jevsim.Run.load("a.json").cascade("b.json", "a.jsonl")
    assert cascade.advice in ("cascade", "second")
    point = cascade.curve[5]
    sure = np.array([max(r["p_pass"], r["p_fail"]) for r in jevsim.Run.load("a.json").rows()])
    flagged = np.where(sure < point.threshold - 1e-9, GOOD, STRICT)
    assert point.estimates["recallOnAll"].value == pytest.approx(recall_score(FAILING, flagged))
    assert point.estimates["precision"].value == pytest.approx(precision_score(FAILING, flagged))


@pytest.mark.parametrize(
    ("first", "second", "advice"),
    [(STRICT, LENIENT, "first"), (LENIENT, STRICT, "unknown"), (LENIENT, LENIENT, "unknown")],
)
def test_a_cascade_never_advises_always_passing(cli, first, second, advice):
    cascade = jevsim.Run.load(run_of("a", first)).cascade(run_of("b", second), "a.jsonl")
    assert (cascade.advice, cascade.threshold) == (advice, None)
    assert "has a recall of" in cascade.report(format="markdown")


def test_always_passing_gets_no_threshold_and_meets_no_limit_on_accuracy(cli):
    options = {"target_accuracy": 0.75, "min_accuracy": 0.75}
    lenient = jevsim.Run.load(run_of("b", LENIENT)).benchmark("b.jsonl", **options)
    automation = lenient.result.automation
    assert automation.suggestion.threshold is automation.certified.threshold is None
    assert "always passing, which scores 87.0%" in automation.certified.reason
    assert lenient.verdict.outcome == "incomplete"
    good = jevsim.Run.load(run_of("a", GOOD)).benchmark("b.jsonl", **options)
    assert good
    assert good.result.automation.certified.threshold == 0.5


def test_always_passing_does_not_pass_as_a_replacement(cli):
    gates = {"max_accuracy_drop": 0.02, "max_new_failures": 0}
    sensitive = GOOD | STRICT
    assert compared(sensitive, LENIENT, **gates).verdict.outcome == "failed"
    assert compared(sensitive, GOOD, **gates)
    assert compared(sensitive, LENIENT, **gates, max_recall_drop=1)
    run_of("b", LENIENT)
    unlabelled = jevsim.Run.load("a.json").compare("b.json", max_new_failures=0)
    assert unlabelled.verdict.outcome == "incomplete"


def test_a_gate_needs_ten_labels_and_repeats_add_none(cli):
    rows = [("fail", check("fail", 0.9))]
    run, labels = make(rows)
    run["cases"] = [run["cases"][0] | {"repeat": repeat} for repeat in range(12)]
    arguments = ("benchmark", *save(run, labels), "--min-recall", "0.95")
    outcome = cli(*arguments)
    assert outcome.code == 2
    assert "rests on 1 label" in outcome.text
    assert "Gates passed" in cli(*arguments, "--min-labels", "1").text


def test_recall_that_is_met_by_abstaining_needs_a_bound_on_reviews(cli):
    rows = [("fail", check("fail", 0.9))] * 10 + [("fail", check("review", 0.5))] * 30
    run, _, labels = save(*make(rows + [("pass", check("pass", 0.1))] * 260))
    run = jevsim.Run.load(run)
    assert run.benchmark(labels, min_recall=0.9).verdict.outcome == "incomplete"
    assert run.benchmark(labels, min_recall=0.9, max_review_rate=0.15)


def test_a_gate_holds_under_both_readings_until_the_user_says(cli):
    flagged, passed = check("fail", 0.9), check("pass", 0.1)
    rows = [("fail", flagged)] * 45 + [("pass", flagged)] * 5 + [(None, flagged)] * 150
    rows += [("fail", passed)] * 5 + [("pass", passed)] * 45 + [(None, passed)] * 750
    run, _, labels = save(*make(rows))
    run = jevsim.Run.load(run)
    assert run.benchmark(labels, min_recall=0.85).verdict.outcome == "incomplete"
    assert run.benchmark(labels, min_recall=0.85, picked_by="class")
    assert run.benchmark(labels, min_recall=0.85, picked_by="verdict").verdict.outcome == "failed"
    assert run.benchmark(labels, min_recall=0.6)
    for picked_by, threshold in ((None, None), ("class", 0.5)):
        found = run.benchmark(labels, target_accuracy=0.79, picked_by=picked_by).result
        assert found.automation.certified.threshold == threshold


def test_a_flip_in_a_late_repeat_counts(cli):
    run, labels = make([("pass", check("pass", 0.1))] * 10)
    late = [case | {"checks": [check("fail", 0.9)]} for case in run["cases"]]
    run["cases"] = [
        case | {"repeat": n} for n in range(5) for case in (run["cases"] if n < 2 else late)
    ]
    path, _, labels = save(run, labels)
    estimates = jevsim.Run.load(path).benchmark(labels).result.estimates
    assert (estimates["anyFlipRate"].count, estimates["anyFlipRate"].total) == (10, 10)
    assert estimates["flipRate"].count == 0


def test_shares_are_of_the_checks_that_were_judged(cli):
    skipped = [(None, check("skipped"))] * 233
    same = [("pass", check("pass", 0.02))] * 62
    a, *labels = save(*make([("fail", check("pass", 0.4))] * 5 + same + skipped), "a")
    b, *_ = save(*make([("fail", check("fail", 0.9))] * 5 + same + skipped), "b")
    result = jevsim.Run.load(a).compare(b, max_flip_rate=0.05)
    assert result.overall.runs[1].estimates["agreementOnJudged"].value == 62 / 67
    assert result.verdict.outcome == "failed"
    assert "98.3%" not in result.report(format="markdown")
    cascade = jevsim.Run.load(a).cascade(b, labels[1])
    assert cascade.curve[5].estimates["escalatedOnJudged"].value == 5 / 67
    assert cascade.second_alone.estimates["escalatedOnJudged"].value == 1


def test_many_rivals_are_allowed_for_and_held_out_cases_get_a_warning(cli):
    lucky = GOOD.copy()
    lucky[[37, 38, 296, 297, 298, 299]] ^= True
    held_out = {"metadata": {"split": "holdout"}}
    first = jevsim.Run.load(run_of("a", GOOD, **held_out))
    rivals = [run_of("b", lucky, **held_out), *["a.json"] * 11]
    alone = first.compare(rivals[0], "a.jsonl").report(format="markdown")
    assert "B is right more often" in alone
    assert "out split" not in alone
    among_many = first.compare(rivals, "a.jsonl")
    adjusted = among_many.overall.runs[1].adjusted_p_values["difference"]
    assert adjusted == pytest.approx(12 * binomtest(6, 6).pvalue)
    assert "is right more often" not in among_many.report(format="markdown")
    assert any("held-out split" in note for note in among_many.notes)


def test_labels_needed_says_that_a_judge_finds_nothing(cli):
    flags = ("--accuracy", "0.55", "--base-rate", "0.05", "--trials", "20", "--sizes", "1000")
    text = cli("experiment", "labels-needed", *flags, "-o", "out.json").text
    assert "This judge finds nothing" in text
    assert json.loads(Path("out.json").read_text())["labelsNeeded"] is None


def test_a_price_is_said_to_mean_nothing_in_a_simulated_run(cli):
    text = cli("run", "--mode", "simulated", "--limit", "2", "--price", "1,2", "-o", "a.json").text
    assert "a simulated run has no cost" in text
