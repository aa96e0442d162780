import json
import random
import tomllib
from pathlib import Path

import msgspec
import pytest

from jevsim.evals.benchmark.format import read_benchmark
from jevsim.evals.rubrics.checks import Scores, Thresholds
from jevsim.evals.run.config import read_config
from tests.evals.benchmark.runs import check, make, measure, result, save
from tests.paths import FROZEN

GOOD = [("fail", check("fail", 0.9))] * 30 + [("pass", check("pass", 0.1))] * 70


def test_abstentions_and_errors_are_not_wrong_answers():
    statuses = ["pass"] * 6 + ["fail", "review", "error", "error"]
    found = result([("pass", check(status)) for status in statuses])
    assert found.failure_detection.accuracy == 6 / 7
    assert (found.abstention.review, found.execution_errors) == (1, 2)


def test_undecidable_and_unmatched_labels_are_counted_apart():
    rows = [("review", check(status)) for status in ("skipped", "pass", "error", "review")]
    run, labels = make([*rows, (None, check("pass"))])
    found = measure(run, [*labels, {"caseId": "x", "rubricId": "r", "expected": "pass"}]).result
    assert (found.undecidable.agree, found.undecidable.agreement_rate) == (2, 0.5)
    assert (found.labels_without_prediction, found.predictions_without_label) == (1, 1)
    assert (found.binary_label_count, found.label_sources) == (0, {"synthetic": 4})


def test_order_has_no_say():
    rng, rows = random.Random(0), []
    for index in range(240):
        label, mass = ("fail", "pass")[index // 3 % 2], rng.choice([0.1, 0.5, 0.7])
        case = {"caseId": f"c{index // 3}", "repeat": index % 3}
        rows.append((label, check("fail" if mass > 0.5 else "pass", mass), case))
    before = result(rows, target_accuracy=0.5)
    rng.shuffle(rows)
    assert result(rows, target_accuracy=0.5) == before


def test_float_error_does_not_move_a_check_off_a_threshold():
    rows = [("fail", check("fail", mass)) for mass in (0.35 + 0.3, 0.7)]
    decided = {point.threshold: point.decided for point in result(rows).automation.points}
    assert (decided[0.65], decided[0.7], decided[0.75]) == (2, 1, 0)


def test_confidence_is_no_probability():
    answer = {"type": "choice", "confidence": 0.6, "probabilities": {"a": 0.8, "b": 0.2}}
    item = check("skipped", answers={"r": answer})
    answers = result([({"answer": option}, item) for option in "aaaab" * 20]).answers["r"]
    assert (answers.expected_calibration_error, answers.matrix) == (
        0,
        {"a": {"a": 80}, "b": {"a": 20}},
    )


def test_calibration_takes_twenty_checks():
    assert "has 19" in result(GOOD[:19]).calibration.reason
    assert result(GOOD[:20]).calibration.expected_calibration_error == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"score": 0.4}, "weighted score"),
        ({"questionKeys": ["r", "r.r2"]}, "two readers"),
        ({"questionKeys": ["r.claim"]}, "tool events"),
    ],
)
def test_what_is_no_probability_gets_no_ece(fields, reason):
    calibration = result([(label, item | fields) for label, item in GOOD]).calibration
    assert not calibration.computed
    assert reason in calibration.reason


def test_sentences_are_benchmarked_apart_from_cases():
    parts = [check("pass", 0.1, id="s1"), check("fail", 0.9, id="s2", text="Wrong.")]
    run, labels = make([("pass", check("fail", 0.9, parts=parts))] * 20)
    of_parts = [label | {"rubricId": f"r#s{n}"} for label in labels for n in (1, 2)]
    found = measure(run, labels + of_parts).result
    assert (found.sample_count, found.sentences.sample_count) == (20, 40)
    assert "worst of several sentences" in found.calibration.reason
    assert found.sentences.calibration.expected_calibration_error == pytest.approx(0.5)
    assert [part.text for part in found.disagreements[0].parts] == ["Wrong."]
    assert measure(run, of_parts).result.level == "sentence"


