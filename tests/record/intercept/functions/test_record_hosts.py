"""`record_hosts`, with the real clients against servers on this machine."""

import asyncio
import gzip
import hashlib
import itertools
import socket
import urllib.request
import uuid
from contextlib import suppress

import httpx
import httpx2
import pytest
import requests
from typesafe_sdk import TypeSafeClient

import jevsim
from jevsim.core.wire.hosts import is_recorded
from tests.record.clients import PLAIN, lines_of, noul

PICTURE = bytes(range(256)) * 9


def using(mode, tape, hosts="localhost", **options):
    return jevsim.use(mode, cassette=tape, record_hosts=hosts, **options)


def _urllib(method, url):
    with urllib.request.urlopen(urllib.request.Request(url, method=method)) as response:
        return response.headers["content-length"], response.read()


async def _aiohttp(method, url):
    import aiohttp

    async with aiohttp.ClientSession() as client, client.request(method, url) as response:
        return response.headers["content-length"], await response.read()


def _sized(response):
    return response.headers["content-length"], response.content


FETCHES = {
    "httpx": lambda method, url: _sized(httpx.request(method, url, follow_redirects=True)),
    "requests": lambda method, url: _sized(requests.request(method, url)),
    "urllib": _urllib,
    "aiohttp": lambda method, url: asyncio.run(_aiohttp(method, url)),
}


def test_a_fetched_value_in_the_next_prompt_replays(web, jev, tape):
    prices = itertools.count(100)
    web.pages["/price"] = lambda _: (200, [], {"price": next(prices)})

    def agent():
        with TypeSafeClient() as client:
            return noul(client, requests.get(f"{web.url}/price").text)

    with using("record", tape):
        recorded = agent()
    with using("replay", tape):
        assert agent() == recorded
    assert len(web.seen) == 1
    assert [(line["v"], line["request"]["path"]) for line in lines_of(tape)] == [
        (2, "http://127.0.0.1/price"),
        (1, "/v1/systemone"),
    ]
    with pytest.raises(jevsim.MissError), using("replay", tape, hosts=()):
        agent()


@pytest.mark.parametrize("client", PLAIN)
def test_what_one_client_records_all_replay(web, tape, client):
    web.serve("/search", {"error": "no results"})
    with using("record", tape):
        assert PLAIN[client](f"{web.url}/search?b=2&a=1", {"q": "x"}) == {"error": "no results"}
    for post in PLAIN.values():
        with using("replay", tape):
            assert post("http://127.0.0.1:1/search?a=1&b=2", {"q": "x"}) == {"error": "no results"}
    assert len(web.seen) == 1


@pytest.mark.parametrize("fetch", FETCHES.values(), ids=FETCHES)
def test_a_download_keeps_its_bytes_and_its_size(web, tape, fetch):
    web.serve("/latest", b"", 302, [("location", f"{web.url}/a.png")])
    web.serve("/a.png", PICTURE, headers=[("content-type", "image/png")])
    for mode in ("record", "replay"):
        with using(mode, tape):
            assert fetch("GET", f"{web.url}/latest") == ("2304", PICTURE)
            assert fetch("HEAD", f"{web.url}/a.png") == ("2304", b"")
    assert len(web.seen) == 3


def test_a_compressed_reply_and_an_upload(web, tape):
    web.serve("/up", gzip.compress(b"stored"), headers=[("content-encoding", "gzip")])
    for mode in ("record", "replay"):
        with using(mode, tape):
            assert requests.post(f"{web.url}/up", files={"f": ("a.png", PICTURE)}).text == "stored"
    assert hashlib.sha256(PICTURE).hexdigest() in tape.read_text()
    with pytest.raises(jevsim.MissError), using("replay", tape):
        requests.post(f"{web.url}/up", files={"f": ("a.png", PICTURE + b"!")})


@pytest.mark.parametrize(
    ("name", "path", "headers", "said"),
    [
        ("b", "/s?q=rain&key=report-2024-final", {}, "holds no GET http://b.test"),
        ("a", "/t?q=rain&key=report-2024-final", {}, "holds no GET"),
        ("a", "/s?q=snow&key=report-2024-final", {}, "q=rain"),
        ("a", "/s?q=rain&key=report-2025-final", {}, "key=report-2024-final"),
        ("a", "/s?q=rain&key=report-2024-final", {"range": "bytes=0-1"}, "@range"),
    ],
)
def test_a_changed_request_misses_even_if_caught(web, remote, tape, name, path, headers, said):
    web.serve("/s", [1])
    with using("record", tape, "*.test"):
        httpx2.get(remote("a") + "/s?q=rain&key=report-2024-final")
    with (
        pytest.raises(jevsim.MissError, match=said),
        using("replay", tape, "*.test", simulate_misses=True),
        suppress(Exception),
    ):
        httpx2.get(remote(name) + path, headers=headers)
    assert len(web.seen) == 1


