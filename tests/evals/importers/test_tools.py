import json
from pathlib import Path

import pytest

from jevsim.evals.importers.runs.jevassert_pack import pack_exchanges
from tests.evals.importers.helpers import benchmark, read_json, read_jsonl, write_jsonl

OUT = "-o", "run.json", "--labels-out", "labels.jsonl"
HEADER = {
    "type": "header",
    "bench": "quiz",
    "system": "jev",
    "config": {"model": "jev-latest"},
    "started_at": "2026-09-18T10:00:00Z",
}
PACK = """
version: 1.0
questions:
  urgent: {type: noul, instructions: "Is it urgent?"}
  agrees:
    type: choice
    instructions: Do they agree?
    options: {yes: They do., no: null}
  size:
    type: score
    instructions: How big?
    levels: [small, large]
    level_descriptions: {large: Very big.}
"""
ANSWERS = {
    "urgent": {"type": "noul", "noul": 0.8},
    "agrees": {"type": "choice", "choice": "no", "probabilities": {"no": 0.7, "yes": 0.3}},
    "size": {"type": "score", "score": 0.9, "probabilities": {"0": 0.1, "1": 0.9}},
}


def statuses():
    return [check["status"] for case in read_json("run.json")["cases"] for check in case["checks"]]


@pytest.mark.parametrize("mode", ["live", "fixture"])
def test_a_jeval_run_keeps_its_statuses_and_a_fixture_stays_simulated(cli, mode):
    # Deciding again from these scores would give `fail`.
    check = {
        "rubricId": "r",
        "status": "review",
        "scores": {"acceptable": 0.3, "unacceptable": 0.7},
    }
    request = {"model": "m", "latencyMs": 3, "usage": {"inputTokens": 0}}
    source = {
        "runId": "theirs",
        "mode": mode,
        "simulated": False,
        "provider": {"id": "gateway"},
        "provenance": "nightly",
        "cases": [{"caseId": "a", "checks": [check], "request": request}],
    }
    Path("jeval.json").write_text(json.dumps(source))
    outcome = cli("import", "jeval", "jeval.json", *OUT)
    assert "no labels" in outcome.err
    run = read_json("run.json")
    assert (run["runId"], run["provider"]["id"]) == ("theirs", "gateway")
    assert run["cases"][0]["checks"] == [check]
    assert run["provenance"] == {
        "importedFrom": "jeval",
        "source": "jeval.json",
        "original": "nightly",
    }
    simulated = mode == "fixture"
    assert run["simulated"] == ("SIMULATED" in outcome.out) == simulated
    assert run["cases"][0]["request"]["latencyMs"] == (None if simulated else 3)
    assert (run["summary"]["usage"] is None) == simulated


def test_a_jevals_log_in_any_order(cli):
    def row(item, epoch, noul, **rest):
        output = {"type": "noul", "noul": noul}
        return {"item_id": item, "epoch": epoch, "target": 1, "output": output} | rest

    measured = {"seconds": 0.25, "usage": {"input": 9, "output": 1}, "cost_usd": 0.5, "model": "j"}
    rows = [
        row(10, 0, 1.2),
        row(2, 1, 0.4),
        row(2, 0, 0.9, **measured),
        row(10, 1, 0.9, refusal=True),
    ]
    cli("import", "jevals", write_jsonl("log.jsonl", [HEADER, *rows]), *OUT)
    run = read_json("run.json")
    assert statuses() == ["skipped", "skipped", "error", "error"]
    assert run["provider"] == {"id": "jev", "model": "j", "requestedModel": "jev-latest"}
    assert (run["createdAt"], run["cost"]) == (HEADER["started_at"], {"estimatedUsd": 0.5})
    assert (run["summary"]["latencyMs"]["count"], run["summary"]["latencyMs"]["p50"]) == (1, 250)
    answers = benchmark(cli, "run.json", "labels.jsonl")["answers"]["quiz"]
    assert (answers["accuracy"], answers["flipRate"]) == (0.5, 1)
    cli("import", "jevals", write_jsonl("log.jsonl", [HEADER, *reversed(rows)]), *OUT)
    assert read_json("run.json") == run


