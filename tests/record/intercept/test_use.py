"""`jevsim.use` and `jevsim.Transport`: their forms, their options and steering."""

import asyncio
import subprocess
import sys

import anthropic
import httpx
import httpx2
import openai
import pytest
import requests
from typesafe_sdk import AsyncTypeSafeClient, RetryPolicy, TypeSafeAPITimeoutError, TypeSafeClient

import jevsim
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.evals.judges.jev import JevJudge
from jevsim.evals.judges.judge import JudgeSettings, ask_judge
from jevsim.record.backends import context
from jevsim.record.intercept import request_log
from tests.record.clients import POSTS, QUESTIONS, body_of, lines_of, noul

URL = "https://jev.invalid/v1/systemone"
MESSAGES = [{"role": "user", "content": "Hi"}]


@pytest.fixture(autouse=True)
def nowhere(monkeypatch, loopback_only):
    for name in ("TYPESAFE", "OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_BASE_URL", "https://jev.invalid")


def test_every_client_gets_the_same_simulated_answer():
    def answers(seed):
        with jevsim.use("simulated", seed=seed) as controls:
            replies = [post(URL, body_of("A")) for post in POSTS.values()]
        assert controls.simulated
        assert {reply["model"] for reply in replies} == {"jevsim-simulated"}
        return {reply["answers"]["polite"]["noul"] for reply in replies}

    assert len(answers(1)) == 1
    assert answers(1) != answers(2)


def test_it_decorates_sync_and_async_functions(jev, tape):
    @jevsim.use("record", cassette=tape)
    def ask(state):
        return noul(TypeSafeClient(), state)

    @jevsim.use("replay", cassette=tape)
    async def ask_later(state):
        await asyncio.sleep(0)
        return (await AsyncTypeSafeClient().system_one(state, QUESTIONS)).answers["polite"].noul

    assert ask("A") == ask("A") == asyncio.run(ask_later("A"))
    assert len(jev.requests) == 1
    with pytest.raises(jevsim.MissError):
        asyncio.run(ask_later("B"))


@pytest.mark.parametrize(
    ("mode", "options", "message"),
    [
        ("replya", {}, "Did you mean 'replay'"),
        ("replay", {}, "needs a cassette"),
        ("replay", {"cassette": "."}, "folder"),
        ("replay", {"cassette": 3}, "path of a file"),
        ("simulated", {"seed": "1"}, "whole number"),
        ("simulated", {"profile": "nobody"}, "no profile"),
        ("simulated", {"faults": {"timeout": 1}}, "jevsim.Faults"),
        ("simulated", {"secrets": [b"x"]}, "list of strings"),
        ("simulated", {"allow_hosts": ["https://shop.invalid"]}, "no scheme"),
    ],
)
def test_a_bad_option_is_named(mode, options, message):
    with pytest.raises(jevsim.InputError, match=message), jevsim.use(mode, **options):
        pass
    assert context.current() is None


def test_a_generator_is_not_decorated():
    with pytest.raises(jevsim.InputError, match="generator"):
        jevsim.use("simulated")(lambda: (yield))


def test_pins_and_scripts_steer_the_simulator():
    with jevsim.use("simulated") as controls:
        controls.pin("Is the reply polite?", answer=0.03)
        controls.script("Sorry about that.")
        assert noul(TypeSafeClient(), "A") == 0.03
        chat = openai.OpenAI().chat.completions.create(model="m", messages=MESSAGES)
        beta = anthropic.Anthropic().beta.messages.create(
            model="m", max_tokens=9, messages=MESSAGES, extra_query={"beta": "true"}
        )
    assert chat.choices[0].message.content == beta.content[0].text == "Sorry about that."
    assert [sent.path for sent in controls.requests] == [
        "/v1/systemone",
        "/v1/chat/completions",
        "/v1/messages?beta=true",
    ]


def test_steering_that_does_nothing_is_reported(tape):
    with pytest.warns(UserWarning, match="polit"), jevsim.use("simulated") as controls:
        controls.pin("polit", truth=True)
        noul(TypeSafeClient(), "A")
    with (
        jevsim.use("replay", cassette=tape) as controls,
        pytest.raises(jevsim.InputError, match="not running in the replay mode"),
    ):
        controls.pin("polite", truth=True)


