"""The simulated mode of `jevsim run`, the bundled example and `init`."""

import json
from pathlib import Path

import pytest

from jevsim.core.bundled import FIXTURES
from jevsim.evals.rubrics.catalogue import KINDS
from tests.project import (
    POLITE,
    SUPPORT,
    case,
    read_json,
    read_lines,
    run_args,
    statuses,
    write_lines,
    write_project,
)

BY_SENTENCE = SUPPORT | {"params": {"granularity": "sentence", "uncoveredIs": "fail"}}


def label(number, expected, rubric="support"):
    return {"caseId": f"c{number}", "rubricId": rubric, "expected": expected}


def checks():
    return [check for result in read_json()["cases"] for check in result["checks"]]


def test_with_no_arguments_the_example_runs_and_shows_its_benchmark(cli):
    outcome = cli("run", "--mode", "simulated")
    assert (outcome.code, outcome.err) == (0, "")
    for part in ("SIMULATED", "not measured", "recall", "synthetic"):
        assert part.lower() in outcome.text.lower()
    (path,) = Path("runs").iterdir()
    assert {rubric["kind"] for rubric in read_json(path)["rubrics"]} == set(KINDS)


def test_init_gives_a_project_that_runs_and_never_overwrites(cli):
    assert cli("init").code == 0
    assert cli("run", "--mode", "simulated").code == 0
    assert Path("cassette.jsonl").read_bytes() == b""
    Path("rubrics.json").write_text("mine")
    Path("jevsim.toml").unlink()
    assert cli("init").code == 3
    assert (Path("rubrics.json").read_text(), Path("jevsim.toml").exists()) == ("mine", False)


def test_nothing_is_measured_even_with_a_price(cli):
    write_project(5)
    Path("jevsim.toml").write_text("[pricing]\ninputPerMillionTokensUsd = 1")
    assert cli(*run_args("simulated")).out.count("not measured") == 3
    run = read_json()
    assert (run["simulated"], run["provider"]["model"]) == (True, "jevsim-simulated")
    unmeasured = [
        run["cost"],
        run["createdAt"],
        run["summary"]["latencyMs"],
        run["summary"]["usage"],
    ]
    unmeasured += [c["request"][field] for c in run["cases"] for field in ("latencyMs", "usage")]
    assert unmeasured == [None] * 14


def test_an_answer_depends_on_the_seed_and_not_on_its_neighbours(cli):
    def answers(cases, rubrics, *flags):
        write_project(cases, rubrics)
        cli(*run_args("simulated", *flags))
        return {c["caseId"]: c["answers"] for c in checks() if c["rubricId"] == "support"}

    together = answers(20, [SUPPORT], "--seed", 7)
    assert answers(map(case, reversed(range(20))), [POLITE, SUPPORT], "--seed", 7) == together
    assert answers([case(13)], [SUPPORT], "--seed", 7) == {"c13": together["c13"]}
    assert answers(20, [SUPPORT], "--seed", 8) != together


def test_a_perfect_judge_repeats_its_labels_and_the_base_rate_is_the_whole_files(cli):
    write_project(10)
    expected = ["fail", "pass", "review", "fail", *["pass"] * 6]
    write_lines("labels.jsonl", [label(n, value) for n, value in enumerate(expected)])
    cli(*run_args("simulated", "--truth", "labels.jsonl", "--accuracy", 1, "--limit", 4))
    assert statuses() == expected[:4]
    truth = read_json()["settings"]["simulation"]["truth"]
    assert truth["baseRates"]["support"]["cases"] == {"pass": 0.7, "fail": 0.2, "review": 0.1}
    assert (truth["labels"], truth["labelledChecks"]) == ("labels.jsonl", 4)


def test_truth_out_is_what_a_perfect_judge_decides_for_every_kind(cli):
    example = FIXTURES / "example"
    files = ("--dataset", example / "dataset.tuning.jsonl", "--rubrics", example / "rubrics.json")
    flags = ("--accuracy", 1, "--base-rate", 0.5, "--truth-out", "truth.jsonl", "-o", "run.json")
    assert cli("run", "--mode", "simulated", *files, *flags).code == 0
    decided = {(c["caseId"], c["rubricId"]): c["status"] for c in checks()}
    decided |= {
        (c["caseId"], f"{c['rubricId']}#{part['id']}"): part["status"]
        for c in checks()
        for part in c.get("parts", ())
        if part["id"].startswith("s")
    }
    labels = read_lines("truth.jsonl")
    assert {(x["caseId"], x["rubricId"]): x["expected"] for x in labels} == decided
    assert {x["source"] for x in labels} == {"synthetic"}


