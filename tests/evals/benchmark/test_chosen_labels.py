"""Labels that are not a simple random sample of the run."""

import json
import math
from pathlib import Path

import msgspec
import pytest

from jevsim.core.errors import InputError
from jevsim.evals.benchmark.format import read_benchmark
from jevsim.evals.benchmark.selection import thinned
from jevsim.evals.cases.labels import read_labels
from tests.evals.benchmark.runs import check, make, measure, result, save
from tests.paths import FROZEN

FLAGGED, PASSED = check("fail", 0.9), check("pass", 0.1)


def picked(misses, flagged=None, passed=None):
    """1,000 cases, of which the judge flags 200 and is right on 150. 60 of the others are labelled.

    The 800 hold 60 failures, so the true recall is 150 / 210 and the failure rate 21%.
    """

    def rows(count, expected, item, inclusion):
        return [({"expected": expected, "inclusion": inclusion}, item)] * count

    return [
        *rows(150, "fail", FLAGGED, flagged),
        *rows(50, "pass", FLAGGED, flagged),
        *rows(misses, "fail", PASSED, passed),
        *rows(60 - misses, "pass", PASSED, passed),
        *[(None, PASSED)] * 740,
    ]


# 100 true failures and 100 true passes, from a run in which a fifth fail.
BALANCED = [
    *[("fail", FLAGGED)] * 90,
    *[("fail", PASSED)] * 10,
    *[("pass", FLAGGED)] * 10,
    *[("pass", PASSED)] * 90,
    *[(None, FLAGGED)] * 260,
    *[(None, PASSED)] * 740,
]


def gated(cli, rows, *flags):
    outcome = cli("benchmark", *save(*make(rows)), "-o", "out.json", *flags)
    return outcome, json.loads(Path("out.json").read_text())


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_labels_picked_by_verdict_are_reweighted_with_a_warning_and_do_not_pass(cli):
    outcome, written = gated(cli, picked(4), "--min-recall", 0.9)
    assert outcome.code == 1
    assert "the judge failed 77% of the labelled checks and 0% of the others" in outcome.text
    readings, recall = written["result"]["readings"]["r"], 150 / (150 + 4 * 800 / 60)
    assert written["result"]["failureDetection"]["recall"] == pytest.approx(recall)
    assert readings["byVerdict"]["recall"]["value"] == pytest.approx(recall)
    assert readings["byClass"]["recall"]["value"] == pytest.approx(150 / 154)


@pytest.mark.parametrize("inclusion", [(None, None), (1, 0.075)])
def test_a_sample_without_a_miss_does_not_rule_misses_out(inclusion):
    found = result(picked(0, *inclusion))
    # 0 in 60 allows for some 6%, which is 48 misses among the 800.
    assert found.failure_detection.estimates["recall"].low < 0.8
    assert holds(found.corrected["r"].estimates["failureRate"], 0.05)
    assert holds(found.population["r"].estimates["failureRate"], 0.19)


def test_a_correction_that_no_rate_fits_is_refused():
    corrected = result(picked(0), picked_by="class").corrected["r"].estimates["failureRate"]
    assert corrected.value is None
    assert "no true rate fits" in corrected.reason


def test_inclusion_weighs_every_figure():
    benchmark = measure(*make(picked(6, 1, 0.075)), target_accuracy=0.8)
    found = benchmark.result
    assert benchmark.warnings == []
    # The 60 passes stand for 80 misses and 720 true passes.
    detection, point = found.failure_detection, found.automation.points[0]
    assert (detection.precision, detection.recall) == pytest.approx((0.75, 150 / 230))
    assert detection.f1 == pytest.approx(300 / 430)
    assert (detection.accuracy, point.accuracy) == pytest.approx((0.87, 0.87))
    assert found.calibration.expected_calibration_error == pytest.approx(0.2 * 0.15)
    assert found.calibration.brier == pytest.approx(0.87 * 0.01 + 0.13 * 0.81)
    assert found.population["r"].failure_rate == pytest.approx(0.23)
    assert found.corrected["r"].failure_rate == pytest.approx((230 - 156) / 740)
    # Unweighted, the accuracy is 204 / 260, under the target.
    assert found.automation.suggestion.threshold == 0.5


def test_a_threshold_is_not_certified_on_the_strength_of_light_labels():
    rows = [({"expected": "fail", "inclusion": 1}, FLAGGED)] * 200
    rows += [({"expected": "pass", "inclusion": 0.01}, PASSED)] * 8 + [(None, PASSED)] * 792
    certified = result(rows, target_accuracy=0.9).automation.certified
    assert certified.threshold is None
    assert certified.labels_needed > 208


