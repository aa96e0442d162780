"""The replies in `controls.requests`."""

import asyncio
import tempfile

import httpx2
import pytest
from openai import OpenAI
from typesafe_sdk import TypeSafeClient

import jevsim
from jevsim.core.wire.messages import Request
from jevsim.record.intercept.request_log import RequestLog
from tests.record.providers.services import Answer, Service

KEY = "made-up-key-0123456789"
ASKED = [{"role": "user", "content": "Hi"}]
QUESTIONS = {"q": {"type": "noul", "instructions": "Urgent?"}}


def test_a_recording_and_its_replay_show_the_same_replies(tape):
    with Service() as service:
        llm = OpenAI(base_url=f"{service.url}/v1", api_key=KEY)
        service.script.append(Answer({"error": {"message": f"Not with {KEY}."}}, status=400))
        for mode in ("record", "replay"):
            with jevsim.use(mode, cassette=tape) as controls:
                with pytest.raises(Exception, match="400"):
                    llm.chat.completions.create(model="wrong", messages=ASKED)
                llm.chat.completions.create(model="m", messages=ASKED)
                list(llm.chat.completions.create(model="m", messages=ASKED, stream=True))
            refused, whole, streamed = controls.requests
            assert refused.status == 400
            assert refused.reply == {"error": {"message": "Not with [secret]."}}
            assert whole.status == 200
            assert whole.reply["choices"][0]["message"]["content"] == "Hello there"
            pieces = [event["choices"][0]["delta"]["content"] for event in streamed.reply]
            assert pieces == ["Hello", " there"]
        assert len(service.seen) == 3


def test_a_simulated_reply_is_shown_and_a_miss_has_none(tape):
    url = "http://127.0.0.1:9/v1/chat/completions"
    with jevsim.use("simulated") as controls:
        controls.script("Hello.")
        got = httpx2.post(url, json={"model": "m", "messages": ASKED}).json()
    assert [sent.reply for sent in controls.requests] == [got]
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape) as controls:
        httpx2.post(url, json={"model": "m", "messages": ASKED})
    assert [(sent.status, sent.reply) for sent in controls.requests] == [(None, None)]


def test_replies_stay_with_their_requests_once_they_are_on_disk(jev, tape, monkeypatch):
    monkeypatch.setattr("jevsim.record.intercept.request_log._MOST_BYTES_IN_MEMORY", 500)
    client = TypeSafeClient()
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape) as controls:
            got = {}
            for state in "abcdef":
                got[state] = client.system_one(state, QUESTIONS).answers["q"].noul
                shown = {
                    s.body["state"]: s.reply["answers"]["q"]["noul"] for s in controls.requests
                }
                assert shown == got


def test_a_metric_shows_its_reply_too(jev, tape):
    metric = jevsim.JevEval(
        name="m",
        evaluation_params=["input"],
        questions=[jevsim.Noul("Urgent.")],
        include_reason=False,
    )
    with jevsim.use("record", cassette=tape) as controls:
        metric.measure(jevsim.LLMTestCase(input="Help.", actual_output="Yes."))
    assert [sent.reply["model"] for sent in controls.requests] == [jev.model]


def test_an_event_loop_does_not_wait_for_the_disk(monkeypatch):
    monkeypatch.setattr(tempfile, "TemporaryFile", None)
    log = RequestLog(None)

    async def ask():
        log.add(Request("POST", "/v1/messages", b'"%b"' % (b"x" * (2 << 20))), "miss", None)

    asyncio.run(ask())
    assert len(log.read()[0].body) == 2 << 20
