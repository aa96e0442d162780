"""A recording that exits 0 replays."""

import json
from pathlib import Path

import pytest

import jevsim
from tests.project import run_args, write_project

RECORD = ("run", "--mode", "record", "-o", "run.json")
AT_ONCE = {"retry-after-ms": "1"}


@pytest.mark.parametrize("status", [400, 429, 503])
def test_with_the_reasons_llm_down(cli, jev, monkeypatch, status):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{jev.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", jev.key)
    assert cli("init").code == 0
    jev.respond = lambda body: (
        (status, {"error": {"message": "Down."}}, AT_ONCE) if "messages" in body else None
    )
    recorded = cli(*RECORD)
    assert any("messages" in body for body in jev.requests)
    assert recorded.code == cli("run", "--mode", "replay", "-o", "again.json").code
    assert ("a replay would miss" in recorded.text) == (recorded.code == 2)

    jev.respond = None
    jev.requests.clear()
    assert cli(*RECORD).code == cli("run", "--mode", "replay", "-o", "again.json").code == 0
    assert all("messages" in body for body in jev.requests)


def test_allowing_errors_does_not_excuse_a_request_that_got_no_reply(cli, jev):
    write_project(1)
    Path("jevsim.toml").write_text(
        "maxAttempts = 1\n[ci]\nallowErrors = true\nminDecidedCoverage = 0"
    )
    jev.stop()
    done = cli(*run_args("record", "--ci"))
    assert (done.code, "gates: passed" in done.text) == (2, False)
    with pytest.raises(jevsim.IncompleteRunError, match="a replay would miss"):
        files = ("cases.jsonl", "rubrics.json")
        jevsim.run(
            *files, mode="record", cassette="t.jsonl", config="jevsim.toml", allow_errors=True
        )


def test_a_line_from_before_a_field_was_named_does_not_answer(cli, jev):
    case = {
        "id": "a",
        "output": "Hi.",
        "scenario": "A late order.",
        "turns": [{"role": "user", "content": "Hi."}],
    }
    question = {"type": "noul", "statement": "It is polite."}
    params = {"evaluationParams": ["scenario"], "questions": [question], "includeReason": False}
    rubric = {"id": "polite", "kind": "conversational-jev-eval", "params": params}
    config = {"dataset": "cases.jsonl", "rubrics": "rubrics.json", "cassette": "tape.jsonl"}
    Path("cases.jsonl").write_text(json.dumps(case))
    Path("rubrics.json").write_text(json.dumps([rubric]))
    Path("jevsim.json").write_text(json.dumps(config))
    assert [cli("run", "--mode", mode).code for mode in ("record", "replay")] == [0, 0]
    Path("jevsim.json").write_text(json.dumps(config | {"redact": {"fields": ["scenario"]}}))
    outcome = cli("run", "--mode", "replay")
    assert outcome.code == 2
    assert "not in the cassette" in outcome.out + outcome.err
