"""What the code saw while recording it sees in replay, and no error passes for a good answer."""

import json
import warnings
from contextlib import nullcontext

import httpx
import pytest

import jevsim
from jevsim.core.wire.frames import frame
from tests.record.clients import PLAIN, lines_of
from tests.record.providers import services
from tests.record.providers.clients import ASKED, CLIENTS, KEY
from tests.record.providers.services import EVENTS, FRAMES, LINES, TEXT, Answer, sse

BUSY = Answer({"error": {"message": "busy"}}, {"retry-after-ms": "1"}, 429)
DONE = b"data: [DONE]\n\n"
CHAT = "/v1/chat/completions"


@pytest.fixture
def ask(service):
    import openai

    client = openai.OpenAI(base_url=f"{service.url}/v1", api_key=KEY)

    def ask(model="first"):
        try:
            return (
                client.chat.completions.create(model=model, messages=ASKED)
                .choices[0]
                .message.content
            )
        except openai.RateLimitError:
            return "fell back: " + ask("second")

    return ask


def test_a_fallback_after_a_429_replays_without_waits(service, tape, ask, monkeypatch):
    service.script += [BUSY._replace(content={"error": {"id": n}}) for n in range(3)]
    with pytest.warns(match="HTTP 429"), jevsim.use("record", cassette=tape):
        assert ask() == f"fell back: {TEXT}"
    assert [line["response"]["status"] for line in lines_of(tape)] == [429, 200]
    waits = []
    with monkeypatch.context() as patch, jevsim.use("replay", cassette=tape):
        patch.setattr("time.sleep", waits.append)
        assert ask() == f"fell back: {TEXT}"
    assert sum(waits) < 0.01
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert ask() == TEXT
    assert len(service.seen) == 5


def test_a_failure_that_a_retry_mends_leaves_no_line_and_no_warning(service, tape, ask):
    service.script += [BUSY, BUSY]
    with warnings.catch_warnings(action="error"), jevsim.use("record", cassette=tape):
        assert ask() == TEXT
    assert [line["response"]["status"] for line in lines_of(tape)] == [200]


def test_a_failure_after_an_answer_replays_after_it(service, tape, ask, cli):
    service.script += [services.usual(CHAT, False), BUSY, BUSY, BUSY]
    for mode, expected in [("record", pytest.warns(match="429")), ("replay", nullcontext())]:
        with expected, jevsim.use(mode, cassette=tape):
            assert [ask(), ask()] == [TEXT, f"fell back: {TEXT}"]
        assert cli("cassette", "prune", tape).code == cli("cassette", "verify", tape).code == 0


@pytest.mark.parametrize("post", PLAIN.values(), ids=PLAIN)
def test_a_connection_that_fails_does_so_in_replay(service, tape, post):
    service.script += [Answer(None)] * 4
    for mode, expected in [("record", pytest.warns(match="no whole")), ("replay", nullcontext())]:
        with expected, jevsim.use(mode, cassette=tape), pytest.raises(Exception) as caught:
            post(service.url + CHAT, {})
        assert not isinstance(caught.value, jevsim.JevsimError)


def test_boto3_meets_its_own_error_without_waiting(service, tape, signed_in, monkeypatch):
    throttled = Answer({"message": "slow"}, {"x-amzn-errortype": "ThrottlingException"}, 429)
    service.script += [throttled] * 2
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "2")
    monkeypatch.setattr("time.sleep", (waits := []).append)
    for mode, expected in [("record", pytest.warns(match="429")), ("replay", nullcontext())]:
        waits.clear()
        with (
            signed_in(),
            expected,
            jevsim.use(mode, cassette=tape),
            pytest.raises(Exception) as caught,
        ):
            CLIENTS["converse"](service.url, False, False)
        assert type(caught.value).__name__ == "ThrottlingException"
    assert waits == [0]


EXCEPTION = frame({":message-type": "exception", ":exception-type": "throttlingException"}, b"{}")
GEMINI = "/v1beta/models/m:streamGenerateContent"
COMPLETED = b'data: {"type":"response.completed"}\nevent: response.completed\n\n'


@pytest.mark.parametrize(
    ("path", "answer", "failed"),
    [
        (CHAT, Answer({"error": {"message": "busy"}}), True),
        (CHAT, Answer({"choices": [{"finish_reason": "error"}]}), True),
        (CHAT, Answer([b'{"choices": [']), True),
        (CHAT, Answer([*sse({"id": "a", "error": {"code": 502}}), DONE], EVENTS), True),
        (CHAT, Answer([b'event: error\ndata: {"error":{"status_code":400}}\n\n'], EVENTS), True),
        (CHAT, Answer(sse({"choices": [{"finish_reason": "stop"}]}), EVENTS), False),
        ("/v1/responses", Answer({"status": "failed", "error": None}), True),
        ("/v1/responses", Answer({"status": "queued", "error": None}), False),
        ("/v1/responses", Answer(sse({"type": "response.failed"}), EVENTS), True),
        ("/v1/responses", Answer([COMPLETED[:36], COMPLETED[36:], DONE], EVENTS), False),
        ("/v1/messages", Answer(sse({"type": "error"}), EVENTS), True),
        (GEMINI, Answer(sse(services.gemini("cut")), EVENTS), True),
        (GEMINI, Answer([b'[{"error":{"code":503}}]']), True),
        ("/model/a.b/converse-stream", Answer(services.converse_frames()[:-1], FRAMES), True),
        ("/model/a.b/invoke-with-response-stream", Answer([EXCEPTION], FRAMES), True),
        ("/api/generate", Answer([b'{"error":"no memory"}\n'], LINES), True),
        ("/v2/chat", Answer({"finish_reason": "ERROR"}), True),
    ],
)
@pytest.mark.filterwarnings("ignore:jevsim")
def test_a_200_replays_as_it_was_and_is_asked_again_if_it_failed(
    service, tape, path, answer, failed
):
    service.script += [answer, answer]
    seen = []
    for mode in ("record", "replay", "record"):
        with jevsim.use(mode, cassette=tape):
            seen.append(httpx.post(service.url + path, json={"model": "m", "stream": True}).content)
    if isinstance(answer.content, list):
        assert seen == [b"".join(answer.content)] * 3
    else:
        assert list(map(json.loads, seen)) == [answer.content] * 3
    assert (["failed" in line for line in lines_of(tape)], len(service.seen)) == (
        [failed],
        1 + failed,
    )


def test_a_stream_with_no_done_that_its_reader_leaves_replays(service, tape):
    events = [*services.chat_events()[:-1], *sse({"choices": [{"finish_reason": "stop"}]})]
    service.script.append(Answer(events, EVENTS))
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape), httpx.stream("POST", service.url + CHAT) as reply:
            assert "Hello" in next(reply.iter_lines())
    assert lines_of(tape)[0]["response"]["text"].encode() == b"".join(events)
