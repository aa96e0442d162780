"""The server, with real clients, over loopback."""

import gzip
import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler

import anthropic
import httpx2
import openai
import pytest
from typesafe_sdk import (
    RetryPolicy,
    TypeSafeAPIError,
    TypeSafeAPITimeoutError,
    TypeSafeClient,
)

from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.intercept import relay
from tests.fake_jev import FakeJev
from tests.serving import serving

QUESTIONS = {"q": {"type": "noul", "instructions": "Is it urgent?"}}
BODY = {"model": "jev-latest", "state": "Hi", "questions": QUESTIONS}
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "tape.jsonl"


def post(url, **options):
    # Plain HTTP needs no certificates, which are slow to load.
    return httpx2.post(url, verify=False, **options)


def client(server, key=FakeJev.key, **options):
    return TypeSafeClient(api_key=key, base_url=server.url, **options)


def ask(jev_client, state):
    return jev_client.system_one(state, QUESTIONS).answers["q"].noul


def test_many_at_once_record_and_replay_in_any_order(jev, tape):
    jev.delay = 0.05
    # The long ones are compressed by the SDK.
    states = [f"case {number} " * (1 + 300 * (number % 2)) for number in range(24)]
    with serving("record", "--cassette", tape, upstream=jev.url) as server, client(server) as sdk:
        recorded = list(ThreadPoolExecutor(12).map(lambda state: ask(sdk, state), states))
    assert jev.most_busy > 1
    assert jev.key not in tape.read_text() and "made-up-cookie" not in tape.read_text()
    with serving("replay", "--cassette", tape) as server, client(server, "other") as sdk:
        assert [ask(sdk, state) for state in reversed(states)] == recorded[::-1]
    assert len(jev.requests) == 24


def test_a_miss_is_explained_and_no_sdk_retries_it(jev, tape):
    with serving("record", "--cassette", tape, upstream=jev.url) as server, client(server) as sdk:
        ask(sdk, "The wheel is bent")
    with serving("replay", "--cassette", tape) as server, client(server) as sdk:
        with pytest.raises(TypeSafeAPIError, match=r"\$\.state(.|\n)*wheel is bent"):
            ask(sdk, "The wheel is lost")
        with (
            openai.OpenAI(api_key="k", base_url=f"{server.url}/v1") as llm,
            pytest.raises(openai.APIStatusError, match="not in the cassette"),
        ):
            llm.chat.completions.create(model="m", messages=HELLO)
        with (
            anthropic.Anthropic(api_key="k", base_url=server.url) as llm,
            pytest.raises(anthropic.APIStatusError, match="--mode record"),
        ):
            llm.messages.create(model="m", max_tokens=1, messages=HELLO)
    assert server.backend.misses.count == 3


def test_misses_can_be_simulated_and_leave_the_cassette_alone(jev, tape):
    with serving("record", "--cassette", tape, upstream=jev.url) as server, client(server) as sdk:
        ask(sdk, "old")
    before = tape.read_bytes()
    with (
        serving("replay", "--cassette", tape, "--simulate-misses") as server,
        client(server) as sdk,
    ):
        models = [sdk.system_one(state, QUESTIONS).model for state in ("old", "new")]
    assert models == [jev.model, "jevsim-simulated"]
    assert (server.app.simulated, server.backend.misses.count, tape.read_bytes()) == (1, 0, before)


def test_each_sdk_lists_simulated_models():
    with (
        serving("simulated") as server,
        client(server) as sdk,
        openai.OpenAI(api_key="k", base_url=f"{server.url}/v1") as llm,
        anthropic.Anthropic(api_key="k", base_url=server.url) as claude,
    ):
        assert sdk.models.list().models[0].name == "jev-latest"
        names = [model.id for api in (llm, claude) for model in api.models.list()]
        assert names == ["jevsim-simulated"] * 2
        assert claude.beta.messages.create(model="m", max_tokens=1, messages=HELLO).content


def test_faults_reach_the_client_as_real_ones():
    once = RetryPolicy(max_retries=0)
    with serving("simulated", "--fault", "timeout=1", "--fault", "only-first=1") as server:
        with client(server, timeout=0.2, retry=once) as sdk, pytest.raises(TypeSafeAPITimeoutError):
            ask(sdk, "a")
        with client(server, retry=once) as sdk:
            expected = ask(sdk, "a")
    flags = ("--fault", "rate-limit=1", "--fault", "only-first=2")
    with serving("simulated", *flags) as server, client(server) as sdk:
        assert (ask(sdk, "a"), server.app.simulated) == (expected, 3)


