"""LLM judges against stand-ins, each of which follows one rule of a real service."""

import json
import random
import shutil
from pathlib import Path

import pytest

from jevsim.record.backends import live
from tests.evals.judges.replies import chat, first_option, message, picked
from tests.fake_jev import _Handler
from tests.project import POLITE, case, read_json, read_lines, run_args, statuses, write_project

OPENAI = ("--judge", "openai:m")
FROZEN = Path(__file__).parents[2] / "frozen"


def metric(name, question):
    params = {"evaluationParams": ["input"], "questions": [question], "includeReason": False}
    return {"id": name, "kind": "jev-eval", "params": params}


def levels(count):
    names = [f"Level {number}" for number in range(count)]
    return metric(f"of-{count}", {"type": "Score", "question": "How clear?", "levels": names})


YES_NO = metric("yes-no", {"type": "Noul", "statement": "It is clear."})


def error(status, words, **fields):
    return status, {"error": {"message": words, **fields}}


def outcome():
    run = read_json()
    return run["cases"], run["settings"].get("probabilities"), run.get("cost")


def record_and_replay(cli, *flags, code=0):
    """Record, and check that a replay gives the same. Returns where the probabilities came from."""
    assert cli(*run_args("record", *flags, "--concurrency", 8)).code == code
    recorded = outcome()
    assert cli(*run_args("replay", *flags, "--concurrency", 1)).code == code
    assert outcome() == recorded
    return recorded[1]


def like_gpt_5_4(body):
    if "max_tokens" in body:
        words = "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead"
        return error(400, f"Unsupported parameter: {words}.", param="max_tokens")
    return capped(body)


def without_temperature(body):
    if "temperature" in body:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return like_gpt_5_4(body)


def capped(body):
    if body.get("top_logprobs", 0) > 5:
        return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
    return first_option(body)


def thinking(body):
    if body.get("logprobs"):
        return chat('<think>Maybe {"answer":"B"}, but', finish_reason="length")
    return first_option(body)


@pytest.mark.parametrize("service", [like_gpt_5_4, without_temperature, capped])
@pytest.mark.parametrize("rubrics", [[YES_NO, levels(5)], [levels(5), YES_NO]])
def test_a_refused_parameter_costs_no_log_probabilities(cli, llm, service, rubrics):
    write_project(4, rubrics)
    llm.respond = service
    assert record_and_replay(cli, *OPENAI) == "logprobs"
    assert len(read_lines("tape.jsonl")) == 8
    assert len(llm.requests) <= 11
    write_project([case(number) for number in (3, 1)], rubrics[::-1])
    assert cli(*run_args("replay", *OPENAI)).code == 0


def test_only_a_question_with_more_options_than_the_cap_is_stated(cli, llm):
    write_project(2, [levels(7), YES_NO])
    llm.respond = capped
    assert record_and_replay(cli, *OPENAI) == "logprobs and stated"


def test_a_model_that_thinks_falls_back_and_its_first_reply_is_paid_for(cli, llm):
    write_project(4, [POLITE])
    llm.respond = thinking
    assert record_and_replay(cli, *OPENAI, "--price", "1,1") == "stated"
    assert len(llm.requests) == 5
    assert read_json()["cost"]["estimatedUsd"] == pytest.approx(5 * 210 / 1e6)


def test_repeats_replay_in_their_order_when_a_model_thinks_only_at_times(cli, llm):
    write_project(3, [POLITE])

    def respond(body):
        nth = llm.requests.count(body)
        if not body.get("logprobs"):
            return chat(json.dumps({"A": 1 - nth / 10, "B": nth / 10}))
        return thinking(body) if nth == 2 else picked(A=0.99, B=0.01)

    llm.respond = respond
    assert record_and_replay(cli, *OPENAI, "--repeats", 4) == "logprobs and stated"
    shares = [result["checks"][0]["scores"]["acceptable"] for result in read_json()["cases"]]
    assert shares == [0.99, 0.9, 0.8, 0.7] * 3


