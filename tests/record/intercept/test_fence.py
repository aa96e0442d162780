"""Clients that no HTTP hook answers are kept offline too.

Every address here leads to loopback, so a guard that fails reaches only the test's own server.
"""

import asyncio
import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from importlib import import_module

import httpx
import pytest
import requests

import jevsim
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from tests.record.clients import Site

# jevsim takes this for another machine's name, and the system reads it as 127.0.0.1.
ELSEWHERE = "127.1"
CHAT = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
KEYS = (
    *("OPENAI_API_KEY", "GOOGLE_API_KEY", "ANTHROPIC_AUTH_TOKEN", "COHERE_API_KEY"),
    *("GROQ_API_KEY", "MISTRAL_API_KEY", "OPENROUTER_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
)
REAL = "made-up-real-0123456789"

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="these need curl and a shell")


@pytest.fixture(autouse=True)
def names_lead_to_loopback(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    resolve = socket.getaddrinfo

    def mapped(host, *args, **options):
        return resolve("127.0.0.1" if str(host).endswith(".test") else host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", mapped)


@contextmanager
def blocked(match, mode="simulated", **settings):
    """Expect a block to fail, even though its code catches every error."""
    with (
        pytest.raises(jevsim.BlockedError, match=match),
        jevsim.use(mode, **settings),
        suppress(Exception),
    ):
        yield


def curl(site, *flags, host="shop.test", path="/orders"):
    address = f"{host}:{site.server_port}"
    return ["curl", "-s", "--resolve", f"{address}:127.0.0.1", *flags, f"http://{address}{path}"]


def output(command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture
def real_keys(monkeypatch):
    for name in KEYS:
        monkeypatch.setenv(name, REAL)


def test_real_keys_are_out_of_reach_until_a_block_goes_live(real_keys):
    with jevsim.use("simulated"):
        assert {os.environ[name] for name in KEYS} == {PLACEHOLDER_KEY}
        assert REAL not in output(["env"])
        with jevsim.use("live"):
            assert {os.environ[name] for name in KEYS} == {REAL}
        assert REAL not in os.environ.values()
    assert {os.environ[name] for name in KEYS} == {REAL}
    with jevsim.use("simulated", allow_hosts=["maps.googleapis.com", "*"]):
        assert [name for name in KEYS if os.environ[name] == REAL] == ["GOOGLE_API_KEY"]


def test_exec_withholds_keys_and_blocks_other_hosts(cli, real_keys, site, tmp_path):
    offline = ("exec", "--mode", "simulated")
    assert cli(*offline, "--", "sh", "-c", "env > seen").code == 0
    assert REAL not in (tmp_path / "seen").read_text()
    outcome = cli(*offline, "--", *curl(site))
    assert (outcome.code, site.paths) == (2, [])
    assert "--allow-hosts shop.test" in outcome.text
    assert cli(*offline, "--allow-hosts", "*.test", "--", *curl(site)).code == 0
    assert site.paths == ["/orders"]


@pytest.mark.parametrize(
    ("module", "client"), [("groq", "Groq"), ("anthropic", "AnthropicFoundry")]
)
def test_hosted_clients_start_without_a_key(module, client, site, tape, monkeypatch):
    monkeypatch.delenv("GROQ_API_KEY", raising=False)
    make = getattr(pytest.importorskip(module), client)
    with jevsim.use("record", cassette=tape):
        requests.post(f"{site.url}/v1/chat/completions", json=CHAT)
    for mode in ("simulated", "replay"):
        with jevsim.use(mode, cassette=tape):
            assert make(base_url=site.url).api_key == PLACEHOLDER_KEY


@pytest.mark.parametrize("flags", [(), ("--proxytunnel",)])
def test_a_program_reaches_only_loopback_and_allowed_hosts(site, flags):
    with blocked(r"shop\.test"):
        output(curl(site, *flags))
    assert site.paths == []
    with jevsim.use("simulated", allow_hosts=["*.test"]):
        assert json.loads(output(curl(site, *flags))) == {"from": "the site"}
        assert json.loads(output(["curl", "-s", site.url])) == {"from": "the site"}


def test_a_model_is_refused_even_at_an_allowed_host(site):
    with blocked("chat/completions", allow_hosts=["*"]):
        output(curl(site, "-d", json.dumps(CHAT), path="/v1/chat/completions"))
    assert site.paths == []


@pytest.mark.parametrize("flags", [("-E",), ()])
def test_a_python_child_is_blocked(site, flags):
    code = f"import urllib.request as r; r.urlopen('http://{ELSEWHERE}:{site.server_port}/')"
    with blocked(ELSEWHERE):
        output([sys.executable, *flags, "-c", code])
    assert site.paths == []


def test_an_isolated_python_is_in_the_block_and_runs_as_asked(site, tmp_path):
    script = tmp_path / "child.py"
    script.write_text(
        "import socket, sys\n"
        "print(__name__, sys.flags.isolated, sys.argv, __file__)\n"
        f"socket.create_connection(('{ELSEWHERE}', {site.server_port}))"
    )
    command = [sys.executable, "-Iu", "-X", "utf8", script, "-c"]
    with blocked(ELSEWHERE):
        printed = output(command)
    assert printed == output(command)


def test_the_users_own_proxy_carries_what_is_allowed(site, monkeypatch):
    with Site() as theirs:
        monkeypatch.setenv("http_proxy", theirs.url)
        monkeypatch.setenv("no_proxy", "direct.test")
        with jevsim.use("simulated", allow_hosts=["shop.test"]):
            output(curl(site))
            requests.get(f"http://shop.test:{site.server_port}/orders")
        with blocked(r"direct\.test"):
            output(curl(site, host="direct.test"))
    assert theirs.paths == [f"http://shop.test:{site.server_port}/orders"] * 2
    assert site.paths == []


def test_nothing_remembers_the_proxy_after_the_block(site):
    with jevsim.use("simulated"):
        client = httpx.Client()
    with client:
        assert client.get(f"http://shop.test:{site.server_port}").is_success
    assert "_proxy=" not in output(["env"]).lower()


def test_a_library_in_c_meets_the_proxy(site):
    grpc = pytest.importorskip("grpc")
    with blocked(ELSEWHERE), grpc.insecure_channel(f"{ELSEWHERE}:{site.server_port}") as channel:
        channel.unary_unary("/models.Models/Ask")(b"", timeout=5)


def test_uvloop_is_guarded(site):
    uvloop = pytest.importorskip("uvloop")

    async def connect(host):
        _, writer = await asyncio.open_connection(host, site.server_port)
        writer.close()

    async def start_curl():
        await (await asyncio.create_subprocess_exec(*curl(site))).wait()

    with blocked(ELSEWHERE):
        uvloop.run(connect(ELSEWHERE))
    with blocked(r"shop\.test"):
        uvloop.run(start_curl())
    with jevsim.use("simulated", allow_hosts=[ELSEWHERE]):
        uvloop.run(connect(ELSEWHERE))
        uvloop.run(connect("127.0.0.1"))
    assert site.paths == []


async def by_aiohttp(url):
    async with import_module("aiohttp").ClientSession() as session:
        await session.ws_connect(url)


def by_http_client(url):
    connection = http.client.HTTPConnection(url.split("/")[2])
    connection.request("POST", "/v1/responses", json.dumps(CHAT))
    connection.getresponse().close()
    connection.close()


def by_openai(url):
    client = import_module("openai").OpenAI(base_url=url.removesuffix("/responses"), api_key="k")
    client.responses.connect(websocket_connection_options={"proxy": None}).enter()


UNRECORDABLE = {
    "openai": by_openai,
    "websocket": lambda url: import_module("websocket").create_connection("ws" + url[4:]),
    "aiohttp": lambda url: asyncio.run(by_aiohttp(url)),
    "curl_cffi": lambda url: import_module("curl_cffi").post(url, json=CHAT),
    "http.client": by_http_client,
}


@pytest.mark.parametrize("client", UNRECORDABLE)
def test_a_model_call_that_cannot_be_recorded_is_not_sent(site, tape, client):
    pytest.importorskip(client)
    url = f"{site.url}/v1/responses"
    for mode, words in [("record", "won't replay"), ("simulated", "was blocked")]:
        with blocked(words, mode, cassette=tape):
            UNRECORDABLE[client](url)
    assert site.paths == []


def test_a_recorded_function_may_use_such_a_client(site, tape):
    ask = jevsim.recorded(by_http_client)
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape):
            ask(site.url)
    assert site.paths == ["/v1/responses"]