def test_jevals_own_ece_is_given_where_it_differs():
    answers = {"r": {"probabilities": {"supported": 0.1, "contradicted": 0.3, "not_covered": 0.6}}}
    calibration = result([("fail", check("fail", 0.9, answers=answers))] * 20).calibration
    assert (calibration.expected_calibration_error, calibration.jeval_ece) == (0.1, 0.7)
    assert result(GOOD).calibration.jeval_ece is None


def test_the_corrected_rate():
    counts = {
        ("pass", "pass"): 90,
        ("pass", "fail"): 10,
        ("fail", "fail"): 70,
        ("fail", "pass"): 30,
    }
    counts |= {(None, "pass"): 800, (None, "fail"): 200}
    rows = [(label, check(status)) for (label, status), n in counts.items() for _ in range(n)]
    assert 1 - result(rows).corrected["r"].failure_rate == pytest.approx(0.833, abs=5e-4)


def test_slices(cli):
    rows = [(*row, {"metadata": {"task": row[0]}}) for row in GOOD]
    slices = result(rows, by=["task"]).slices
    assert [(s.value, s.sample_count, s.estimates["recall"].value) for s in slices] == [
        ("fail", 30, 1),
        ("pass", 70, None),
    ]
    assert "Did you mean 'task'" in cli("benchmark", *save(*make(rows)), "--by", "tsak").text


@pytest.mark.parametrize("status", ["pass", "review"])
def test_a_rate_of_nothing_is_null_and_passes_no_gate(cli, status):
    files = save(*make([("fail", check(status))] * 5))
    outcome = cli("benchmark", *files, "--min-precision", 0, "--out", "b.json")
    detection = json.loads(Path("b.json").read_text())["result"]["failureDetection"]
    assert (outcome.code, detection["precision"]) == (2, None)
    assert detection["estimates"]["precision"]["reason"]
    assert "Failure precision n/a" in outcome.text


def test_gates_clear_float_error_and_show_a_near_miss(cli):
    files = save(*make([("fail", check("fail"))] * 93 + [("fail", check("pass"))] * 7))
    assert cli("benchmark", *files, "--min-recall", 0.93).code == 0
    files = save(*make([("fail", check("fail"))] * 47 + [("fail", check("pass"))] * 12))
    outcome = cli("benchmark", *files, "--min-recall", 0.8)
    assert (outcome.code, "recall is 0.797" in outcome.text) == (1, True)
    assert "recall is 0.7966;" in cli("benchmark", *files, "--min-recall", 0.797).text


def test_missing_cases_pass_no_gate_or_comparison(cli):
    run, labels = make(GOOD * 3)
    save(run, labels, "whole")
    files = save(run | {"cases": run["cases"][:5]}, labels)
    outcome = cli("benchmark", *files, "--min-recall", 0.5)
    assert (outcome.code, "295 labels without a prediction" in outcome.text) == (2, True)
    assert cli("compare", "whole.json", "run.json").code == 2
    assert cli("compare", "run.json", "whole.json", "--max-flip-rate", 1).code == 2


def test_no_threshold_meets_the_target(cli):
    files = save(*make([("pass", check("fail", 0.99)), ("fail", check("fail", 0.99))] * 20))
    text = cli("benchmark", *files, "--target-accuracy", 0.9).text
    assert "Suggested: none" in text
    assert "[thresholds]" not in text


def test_a_setting_of_one_half_is_valid_and_gives_the_curve(cli):
    rows = [*GOOD, ("fail", check("fail", 0.5)), ("pass", check("review", 0.49))]
    out = cli("benchmark", *save(*make(rows)), "--target-accuracy", 0.9).out
    setting = "\n".join(out[out.index("[thresholds]") :].splitlines()[:3])
    assert tomllib.loads(setting) == {"thresholds": {"pass": 0.5, "fail": 0.5}}
    Path("jevsim.toml").write_text(setting)
    thresholds = read_config(Path("jevsim.toml")).thresholds.over(Thresholds())
    assert all(thresholds.status(Scores(**item["scores"])) == label for label, item in rows)
    point = result(rows).automation.points[0]
    assert (point.decided, point.accuracy) == (102, 1)


