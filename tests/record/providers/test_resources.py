"""Files, jobs and the rest of the APIs; what goes into their keys; and what must not be stored."""

import io
import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jevsim
from jevsim.core.wire.messages import HttpRequest
from jevsim.core.wire.streams import framing_of
from jevsim.record.providers.routing import find_route, stored_route
from jevsim.record.providers.wire import read_request
from tests.paths import FROZEN
from tests.record.clients import lines_of
from tests.record.providers import services
from tests.record.providers.clients import CLIENTS, CREDENTIALS, KEY, genai_client
from tests.record.providers.services import EVENTS, FRAMES, Answer
from tests.serving import serving


def both(tape, service, work):
    """What the code saw while recording, which it must see again with the service left alone."""
    with jevsim.use("record", cassette=tape):
        recorded = work()
    calls = len(service.seen)
    with jevsim.use("replay", cassette=tape):
        assert work() == recorded
    assert len(service.seen) == calls
    return recorded


@pytest.fixture
def client(service):
    import openai

    return openai.OpenAI(base_url=f"{service.url}/v1", api_key=KEY)


def test_a_batch_from_its_upload_to_its_results(service, tape, client):
    results = b'{"custom_id": "a",  "n": 1.50}\n'
    service.script += [
        Answer({"id": "file-1"}),
        Answer({"id": "batch_1", "status": "validating"}),
        Answer({"status": "in_progress"}),
        Answer({"status": "failed", "error": {"code": "x"}}),
        Answer([results]),
    ]

    def work(content=b"private rows\n"):
        file = client.files.create(file=("in.jsonl", content), purpose="batch")
        job = client.batches.create(
            input_file_id=file.id, endpoint="/v1/x", completion_window="24h"
        )
        statuses = [client.batches.retrieve(job.id).status for _ in range(2)]
        return statuses, client.files.content("file-2").content

    assert both(tape, service, work) == (["in_progress", "failed"], results)
    assert "private rows" not in tape.read_text()
    assert [line["v"] for line in lines_of(tape)] == [2, 1, 1, 1, 1]
    with pytest.raises(jevsim.MissError, match="sha256"), jevsim.use("replay", cassette=tape):
        work(b"other rows\n")


def test_speech_and_redirects(service, tape, client):
    sound = bytes(range(256))
    moved = Answer([], {"location": "/v1/files/b/content"}, 302)
    service.script += [Answer([sound], {"content-type": "audio/mpeg"}), moved, Answer([b"rows"])]

    def work():
        spoken = client.audio.speech.create(model="m", voice="v", input="Hi")
        return spoken.content, client.files.content("a").content

    assert both(tape, service, work) == (sound, b"rows")


def test_anthropics_results_come_through_the_server(service, tape):
    import anthropic

    link = f"{service.url}/v1/messages/batches/b/results"
    row = b'{"custom_id": "a", "result": {"type": "expired"}}\n'
    service.script += [Answer({"results_url": link}), Answer([row], {"content-type": "text/plain"})]
    for mode in ("record", "replay"):
        with serving(mode, "--cassette", tape, upstream=service.url) as server:
            batches = anthropic.Anthropic(base_url=server.url, api_key=KEY).messages.batches
            assert [one.custom_id for one in batches.results("b")] == ["a"]
    assert (len(service.seen), len(lines_of(tape))) == (2, 2)


def test_a_resumable_upload_keeps_its_address_to_itself(service, tape):
    link = (
        f"{service.url}/upload/v1beta/files?upload_id=minted-0123456789&upload_protocol=resumable"
    )
    done = Answer({"file": {"name": "files/a"}}, {"x-goog-upload-status": "final"})
    service.script += [Answer([], {"x-goog-upload-url": link}), done]
    client = genai_client(service.url, api_key=KEY)

    def upload():
        return client.files.upload(file=io.BytesIO(b"{rows"), config={"mime_type": "text/csv"}).name

    assert both(tape, service, upload) == "files/a"
    assert "minted-0123456789" in service.seen[1][0]
    assert "minted" not in tape.read_text()


def test_a_minted_credential_works_while_recording_and_is_never_stored(service, tape, client):
    service.script.append(Answer({"value": "ek_minted0123456789", "expires_at": 1}))

    def work():
        secret = client.realtime.client_secrets.create().value
        client.with_options(api_key=secret).conversations.create(metadata={"note": secret})

    both(tape, service, work)
    assert service.seen[1][1]["authorization"] == "Bearer ek_minted0123456789"
    assert "minted" not in tape.read_text()


def test_a_service_account_signs_in_to_nobody_offline(service, tape):
    from google.auth.transport.requests import Request
    from google.oauth2.credentials import Credentials

    settings = {"client_id": "a", "client_secret": "b", "token_uri": f"{service.url}/token"}
    credentials = Credentials(None, refresh_token="c", **settings)
    service.script.append(Answer({"access_token": "minted-0123456789"}))
    for mode, token in [("record", "minted-0123456789"), ("replay", "jevsim-placeholder-key")]:
        with jevsim.use(mode, cassette=tape):
            credentials.refresh(Request())
        assert credentials.token == token
    assert (len(service.seen), tape.exists()) == (1, False)


SECRET = CREDENTIALS["AWS_SESSION_TOKEN"]


