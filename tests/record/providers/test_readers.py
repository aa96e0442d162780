"""Reading each provider's stored exchanges, and the commands that rest on it."""

import base64
import json

import httpx2
import pytest

import jevsim
from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.cassette.readable import reply_values
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.routing import find_route, stored_route
from jevsim.record.providers.wire import read_request
from tests.evals.importers.helpers import read_jsonl
from tests.record.providers import services
from tests.record.providers.clients import ASKED, CLIENTS, KEY
from tests.record.providers.services import TEXT, Answer


def request_to(url, body, method="POST"):
    headers = {"content-type": "application/json"}
    if "cohere" in url:
        headers["x-fern-sdk-name"] = "cohere"
    sent = HttpRequest(method, url, httpx2.URL(url).host, headers, body)
    return read_request(sent, find_route(sent, meant=True))


def read(request, reply):
    return stored_route(request.path).provider.read(request, reply)


def test_real_exchanges(shared):
    found = {}
    lines = (shared / "provider-exchanges.jsonl").read_text("utf-8").splitlines()
    for place, call in enumerate(map(json.loads, lines)):
        asked, got = call["request"], call["response"]
        if "json" not in asked["contentType"] or call["path"] == "/mcp":
            continue
        url = f"https://{call['host']}{call['path']}"
        request = request_to(url, asked["text"].encode(), call["method"])
        content = base64.b64decode(got["base64"]) if "base64" in got else got["text"].encode()
        if transcript := read(request, Reply(200, {"content-type": got["contentType"]}, content)):
            found[place] = transcript
    assert list(found) == [1, 2, 3, *range(13, 19), 20, 21, 25, 26, *range(29, 33), *range(36, 44)]
    assert sum(transcript.failed for transcript in found.values()) == 1
    for one in found.values():
        assert one.failed or (one.prompt and one.model and one.finish_reason and not one.cut_short)

    def summary(place):
        one = found[place]
        calls = [call.name for call in one.tool_calls]
        return one.text, calls, one.finish_reason, one.usage.input_tokens, one.usage.output_tokens

    assert summary(1) == ("", [], "MODEL_ARMOR", None, None)
    assert summary(14) == ("ok", [], "end_turn", 19, 2)
    assert summary(15) == ("", ["get_file"], "tool_use", 64, 17)
    assert summary(17)[1:] == (["nova_code_interpreter", "final_result"], "tool_use", 1002, 59)
    assert summary(20) == ("Hello! How can I assist you today?", [], "COMPLETE", 496, 11)
    assert summary(31) == ("Paris", [], "STOP", 6, 1)
    assert found[17].tool_calls[0].arguments == {"snippet": "1234 * 5678"}
    assert found[32].tool_calls[0][:2] == ("get_capital", {"country": "France"})
    assert [message.role for message in found[32].prompt] == ["system", "user"]


CHAT = {"model": "m", "messages": ASKED, "max_tokens": 9}
CONVERSE = {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
CONTENTS = {"contents": [{"parts": [{"text": "Hi"}]}]}
INVOKE = ("invoke", "invoke-with-response-stream")
# The start of each path, its plain and its streamed end, and the body.
CHATS = [
    ("/v1/chat/completions", ("", ""), CHAT),
    ("/v1/responses", ("", ""), {"model": "m", "input": "Hi"}),
    ("/v1/messages", ("", ""), CHAT),
    ("/api/chat", ("", ""), CHAT),
    ("/v2/chat", ("", ""), CHAT),
    ("/cohere/v1/chat", ("", ""), {"message": "Hi"}),
    ("/v1beta/models/g:", ("generateContent", "streamGenerateContent?alt=sse"), CONTENTS),
    ("/v1beta/models/g:", ("generateContent", "streamGenerateContent"), CONTENTS),
    ("/v1/publishers/x/models/m:", ("rawPredict", "streamRawPredict"), CHAT),
    ("/model/a.b/", ("converse", "converse-stream"), CONVERSE),
    ("/model/amazon.nova-x/", INVOKE, CONVERSE),
    ("/model/anthropic.x/", INVOKE, CHAT | {"anthropic_version": "1"}),
    ("/model/qwen.x/", INVOKE, CHAT),
]
TEXTS = [
    ("/api/generate", ("", ""), {"model": "m", "prompt": "Hi"}),
    ("/model/meta.x/", INVOKE, {"prompt": "Hi"}),
    ("/model/mistral.x/", INVOKE, {"prompt": "Hi"}),
    ("/model/amazon.titan-text-x/", INVOKE, {"inputText": "Hi"}),
]


def simulated(path, body, *script, **options):
    url = f"http://127.0.0.1:1{path}"
    headers = {"x-fern-sdk-name": "cohere"} if "cohere" in path else {}
    with jevsim.use("simulated") as controls, httpx2.Client(verify=False) as client:
        controls.script(*script, **options)
        got = client.post(url, json=body, headers=headers)
    return request_to(url, json.dumps(body).encode()), Reply(200, dict(got.headers), got.content)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("path", "ends", "body"), CHATS + TEXTS)
def test_every_format_gives_its_words(path, ends, body, stream):
    request, reply = simulated(path + ends[stream], body | {"stream": stream}, "One two three.")
    one = read(request, reply)
    assert (one.prompt[-1].text, one.text, one.cut_short) == ("Hi", "One two three.", False)
    assert "One two three." in reply_values(request.path, reply).values()


