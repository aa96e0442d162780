"""`jevsim sample`, and its queues as labels."""

import csv
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import jevsim
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.labelling.queues import editing_queue, read_queue
from tests.evals.benchmark.runs import check, make, save

CASES = 600


@pytest.fixture
def truth(cli):
    """Saves a calibrated judge's run, and gives each case's true label."""
    rng = np.random.default_rng(0)
    chances = rng.beta(0.15, 0.35, CASES).round(2).tolist()
    save(*make([(None, check("fail" if p >= 0.5 else "pass", p)) for p in chances]))
    return {f"c{i}": "fail" if rng.random() < p else "pass" for i, p in enumerate(chances)}


def rows_of(path):
    return read_queue(Path(path)).rows


def fill(path, truth, count=None):
    with editing_queue(Path(path)) as queue:
        for index, row in enumerate(queue.rows[:count]):
            queue.update(index, {"expected": truth[row["caseId"]]})


def failure_rate(path):
    result = jevsim.Run.load("run.json").benchmark(path)
    assert result.warnings == []
    return result.result.population["r"].estimates["failureRate"]


@pytest.mark.parametrize("path", ["q.csv", "q.xlsx", "q.jsonl"])
def test_a_queue_gives_the_true_rate_when_half_done_and_after_another_round(cli, truth, path):
    rate = list(truth.values()).count("fail") / CASES
    assert cli("sample", "run.json", "-n", 100, "-o", path).code == 0
    assert "labelled yet" in cli("benchmark", "run.json", "--labels", path).text
    fill(path, truth, 50)
    first, half = rows_of(path), failure_rate(path)

    assert "It has 250 rows, 200 of them" in cli("sample", "run.json", "-n", 150, "-o", path).text
    both = rows_of(path)
    assert len({row["caseId"] for row in both}) == 250
    for old, new in zip(first, both, strict=False):
        assert float(new["inclusion"]) == pytest.approx(2.5 * float(old["inclusion"]))
        assert new | {"inclusion": ""} == old | {"inclusion": ""}
    assert sum(1 / float(row["inclusion"]) for row in both) == pytest.approx(CASES, rel=0.02)
    fill(path, truth)
    whole = failure_rate(path)
    assert half.low < whole.low < rate < whole.high < half.high

    assert "only 350 checks" in cli("sample", "run.json", "-n", 999, "-o", path).text
    fill(path, truth)
    exact = failure_rate(path)
    assert (exact.low, exact.high) == pytest.approx((rate, rate))


def test_the_seed_decides_the_sample_and_the_order_of_the_run_does_not(cli, truth):
    def drawn(name, seed):
        cli("sample", "run.json", "-n", 30, "--seed", seed, "-o", name)
        return rows_of(name)

    first = drawn("a.csv", 1)
    run = json.loads(Path("run.json").read_text())
    Path("run.json").write_text(json.dumps(run | {"cases": run["cases"][::-1]}))
    assert first == drawn("b.csv", 1) != drawn("c.csv", -2)