@pytest.mark.parametrize("words", [(f"a {SECRET}", " b"), ("a made-up-s", "e", f"{SECRET[10:]} b")])
@pytest.mark.parametrize(
    ("name", "events", "headers"),
    [
        ("converse", services.converse_frames, FRAMES),
        ("invoke", services.invoke_frames, FRAMES),
        ("openai", services.chat_events, EVENTS),
        (
            "openai",
            lambda w: [e.replace(b"-", b"\\u002d") for e in services.chat_events(w)],
            EVENTS,
        ),
    ],
)
def test_a_secret_in_a_stream_is_scrubbed(service, tape, signed_in, name, events, headers, words):
    service.script.append(Answer(events(words), headers))
    with signed_in(), jevsim.use("record", cassette=tape):
        CLIENTS[name](service.url, True, False)
    # boto3 checks each frame's checksums.
    with jevsim.use("replay", cassette=tape):
        assert CLIENTS[name](service.url, True, False) == "a [secret] b"


def test_a_secret_among_tokens_is_found_and_scrubbed(service, tape, client, cli, monkeypatch):
    tokens = [{"token": t, "bytes": list(t.encode())} for t in ("a ", SECRET[:9], SECRET[9:])]
    service.script.append(Answer({"choices": [{"logprobs": {"content": tokens}}]}))
    with jevsim.use("record", cassette=tape):
        client.chat.completions.create(model="m", messages=[])
    monkeypatch.setenv("AWS_SESSION_TOKEN", SECRET)
    assert [cli("cassette", c, tape).code for c in ("verify", "prune", "verify")] == [1, 0, 0]
    stored = lines_of(tape)[0]["response"]["body"]["choices"][0]["logprobs"]["content"]
    assert [(t["token"], len(t["bytes"])) for t in stored] == [("a ", 2), ("[secret]", 0), ("", 0)]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/files", {"purpose": "x"}),
        ("/v1/conversations", {}),
        ("/api/chat", {"model": "m", "messages": []}),
        ("/v1/chat", {"model": "m"}),
        ("/model/mine/invoke", {}),
        ("/v1/models/mine:predict", {}),
        ("/token", {}),
    ],
)
def test_a_tests_own_routes_are_left_alone(service, tape, path, body):
    with jevsim.use("replay", cassette=tape) as controls:
        httpx.post(service.url + path, json=body)
    assert (len(service.seen), controls.requests) == (1, [])


def request_to(url, **headers):
    target = HttpRequest("POST", url, httpx.URL(url).host, headers, b'{"model":"m","prompt":""}')
    return read_request(target, find_route(target))


def test_a_model_is_in_the_key_and_a_project_region_account_or_key_is_not():
    vertex = (
        "https://x.test/v1/projects/%s/locations/%s/publishers/google/models/%s:generateContent"
    )
    bedrock = "https://x.test/model/arn%%3Aaws%%3Abedrock%%3A%s%%3A%s%%3Aprofile%%2F%s/converse"
    for url in (vertex, bedrock):
        places = [("a", "1", "small"), ("b", "2", "small"), ("a", "1", "large")]
        first, moved, other = (
            request_to(url % place + f"?key={place[0]}").key() for place in places
        )
        assert first == moved != other
    guarded = {"x-amzn-bedrock-guardrailversion": "2"}
    assert request_to(bedrock % places[0], **guarded).key() != first


@pytest.mark.parametrize(
    ("url", "path", "provider"),
    [
        ("http://localhost:11434/api/embeddings", "/v1/embeddings", "openai"),
        (
            "https://x.test/openai/deployments/d/completions",
            "/v1/completions?api=openai&deployment=d",
            "openai",
        ),
        ("https://api.openai.com/v1/files", "/v1/files?api=openai", "openai"),
        ("https://api.anthropic.com/v1/files", "/v1/files?api=anthropic", "anthropic"),
        ("https://x.openai.azure.com/openai/files", "/v1/files?api=openai", "openai"),
        ("https://api.cohere.com/v1/chat", "/v1/chat?api=cohere", "cohere"),
        ("http://localhost:11434/api/chat", "/api/chat?api=ollama", "ollama"),
    ],
)
def test_these_paths_are_in_users_keys(url, path, provider):
    assert request_to(url).path == path
    assert stored_route(path).provider.name == provider


@given(st.binary(max_size=60), st.sampled_from([EVENTS, FRAMES, services.LINES]))
def test_any_bytes_are_cut_into_events_that_join_to_them(noise, headers):
    content = services.amazon("a", {}) + b"data: 1\n\n" + noise
    framing = framing_of(200, headers)
    assert b"".join(framing.pieces(content)) == content
    assert len(list(framing.events(content))) >= 1


def test_frames_of_version_2_still_replay(service):
    frozen = str(FROZEN / "cassette-v2.jsonl")
    with jevsim.use("replay", cassette=frozen):
        assert CLIENTS["converse"](service.url, True, False) == services.TEXT
        assert CLIENTS["ollama"](service.url, True, False) == services.TEXT
        with httpx.Client(base_url=service.url, headers={"user-agent": "OpenAI"}) as http:
            assert http.post("/v1/files", files={"file": ("a.txt", b"rows")}).json() == {"id": "f"}
            assert http.get("/v1/files/f/content").headers["location"] == "/elsewhere"
            assert [http.get("/v1/batches/b").status_code for _ in range(2)] == [200, 503]
            with pytest.raises(httpx.ConnectError):
                http.get("/v1/batches/c")
    with open(frozen, encoding="utf-8") as lines:  # noqa: PTH123
        assert [json.loads(line)["v"] for line in lines] == [2, 2, 2, 2, 1, 2, 2]
