"""Each provider's own client, against the simulator. Their address is a closed port."""

import base64
import json
import math

import anthropic
import boto3
import cohere
import ollama
import openai
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from google import genai
from google.genai import errors as google_errors
from google.oauth2.credentials import Credentials

import jevsim
from jevsim.simulator.chat import UNSCRIPTED

pytestmark = pytest.mark.filterwarnings("ignore:The `__fields__` attribute")

URL = "http://127.0.0.1:9"
HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {
    "type": "object",
    "properties": {"stars": {"type": "integer", "minimum": 1}},
    "required": ["stars"],
}
FUNCTION = {"name": "rate", "description": "Rate it.", "parameters": SCHEMA}
CLAUDE = "anthropic.claude-sonnet-4-5"


@pytest.fixture(scope="module")
def clients():
    """Made once, as each takes a while. None retries."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        google = {"http_options": {"base_url": URL}}
        place = {"project": "p", "location": "global", "credentials": Credentials("made-up")}
        aws = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
        once = Config(retries={"total_max_attempts": 1})
        yield {
            "gemini": genai.Client(api_key="none", **google),
            "vertex": genai.Client(vertexai=True, **place, **google),
            "bedrock": boto3.Session(**aws).client(
                "bedrock-runtime", endpoint_url=URL, config=once
            ),
            "ollama": ollama.Client(URL),
            "cohere": cohere.ClientV2("none", base_url=URL, max_retries=0),
            "cohere v1": cohere.Client("none", base_url=URL, max_retries=0),
            "openai": openai.OpenAI(api_key="none", base_url=URL),
            "claude on vertex": anthropic.AnthropicVertex(
                region="global", project_id="p", access_token="none", base_url=URL, max_retries=0
            ),
        }


# Each gives the text and the calls of one reply. `want` is "tool", "forced", "schema" or None.
def google(client, stream, want):
    config = {"automatic_function_calling": {"disable": True}}
    if want == "schema":
        config |= {"response_mime_type": "application/json", "response_schema": SCHEMA}
    elif want:
        mode = {"function_calling_config": {"mode": "ANY" if want == "forced" else "AUTO"}}
        config |= {"tools": [{"function_declarations": [FUNCTION]}], "tool_config": mode}
    ask = {"model": "gemini-2.5-flash", "contents": "Hello", "config": config}
    models = client.models
    chunks = list(
        models.generate_content_stream(**ask) if stream else [models.generate_content(**ask)]
    )
    assert chunks[-1].candidates[0].finish_reason == "STOP"
    assert chunks[-1].model_version == "jevsim-simulated"
    assert chunks[-1].usage_metadata.total_token_count == 0
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    calls = [(p.function_call.name, p.function_call.args) for p in parts if p.function_call]
    return "".join(part.text or "" for part in parts), calls


def converse(client, stream, want):
    ask = {"modelId": CLAUDE, "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
    if want == "schema":
        structure = {"jsonSchema": {"schema": json.dumps(SCHEMA)}}
        ask["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": structure}}
    elif want:
        tools = [{"toolSpec": {"name": "rate", "inputSchema": {"json": SCHEMA}}}]
        ask["toolConfig"] = {
            "tools": tools,
            "toolChoice": {"any" if want == "forced" else "auto": {}},
        }
    if not stream:
        blocks = client.converse(**ask)["output"]["message"]["content"]
        calls = [(b["toolUse"]["name"], b["toolUse"]["input"]) for b in blocks if "toolUse" in b]
        return "".join(block.get("text", "") for block in blocks), calls
    events = list(client.converse_stream(**ask)["stream"])
    assert [*events[-2], *events[-1]] == ["messageStop", "metadata"]
    starts = [e["contentBlockStart"]["start"] for e in events if "contentBlockStart" in e]
    deltas = [e["contentBlockDelta"]["delta"] for e in events if "contentBlockDelta" in e]
    inputs = [json.loads(delta["toolUse"]["input"]) for delta in deltas if "toolUse" in delta]
    names = [start["toolUse"]["name"] for start in starts]
    return "".join(d.get("text", "") for d in deltas), list(zip(names, inputs, strict=True))


def for_claude(want):
    ask = {"max_tokens": 9, "messages": HELLO}
    if want == "schema":
        return ask | {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}}
    tools = [{"name": "rate", "input_schema": SCHEMA}]
    choice = {"type": "any" if want == "forced" else "auto"}
    return ask | ({"tools": tools, "tool_choice": choice} if want else {})


def invoked(client, model, body, stream):
    ask = {"modelId": model, "body": json.dumps(body)}
    if not stream:
        return json.load(client.invoke_model(**ask)["body"])
    events = client.invoke_model_with_response_stream(**ask)["body"]
    return [json.loads(event["chunk"]["bytes"]) for event in events]


def invoke(client, stream, want):
    reply = invoked(client, CLAUDE, for_claude(want) | {"anthropic_version": "any"}, stream)
    if not stream:
        blocks = reply["content"]
        calls = [(block["name"], block["input"]) for block in blocks if "input" in block]
        return "".join(block.get("text", "") for block in blocks), calls
    assert reply[-1] == {"type": "message_stop"}
    names = [e["content_block"]["name"] for e in reply if "name" in e.get("content_block", ())]
    deltas = [event.get("delta", {}) for event in reply]
    inputs = [json.loads(delta["partial_json"]) for delta in deltas if "partial_json" in delta]
    return "".join(d.get("text", "") for d in deltas), list(zip(names, inputs, strict=True))


def claude(client, stream, want):
    if stream:
        with client.messages.stream(model="claude", **for_claude(want)) as events:
            blocks = events.get_final_message().content
    else:
        blocks = client.messages.create(model="claude", **for_claude(want)).content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [(block.name, block.input) for block in blocks if block.type == "tool_use"]


def llama(client, stream, want):
    tools = [{"type": "function", "function": FUNCTION}]
    ask = {"format": SCHEMA} if want == "schema" else {"tools": tools if want else None}
    reply = client.chat("llama", HELLO, stream=stream, **ask)
    chunks = list(reply) if stream else [reply]
    assert (chunks[-1].done, chunks[-1].eval_count) == (True, 0)
    calls = [call.function for chunk in chunks for call in chunk.message.tool_calls or ()]
    return "".join(c.message.content for c in chunks), [(c.name, c.arguments) for c in calls]


def command(client, stream, want):
    ask = {"model": "command", "messages": HELLO}
    if want == "schema":
        ask["response_format"] = {"type": "json_object", "json_schema": SCHEMA}
    elif want:
        ask["tools"] = [{"type": "function", "function": FUNCTION}]
        ask |= {"tool_choice": "REQUIRED"} if want == "forced" else {}
    if not stream:
        message = client.chat(**ask).message
        calls = [
            (c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()
        ]
        return "".join(part.text for part in message.content or ()), calls
    events = list(client.chat_stream(**ask))
    assert events[-1].type == "message-end"

    def of(kind):
        return [event.delta.message for event in events if event.type == kind]

    names = [message.tool_calls.function.name for message in of("tool-call-start")]
    inputs = [json.loads(m.tool_calls.function.arguments) for m in of("tool-call-delta")]
    return "".join(m.content.text for m in of("content-delta")), list(
        zip(names, inputs, strict=True)
    )


def first_command(client, stream, want):
    ask = {"message": "Hello"}
    if want == "schema":
        ask["response_format"] = {"type": "json_object", "schema": SCHEMA}
    elif want:
        ask["tools"] = [{"name": "rate", "description": "Rate it."}]
    reply = list(client.chat_stream(**ask))[-1].response if stream else client.chat(**ask)
    return reply.text, [(call.name, call.parameters) for call in reply.tool_calls or ()]


CHATS = [
    ("gemini", google),
    ("vertex", google),
    ("bedrock", converse),
    ("bedrock", invoke),
    ("claude on vertex", claude),
    ("ollama", llama),
    ("cohere", command),
    ("cohere v1", first_command),
]


@pytest.mark.filterwarnings("error:jevsim")
@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("name", "ask"), CHATS)
def test_a_chat_carries_text_tools_and_structure(clients, name, ask, stream):
    client, can_force = clients[name], ask not in (llama, first_command)
    with jevsim.use("simulated") as sim:
        assert ask(client, stream, None) == (UNSCRIPTED, [])
        assert ask(client, stream, "schema") == ('{"stars":1}', [])
        if can_force:
            assert ask(client, stream, "forced") == ("", [("rate", {"stars": 1})])
            sim.script({"stars": 4})
            assert ask(client, stream, "forced") == ("", [("rate", {"stars": 4})])
        calls = [("rate", {"stars": 2}), ("rate", {"stars": 3})]
        sim.script(" Två\n\nrader ", tool_calls=calls, when="Hello")
        assert ask(client, stream, "tool") == (" Två\n\nrader ", calls)
        assert sim.simulated


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("name", "ask"), CHATS)
def test_a_fault_is_the_clients_own_error(clients, name, ask, stream):
    kinds = {
        "gemini": (google_errors.ClientError, google_errors.ServerError),
        "bedrock": (ClientError, ClientError),
        "claude": (anthropic.RateLimitError, anthropic.APIStatusError),
        "ollama": (ollama.ResponseError, ollama.ResponseError),
        "cohere": (cohere.TooManyRequestsError, cohere.ServiceUnavailableError),
    }[name.split()[0].replace("vertex", "gemini")]
    codes = ("ThrottlingException", "ServiceUnavailableException")
    for fault, kind, code in zip(("rate_limit", "overloaded"), kinds, codes, strict=True):
        words, faults = code if name == "bedrock" else "Simulated", jevsim.Faults(**{fault: 1})
        with jevsim.use("simulated", faults=faults), pytest.raises(kind, match=words):
            ask(clients[name], stream, None)
    with jevsim.use("simulated", faults=jevsim.Faults(missing=1)):
        assert ask(clients[name], stream, None) == ("", [])


@pytest.mark.parametrize(
    ("model", "body", "whole", "piece"),
    [
        ("meta.llama3", {"prompt": "Hi"}, lambda r: r["generation"], None),
        ("mistral.large", {"prompt": "Hi"}, lambda r: r["outputs"][0]["text"], None),
        (
            "amazon.titan-text-lite-v1",
            {"inputText": "Hi"},
            lambda r: r["results"][0]["outputText"],
            lambda r: r["outputText"],
        ),
        (
            "us.amazon.nova-pro-v1:0",
            {"messages": [{"role": "user", "content": [{"text": "Hi"}]}]},
            lambda r: r["output"]["message"]["content"][0]["text"],
            lambda r: r["contentBlockDelta"]["delta"]["text"] if "contentBlockDelta" in r else "",
        ),
        (
            "openai.gpt-oss",
            {"messages": HELLO},
            lambda r: r["choices"][0]["message"]["content"],
            lambda r: r["choices"][0]["delta"].get("content", ""),
        ),
    ],
)
def test_invoke_answers_in_its_makers_format(clients, model, body, whole, piece):
    with jevsim.use("simulated"):
        assert whole(invoked(clients["bedrock"], model, body, False)) == UNSCRIPTED
        chunks = invoked(clients["bedrock"], model, body, True)
    assert "".join(map(piece or whole, chunks)) == UNSCRIPTED


def test_a_text_has_one_unit_vector_whichever_api_is_asked(clients):
    def embed(text):
        google = {"contents": [text], "config": {"output_dimensionality": 768}}
        gpt = {"model": "small", "input": ["other", text], "dimensions": 768}
        titan = {"inputText": text, "dimensions": 768}
        co = {"model": "embed-v4.0", "texts": [text], "input_type": "search_query"}
        return [
            clients["openai"].embeddings.create(**gpt).data[1].embedding,
            clients["openai"].embeddings.create(**gpt, encoding_format="float").data[1].embedding,
            *(
                clients[name].models.embed_content(model=model, **google).embeddings[0].values
                for name in ("gemini", "vertex")
                for model in ("gemini-embedding-001", "gemini-embedding-2-preview")
            ),
            invoked(clients["bedrock"], "amazon.titan-embed-text-v2:0", titan, False)["embedding"],
            clients["ollama"].embed("nomic", text).embeddings[0],
            clients["ollama"].embeddings("nomic", text).embedding,
            clients["cohere"].embed(**co, output_dimension=768).embeddings.float_[0],
        ]

    with jevsim.use("simulated"):
        first, *others = embed("a")
        unlike = embed("b")[0]
    with jevsim.use("simulated", seed=1):
        assert embed("a")[0] != first
    assert others == [first] * len(others)
    assert (len(first), math.hypot(*first)) == (768, pytest.approx(1))
    assert abs(sum(a * b for a, b in zip(first, unlike, strict=True))) < 0.2


def test_cohere_gives_each_type_of_embedding(clients):
    ask = {"model": "embed-english-v3.0", "texts": ["a"], "input_type": "search_query"}
    with jevsim.use("simulated"):
        [floats] = clients["cohere v1"].embed(**ask, batching=False).embeddings
        types = ["int8", "ubinary", "base64"]
        got = clients["cohere"].embed(**ask, embedding_types=types).embeddings
    assert (len(floats), len(base64.b64decode(got.base64[0]))) == (1024, 4096)
    assert max(map(abs, got.int8[0])) == 127
    assert f"{got.ubinary[0][0]:08b}" == "".join("01"[part > 0] for part in floats[:8])