def test_a_rubrics_own_thresholds_are_pointed_out():
    rows = [(label, item | {"thresholds": {"pass": 0.8, "fail": 0.8}}) for label, item in GOOD]
    run, labels = make(rows, thresholds={"pass": 0.75, "fail": 0.5})
    [caveat] = measure(run, labels, target_accuracy=0.9).result.automation.caveats
    assert "override" in caveat


def test_tuned_on_picks_there_and_reports_here(cli):
    save(*make([(*row, {"fingerprint": "same"}) for row in GOOD], "t"), "tuning")
    flags = (
        "--target-accuracy",
        0.9,
        "--tuned-on",
        "tuning.json",
        "--tuned-labels",
        "tuning.jsonl",
    )
    held_out = make(GOOD + [("pass", check("fail", 0.6))] * 50, dataset={"path": "held-out.jsonl"})
    text = cli("benchmark", *save(*held_out), *flags).text
    assert "Suggested: 0.50" in text
    assert "misses the target" in text
    assert "Warning" not in text
    assert "picked on a held-out split" in cli("benchmark", *save(*held_out), *flags[:2]).text
    for run in (make(GOOD, "t"), make([(*GOOD[0], {"fingerprint": "same"})])):
        outcome = cli("benchmark", *save(*run), *flags)
        assert (outcome.code, "the two runs share" in outcome.text) == (3, True)


@pytest.mark.parametrize("given", [True, False])
def test_a_simulated_run_is_marked_and_unmeasured(cli, given):
    rows = [(label, item | {"truth": label if given else "pass"}) for label, item in GOOD]
    run, labels = make(rows, simulated=True, summary={"latencyMs": {"p50": 1, "p95": 2}})
    outcome = cli("benchmark", *save(run, labels), "--out", "b.json", "--min-recall", 0)
    assert (outcome.code, "SIMULATED" in outcome.text) == (2, True)
    assert "Latency: not measured. Tokens: not measured. Cost: not measured." in outcome.text
    assert ("--truth" in outcome.text) != given
    assert read_benchmark(Path("b.json")).result.latency_ms is None


def test_the_file_repeats_and_holds_no_absolute_path(cli, tmp_path):
    save(*make(GOOD))
    for name in "ab":
        cli("benchmark", "run.json", "--labels", tmp_path / "run.jsonl", "--out", name)
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert read_benchmark(Path("a")).labels_path == "run.jsonl"


def test_escapes_in_a_case_stay_text(cli):
    files = save(*make([("pass", check("fail", 0.9))], "\x1b[31m[bold]<script>"))
    assert "\\x1b[31m[bold]<script>0" in cli("benchmark", *files).out


def test_bad_input_is_named(cli):
    run, labels = make(GOOD)
    clash = [*labels, labels[0] | {"expected": "pass"}]
    text = cli("benchmark", *save(run, clash)).text
    assert "line 101" in text
    assert "line 1." in text
    assert "twice" in cli("benchmark", *save(run | {"cases": run["cases"] * 2}, labels)).text
    assert "no label matches" in cli("benchmark", *save(run | {"cases": []}, labels)).text
    assert "not probabilities" in cli("benchmark", *save(*make([("pass", check("pass", 90))]))).text
    assert cli("benchmark", *save(run, labels), "--target-accuracy", "nan").code == 3
    assert cli("benchmark", *save(run, labels), "--out", "run.jsonl").code == 3


def test_the_frozen_benchmark_reads_back_whole():
    path = FROZEN / "benchmark-v1.json"
    assert json.loads(msgspec.json.encode(read_benchmark(path))) == json.loads(path.read_text())


@pytest.mark.parametrize("command", ["benchmark", "report"])
def test_both_commands_explain_a_lone_tuning_flag(cli, command):
    given = command, *save(*make(GOOD)), "-o", "out"
    assert "so it needs --target-accuracy" in cli(*given, "--tuned-on", "other.json").text
    assert "needs --tuned-on, the run" in cli(*given, "--tuned-labels", "other.jsonl").text


@pytest.mark.parametrize("name", ["benchmark-v1.json", "benchmark-v1-readings.json"])
def test_a_stored_benchmark_has_a_page(cli, name):
    assert cli("report", FROZEN / name, "-o", "page.html").code == 0