def test_a_simulated_time_out_is_each_clients_own():
    once = RetryPolicy(max_retries=0)
    calls = {
        httpx.ReadTimeout: lambda: POSTS["httpx-async"](URL, body_of("A")),
        httpx2.ReadTimeout: lambda: POSTS["httpx2"](URL, body_of("A")),
        requests.ReadTimeout: lambda: POSTS["requests"](URL, body_of("A")),
        TimeoutError: lambda: POSTS["urllib"](URL, body_of("A")),
        TypeSafeAPITimeoutError: lambda: noul(TypeSafeClient(retry=once), "A"),
        openai.APITimeoutError: lambda: openai.OpenAI(max_retries=0).chat.completions.create(
            model="m", messages=MESSAGES
        ),
        anthropic.APITimeoutError: lambda: anthropic.Anthropic(max_retries=0).messages.create(
            model="m", max_tokens=9, messages=MESSAGES
        ),
    }
    with jevsim.use("simulated", faults=jevsim.Faults(timeout=1)):
        for error, call in calls.items():
            with pytest.raises(error):
                call()


def test_misses_can_be_simulated_and_then_count_as_simulated(jev, tape):
    with jevsim.use("record", cassette=tape):
        live = noul(TypeSafeClient(), "A")
    with jevsim.use("replay", cassette=tape, simulate_misses=True) as controls:
        assert noul(TypeSafeClient(), "A") == live
        assert not controls.simulated
        assert TypeSafeClient().system_one("B", QUESTIONS).model == "jevsim-simulated"
    assert controls.simulated
    assert [sent.source for sent in controls.requests] == ["cassette", "simulated"]
    assert len(lines_of(tape)) == len(jev.requests) == 1


def test_requests_that_skip_http_are_shown_once_and_replay_through_it(jev, tape):
    ask = Query("jev-latest", b'"A"', Questionnaire({"polite": Question(**QUESTIONS["polite"])}))
    for mode, source in [("simulated", "simulated"), ("record", "live"), ("replay", "cassette")]:
        with jevsim.use(mode, cassette=tape) as controls:
            [judged] = ask_judge(JevJudge("", JudgeSettings()), context.current(), [ask], 1)
        assert [(sent.body, sent.source) for sent in controls.requests] == [(body_of("A"), source)]
    with jevsim.use("replay", cassette=tape):
        assert noul(TypeSafeClient(), "A") == judged.answers["polite"].noul
    assert len(lines_of(tape)) == 1


def test_requests_can_be_read_after_they_have_left_memory(monkeypatch, jev, tape):
    monkeypatch.setattr(request_log, "_MOST_BYTES_IN_MEMORY", 300)
    for mode in ("simulated", "record", "replay"):
        with (
            jevsim.use(mode, cassette=tape) as controls,
            TypeSafeClient(base_url=jev.url) as client,
        ):
            for count in range(1, 7):
                noul(client, str(count))
                assert [sent.body["state"] for sent in controls.requests] == list("123456"[:count])
        assert len(controls.requests) == 6


def test_one_transport_serves_sync_and_async_clients_with_nothing_patched(jev, tape):
    async def ask(transport, state):
        async with AsyncTypeSafeClient(transport=transport) as client:
            return (await client.system_one(state, QUESTIONS)).answers["polite"].noul

    answers = []
    for mode in ("record", "replay"):
        transport = jevsim.Transport(mode, cassette=tape)
        with TypeSafeClient(transport=transport) as client:
            first = noul(client, "A")
        answers.append((first, asyncio.run(ask(transport, "B"))))
    assert answers[0] == answers[1]
    assert [sent.source for sent in transport.controls.requests] == ["cassette"] * 2
    with jevsim.use("replay", cassette=tape):
        assert noul(TypeSafeClient(), "B") == answers[0][1]
    assert len(jev.requests) == 2


def test_closing_a_transport_raises_for_a_caught_miss(tape):
    client = httpx2.Client(transport=jevsim.Transport("replay", cassette=tape))
    with pytest.raises(jevsim.MissError):
        client.post(URL, json=body_of("A"))
    with pytest.raises(jevsim.MissError, match="1 request"):
        client.close()


def test_a_recording_transport_is_not_caught_again_by_a_block(jev, tape, tmp_path):
    with jevsim.use("record", cassette=tmp_path / "outer") as controls:
        noul(TypeSafeClient(transport=jevsim.Transport("record", cassette=tape)), "A")
    assert (len(lines_of(tape)), controls.requests) == (1, [])


def test_a_recording_of_the_simulator_stays_simulated(tape):
    recorder = jevsim.Transport("record", cassette=tape, upstream=jevsim.Transport("simulated"))
    noul(TypeSafeClient(api_key="none", transport=recorder), "A")
    with jevsim.use("replay", cassette=tape) as controls:
        noul(TypeSafeClient(), "A")
    assert controls.simulated


def test_replay_imports_no_simulator_and_hooks_a_client_imported_later(jev, tape):
    code = f"""
import sys, jevsim
with jevsim.use("replay", cassette={str(tape)!r}):
    assert not {{"numpy", "httpx", "httpx2", "urllib3", "vcr"}} & sys.modules.keys()
    import requests
    requests.post("{jev.url}/v1/systemone", json={{}})
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissError: 1 request" in result.stderr
    assert jev.requests == []
