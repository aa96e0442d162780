"""`--max-usd` by what was really used, and estimates and limits for text that isn't English."""

import json
from pathlib import Path

import pytest

from jevsim.core.wire.limits import english_length
from jevsim.evals.rubrics.shortening import encode_state
from tests.evals.judges.replies import chat, first_option
from tests.project import POLITE, case, choice, read_json, run_args, statuses, write_project

CHINESE = "商店每天早上九点开门"
# At $1 a million tokens, each of these replies costs a cent.
CENT = 10_000


def costly_jev(_):
    answers = {"polite": choice(acceptable=0.6, unacceptable=0.4, insufficient_context=0)}
    usage = {"input_tokens": CENT, "output_tokens": 0}
    return 200, {"model": "jev-1.13.0", "answers": answers, "usage": usage}


def like_gemini(body):
    """Counts its thinking only in the total."""
    status, reply = first_option(body)
    reply["usage"]["total_tokens"] = CENT
    return status, reply


@pytest.mark.parametrize(("judge", "service"), [("openai:m", like_gemini), ("jev", costly_jev)])
def test_a_run_stops_at_what_was_used_and_the_same_command_resumes(cli, llm, judge, service):
    write_project(10, [POLITE])
    llm.respond = service
    flags = ("--judge", judge, "--price", "1,1", "--max-usd", 0.055, "--concurrency", 2)
    result = cli(*run_args("record", *flags))
    paid = len(llm.requests)
    assert (result.code, paid in (6, 7)) == (2, True)
    assert f"cost ${paid / 100:.6f}" in result.text
    assert f"{paid} new exchanges kept" in result.text
    assert cli(*run_args("record", *flags)).code == 0
    assert len(llm.requests) == 10
    assert read_json()["cost"]["estimatedUsd"] == pytest.approx(0.1)


@pytest.mark.parametrize(("judge", "service"), [("openai:m", like_gemini), ("jev", costly_jev)])
def test_a_live_run_that_is_stopped_keeps_what_was_paid_for(cli, llm, judge, service):
    write_project(10, [POLITE])
    llm.respond = service
    flags = ("--judge", judge, "--price", "1,1", "--max-usd", 0.055, "--concurrency", 1)
    result = cli(*run_args("live", *flags))
    (kept,) = Path().rglob("stopped-*.jsonl")
    assert (result.code, f"6 exchanges kept in {kept}" in result.text) == (2, True)
    assert llm.key not in kept.read_text()
    assert cli(*run_args("record", *flags), "--cassette", kept).code == 0
    assert len(llm.requests) == 10
    assert cli(*run_args("live", *flags, "--limit", 2)).code == 0
    assert list(Path().rglob("stopped-*")) == [kept]


def configure(**config):
    Path("jevsim.json").write_text(json.dumps(config))


def test_a_cascades_judges_share_one_budget(cli, llm):
    write_project(4, [POLITE])
    pricing = {"inputPerMillionTokensUsd": 1, "outputPerMillionTokensUsd": 1}
    first, second = ({"judge": judge, "pricing": pricing} for judge in ("jev", "openai:m"))
    configure(judge={"first": first, "second": second, "threshold": 0.9})
    llm.respond = lambda body: like_gemini(body) if "messages" in body else costly_jev(body)
    assert cli(*run_args("live", "--max-usd", 0.055, "--concurrency", 1)).code == 2
    assert len(llm.requests) == 6


def test_reasons_need_a_price_and_count(cli, llm):
    params = {"evaluationParams": ["input"], "questions": [{"type": "Noul", "statement": "So."}]}
    params |= {"includeReason": True, "model": "unpriced"}
    write_project(5, [{"id": "m", "kind": "jev-eval", "params": params}])
    _, reason = chat("Because.")
    reason["usage"]["total_tokens"] = CENT
    llm.respond = lambda body: (200, reason) if "messages" in body else None
    limited = run_args("record", "--max-usd", 0.025, "--concurrency", 1)
    assert ("--reason-price" in cli(*limited).text, llm.requests) == (True, [])
    assert cli(*limited, "--reason-price", "1,1").code == 2
    assert len(llm.requests) == 5 + 3
    assert "--reason-price" in cli(*limited).text
    assert cli(*limited, "--reason-price", "1,1").code == 0
    assert cli(*limited).code == 0
    assert len(llm.requests) == 5 + 5


def test_reasons_are_in_the_estimate_and_in_the_cost(cli, llm):
    params = {"evaluationParams": ["input"], "questions": [{"type": "Noul", "statement": "So."}]}
    write_project(5, [{"id": "m", "kind": "jev-eval", "params": params | {"includeReason": True}}])
    llm.respond = lambda body: chat("Because.") if "messages" in body else None
    assert "add an estimated $0.01" in cli(*run_args("live", "--dry-run")).text
    refusal = cli(*run_args("live", "--max-usd", 0.01)).text
    assert ("and their reasons would cost" in refusal, llm.requests) == (True, [])
    result = cli(*run_args("record", "--price", "1,1"))
    # Each took 200 tokens at $2.50 a million, and 10 at $15.
    assert read_json()["cost"]["reasons"] == {"requests": 5, "estimatedUsd": 0.00325}
    assert "for the LLM's reasons" in result.text


def test_a_reply_that_reports_no_tokens_is_not_free(cli, llm):
    write_project(5, [POLITE])
    _, reply = chat("Let me see. " * 3000 + '{"A": 1}')
    llm.respond = lambda _: (200, reply | {"usage": None})
    flags = ("--judge", "openai-stated:m", "--price", "1,1", "--max-usd", 0.005)
    assert (cli(*run_args("live", *flags)).code, len(llm.requests)) == (2, 1)


def test_a_price_that_leaves_out_an_llms_output_keeps_no_budget(cli, llm):
    write_project(1, [POLITE])
    configure(judge="openai:m", pricing={"inputPerMillionTokensUsd": 1})
    assert "cost is unknown" in cli(*run_args("live", "--max-usd", 1)).text


@pytest.mark.parametrize("judge", ["jev", "openai:m"])
def test_chinese_is_estimated_at_a_token_a_character(cli, llm, judge):
    write_project([case(0, output=CHINESE * 1000)], [POLITE])
    flags = run_args("live", "--judge", judge, "--price", "1,0", "--max-usd")
    assert "would cost an estimated $0.010" in cli(*flags, 0.01).text


def test_the_simulator_refuses_too_much_chinese_and_a_long_chat_is_made_to_fit(cli):
    turns = [{"role": role, "content": CHINESE * 50} for role in ("user", "assistant") * 50]
    write_project([case(0, state=CHINESE * 4000), case(1, messages=turns)], [POLITE])
    assert cli(*run_args("simulated")).code == 2
    assert [status == "error" for status in statuses()] == [True, False]
    assert 20_000 < read_json()["cases"][1]["checks"][0]["digest"]["chars"] < 32_000


@pytest.mark.parametrize("max_chars", [600, 110_000, 200_000])
def test_english_with_a_few_other_characters_is_cut_as_before(max_chars):
    state = {"conversation": ["\u201cCafé 東京\u201d opens at nine 🙂. " + "Really. " * 20] * 2000}
    assert encode_state(state, max_chars, by_tokens=True) == encode_state(state, max_chars)
    assert english_length("\u201cCafé\u201d".encode()) == 6
