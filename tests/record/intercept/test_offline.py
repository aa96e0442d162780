"""Offline means offline, and a miss can't be hidden."""

import asyncio
import gc
import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import anthropic
import httpx
import httpx2
import openai
import pytest
import requests
import urllib3
from starlette.responses import JSONResponse
from typesafe_sdk import AsyncTypeSafeClient, TypeSafeClient

import jevsim
from tests.record.clients import PLAIN, QUESTIONS, body_of, noul

CHAT = {"model": "m", "max_tokens": 9, "messages": [{"role": "user", "content": "Hi"}]}
NOWHERE = {"base_url": "https://llm.invalid"}
SDK_CALLS = {
    "typesafe": lambda: noul(TypeSafeClient(**NOWHERE), "A"),
    "typesafe-async": lambda: AsyncTypeSafeClient(**NOWHERE).system_one("A", QUESTIONS),
    "openai": lambda: openai.OpenAI(**NOWHERE).chat.completions.create(**CHAT),
    "openai-async": lambda: openai.AsyncOpenAI(**NOWHERE).chat.completions.create(**CHAT),
    "anthropic": lambda: anthropic.Anthropic(**NOWHERE).messages.create(**CHAT),
    "anthropic-async": lambda: anthropic.AsyncAnthropic(**NOWHERE).messages.create(**CHAT),
}


def patchable():
    return [
        *(module.HTTPTransport.handle_request for module in (httpx, httpx2)),
        *(module.AsyncHTTPTransport.handle_async_request for module in (httpx, httpx2)),
        urllib3.HTTPConnectionPool.urlopen,
        socket.getaddrinfo,
        dict(vars(socket.socket)),
        list(sys.meta_path),
        dict(os.environ),
    ]


@pytest.mark.parametrize("sdk", SDK_CALLS)
def test_a_caught_miss_still_fails_the_block_with_no_retry(tape, sdk):
    caught = None
    with (
        pytest.raises(jevsim.MissError, match="1 request not in"),
        jevsim.use("replay", cassette=tape) as controls,
    ):
        try:
            result = SDK_CALLS[sdk]()
            asyncio.run(result)
        except Exception as error:
            caught = error
    assert isinstance(caught, jevsim.MissError)
    assert [sent.source for sent in controls.requests] == ["miss"]


@pytest.mark.parametrize("later", [ValueError, SystemExit, pytest.skip.Exception])
def test_another_exception_does_not_hide_a_miss(tape, later):
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        with suppress(Exception):
            SDK_CALLS["typesafe"]()
        raise later


def test_an_unreadable_request_fails_a_replay_and_is_refused_by_the_simulator(tape):
    url = "https://jev.invalid/v1/systemone"
    with (
        pytest.raises(jevsim.InputError, match="not JSON"),
        jevsim.use("replay", cassette=tape),
        suppress(Exception),
    ):
        requests.post(url, data="state=A")
    with jevsim.use("simulated"):
        assert requests.post(url, data="{}", headers={"content-encoding": "br"}).status_code == 415


def test_overlapping_tasks_keep_their_cassettes_and_leave_no_patch(jev, tmp_path):
    # The hooks stay while the context of an earlier test's task does.
    gc.collect()
    with jevsim.use("live"):
        pass
    before, live = patchable(), {}
    for name in "AB":
        with jevsim.use("record", cassette=tmp_path / name):
            live[name] = noul(TypeSafeClient(), name)

    async def task(name, steps):
        replay = jevsim.use("replay", cassette=tmp_path / name, allow_repeats=True)
        async with replay, AsyncTypeSafeClient() as client:
            for _ in range(steps):
                await asyncio.sleep(0)
                answer = await client.system_one(name, QUESTIONS)
                assert answer.answers["polite"].noul == live[name]

    async def both():
        # The first to begin is also the first to end.
        await asyncio.gather(task("A", 3), task("B", 9))

    asyncio.run(both())
    assert len(jev.requests) == 2
    assert patchable() == before


def test_a_thread_that_could_belong_to_either_block_is_an_error(jev, tape):
    with (
        pytest.raises(jevsim.JevsimError, match="several"),
        jevsim.use("record", cassette=tape),
        jevsim.use("simulated"),
        ThreadPoolExecutor(1) as pool,
    ):
        pool.submit(noul, TypeSafeClient(), "A")
    assert jev.requests == []


