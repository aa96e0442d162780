import asyncio
import json
import threading
import time
import urllib.request

import anthropic
import httpx
import httpx2
import openai
import pytest
import requests

import jevsim
from jevsim.record.intercept import relay
from tests.record.clients import lines_of

CHAT = {"model": "m", "messages": [{"role": "user", "content": "Count."}], "stream": True}
DONE = b"data: [DONE]\n\n"


def event(text):
    chunk = {"id": "c", "choices": [{"index": 0, "delta": {"content": text}}]}
    return b"data: %b\n\n" % json.dumps(chunk).encode()


def named(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()


def take(lines, count, seen):
    """The text of the first events, telling `seen` of each."""
    texts = []
    for line in lines:
        line = line.decode() if isinstance(line, bytes) else line
        if line.startswith("data: {"):
            texts.append(json.loads(line[6:])["choices"][0]["delta"]["content"])
            seen()
        if len(texts) == count:
            break
    return texts


def with_httpx(module):
    def read(url, count, seen):
        with module.stream("POST", f"{url}/chat/completions", json=CHAT) as response:
            return take(response.iter_lines(), count, seen)

    return read


def with_requests(url, count, seen):
    with requests.post(f"{url}/chat/completions", json=CHAT, stream=True) as response:
        return take(response.iter_lines(), count, seen)


def with_urllib(url, count, seen):
    with urllib.request.urlopen(f"{url}/chat/completions", json.dumps(CHAT).encode()) as response:
        return take(response, count, seen)


def with_openai(url, count, seen):
    texts = []
    with (
        openai.OpenAI(base_url=url, api_key="none") as client,
        client.chat.completions.create(**CHAT) as stream,
    ):
        for chunk in stream:
            texts.append(chunk.choices[0].delta.content)
            seen()
            if len(texts) == count:
                break
    return texts


async def with_async_openai(url, count, seen):
    texts = []
    async with (
        openai.AsyncOpenAI(base_url=url, api_key="none") as client,
        await client.chat.completions.create(**CHAT) as stream,
    ):
        async for chunk in stream:
            texts.append(chunk.choices[0].delta.content)
            seen()
            if len(texts) == count:
                break
    return texts


READERS = {
    "httpx": with_httpx(httpx),
    "httpx2": with_httpx(httpx2),
    "requests": with_requests,
    "urllib": with_urllib,
    "openai": with_openai,
    "openai-async": lambda *args: asyncio.run(with_async_openai(*args)),
}
each_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@each_reader
@pytest.mark.parametrize("count", [None, 1])
def test_events_pass_as_they_arrive_and_replay_whole(site, tape, read, count):
    seen = threading.Event()
    # The server breaks off unless the reader gets the first event before the others are sent.
    site.stream(event("one"), lambda: seen.wait(5), event("two"), event("three"), DONE)
    with jevsim.use("record", cassette=tape):
        assert read(site.url, count, seen.set) == ["one", "two", "three"][:count]
    with jevsim.use("replay", cassette=tape):
        assert read(site.url, 1, seen.set) == ["one"]
    with jevsim.use("replay", cassette=tape):
        assert read(site.url, None, seen.set) == ["one", "two", "three"]
    assert len(site.paths) == 1


@each_reader
def test_leaving_a_stalled_stream_does_not_hang_and_replays_as_far(site, tape, read, monkeypatch):
    monkeypatch.setattr(relay, "MOST_SILENCE_S", 0.05)
    released, waited = threading.Event(), []
    site.stream(event("one"), lambda: waited.append(released.wait(10)) or False)
    with pytest.warns(match="no whole answer"), jevsim.use("record", cassette=tape):
        assert read(site.url, 1, list) == ["one"]
    assert waited == []
    released.set()
    assert [line["failed"] for line in lines_of(tape)] == [True]
    with jevsim.use("replay", cassette=tape):
        assert read(site.url, 1, list) == ["one"]


@each_reader
@pytest.mark.parametrize(
    "end", [[lambda: False], [], [b'data: {"error": {"message": "busy"}}\n\n', DONE]]
)
def test_a_stream_that_breaks_off_replays_so_and_is_asked_again(site, tape, read, end):
    def outcome():
        seen = []
        try:
            return read(site.url, None, lambda: seen.append(1))
        except Exception as error:
            return len(seen), type(error)

    site.stream(event("one"), *end)
    with pytest.warns(match="no whole answer"), jevsim.use("record", cassette=tape):
        live = outcome()
    with jevsim.use("replay", cassette=tape):
        assert outcome() == live
    assert ([line["failed"] for line in lines_of(tape)], len(site.paths)) == ([True], 1)
    site.stream(event("one"), event("two"), DONE)
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert outcome() == ["one", "two"]


def test_the_last_event_is_on_disk_before_the_caller_sees_it(site, tape, monkeypatch):
    monkeypatch.setattr(relay, "MOST_CLOSING_S", 0.05)
    released = threading.Event()
    site.stream(event("one"), b"data: [DO", b"NE]\n", released.wait, b"\n")
    with (
        jevsim.use("record", cassette=tape),
        httpx2.stream("POST", f"{site.url}/v1/chat/completions", json=CHAT) as response,
    ):
        assert "data: [DONE]" in response.iter_lines()
        assert lines_of(tape)[0]["response"]["text"].encode() == event("one") + DONE
        released.set()


def test_a_stream_that_is_left_open_is_finished_with_the_block(site, tape):
    site.stream(event("one"), lambda: time.sleep(0.02), event("two"), DONE)

    async def leave_open():
        async with jevsim.use("record", cassette=tape):
            client = openai.AsyncOpenAI(base_url=site.url, api_key="none")
            stream = await client.chat.completions.create(**CHAT | {"model": "async"})
            await anext(stream)

    with jevsim.use("record", cassette=tape):
        stream = openai.OpenAI(base_url=site.url, api_key="none").chat.completions.create(**CHAT)
        next(stream)
    asyncio.run(leave_open())
    assert [line["response"]["text"].count("data:") for line in lines_of(tape)] == [3, 3]


def test_anthropic_streams_replay_sync_and_async(site, tape):
    message = {"id": "m", "role": "assistant", "content": [], "usage": {"output_tokens": 0}}
    site.stream(
        named("message_start", message=message),
        named("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        named("content_block_delta", index=0, delta={"type": "text_delta", "text": "Hello"}),
        named("message_stop"),
    )
    asked = {"model": "m", "max_tokens": 9, "messages": CHAT["messages"]}

    async def replay():
        async with anthropic.AsyncAnthropic(base_url=site.url).messages.stream(**asked) as stream:
            return await stream.get_final_text()

    client = anthropic.Anthropic(base_url=site.url, api_key="none")
    with jevsim.use("record", cassette=tape), client.messages.stream(**asked) as stream:
        assert stream.get_final_text() == "Hello"
    with jevsim.use("replay", cassette=tape):
        assert asyncio.run(replay()) == "Hello"
    assert len(site.paths) == 1


def test_a_responses_stream_ends_at_its_completed_event(site, tape):
    site.stream(named("response.output_text.delta", delta="Hi"), named("response.completed"))
    client = openai.OpenAI(base_url=f"{site.url}/v1", api_key="none")
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            events = client.responses.create(model="m", input="Hi", stream=True)
            assert [one.type for one in events][-1] == "response.completed"
    assert len(site.paths) == 1