def test_the_queue_has_the_text_and_not_the_verdict(cli):
    cli("init")
    cli("run", "--mode", "simulated", "-o", "runs/run.json")
    outcome = cli("sample", "runs/run.json", "-n", 24, "-o", "q.csv")
    assert "not found" not in outcome.text
    lines = Path("dataset.tuning.jsonl").read_text().splitlines()
    cases = {case["id"]: case for case in map(json.loads, lines)}
    with Path("q.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == 24
    for row in rows:
        assert row["output"].lstrip("'") == cases[row["caseId"]].get("output", "")
        assert row["criterion"]
        assert row["expected"] == ""
        assert not {"pass", "fail", "review"} & set(row.values())


def test_a_changed_dataset_is_not_quoted(cli):
    cli("init")
    cli("run", "--mode", "simulated", "-o", "run.json")
    shutil.copy("dataset.tuning.jsonl", "changed.jsonl")
    Path("changed.jsonl").write_text(Path("changed.jsonl").read_text().replace(" the ", " a "))
    outcome = cli("sample", "run.json", "-n", 24, "-o", "q.csv", "--dataset", "changed.jsonl")
    assert (outcome.code, Path("q.csv").exists()) == (3, False)
    assert "has changed since it was judged" in outcome.text


def test_earlier_labels_stand_for_themselves_alone(cli, truth):
    failures = [case for case, label in truth.items() if label == "fail"]
    Path("q.csv").write_text("caseId,rubricId,expected\n" + ",r,fail\n".join([*failures[:100], ""]))
    for _ in range(2):
        assert cli("sample", "run.json", "-n", 60, "-o", "q.csv").code == 0
    assert {float(row["inclusion"]) for row in rows_of("q.csv")[:100]} == {1}
    fill("q.csv", truth)
    found = failure_rate("q.csv")
    assert found.low < len(failures) / CASES < found.high


def test_a_round_from_another_run_is_refused(cli, truth):
    cli("sample", "run.json", "-n", 50, "-o", "q.csv")
    before = Path("q.csv").read_bytes()
    save(*make([(None, check("pass", 0.1))] * CASES))
    outcome = cli("sample", "run.json", "-n", 50, "-o", "q.csv")
    assert (outcome.code, Path("q.csv").read_bytes()) == (3, before)
    assert "do not fit this run" in outcome.text
    Path("other.csv").write_text("caseId,rubricId,expected\nelsewhere,r,pass\n")
    assert "do not fit this run" in cli("sample", "run.json", "-n", 5, "-o", "other.csv").text


def test_a_sheet_that_was_judged_with_a_map_is_quoted_with_it(cli):
    Path("rubrics.json").write_text('[{"id": "tone", "kind": "grounded-values"}]')
    Path("sheet.csv").write_text("Ticket,Reply,input\nT1,It is $5.,Is it $4?\n")
    flags = ("--dataset", "sheet.csv", "--map", "id=Ticket", "--map", "output=Reply")
    cli("run", "--mode", "simulated", "--rubrics", "rubrics.json", "-o", "run.json", *flags)
    assert cli("sample", "run.json", "-n", 1, "-o", "q.csv", *flags).code == 0
    assert rows_of("q.csv")[0]["output"] == "It is $5."


def test_rubrics_share_a_round_and_skipped_checks_are_left_out(cli):
    rows = [(None, check("pass", 0.1))] * 50 + [(None, check("skipped"))] * 50
    save(*make(rows + [(None, check("fail", 0.8, rubricId="s"))] * 200))
    cli("sample", "run.json", "-n", 20, "-o", "q.csv")
    cli("sample", "run.json", "-n", 10, "-o", "q.csv", "--rubric", "s")
    found = sorted((row["rubricId"], float(row["inclusion"])) for row in rows_of("q.csv"))
    assert found == [("r", 0.2)] * 10 + [("s", 0.1)] * 20


def test_the_forecast_is_about_what_the_margin_takes(cli, truth):
    # 1.96² · 0.25 · 1.2 / 0.03² is 1,280.5, which among 600 cases is 408.6.
    assert "at most about 409 labels" in cli("sample", "run.json", "--margin", "3%").text
    run = jevsim.Run.load("run.json")
    run.sample(80, "q.csv")
    assert run.more_labels("q.csv", margin=0.03).failure_rate["r"].needed == 409
    fill("q.csv", truth)
    more = run.more_labels("q.csv", margin=0.03).failure_rate["r"].needed - 80
    text = cli(
        "sample", "run.json", "-o", "q.csv", "--margin", 0.03, "--target-accuracy", 0.93
    ).text
    assert f"label about {more} more" in text
    assert "To certify an accuracy of 93%, label about" in text
    assert run.sample(more, "q.csv").blank == more
    fill("q.csv", truth)
    found = failure_rate("q.csv")
    assert (found.high - found.low) / 2 == pytest.approx(0.03, rel=0.25)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o q.csv", "Give -n"),
        ("-n 5", "Name the queue"),
        ("-n 5 -o run.json", "run.json"),
        ("-n 5 -o q.csv --rubric rr", "Did you mean 'r'"),
        ("--margin 0", "margin is 0"),
    ],
)
def test_bad_usage(cli, truth, flags, message):
    outcome = cli("sample", "run.json", *flags.split())
    assert outcome.code == 3
    assert message in outcome.text


def test_a_seed_keeps_its_rows(cli):
    """Users' queues are drawn again from a seed that they wrote down."""
    chances = [n * 37 % 101 / 100 for n in range(100)]
    save(*make([(None, check("fail" if p >= 0.5 else "pass", p)) for p in chances]))
    for size in (4, 2):
        cli("sample", "run.json", "-n", size, "--seed", 7, "-o", "q.csv")
    assert [(row["caseId"], row["inclusion"]) for row in rows_of("q.csv")] == [
        ("c91", "0.0666757831"),
        ("c24", "0.0609690555"),
        ("c3", "0.0532267916"),
        ("c37", "0.0684315872"),
        ("c67", "0.0685172765"),
        ("c63", "0.0510042354"),
    ]


