"""Files of our own, in the shapes that other tools really write."""

import json
from pathlib import Path

import pytest

from jevsim.evals.importers.runs.jevassert_pack import pack_exchanges
from tests.evals.importers.helpers import benchmark, read_json, write_jsonl

COST = {"estimated": True, "currency": "USD", "amount": 0.0123, "rateAsOf": "2026-09-01"}


def write_jeval_run(mode="live"):
    check = {
        "rubricId": "r",
        "status": "fail",
        "rule": "params.uncoveredIs=fail",
        "evidence": {"contextIds": ["faq"]},
        "answers": {"r": {"choice": "no", "probabilities": {"no": 1}}},
        "parts": [{"id": "s1", "status": "pass"}, {"id": "s2", "status": "fail", "outcome": "no"}],
    }
    request = {"model": "m", "latencyMs": 3, "requestId": "req-1"}
    run = {
        "mode": mode,
        "simulated": False,
        "dataset": {"caseCount": 1, "provenance": "Written for this test."},
        "summary": {"caseCount": 1, "criticalFailures": 1},
        "cases": [{"caseId": "a", "startedAt": "then", "checks": [check], "request": request}],
        "cost": COST,
        "labels": {"commit": "abc"},
    }
    Path("jeval.json").write_text(json.dumps(run))
    write_jsonl("labels.jsonl", [{"caseId": "a", "rubricId": "r", "expected": "fail"}])


def test_an_imported_jeval_run_keeps_every_field(cli):
    write_jeval_run()
    cli("import", "jeval", "jeval.json", "-o", "run.json")
    run = read_json("run.json")
    assert run["provenance"]["extra"] == {
        "dataset": {"provenance": "Written for this test."},
        "summary": {"criticalFailures": 1},
        "labels": {"commit": "abc"},
    }
    (case,) = run["cases"]
    assert case["extra"] == {"startedAt": "then", "request": {"requestId": "req-1"}}
    assert case["checks"][0]["extra"] == {
        "rule": "params.uncoveredIs=fail",
        "evidence": {"contextIds": ["faq"]},
        "parts": [{}, {"outcome": "no"}],
    }
    cli("import", "jeval", "run.json", "-o", "again.json")
    assert read_json("again.json")["cases"] == run["cases"]


@pytest.mark.parametrize("name", ["jeval.json", "run.json"])
@pytest.mark.parametrize("mode", ["live", "fixture"])
def test_a_jeval_run_has_its_cost_unless_simulated(cli, name, mode):
    write_jeval_run(mode)
    cli("import", "jeval", "jeval.json", "-o", "run.json")
    cost = benchmark(cli, name, "labels.jsonl")["cost"]
    assert cost == (COST | {"estimatedUsd": 0.0123} if mode == "live" else None)


def test_a_jevals_log_whose_answers_list_only_their_likeliest_options(cli):
    stated = [
        {"plum": 0.6, "pear": 0.15},
        {"fig": 0.9, "plum": 0.1},
        {"lime": 0.5, "fig": 0.3},
        {"lime": 0.7, "fig": 0.3},
    ]
    rows = [
        {"item_id": n, "target": target, "output": {"type": "choice", "probabilities": shares}}
        for n, (target, shares) in enumerate(zip([0, 2, 3, 4], stated, strict=True))
    ]
    write_jsonl("log.jsonl", [{"type": "header", "bench": "fruit"}, *rows])
    labelled = "--options", "plum,pear,fig,lime,date", "--labels-out", "labels.jsonl"
    for flags in ((), labelled):
        outcome = cli("import", "jevals", "log.jsonl", "-o", "run.json", *flags)
        assert "Rescaled 2 answers" in outcome.out
        checks = [case["checks"][0] for case in read_json("run.json")["cases"]]
        assert [check["outcome"] for check in checks] == ["plum", "fig", "lime", "lime"]
        assert checks[0]["answers"]["fruit"]["probabilities"]["plum"] == 0.8
    assert benchmark(cli, "run.json", "labels.jsonl")["answers"]["fruit"]["accuracy"] == 0.75


@pytest.mark.parametrize(
    ("tested", "flag", "models"),
    [
        ("jev-1.2.0", None, ["jev-latest", "jev-1.2.0"]),
        ("null", None, ["jev-latest"]),
        ("jev-1.1.0", None, ["jev-latest"]),
        ("jev-1.2.0", "jev-preview", ["jev-preview"]),
    ],
)
def test_a_pinned_pack_replays_under_its_own_model_too(cli, tested, flag, models):
    write_jsonl("pack/cases.jsonl", [{"id": "a", "state": {"text": "Help!"}}])
    answers = {"urgent": {"type": "noul", "noul": 0.8}}
    write_jsonl(
        "pack/predictions.jsonl", [{"case_id": "a", "model": "jev-1.2.0", "answers": answers}]
    )
    Path("pack/pack.yaml").write_text(
        f"tested: {tested}\nquestions:\n  urgent: {{type: noul, instructions: Urgent}}\n"
    )
    assert [call.request["model"] for call in pack_exchanges(Path("pack"), flag)] == models
    cli("cassette", "import", "pack", "-o", "tape.jsonl", *(["--model", flag] if flag else []))
    write_jsonl("cases.jsonl", [{"id": "a", "state": {"text": "Help!"}}])
    question = {"type": "noul", "instructions": "Urgent"}
    write_jsonl("rubrics.jsonl", [{"id": "urgent", "kind": "question", "question": question}])
    files = "--dataset", "cases.jsonl", "--rubrics", "rubrics.jsonl", "--cassette", "tape.jsonl"
    for model in models:
        assert cli("run", "--mode", "replay", *files, "--model", model).code == 0