def test_answers_are_weighted_too():
    def rows(count, answer, yes, inclusion):
        item = check("skipped", answers={"r": {"type": "noul", "noul": yes}})
        return [({"answer": answer, "inclusion": inclusion}, item)] * count

    found = result(rows(20, True, 0.9, 0.25) + rows(20, False, 0.6, 1)).answers["r"]
    assert found.accuracy == pytest.approx(0.8)
    assert found.skill == pytest.approx(1 - (0.8 * 0.02 + 0.2 * 0.72) / 0.32)


def test_equal_inclusion_changes_no_figure():
    fair = [("fail", FLAGGED)] * 20 + [("pass", FLAGGED)] * 5 + [("pass", PASSED)] * 70
    rest = [(None, FLAGGED)] * 100 + [(None, PASSED)] * 280
    chosen = [({"expected": label, "inclusion": 0.2}, item) for label, item in fair]
    plain, weighted = (result(rows + rest, target_accuracy=0.8) for rows in (fair, chosen))
    for part in ("failure_detection", "abstention", "automation", "calibration", "estimates"):
        assert getattr(plain, part) == getattr(weighted, part)
    assert plain.population["r"].estimates == weighted.population["r"].estimates


def test_balanced_labels_are_gated_and_shown_under_both_readings(cli):
    outcome, written = gated(cli, BALANCED, "--min-recall", 0.9)
    assert (outcome.code, "verdict, recall is 0.794" in outcome.text) == (2, True)
    assert "--picked-by class" in outcome.text
    readings = written["result"]["readings"]["r"]
    assert readings["byVerdict"]["recall"]["value"] == pytest.approx(324 / (324 + 84))
    assert readings["byClass"]["failureRate"]["value"] == pytest.approx((100 + 200) / 1200)
    either = written["result"]["population"]["r"]["estimates"]["failureRate"]
    assert either["low"] < 0.25 < 408 / 1200 < either["high"]


def test_with_only_flagged_checks_labelled_precision_alone_is_known(cli):
    rows = picked(0)[:200] + [(None, PASSED)] * 800
    outcome, written = gated(cli, rows, "--min-recall", 0.5, "--target-accuracy", 0.5)
    assert outcome.code == 2
    assert "none of the 800 checks that the judge passed has a label" in outcome.text
    assert written["result"]["automation"]["certified"]["threshold"] is None
    assert written["result"]["population"]["r"]["failureRate"] is None
    assert gated(cli, rows, "--min-precision", 0.7)[0].code == 0
    assert gated(cli, rows, "--max-ece", 0.5)[0].code == 2


def test_inclusion_that_does_not_fit_the_run_passes_no_gate(cli):
    outcome, _ = gated(cli, picked(4, 0.26, 0.26), "--min-recall", 0.9)
    assert outcome.code == 2
    assert "`inclusion` does not fit this run" in outcome.text


def test_labels_without_inclusion_are_left_out_beside_those_with_it():
    benchmark = measure(*make([*picked(6, 1, 0.075)[:-30], *[("fail", PASSED)] * 30]))
    assert benchmark.result.failure_detection.recall == pytest.approx(150 / 230)
    assert "left out 30 labels" in benchmark.warnings[0]


def test_unsure_labels_widen_the_failure_rate_to_hold_both_answers():
    rows = [("fail", FLAGGED)] * 18 + [("pass", PASSED)] * 72 + [("review", PASSED)] * 10
    found = result(rows).population["r"].estimates["failureRate"]
    assert (found.value, found.low, found.high) == pytest.approx((0.2, 0.18, 0.28))


def test_repeats_count_once_in_the_population():
    run, labels = make(picked(6, 1, 0.075))
    once = measure(run, labels).result
    run["cases"] += [case | {"repeat": 1} for case in run["cases"]]
    twice = measure(run, labels).result
    assert twice.population == once.population
    assert twice.failure_detection.estimates["recall"].low == pytest.approx(
        once.failure_detection.estimates["recall"].low
    )


def test_a_comparison_uses_the_weights(cli):
    run, labels = make(picked(6, 1, 0.075))
    save(run, labels, "a")
    # B mends 20 false alarms, and raises 6 new ones that stand for 80.
    for index, item in [
        *((i, PASSED) for i in range(150, 170)),
        *((i, FLAGGED) for i in range(250, 256)),
    ]:
        run["cases"][index]["checks"] = [item]
    save(run, labels, "b")
    flags = ("--labels", "a.jsonl", "--max-accuracy-drop", 0.05, "-o", "out.json")
    assert cli("compare", "a.json", "b.json", *flags).code == 1
    paired = json.loads(Path("out.json").read_text())["paired"]
    assert (paired["fixed"], paired["broken"]) == (20, 6)
    assert paired["estimates"]["difference"]["value"] == pytest.approx(-0.06)