def test_a_404_is_an_answer_and_a_503_is_asked_again(web, tape):
    web.serve("/gone", {}, 404)
    web.serve("/busy", {}, 503)

    def statuses():
        return [httpx2.get(web.url + path).status_code for path in ("/gone", "/busy")]

    with pytest.warns(UserWarning, match="/busy got HTTP 503"), using("record", tape):
        statuses()
    with using("replay", tape):
        assert statuses() == [404, 503]
    web.serve("/busy", {})
    for mode in ("record", "replay"):
        with using(mode, tape):
            assert statuses() == [404, 200]
    assert web.seen == ["/gone", "/busy", "/busy"]


@pytest.mark.parametrize("fetch", FETCHES.values(), ids=FETCHES)
def test_a_recording_names_a_side_request_and_both_remedies(web, remote, tape, fetch):
    web.serve("/vocabulary", b"abc")
    url = remote("tokens") + "/vocabulary"
    remedies = r"record_hosts=\['tokens.test'\].*allow_hosts=\['tokens.test'\]"
    with pytest.warns(UserWarning, match=remedies) as warned, using("record", tape, ()):
        fetch("GET", url)
    assert len(warned) == 1
    with pytest.raises(jevsim.BlockedError, match=remedies), using("replay", tape, ()):
        httpx2.get(url)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("client", ["httpx2-async", "requests", "aiohttp"])
def test_what_a_replay_can_do_gets_no_warning(web, remote, tape, client):
    web.serve("/x", {})
    web.serve("/v1/chat/completions", {"choices": []})
    with using("record", tape, "listed.test", allow_hosts="allowed.test"):
        for url in (web.url, remote("listed"), remote("allowed")):
            PLAIN[client](f"{url}/x", {})
        PLAIN[client](remote("model") + "/v1/chat/completions", {"model": "m"})
    assert len(lines_of(tape)) == 2


def test_a_recording_names_a_plain_connection(web, remote, tape):
    with pytest.warns(UserWarning, match="db.test.*@jevsim.recorded"), using("record", tape, "*"):
        socket.create_connection(("db.test", web.server_port)).close()


@pytest.mark.parametrize(
    ("host", "listed", "allowed", "expected"),
    [
        ("API.example.com.", ["api.example.com"], [], True),
        ("api.example.com", ["*.Example.com "], ["*"], True),
        ("db.example.com", ["*"], ["db.example.com"], False),
        ("example.com.evil.test", ["example.com"], [], False),
        ("127.0.0.1", ["*"], [], False),
        ("::1", ["localhost"], [], True),
        ("example.com", ["localhost"], [], False),
    ],
)
def test_which_hosts_are_recorded(host, listed, allowed, expected):
    assert is_recorded(host, listed, allowed) is expected


def test_an_address_is_no_host(tape):
    with pytest.raises(jevsim.InputError, match=r"record_hosts has 'https://a\.test'"):
        using("record", tape, "https://a.test")


def test_todays_id_comes_back_in_the_layout_that_was_recorded(web, tape):
    web.pages["/order"] = lambda request: (200, [], {"id": request.path.partition("=")[2]})
    for mode in ("record", "replay"):
        with using(mode, tape, volatile="uuid"):
            order = uuid.uuid4()
            assert requests.get(f"{web.url}/order?id={order}").text == f'{{\n "id": "{order}"\n}}'
    assert len(web.seen) == 1


def test_a_reply_too_large_to_keep_fails_even_if_caught(web, tape, monkeypatch):
    monkeypatch.setattr("jevsim.record.cassette.lines.MAX_LINE_BYTES", 1000)
    web.serve("/big", PICTURE)
    with (
        pytest.raises(jevsim.InputError, match="limit"),
        using("record", tape),
        suppress(Exception),
    ):
        requests.get(f"{web.url}/big")


def test_the_transport_records_too(web, tape):
    web.serve("/a", PICTURE)
    for mode in ("record", "replay"):
        transport = jevsim.Transport(mode, cassette=tape, record_hosts=["127.0.0.1"])
        with httpx2.Client(transport=transport) as client:
            assert client.get(f"{web.url}/a").content == PICTURE
    assert len(web.seen) == 1