def test_named_secrets_and_fields_stay_out(jev, tape, monkeypatch):
    monkeypatch.setenv("DOOR_CODE", "open sesame")
    flags = ("--cassette", tape, "--secret-variable", "DOOR_CODE", "--redact-field", "email")
    state = {"email": "ann@example.com", "note": "say open sesame"}
    with serving("record", *flags, upstream=jev.url) as server, client(server) as sdk:
        recorded = ask(sdk, state)
    assert jev.requests[0]["state"] == state
    assert "sesame" not in tape.read_text() and "ann@" not in tape.read_text()
    with serving("replay", *flags) as server, client(server) as sdk:
        assert ask(sdk, state) == recorded


@pytest.fixture(scope="module")
def simulated():
    with serving("simulated", "--allow-host", "Judge.Test") as server:
        yield server


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "elsewhere.test"}, 400),
        ({"host": "127.0.0.1.elsewhere.test:80"}, 400),
        ({"host": "[oops"}, 400),
        ({"origin": "https://elsewhere.test"}, 400),
        ({"origin": "null"}, 400),
        ({"origin": "http://localhost:3000"}, 200),
        ({"host": "localhost:1"}, 200),
        ({"host": "judge.test:8642"}, 200),
    ],
)
def test_foreign_hosts_are_refused(simulated, headers, status):
    reply = post(f"{simulated.url}/v1/systemone", json=BODY, headers=headers)
    assert reply.status_code == status


def test_bad_bodies_are_refused_with_a_reason(simulated):
    too_much = b" " * ((32 << 20) + 1)
    sent = [
        (400, b"{", {}),
        (400, b"[" * 5000, {}),
        (415, b"{}", {"content-encoding": "lzma"}),
        (413, gzip.compress(too_much, 1), {"content-encoding": "gzip"}),
        (413, iter([too_much]), {}),
    ]
    with httpx2.Client(base_url=simulated.url) as http_client:
        for status, content, headers in sent:
            reply = http_client.post("/v1/systemone", content=content, headers=headers)
            assert (reply.status_code, reply.json()["error"]["type"]) == (status, "jevsim_refusal")
        assert http_client.get("/health").json() == {"mode": "simulated"}
    # A body that is announced as too large is refused before any of it is sent.
    with closing(http.client.HTTPConnection(simulated.url.removeprefix("http://"))) as connection:
        connection.request("POST", "/v1/systemone", headers={"content-length": str(1 << 40)})
        assert connection.getresponse().status == 413


def event(text):
    delta = {"choices": [{"index": 0, "delta": {"content": text}}], "model": "fake-llm"}
    return b"data: %b\n\n" % json.dumps(delta).encode()