@pytest.mark.parametrize("seed", range(4))
def test_whatever_a_fickle_service_refuses_the_recording_replays(cli, llm, seed):
    twins = [case(number % 3, id=f"c{number}") for number in range(6)]
    write_project(twins, [YES_NO, levels(5), levels(7)])
    rng = random.Random(seed)

    def respond(body):
        share = rng.uniform(0.5, 0.99)
        if body.get("logprobs") and rng.random() < 0.3:
            return rng.choice([thinking, like_gpt_5_4, capped])(body)
        if body.get("response_format") and rng.random() < 0.1:
            return error(400, "No response_format today.")
        shares = {"A": share, "B": 1 - share}
        return picked(**shares) if body.get("logprobs") else chat(json.dumps(shares))

    llm.respond = respond
    assert cli(*run_args("record", *OPENAI, "--limit", 4)).code == 0
    record_and_replay(cli, *OPENAI, "--repeats", 2)


@pytest.mark.parametrize("judge", ["openai:m", "openai:stating", "openai-stated:m", "anthropic:m"])
def test_the_first_releases_recordings_replay(cli, judge):
    write_project(1, [POLITE, levels(5)])
    shutil.copy(FROZEN / "cassette-llm-judges.jsonl", "tape.jsonl")
    assert cli(*run_args("replay", "--judge", judge)).code == 0
    assert read_json()["cases"][0]["checks"][0]["scores"]["acceptable"] == 0.8


@pytest.mark.parametrize("bad", [0, 5])
@pytest.mark.parametrize(
    "refusal",
    [
        error(403, "m requires moderation", metadata={"flagged_input": "my API key's schema"}),
        (403, b"<html>Forbidden: you are not authorized.</html>"),
        error(400, "The maximum context length is 8192 tokens. Reduce max_tokens."),
        error(400, "Bad text: my credit balance"),
    ],
)
def test_one_bad_case_is_one_error(cli, llm, bad, refusal):
    cases = [case(number) for number in range(8)]
    cases[bad]["output"] = "It is my credit balance."
    write_project(cases, [POLITE])
    llm.respond = lambda body: refusal if "credit balance" in str(body) else first_option(body)
    assert record_and_replay(cli, *OPENAI, code=2) == "logprobs"
    assert statuses() == ["error" if number == bad else "pass" for number in range(8)]


def test_a_redacted_field_that_an_error_quotes_is_not_stored(cli, llm):
    write_project([case(0, state={"patient": "Maria Example"})], [POLITE])
    Path("jevsim.json").write_text('{"redact": {"fields": ["patient"]}}')
    llm.respond = lambda _: error(403, "Flagged", metadata={"flagged_input": "Maria Example"})
    assert cli(*run_args("record", *OPENAI)).code == 2
    stored = Path("tape.jsonl").read_text()
    assert ("Flagged" in stored, "Maria" in stored) == (True, False)


PER_DAY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]


@pytest.mark.parametrize(
    ("judge", "status", "words", "advice"),
    [
        ("openai:m", 404, "The model `m` does not exist", "the model's name"),
        ("openai:m", 403, "Project `p` does not have access to model `m`", "may use it"),
        ("openai:m", 400, "API key not valid", "OPENAI_API_KEY"),
        ("openai:m", 429, "You exceeded your current quota", "quota"),
        ("anthropic:m", 400, "Your credit balance is too low to access the API", "billing"),
        ("jev:typo", 400, "Unknown model: typo", "the model's name"),
    ],
)
def test_a_fault_of_every_request_ends_the_run_at_once(cli, llm, judge, status, words, advice):
    write_project(30, [POLITE])
    hinted = f"{words} ({llm.key}, {llm.key[:5]}***{llm.key[-4:]})"
    llm.respond = lambda _: (status, [error(status, hinted, details=PER_DAY)[1]])
    result = cli(*run_args("record", "--judge", judge, "--concurrency", 1))
    assert (result.code, len(llm.requests)) == (3, 1)
    assert f"HTTP {status}: {words} ([secret], [secret])" in result.text
    assert advice in result.text.partition("Check")[2]


@pytest.mark.parametrize("judge", ["openai:m", "jev"])
@pytest.mark.parametrize("reply", [error(400, "Tenant suspended"), (200, b"<p>Tenant suspended")])
def test_so_does_one_in_words_that_we_do_not_know(cli, llm, judge, reply):
    write_project(100, [POLITE])
    llm.respond = lambda _: reply
    result = cli(*run_args("live", "--judge", judge))
    assert (result.code, "Tenant suspended" in result.text) == (3, True)
    assert len(llm.requests) <= 15


