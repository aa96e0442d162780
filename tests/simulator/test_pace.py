"""Streams at a set pace. A wait is only ever asserted to be at least so long."""

import asyncio
import json
import time
import urllib.request

import aiohttp
import httpx2
import pytest
import requests

import jevsim
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.intercept.server.app import App, AppServer

URL = "http://127.0.0.1:9/v1/chat/completions"
ASK = {"model": "m", "messages": [], "stream": True}
NEVER = 600


def with_httpx(url, timeout, **options):
    with httpx2.Client(verify=False, timeout=timeout, **options) as client:
        return client.post(url, json=ASK).content


def with_async_httpx(url, timeout):
    async def read():
        async with httpx2.AsyncClient(verify=False, timeout=timeout) as client:
            return (await client.post(url, json=ASK)).content

    return asyncio.run(read())


def with_requests(url, timeout):
    return requests.post(url, json=ASK, timeout=timeout).content


def with_urllib(url, timeout):
    sent = urllib.request.Request(url, json.dumps(ASK).encode(), {"content-type": "text/json"})
    with urllib.request.urlopen(sent, timeout=timeout) as reply:
        return reply.read()


def with_aiohttp(url, timeout):
    async def read():
        limits = aiohttp.ClientTimeout(sock_read=timeout)
        async with aiohttp.ClientSession(timeout=limits) as http, http.post(url, json=ASK) as reply:
            return await reply.read()

    return asyncio.run(read())


@pytest.fixture(scope="module")
def whole():
    return with_httpx(URL, 5, transport=jevsim.Transport("simulated"))


def assert_paced(read, whole):
    start = time.monotonic()
    assert read() == whole
    assert time.monotonic() - start >= 0.003 * whole.count(b"\n\n")


@pytest.mark.parametrize(
    ("read", "error"),
    [
        (with_httpx, httpx2.ReadTimeout),
        (with_async_httpx, httpx2.ReadTimeout),
        (with_requests, requests.ConnectionError),
        (with_urllib, TimeoutError),
        (with_aiohttp, aiohttp.SocketTimeoutError),
    ],
)
def test_each_client_waits_for_each_event_until_its_own_time_out(read, error, whole):
    with jevsim.use("simulated", pace=0.004):
        assert_paced(lambda: read(URL, 30), whole)
    with jevsim.use("simulated", pace=NEVER), pytest.raises(error):
        read(URL, 0.02)


def test_a_replay_has_the_pace_and_a_plain_reply_has_none(tmp_path, whole):
    tape, headers = tmp_path / "tape.jsonl", {"content-type": "text/event-stream"}
    upstream = httpx2.MockTransport(lambda _: httpx2.Response(200, headers=headers, content=whole))
    with_httpx(URL, 5, transport=jevsim.Transport("record", cassette=tape, upstream=upstream))
    transport = jevsim.Transport("replay", cassette=tape, pace=0.004)
    assert_paced(lambda: with_httpx(URL, 30, transport=transport), whole)
    with jevsim.use("simulated", pace=NEVER):
        assert requests.post(URL, json=ASK | {"stream": False}, timeout=0.02).json()["choices"]


def test_a_task_can_be_cancelled_between_two_events():
    seen = []

    async def read(client):
        async with client.stream("POST", URL, json=ASK) as reply:
            async for piece in reply.aiter_bytes():
                seen.append(piece)
                asyncio.current_task().cancel()

    async def run():
        async with httpx2.AsyncClient(transport=jevsim.Transport("simulated", pace=0.01)) as client:
            await asyncio.gather(read(client), return_exceptions=True)

    asyncio.run(run())
    assert [piece.count(b"data: ") for piece in seen] == [1]


def test_the_server_keeps_the_pace(whole):
    def serving(pace):
        return AppServer(App(open_backend(Options(mode="simulated")), {}, (), pytest.fail, pace))

    with serving(0.004) as server:
        assert_paced(lambda: with_httpx(f"{server.url}/v1/chat/completions", 30), whole)
    with serving(NEVER) as server, pytest.raises(httpx2.ReadTimeout):
        with_httpx(f"{server.url}/v1/chat/completions", 0.1)


@pytest.mark.parametrize("pace", [-1, "fast", float("nan")])
def test_a_pace_is_a_number_of_seconds(pace):
    with pytest.raises(jevsim.InputError, match="Give the seconds"):
        jevsim.use("simulated", pace=pace)
