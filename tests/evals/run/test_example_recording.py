"""The true recording in cassettes/: complete, offline, and never taken for Jev's."""

import json
from pathlib import Path

import pytest

from jevsim.core.bundled import CASSETTES, FIXTURES

JUDGE = "facebook/bart-large-mnli"
WRITER = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASSETTE = CASSETTES / "example.jsonl"
SPLITS = ("tuning", "holdout")


def exchanges():
    return [json.loads(line) for line in CASSETTE.read_bytes().splitlines()]


def replay(cli, split, *flags):
    dataset = FIXTURES / "example" / f"dataset.{split}.jsonl"
    config = ("--config", CASSETTES / "example.toml", "--dataset", dataset)
    outcome = cli("run", "--mode", "replay", *config, "-o", f"{split}.json", *flags)
    return outcome, json.loads(Path(f"{split}.json").read_bytes())


def checks_of(run):
    return [check for case in run["cases"] for check in case["checks"]]


@pytest.mark.parametrize("split", SPLITS)
def test_each_split_replays_without_a_miss_or_a_key(cli, split):
    outcome, run = replay(cli, split)
    assert outcome.code == 0, f"Has wording changed? See cassettes/README.md.\n{outcome.text}"
    assert len(run["cases"]) == 30
    assert {"pass", "fail"} <= {check["status"] for check in checks_of(run)}
    assert "error" not in {check["status"] for check in checks_of(run)}


def test_a_bare_replay_names_the_model_that_answered_and_never_jev(cli):
    outcome = cli("run", "--mode", "replay", "-o", "run.json")
    run = json.loads(Path("run.json").read_bytes())
    assert outcome.code == 0
    assert f"answered by {JUDGE}" in outcome.text
    assert "Jev" not in outcome.text
    assert "jev-latest" not in outcome.text + json.dumps(run)
    assert (run["provider"]["model"], run["provider"]["requestedModel"]) == (JUDGE, JUDGE)


def test_a_request_for_jev_is_a_miss(cli):
    outcome, run = replay(cli, "holdout", "--model", "jev-latest")
    asked = [check for check in checks_of(run) if check["rubricId"] == "claim-support"]
    assert outcome.code == 2
    assert {check["status"] for check in asked} == {"error", "skipped"}
    assert run["provider"].get("model") is None


def test_every_recorded_reason_reaches_a_run(cli):
    replies = [line["response"]["body"] for line in exchanges()]
    written = [body["choices"][0]["message"]["content"] for body in replies if "choices" in body]
    runs = [replay(cli, split)[1] for split in SPLITS]
    reasons = "\n".join(check.get("reason", "") for run in runs for check in checks_of(run))
    assert len(written) == 10
    assert all(text.strip() in reasons for text in written)


def test_no_line_is_stale(cli):
    runs = [replay(cli, split)[1] for split in SPLITS]
    judged = [line for line in exchanges() if line["request"]["path"] == "/v1/systemone"]
    assert len(judged) == sum(run["summary"]["usage"]["requests"] for run in runs)


def test_every_line_is_a_true_answer_under_its_models_own_name(cli):
    assert cli("cassette", "verify", CASSETTE).code == 0
    for line in exchanges():
        model = JUDGE if line["request"]["path"] == "/v1/systemone" else WRITER
        assert line["request"]["body"]["model"] == model
        # The LLM's server appends the revision.
        assert line["response"]["body"]["model"].partition("@")[0] == model
        assert line["response"]["status"] == 200
        assert "x-jevsim-simulated" not in line["response"]["headers"]


@pytest.mark.parametrize("judge", ["deberta_xsmall", "bart_large"])
@pytest.mark.parametrize("split", SPLITS)
def test_the_open_judges_replay_in_a_new_project(cli, judge, split):
    cli("init")
    named = (
        "--judge",
        f"python:scripts.open_judges:{judge}",
        "--dataset",
        f"dataset.{split}.jsonl",
    )
    outcome = cli("run", "--config", "open-judges.toml", *named, "-o", "run.json")
    assert outcome.code == 0, f"Has wording changed? See cassettes/README.md.\n{outcome.text}"
    assert "changed since it was recorded" not in outcome.text
    assert json.loads(Path("run.json").read_bytes())["provider"]["id"] == "python"