def test_a_jevals_choice_needs_its_options_for_labels(cli):
    write_jsonl("log.jsonl", [HEADER, {"item_id": "a", "target": 0, "output": ANSWERS["agrees"]}])
    assert "--options" in cli("import", "jevals", "log.jsonl", *OUT).out
    assert not Path("labels.jsonl").exists()
    cli("import", "jevals", "log.jsonl", *OUT, "--options", "yes, no")
    assert read_jsonl("labels.jsonl")[0]["answer"] == "yes"


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"item_id": 1}], 'no line has "type": "header"'),
        ([HEADER], "no results"),
        ([HEADER, {"item_id": 1}, {"item_id": 1}], "line 3: epoch 0 of item '1' is also on line 2"),
        ([HEADER, {"item_id": 1, "target": 2, "output": ANSWERS["size"]}], "line 2: the target 2"),
    ],
)
def test_a_bad_log_gets_a_message(cli, records, message):
    outcome = cli("import", "jevals", write_jsonl("log.jsonl", records), *OUT)
    assert outcome.code == 3
    assert message in outcome.text


def pack(model="jev-1", **expect):
    expect = {"urgent": True, "agrees": "no", "size": "large"} | expect
    cases = [{"id": id_, "state": {"text": id_}, "expect": expect} for id_ in "ab"]
    write_jsonl("pack/cases.jsonl", cases)
    predictions = [
        {"case_id": "a", "model": model, "latency_ms": 12.5, "answers": ANSWERS, "error": None},
        {"case_id": "b", "answers": None, "error": "timed out"},
    ]
    write_jsonl("pack/predictions.jsonl", predictions)
    Path("pack/pack.yaml").write_text(PACK)
    return Path("pack")


def test_a_pack_becomes_a_run_with_labels(cli):
    assert cli("import", "jevassert", pack(), *OUT).code == 0
    assert statuses() == ["skipped"] * 3 + ["error"] * 3
    assert [label["answer"] for label in read_jsonl("labels.jsonl")[:3]] == [True, "no", 1]


def test_predictions_that_our_simulator_gave_stay_simulated(cli):
    cli("import", "jevassert", pack("jevsim-simulated"), *OUT)
    run = read_json("run.json")
    assert run["simulated"]
    assert run["cases"][0]["request"]["latencyMs"] is run["summary"]["latencyMs"] is None


def test_a_pack_gives_whole_exchanges(cli):
    ((request, response, latency),) = pack_exchanges(pack())
    assert request == {
        "model": "jev-latest",
        "state": {"text": "a"},
        "questions": {
            "urgent": {"type": "noul", "instructions": "Is it urgent?"},
            "agrees": {
                "type": "choice",
                "instructions": "Do they agree?",
                "criteria": {"yes": "They do.", "no": None},
            },
            "size": {
                "type": "score",
                "instructions": "How big?",
                "criteria": ["small", "Very big."],
            },
        },
    }
    assert (response["model"], response["answers"], latency) == ("jev-1", ANSWERS, 12.5)


def test_a_bad_pack_gets_a_message(cli):
    assert "no pack.yaml" in cli("import", "jevassert", ".", *OUT).err
    assert "Did you mean 'large'?" in cli("import", "jevassert", pack(size="larg"), *OUT).err
    assert "no question 'sise'" in cli("import", "jevassert", pack(sise="large"), *OUT).err
    Path("pack/pack.yaml").write_text("questions:\n  a: b: c\n")
    assert "pack.yaml, line 2: not valid YAML" in cli("import", "jevassert", "pack", *OUT).err


@pytest.mark.parametrize(
    ("source", "right", "total"),
    [
        ("demo-triage", 28, 30),
        ("demo-triage/predictions-run2.jsonl", 28, 30),
        ("demo-triage/predictions-shuffled.jsonl", 28, 30),
        ("demo-relevance", 15, 16),
    ],
)
def test_real_packs_give_their_published_counts(cli, shared, source, right, total):
    cli("import", "jevassert", shared / "jevassert" / source, *OUT)
    answers = benchmark(cli, "run.json", "labels.jsonl")["answers"].values()
    assert sum(round(a["accuracy"] * a["sample"]) for a in answers) == right
    assert sum(a["sample"] for a in answers) == total


def test_several_files_of_predictions_are_repeats(cli):
    twice = ["--predictions", "pack/predictions.jsonl"] * 2
    cli("import", "jevassert", pack(), *OUT, *twice)
    assert [case.get("repeat", 0) for case in read_json("run.json")["cases"]] == [0, 0, 1, 1]


def test_empty_predictions_are_named_even_beside_full_ones(cli):
    folder = pack()
    Path("pack/empty.jsonl").write_text("\n")
    both = "--predictions", "pack/predictions.jsonl", "--predictions", "pack/empty.jsonl"
    for source in (["pack/empty.jsonl"], [folder, *both]):
        outcome = cli("import", "jevassert", *source, *OUT)
        assert (outcome.code, "empty.jsonl: holds no predictions" in outcome.err) == (3, True)