def test_no_miss_goes_live_while_a_thread_calls_a_loopback_server(jev, site, tape):
    stop = threading.Event()

    def keep_calling():
        while not stop.is_set():
            assert requests.get(f"{site.url}/health").json() == {"from": "the site"}

    with (
        pytest.raises(jevsim.MissError, match="300 requests"),
        jevsim.use("replay", cassette=tape),
        TypeSafeClient() as client,
        ThreadPoolExecutor(5) as pool,
    ):
        caller = pool.submit(keep_calling)
        errors = [f.exception() for f in [pool.submit(noul, client, str(n)) for n in range(300)]]
        stop.set()
    caller.result()
    assert all(isinstance(error, jevsim.MissError) for error in errors)
    assert site.paths
    assert jev.requests == []


@pytest.mark.parametrize("module", [httpx, httpx2])
def test_mock_and_asgi_transports_are_left_alone(tape, module):
    url = "https://jev.invalid/v1/systemone"
    mock = module.MockTransport(lambda _: module.Response(200, json="mock"))
    app = module.AsyncClient(transport=module.ASGITransport(JSONResponse("app")))
    with jevsim.use("replay", cassette=tape) as controls:
        assert module.Client(transport=mock).post(url, json=body_of("A")).json() == "mock"
        assert asyncio.run(app.post(url, json=body_of("A"))).json() == "app"
    assert controls.requests == []


@pytest.mark.parametrize("client", PLAIN)
def test_an_applications_own_routes_are_not_swallowed(site, tape, client):
    paths = ["/orders", "/api/v1/messages", "/surveys/7/responses"]
    with jevsim.use("replay", cassette=tape):
        for path in paths:
            assert PLAIN[client](site.url + path, {"text": "Hi"}) == {"from": "the site"}
        assert requests.get(f"{site.url}/v1/models").ok
    assert site.paths == [*paths, "/v1/models"]


@pytest.mark.parametrize("client", PLAIN)
def test_another_host_is_blocked_and_named_even_if_caught(client):
    with (
        pytest.raises(jevsim.BlockedError, match=r"shop\.invalid"),
        jevsim.use("simulated"),
        suppress(Exception),
    ):
        PLAIN[client]("http://shop.invalid/orders", {})


def test_a_proxy_on_loopback_is_no_way_out(site):
    def through_proxy():
        return requests.get("http://shop.invalid/orders", proxies={"http": site.url})

    with pytest.raises(jevsim.BlockedError, match=r"shop\.invalid"), jevsim.use("simulated"):
        through_proxy()
    with pytest.raises(jevsim.BlockedError), jevsim.use("simulated"):
        httpx2.get("http://shop.invalid/orders", proxy=site.url)
    assert site.paths == []
    with jevsim.use("simulated", allow_hosts="*.INVALID"):
        assert through_proxy().ok
    with jevsim.use("live"):
        assert through_proxy().ok


@pytest.mark.parametrize("method", ["connect", "connect_ex", "sendto"])
def test_plain_sockets_are_guarded(monkeypatch, method):
    reached = []
    # These resolve names in C, so the real ones are taken away before the guard is tried.
    monkeypatch.setattr(socket.socket, method, lambda *args: reached.append(args[-1][0]))
    with (
        pytest.raises(jevsim.BlockedError, match=r"db\.invalid"),
        jevsim.use("simulated"),
        socket.socket() as one,
    ):
        getattr(one, method)(("localhost", 5432))
        getattr(one, method)(("db.invalid", 5432))
    assert reached == ["localhost"]


def test_a_look_up_is_guarded_and_an_allowed_name_admits_its_address(monkeypatch):
    with pytest.raises(jevsim.BlockedError, match=r"db\.invalid"), jevsim.use("simulated"):
        socket.create_connection(("db.invalid", 5432))
    reached = []
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("address.invalid", 5432))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: found)
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: reached.append(address))
    with jevsim.use("simulated", allow_hosts=["db.invalid"]):
        socket.create_connection(("db.invalid", 5432)).close()
    assert reached == [("address.invalid", 5432)]


def test_placeholder_keys_come_and_go(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up-0123456789")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "")
    before = dict(os.environ)
    with pytest.raises(ZeroDivisionError), jevsim.use("simulated"):
        with jevsim.use("simulated"):
            pass
        assert os.environ["TYPESAFE_API_KEY"] and os.environ["ANTHROPIC_API_KEY"]
        assert os.environ["OPENAI_API_KEY"] == "jevsim-placeholder-key"
        raise ZeroDivisionError
    assert os.environ == before
    with jevsim.use("live"):
        assert os.environ == before