def test_a_perfect_judge_reproduces_the_examples_labels_for_every_kind(cli):
    cli("init")
    cli("run", "--mode", "simulated", "--accuracy", 1, "-o", "run.json")
    decided = {(c["caseId"], c["rubricId"]): c["status"] for c in checks()}
    labels = [x for x in read_lines("labels.tuning.jsonl") if "#" not in x["rubricId"]]
    assert [decided[x["caseId"], x["rubricId"]] for x in labels] == [x["expected"] for x in labels]


def test_a_failing_case_has_a_failing_sentence_and_a_sentence_label_is_obeyed(cli):
    text = "It opens at nine. It shuts at five. It sells maps."
    write_project([case(n, output=text) for n in range(41)], [BY_SENTENCE])
    labels = [label(n, "fail" if n % 2 else "pass") for n in range(40)]
    labels += [
        label(40, value, f"support#s{n}") for n, value in enumerate(["pass", "fail", "pass"], 1)
    ]
    write_lines("labels.jsonl", labels)
    cli(*run_args("simulated", "--truth", "labels.jsonl", "--accuracy", 1))
    assert statuses() == ["pass", "fail"] * 20 + ["fail"]
    assert [part["status"] for part in checks()[-1]["parts"]] == ["pass", "fail", "pass"]


@pytest.mark.parametrize(
    ("question", "answers", "choices"),
    [
        ({"type": "noul", "instructions": "Is it?"}, [True, "no"], ["true", "false"]),
        ({"type": "choice", "criteria": {"a": None, "b": None}}, ["b", "A"], ["b", "a"]),
        ({"type": "score", "criteria": ["low", "mid", "high"]}, [0, "mid"], ["0", "1"]),
    ],
)
def test_answer_labels_are_the_truth_of_a_question(cli, question, answers, choices):
    write_project(2, [{"id": "q", "kind": "question", "question": question}])
    labels = [{"caseId": f"c{n}", "rubricId": "q", "answer": a} for n, a in enumerate(answers)]
    write_lines("labels.jsonl", labels)
    cli(*run_args("simulated", "--truth", "labels.jsonl", "--accuracy", 1))
    assert [check["answers"]["q"]["choice"] for check in checks()] == choices


def test_a_trait_can_be_set_for_one_rubric(cli):
    write_project(30, [SUPPORT, POLITE])
    cli(*run_args("simulated", "--accuracy", 1, "--abstention", "polite=1"))
    assert set(statuses()[1::2]) == {"review"}
    assert "review" not in statuses()[0::2]
    assert "Did you mean 'polite'?" in cli(*run_args("simulated", "--bias", "polit=1")).out


@pytest.mark.parametrize("value", ["1.5", "nan", "high", "0.2"])
def test_an_impossible_accuracy_is_refused(cli, value):
    write_project(1)
    outcome = cli(*run_args("simulated", "--accuracy", value))
    assert outcome.code == 3
    assert value in outcome.err


def test_labels_for_other_rubrics_are_refused_as_truth(cli):
    write_project(1)
    write_lines("labels.jsonl", [label(0, "fail", "other")])
    outcome = cli(*run_args("simulated", "--truth", "labels.jsonl"))
    assert outcome.code == 3
    assert "rubricId" in outcome.err


def test_a_jeval_folder_runs_unchanged(cli):
    write_project(3)
    pinned = {
        "*": {"support": {"probabilities": {"supported": 0.9, "not_covered": 0.1}}},
        "c1": {"support": {"probabilities": {"contradicted": 1}, "confidence": 0.8}},
    }
    Path("fixtures.json").write_text(json.dumps({"cases": pinned}))
    config = {
        "$schema": "./schema.json",
        "dataset": "./cases.jsonl",
        "rubrics": "./rubrics.json",
        "output": "./reports",
        "provider": {"mode": "fixture", "fixtures": "./fixtures.json", "strictFixtures": True},
        "thresholds": {"pass": 0.75, "fail": 0.5},
        "digest": False,
        "provenance": {"app": "shop"},
        "ci": {"maxFailures": 1, "allowSimulated": True},
    }
    Path("jeval.config.json").write_text(json.dumps(config))
    assert cli("run", "--ci").code == 0
    (path,) = Path("reports").iterdir()
    assert statuses(path) == ["pass", "fail", "pass"]
    assert read_json(path)["cases"][1]["checks"][0]["answers"]["support"]["confidence"] == 0.8
    write_project(1, [SUPPORT, POLITE])
    assert (cli("run", "-o", "run.json").code, statuses()) == (2, ["pass", "error"])