def test_a_run_with_errors_is_warned_of_and_no_lock_is_left(cli):
    save(*make([(None, check("error"))] * 8 + [(None, check("pass", 0.1))] * 2))
    outcome = cli("sample", "run.json", "-n", 5, "-o", "q.csv")
    assert "8 of the 10 checks ended in an error" in outcome.text
    assert sys.platform == "win32" or not list(Path().glob(".*.lock"))


@pytest.mark.parametrize("path", ["q.csv", "q.jsonl"])
def test_labels_of_another_text_pass_no_gate(cli, path):
    rubrics = [{"id": "r", "kind": "claim-support", "criterion": "Claims match the sources."}]
    cases = [{"id": f"c{n}", "output": f"It is {n}.", "context": ["It is."]} for n in range(9)]
    truth = [{"caseId": case["id"], "rubricId": "r", "expected": "pass"} for case in cases]

    def judged():
        return jevsim.run(cases, rubrics, mode="simulated", truth=truth)

    judged().sample(9, path, cases=cases, rubrics=rubrics)
    fill(path, {case["id"]: "pass" for case in cases})
    assert judged().benchmark(path)
    cases[3]["output"] = "It is something else."
    with pytest.raises(jevsim.JevsimError, match=r"1 of 9 labels is stale.*'c3'"):
        judged().benchmark(path)
    with pytest.raises(jevsim.JevsimError, match="Start a new queue"):
        judged().sample(1, path, cases=cases, rubrics=rubrics)


@pytest.mark.parametrize("cell", [7, "mine", ""])
def test_a_fingerprint_of_another_form_is_the_users_own(cli, cell):
    label = {"expected": "pass", "fingerprint": cell}
    files = save(*make([(label, check("pass", 0.1), {"fingerprint": "f" * 16})]))
    assert cli("benchmark", *files).code == 0


def test_cases_that_came_after_the_draw_are_warned_of(cli, truth):
    cli("sample", "run.json", "-n", 100, "-o", "q.csv")
    fill("q.csv", truth)
    run = json.loads(Path("run.json").read_text())
    later = [case | {"caseId": f"new-{case['caseId']}"} for case in run["cases"]]
    Path("run.json").write_text(json.dumps(run | {"cases": run["cases"] + later}))
    assert "of the run's 1,200 checks" in cli("benchmark", "run.json", "--labels", "q.csv").text


def test_a_round_that_is_not_begun_does_not_make_earlier_labels_a_fair_sample(cli, truth):
    failures = [case for case, label in truth.items() if label == "fail"]
    Path("q.csv").write_text("caseId,rubricId,expected\n" + ",r,fail\n".join([*failures[:100], ""]))
    before = jevsim.Run.load("run.json").benchmark("q.csv")
    cli("sample", "run.json", "-n", 60, "-o", "q.csv")
    after = jevsim.Run.load("run.json").benchmark("q.csv")
    assert (after.result, after.warnings) == (before.result, before.warnings)


def chances_of(path):
    return {key: label.inclusion for key, label in read_labels(Path(path)).items()}


@pytest.mark.parametrize("sizes", [(100, 999), (100, 350, 60)])
def test_rounds_that_make_checks_certain_change_no_weight_until_they_are_begun(cli, truth, sizes):
    for size in sizes:
        cli("sample", "run.json", "-n", size, "-o", "q.csv")
        if size == 100:
            fill("q.csv", truth)
            first = chances_of("q.csv")
        assert chances_of("q.csv") == pytest.approx(first, rel=1e-3)
    assert "1" in {row["inclusion"].removesuffix(".0") for row in rows_of("q.csv")}
    fill("q.csv", truth, 300)
    assert sum(1 / x for x in chances_of("q.csv").values()) == pytest.approx(CASES, rel=0.03)
    assert failure_rate("q.csv")


def test_a_queue_that_was_sorted_and_half_labelled_passes_no_gate(cli, truth):
    cli("sample", "run.json", "-n", 100, "-o", "q.jsonl")
    rows = sorted(rows_of("q.jsonl"), key=lambda row: float(row["inclusion"]))
    run = jevsim.Run.load("run.json")
    labelled = [row | {"expected": truth[row["caseId"]]} for row in rows]
    result = run.benchmark(labelled[:50] + rows[50:], min_recall=0.5)
    assert not result
    assert "as if it had been sorted" in result.warnings[0]
    assert run.benchmark(labelled, min_recall=0.5)