@pytest.mark.filterwarnings("ignore:jevsim")
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("path", "ends", "body"), CHATS)
def test_every_chat_gives_its_calls(path, ends, body, stream):
    calls = [("find", {"id": 7}), ("log", {"text": "x"})]
    exchange = simulated(path + ends[stream], body | {"stream": stream}, tool_calls=calls)
    assert [
        (name, json.loads(arguments) if isinstance(arguments, str) else arguments)
        for name, arguments, _ in read(*exchange).tool_calls
    ] == calls


def test_a_stream_that_stops_early_is_cut_short():
    request = request_to("http://x.invalid/model/a.b/converse-stream", b"{}")
    one = read(request, Reply(200, services.FRAMES, b"".join(services.converse_frames()[:2])))
    assert (one.text, one.cut_short) == ("Hello", True)


def test_jevs_answers():
    answers = {"q": {"type": "noul", "noul": 0.2}}
    body = {"model": "jev-1", "answers": answers, "usage": {"input_tokens": 3}}
    request = request_to("http://x.invalid/v1/systemone", b"{}")
    one = read(request, Reply(200, {}, json.dumps(body).encode()))
    assert (one.answers, one.model, one.usage.input_tokens) == (answers, "jev-1", 3)


GEMINI_TURNS = [
    {"parts": [{"text": "Hi"}, {"inlineData": {"data": "AA"}}]},
    {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"n": 1}}}]},
]
BEDROCK_TURNS = [
    {"role": "user", "content": [{"text": "Hi"}, {"image": {}}, {"cachePoint": {}}]},
    {"role": "assistant", "content": [{"toolUse": {"name": "f", "toolUseId": "c", "input": {}}}]},
    {"role": "user", "content": [{"toolResult": {"content": [{"json": {"n": 1}}]}}]},
]
COHERE_TURNS = [
    *ASKED,
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "f"}}]},
    {"role": "tool", "content": [{"type": "document", "document": {"data": {"n": 1}}}]},
]
COHERE_HISTORY = {
    "chat_history": [
        {"role": "USER", "message": "Hi"},
        {"role": "CHATBOT", "tool_calls": [{"name": "f", "parameters": {}}]},
    ],
    "tool_results": [{"call": {"name": "f"}, "outputs": {"n": 1}}],
}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1beta/models/g:generateContent", {"contents": GEMINI_TURNS}),
        ("/model/a.b/converse", {"messages": BEDROCK_TURNS}),
        ("/v2/chat", {"model": "m", "messages": COHERE_TURNS}),
        ("/cohere/v1/chat", COHERE_HISTORY),
    ],
)
def test_earlier_calls_and_results(path, body):
    request = request_to(f"http://x.invalid{path}", json.dumps(body).encode())
    prompt = read(request, Reply(200, {}, b"{}")).prompt
    assert [(one.role, one.text, [call.name for call in one.calls]) for one in prompt] == [
        ("user", "Hi", []),
        ("assistant", "", ["f"]),
        ("tool", '{"n":1}', []),
    ]


@pytest.fixture
def addressed(monkeypatch, service):
    """Send jevsim's own requests, for every provider, to the loopback service."""
    for provider in PROVIDERS.values():
        prefix = "" if provider.name == "azure" else provider.prefix
        monkeypatch.setenv(provider.url_variables[0], service.url + prefix)
        monkeypatch.setenv(provider.key_variable, KEY)


def test_the_commands_read_every_provider(service, tape, signed_in, cli, request):
    with signed_in(), jevsim.use("record", cassette=tape):
        for ask in CLIENTS.values():
            ask(service.url, False, False)
            ask(service.url, True, False)
    count = len(read_jsonl(tape))
    assert cli("dataset", "cassette", tape, "-o", "out", "--holdout", "0").code == 0
    cases = read_jsonl("out/dataset.jsonl")
    assert [(case["input"], case["output"]) for case in cases] == [("Hi", TEXT)] * count
    assert cli("cassette", "show", tape).text.count(" Hi") == count
    assert all(TEXT in cli("cassette", "show", tape, n + 1).text for n in range(count))

    request.getfixturevalue("addressed")
    recorded = {path.replace("%3A", ":") for path, _ in service.seen}
    service.seen.clear()
    outcome = cli("cassette", "drift", tape)
    # Claude on Vertex needs the project, which a key leaves out.
    assert "2 exchanges not checked: its address" in outcome.text
    assert (outcome.code, f"{count - 2} the same" in outcome.text) == (0, True), outcome.text
    assert {path for path, _ in service.seen if "/publishers/" not in path} <= recorded
    assert all(KEY in str(headers) for _, headers in service.seen)


def test_drift_shows_the_words_of_a_binary_stream(service, tape, signed_in, cli, request):
    with signed_in(), jevsim.use("record", cassette=tape):
        CLIENTS["converse"](service.url, True, False)
    request.getfixturevalue("addressed")
    service.script.append(Answer(services.converse_frames(("Hel", "lo y", "ou")), services.FRAMES))
    outcome = cli("cassette", "drift", tape)
    assert (outcome.code, "Hello [-there-]{+you+}" in outcome.text) == (1, True)
