"""Each provider's own client, in each mode and at each entry point."""

import os
import sys

import pytest

import jevsim
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.providers.routing import stored_route
from tests.record.clients import lines_of
from tests.record.providers.clients import (
    CLIENTS,
    CREDENTIALS,
    EVERY_WAY,
    SIGNED,
    with_converse,
    with_ollama,
)
from tests.record.providers.services import TEXT
from tests.serving import serving

SECRETS = [value for name, value in CREDENTIALS.items() if "REGION" not in name]


@pytest.mark.parametrize(("name", "stream", "is_async"), EVERY_WAY)
def test_a_recording_replays_with_no_credential(service, tape, signed_in, name, stream, is_async):
    ask = CLIENTS[name]
    for mode in ("live", "record"):
        with signed_in(), jevsim.use(mode, cassette=tape):
            assert ask(service.url, stream, is_async) == TEXT
    with jevsim.use("replay", cassette=tape) as controls:
        assert ask(service.url, stream, is_async) == TEXT
    assert [sent.source for sent in controls.requests] == ["cassette"]
    assert (len(service.seen), ["failed" in line for line in lines_of(tape)]) == (2, [False])
    assert not [secret for secret in SECRETS if secret in tape.read_text()]
    [(_, exchange)] = read_exchanges(tape)
    request = exchange.as_request()
    read = stored_route(request.path).provider.read(request, exchange.as_reply())
    assert [(message.role, message.text) for message in read.prompt] == [("user", "Hi")]
    assert (read.text, read.failed, read.cut_short, bool(read.model)) == (TEXT, False, False, True)


@pytest.mark.parametrize(("name", "stream", "is_async"), EVERY_WAY)
def test_the_simulator_answers_with_no_credential(service, name, stream, is_async):
    with jevsim.use("simulated") as controls:
        controls.script("As scripted.")
        assert CLIENTS[name](service.url, stream, is_async) == "As scripted."
    assert (controls.simulated, service.seen) == (True, [])


@pytest.mark.parametrize("name", CLIENTS)
def test_a_miss_fails_the_block_without_a_wait_or_a_call(service, tape, name, no_sleep):
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        CLIENTS[name](service.url, False, False)
    assert service.seen == []


@pytest.mark.parametrize("name", CLIENTS)
def test_the_server_shares_its_cassettes_with_a_block(service, tape, signed_in, name):
    ask = CLIENTS[name]
    with signed_in():
        with jevsim.use("record", cassette=tape):
            ask(service.url, False, False)
        if name in SIGNED:
            with jevsim.use("record", cassette=tape):
                ask(service.url, True, False)
        with serving("record", "--cassette", tape, upstream=service.url) as server:
            assert [ask(server.url, stream, False) for stream in (False, True)] == [TEXT] * 2
    with jevsim.use("replay", cassette=tape):
        assert ask(service.url, True, False) == TEXT
    [first, second] = (path.replace("/openai", "").split(":")[0] for path, _ in service.seen)
    assert first.split("/")[:2] == second.split("/")[:2]


def test_the_server_says_that_it_cannot_record_a_signed_request(service, tape, signed_in):
    with (
        signed_in(),
        serving("record", "--cassette", tape, upstream=service.url) as server,
        pytest.raises(Exception, match="signed for the server's address"),
    ):
        with_converse(server.url, False, False)
    assert (server.app.failures, service.seen) == (1, [])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_transport_serves_httpx_clients_too(service, tape, is_async):
    for mode in ("record", "replay"):
        transport = jevsim.Transport(mode, cassette=tape)
        assert with_ollama(service.url, True, is_async, transport=transport) == TEXT
    assert len(service.seen) == 1


# Every address comes from `exec`, and the program stops if one doesn't.
PROGRAM = """
import os, boto3, cohere, ollama
from google import genai
for name in ("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
             "OLLAMA_HOST", "CO_API_URL", "GCE_METADATA_HOST", "GCE_METADATA_IP"):
    assert "127.0.0.1:" in os.environ[name]
asked = [{"role": "user", "content": "Hi"}]
for client in genai.Client(), genai.Client(vertexai=True, project="other", location="us-east1"):
    print(client.models.generate_content(model="gemini-x", contents="Hi").text)
print(ollama.chat("m", asked).message.content)
print(cohere.ClientV2().chat(model="m", messages=asked).message.content[0].text)
reply = boto3.client("bedrock-runtime").converse(
    modelId="amazon.nova-x:0", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
print(reply["output"]["message"]["content"][0]["text"])
"""


def test_exec_replays_them_with_no_credential(service, tape, signed_in, cli, monkeypatch):
    with signed_in(), jevsim.use("record", cassette=tape):
        for name in ("gemini", "vertex", "ollama", "cohere", "converse"):
            CLIENTS[name](service.url, False, False)
    # The metadata server that the program asks is jevsim's own.
    monkeypatch.delenv("NO_GCE_CHECK")
    outcome = cli("exec", "--mode", "replay", "--cassette", tape, sys.executable, "-c", PROGRAM)
    assert (outcome.code, "5 replayed." in outcome.err, len(service.seen)) == (0, True, 5)


def test_only_the_providers_in_a_cassette_get_placeholders(service, tape, signed_in):
    """An application may choose its provider by the keys that are set."""
    with signed_in(), jevsim.use("record", cassette=tape):
        CLIENTS["cohere"](service.url, False, False)
    before = dict(os.environ)
    with jevsim.use("replay", cassette=tape):
        supplied = os.environ.keys() - before.keys()
    assert "CO_API_KEY" in supplied
    assert not supplied & {"GEMINI_API_KEY", "AZURE_OPENAI_API_KEY", "AWS_ACCESS_KEY_ID"}
    assert os.environ == before


def test_a_placeholder_does_not_outlast_its_block_in_boto3(service, tape, signed_in):
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        with_converse(service.url, False, False)
    with signed_in():
        with_converse(service.url, False, False)
    assert CREDENTIALS["AWS_ACCESS_KEY_ID"] in service.seen[0][1]["authorization"]


@pytest.mark.parametrize("name", CLIENTS)
def test_a_model_call_to_an_allowed_host_is_still_a_miss(service, tape, name, no_sleep):
    with (
        pytest.raises(jevsim.MissError),
        jevsim.use("replay", cassette=tape, allow_hosts=["127.0.0.1"]),
    ):
        CLIENTS[name](service.url, False, False)
    assert service.seen == []


@pytest.mark.parametrize("route", ["/api/chat", "127.0.0.1/api/*"])
def test_an_ignored_route_is_other_traffic(service, tape, route):
    with jevsim.use("replay", cassette=tape, ignore_routes=[route]):
        assert with_ollama(service.url, False, False) == TEXT
    assert len(service.seen) == 1


@pytest.mark.parametrize("route", ["/api", "other.invalid/api/chat", "127.0.0.1"])
def test_any_other_route_is_still_caught(service, tape, route):
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape, ignore_routes=route):
        with_ollama(service.url, False, False)
    assert service.seen == []