class Upstream(BaseHTTPRequestHandler):
    """Notes each request. A stream waits after its first event until `go_on` is set."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"] or 0))
        self.server.seen.append((self.path, {k.lower(): v for k, v in self.headers.items()}))
        self.send_response(200)
        self.send_header("set-cookie", "session=made-up-cookie-0123456789")
        self.send_header("transfer-encoding", "chunked")
        if b'"stream"' not in body:
            self.send_header("content-encoding", "gzip")
            self.end_headers()
            self._chunks(gzip.compress(b'{"fine": true}'), b"")
            return
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self._chunks(event("one"))
        self.server.go_on.wait(10)
        self.close_connection = True
        if not self.server.breaks:
            self._chunks(event("two"), b"data: [DONE]\n\n", b"")

    do_GET = do_POST

    def _chunks(self, *chunks):
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


@pytest.fixture
def upstream():
    with FakeJev() as server:
        server.RequestHandlerClass = Upstream
        server.seen, server.go_on, server.breaks = [], threading.Event(), False
        yield server
        server.go_on.set()


def stream(server):
    llm = openai.OpenAI(api_key="k", base_url=f"{server.url}/v1", timeout=5, max_retries=0)
    with llm, llm.chat.completions.create(model="m", messages=HELLO, stream=True) as chunks:
        for chunk in chunks:
            yield chunk.choices[0].delta.content


def test_a_stream_passes_as_it_arrives_and_is_on_disk_at_its_end(upstream, tape):
    with serving("record", "--cassette", tape, upstream=upstream.url) as server:
        words = stream(server)
        assert (next(words), tape.read_bytes()) == ("one", b"")
        upstream.go_on.set()
        assert list(words) == ["two"]
        assert len(list(read_exchanges(tape))) == 1
    with serving("replay", "--cassette", tape) as server:
        assert list(stream(server)) == ["one", "two"]


@pytest.mark.parametrize("goes_on", [True, False])
def test_a_stream_whose_reader_leaves_is_stored_whole_or_as_failed(
    upstream, tape, monkeypatch, goes_on
):
    monkeypatch.setattr(relay, "MOST_SILENCE_S", 5 if goes_on else 0.05)
    with serving("record", "--cassette", tape, upstream=upstream.url) as server:
        with closing(stream(server)) as words:
            next(words)
        time.sleep(0.1)
        if goes_on:
            upstream.go_on.set()
    [(_, stored)] = read_exchanges(tape)
    rest = event("two") + b"data: [DONE]\n\n" if goes_on else b""
    assert (stored.as_reply().content, stored.failed) == (event("one") + rest, not goes_on)


def test_a_stream_that_breaks_breaks_for_the_client_too(upstream, tape):
    upstream.breaks = True
    upstream.go_on.set()
    with (
        serving("record", "--cassette", tape, upstream=upstream.url) as server,
        pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)),
    ):
        list(stream(server))
    assert "broke off" in server.log[0]
    with (
        serving("replay", "--cassette", tape) as server,
        pytest.raises((httpx2.RemoteProtocolError, openai.APIConnectionError)),
    ):
        list(stream(server))


def test_each_route_goes_to_its_upstream_with_nothing_added(upstream, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-servers-own-0123456789")
    paths = {
        "/gateway/v1/systemone": "/base/v1/systemone",
        "//elsewhere.test/v1/messages?beta=true": "/base/v1/messages?beta=true",
        "/v1/chat/completions": "/base/v1/chat/completions",
        "/openai/deployments/mine/embeddings": "/base/v1/deployments/mine/embeddings",
        "/gateway/v1/files": "/base/v1/files",
        "/x/v1beta/models/m:countTokens": "/base/v1beta/models/m:countTokens",
    }
    with serving("live", upstream=f"{upstream.url}/base") as server:
        for path in paths:
            assert post(server.url + path, json={}).json() == {"fine": True}
        assert post(f"{server.url}/v1/orders", json={}).status_code == 404
    assert [path for path, _ in upstream.seen] == list(paths.values())
    assert not any({"authorization", "cookie"} & headers.keys() for _, headers in upstream.seen)


@pytest.mark.parametrize("base", ["/base", "/base/v1"])
def test_anthropics_messages_need_no_version_in_their_path(upstream, base):
    # As Vercel's AI SDK sends them.
    headers = {"anthropic-version": "2023-06-01"}
    with serving("live", upstream=upstream.url + base) as server:
        assert post(f"{server.url}/messages", json={}, headers=headers).json() == {"fine": True}
        assert post(f"{server.url}/messages", json={}).status_code == 404
    assert [path for path, _ in upstream.seen] == ["/base/v1/messages"]


def test_an_upstream_that_hangs_up_gives_502_and_replays_so(jev, tape):
    jev.verify_request = lambda *_: False
    with serving("record", "--cassette", tape, upstream=jev.url) as server:
        reply = post(f"{server.url}/v1/systemone?key={jev.key}", json=BODY)
    with serving("replay", "--cassette", tape) as replaying:
        again = post(f"{replaying.url}/v1/systemone", json=BODY)
    assert (reply.status_code, again.status_code) == (502, 502)
    assert jev.url in reply.text and jev.key not in reply.text + server.log[0]


def test_a_server_that_is_its_own_upstream_says_so(jev):
    with serving("live", upstream=jev.url) as server:
        server.app.upstreams["typesafe"] = server.url
        reply = post(f"{server.url}/v1/systemone", json=BODY)
    assert (reply.status_code, "its own upstream" in reply.text) == (424, True)