def queue(tmp_path, *rows):
    path = tmp_path / "queue.csv"
    path.write_text("\r\n".join(["Case ID;Rubric ID;Expected;Inclusion;revisedFrom", *rows]))
    return read_labels(path)


def test_the_labels_of_an_unfinished_queue_stand_for_its_blank_rows(tmp_path):
    labels = queue(
        tmp_path, "'007;r;Unsure;0,5", "b;r;pass;1", "c;r;fail;20%", "d;r;;0,3", "e;r; ;.3"
    )
    assert [(key[0], x.expected, x.inclusion) for key, x in labels.items()] == [
        ("007", "review", 0.25),
        ("b", "pass", 1),
        ("c", "fail", 0.1),
    ]


def test_passing_over_rows_and_revising_labels_are_warned_of(cli, tmp_path):
    queue(tmp_path, "c0;r;;0.5", "c1;r;pass;0.5;fail", "c2;r;;0.5")
    save(*make([(None, PASSED)] * 6))
    text = cli("benchmark", "run.json", "--labels", "queue.csv").text
    assert "pass over 1 blank row" in text
    assert "1 label changed after the judge's verdict was shown" in text


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a;r;pass;0"], "above 0 and at most 1"),
        (["a;r;pass;12"], "above 0 and at most 1"),
        (["a;r;pass;nan"], "above 0 and at most 1"),
        (["a;r;pass;often"], "above 0 and at most 1"),
        (["a;r;disputed;1"], "reviewers disagree"),
        (["a;r;;0.5"], "labelled yet"),
        (["a;r;pass;0.5", "a;r;pass;0.2"], "Queues can't be joined"),
    ],
)
def test_a_damaged_queue_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        queue(tmp_path, *rows)


def test_thinning_leaves_a_sample_with_equal_chances(tmp_path):
    rows = [f"{i};r;{'fail;1' if i < 40 else 'pass;0.25'}" for i in range(60)]
    kept = [label.expected for label in thinned(queue(tmp_path, *rows)).values()]
    assert (kept.count("fail"), kept.count("pass")) == (10, 20)


def test_the_user_can_say_how_the_labels_were_picked(cli):
    outcome, written = gated(cli, BALANCED, "--min-recall", 0.9, "--picked-by", "class")
    assert (outcome.code, written["warnings"]) == (0, [])
    outcome, written = gated(cli, BALANCED, "--min-recall", 0.9, "--picked-by", "verdict")
    assert (outcome.code, written["warnings"]) == (1, [])
    assert "If picked by verdict (used)" in outcome.text
    outcome, _ = gated(cli, picked(4), "--min-recall", 0.9, "--picked-by", "class")
    assert outcome.code == 2
    assert "the data rule out `--picked-by class`" in outcome.text


def test_a_frozen_benchmark_with_readings_reads_back_whole():
    path = FROZEN / "benchmark-v1-readings.json"
    assert json.loads(msgspec.json.encode(read_benchmark(path))) == json.loads(path.read_text())


def test_with_equal_chances_a_rare_miss_leaves_recall_its_coverage():
    """Exact, over the binomial. Wilson's interval alone holds 0.9955 for 83% of samples."""

    def recall(misses):
        failure = {"expected": "fail", "inclusion": 0.5}
        rows = [(failure, PASSED)] * misses + [(failure, FLAGGED)] * (40 - misses)
        return result(rows).failure_detection.estimates["recall"]

    found = [recall(misses) for misses in range(10)]
    for true in (0.9955, 0.987, 0.975, 0.961, 0.95):
        held = [k for k, estimate in enumerate(found) if holds(estimate, true)]
        assert sum(math.comb(40, k) * (1 - true) ** k * true ** (40 - k) for k in held) > 0.93


@pytest.mark.parametrize("unlabelled", [3, 19])
def test_labelling_only_what_was_flagged_proves_no_recall_in_a_small_run(cli, unlabelled):
    rows = [("fail", FLAGGED)] * 30 + [("pass", FLAGGED)] * 8 + [(None, PASSED)] * unlabelled
    outcome = cli("benchmark", *save(*make(rows)), "--min-recall", 0.9, "--min-precision", 0.5)
    assert (outcome.code, "not a random sample" in outcome.text) == (2, True)
    assert result(rows).failure_detection.recall is None