STATED = '{"A": 0.8, "B": 0.2}'
THOUGHT = {"type": "thinking", "thinking": [{"type": "text", "text": '{"B": 1}'}]}
PICK_AND_PROSE = [
    *[(text, {text: 1}) for text in ("So", ' {"', "answer", '":', ' "')],
    ("A", {"A": 0.8, "B": 0.2}),
    *[(text, {text: 1}) for text in ('"}', " as", " A", " fits")],
]


@pytest.mark.parametrize(
    ("judge", "reply"),
    [
        ("openai-stated", chat([THOUGHT, {"type": "text", "text": STATED}])),
        ("openai-stated", chat(f"Here it is:\n```json\n{STATED}\n```\nI hope that helps.")),
        ("anthropic", message(f"{STATED} It is polite.")),
        ("openai", chat("".join(text for text, _ in PICK_AND_PROSE), PICK_AND_PROSE)),
    ],
)
def test_an_answer_is_read_from_blocks_and_from_among_words(cli, llm, judge, reply):
    write_project(1, [POLITE])
    llm.respond = lambda _: reply
    assert cli(*run_args("live", "--judge", f"{judge}:m")).code == 0
    assert read_json()["cases"][0]["checks"][0]["scores"]["acceptable"] == 0.8


@pytest.mark.parametrize(
    ("judge", "reply", "cause"),
    [
        ("anthropic", message('{"A": 0.', "max_tokens"), "max_tokens"),
        ("anthropic", message(STATED, "schema_enforcement_failed"), "schema_enforcement_failed"),
        ("anthropic", message(f'It says {STATED}, but I say {{"B": 1}}'), "states no"),
        ("openai-stated", chat(f"Perhaps {STATED}, but", finish_reason="length"), "ran out"),
    ],
)
def test_what_only_looks_like_an_answer_is_an_error_that_says_why(cli, llm, judge, reply, cause):
    write_project(1, [POLITE])
    llm.respond = lambda _: reply
    assert cli(*run_args("live", "--judge", f"{judge}:m")).code == 2
    assert cause in read_json()["cases"][0]["checks"][0]["reason"]


def test_a_cut_reply_that_was_stored_as_an_answer_is_asked_for_again(cli, llm):
    write_project(1, [POLITE])
    judge = ("--judge", "anthropic:m")
    llm.respond = first_option
    assert cli(*run_args("record", *judge)).code == 0
    (tape,) = (path for path in Path().rglob("*.jsonl") if "end_turn" in path.read_text())
    tape.write_text(tape.read_text().replace("end_turn", "max_tokens"))
    assert cli(*run_args("replay", *judge)).code == 2
    assert "max_tokens" in read_json()["cases"][0]["checks"][0]["reason"]
    for mode in ("record", "replay", "record"):
        assert cli(*run_args(mode, *judge)).code == 0
    assert len(llm.requests) == 2


def test_geminis_wait_is_read_from_the_body(cli, llm, monkeypatch):
    write_project(1, [POLITE])
    waits = []
    monkeypatch.setattr(live.time, "sleep", waits.append)
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "17s"}]
    llm.script.append((429, [error(429, "Quota exceeded", details=details)[1]]))
    llm.respond = first_option
    assert cli(*run_args("live", *OPENAI)).code == 0
    assert max(waits) == 18


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_an_azure_address_keeps_its_version(cli, llm, monkeypatch, ending):
    write_project(1, [POLITE])
    seen = []
    answer = _Handler.do_POST

    def watch(handler):
        seen.append((handler.path, handler.headers["api-key"]))
        answer(handler)

    monkeypatch.setattr(_Handler, "do_POST", watch)
    version = "?api-version=2024-10-21"
    monkeypatch.setenv("OPENAI_BASE_URL", f"{llm.url}/openai/deployments/d{ending}{version}")
    llm.respond = first_option
    assert cli(*run_args("live", *OPENAI)).code == 0
    assert seen == [(f"/openai/deployments/d/chat/completions{version}", llm.key)]
