"""The traffic behind tests/frozen/wire-v1, which release 0.1.0 recorded and simulated.

It goes through public names only, so it runs against any release. Never change a case: add one.
"""

import gzip
import json
import sys
from base64 import b64encode
from contextlib import closing
from typing import NamedTuple

import httpx2

import jevsim

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


class Sent(NamedTuple):
    path: str
    # JSON, its bytes, or None for a GET.
    body: object = None
    headers: dict = {}
    # Of the mode.
    options: dict = {}
    # The arguments of each `Controls.script` call.
    scripts: tuple = ()
    host: str = "service.invalid"

    def by(self, client):
        body = self.body
        content = body if isinstance(body, bytes | None) else encoded(body)
        return client.request(
            "GET" if body is None else "POST",
            f"http://{self.host}{self.path}",
            content=content,
            headers={"content-type": "application/json"} | self.headers,
        )


def encoded(body):
    return json.dumps(body).encode()


def with_image(name, asset):
    reference = f"<image:{name * 32}>"
    return JEV_BODY | {"state": {"photo": reference}, "assets": {reference: asset}}


def multipart(**parts):
    head = b'--edge\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
    body = b"".join(head % (name.encode(), content) for name, content in parts.items())
    return body + b"--edge--\r\n", {"content-type": "multipart/form-data; boundary=edge"}


JEV, CHAT, RESPONSES, MESSAGES = (
    f"/v1/{name}" for name in ("systemone", "chat/completions", "responses", "messages")
)
TYPESAFE = {"x-typesafe-sdk": "python"}
OPENAI = {"user-agent": "OpenAI/Python 3.0.0"}
ANTHROPIC = {"anthropic-version": "2023-06-01"}
KEY = "made-up-key-0123456789"
IMAGE = b"\x89PNG not really"

JEV_BODY = {
    "state": {"ticket": "Où est ma commande?", "email": "a@example.com", "total": 12.50},
    "questions": {
        "urgent": {"type": "noul", "instructions": "Is it urgent?", "criteria": None},
        "team": {"type": "choice", "criteria": {"repairs": "Broken.", "billing": None}},
        "mood": {"instructions": "How calm?", "type": "score", "criteria": ["no", "some", "very"]},
    },
    "model": "jev-latest",
}
TURNS = [{"role": "user", "content": "Où est ma commande?", "name": "ann"}]
CHAT_BODY = {"temperature": 0.0, "model": "gpt", "messages": TURNS}
RESPONSES_BODY = {"model": "gpt", "input": "Où est ma commande?"}
MESSAGES_BODY = {"model": "claude", "messages": TURNS, "max_tokens": 50}
AZURE = "/openai/deployments/judge-eu"
MCP = {"type": "mcp", "server_url": "https://mcp.invalid", "authorization": KEY}

CAUGHT = {
    "jev": Sent(JEV, JEV_BODY),
    "jev with a query": Sent(f"{JEV}?region=eu", JEV_BODY),
    "jev behind a gateway": Sent(f"/acme/typesafe{JEV}/", JEV_BODY),
    "jev in gzip": Sent(JEV, gzip.compress(encoded(JEV_BODY)), {"content-encoding": "gzip"}),
    "jev in zstd": Sent(JEV, zstd.compress(encoded(JEV_BODY)), {"content-encoding": "zstd"}),
    "an image in a part": Sent(
        JEV, *multipart(request=encoded(with_image("a", {"part": "p0"})), p0=IMAGE)
    ),
    "an image in base64": Sent(JEV, with_image("b", {"data_base64": b64encode(IMAGE).decode()})),
    "chat": Sent(CHAT, CHAT_BODY),
    "chat without v1": Sent("/api/chat/completions", CHAT_BODY),
    "chat in gzip": Sent(CHAT, gzip.compress(encoded(CHAT_BODY)), {"content-encoding": "x-gzip"}),
    "chat that streams": Sent(CHAT, CHAT_BODY | {"stream": True}),
    "responses": Sent(RESPONSES, RESPONSES_BODY),
    "messages": Sent(MESSAGES, MESSAGES_BODY, ANTHROPIC),
    "messages in beta": Sent(f"/anthropic{MESSAGES}?beta=true", MESSAGES_BODY, ANTHROPIC),
    "counting tokens": Sent(f"{MESSAGES}/count_tokens", MESSAGES_BODY, ANTHROPIC),
    "completions": Sent("/v1/completions", {"prompt": "Once", "model": "gpt"}),
    "embeddings": Sent("/v1/embeddings", {"model": "small", "input": ["b", "a"]}),
    "moderations": Sent("/v1/moderations", {"input": "Hello"}, OPENAI),
    "azure chat": Sent(f"{AZURE}/chat/completions?api-version=2024-10-21", CHAT_BODY),
    "azure embeddings": Sent(f"{AZURE}/embeddings?z=1&api-version=1", {"input": "a"}, OPENAI),
    "azure responses": Sent("/openai/responses?api-version=preview", RESPONSES_BODY),
    "an unsorted query": Sent(f"{CHAT}?z=1&b=2&b=1&empty=&a=caf%C3%A9%20x%2Fy", CHAT_BODY),
    "models": Sent("/v1/models"),
    "models of typesafe": Sent("/v1/models", headers=TYPESAFE),
    "models of openai": Sent("/v1/models", headers=OPENAI),
    "models of anthropic": Sent("/v1/models?limit=5&after_id=x", headers=ANTHROPIC),
    "a key in the query": Sent(f"{CHAT}?key={KEY}&alt=json&pageToken=2&sig=abc", CHAT_BODY),
    "a key in the address": Sent(
        CHAT, CHAT_BODY | {"user": KEY}, host=f"ann:{KEY}@service.invalid"
    ),
    "a key in a header": Sent(CHAT, CHAT_BODY | {"user": KEY}, {"authorization": f"Bearer {KEY}"}),
    "a key in a cookie": Sent(CHAT, CHAT_BODY | {"user": KEY}, {"cookie": f"id={KEY}; l=ann"}),
    "a key in the body": Sent(CHAT, CHAT_BODY | {"api_key": KEY}),
    "a word for a key": Sent(CHAT, CHAT_BODY | {"user": "anything"}, {"x-api-key": "anything"}),
    "secrets in jev": Sent(JEV, JEV_BODY, options={"secrets": ["a@example.com"]}),
    "secrets in a query": Sent(f"{CHAT}?who=ann", CHAT_BODY, options={"secrets": ["ann"]}),
    "redacted in jev": Sent(JEV, JEV_BODY, options={"redact": ["email", "total", "team"]}),
    "redacted in chat": Sent(CHAT, CHAT_BODY, options={"redact": ["name", "temperature"]}),
    "mcp of openai": Sent(
        RESPONSES, RESPONSES_BODY | {"tools": [MCP | {"headers": {"X-Api-Key": "k", "X-A": "b"}}]}
    ),
    "mcp of anthropic": Sent(
        MESSAGES, MESSAGES_BODY | {"mcp_servers": [{"type": "url", "authorization_token": KEY}]}
    ),
    "a data source of azure": Sent(
        f"{AZURE}/chat/completions",
        CHAT_BODY | {"data_sources": [{"parameters": {"authentication": {"key": KEY}}}]},
    ),
}

SCHEMA = {
    "type": "object",
    "required": ["verdict", "score", "reasons", "sure", "note"],
    "properties": {
        "verdict": {"enum": ["pass", "fail"]},
        "score": {"type": "integer", "minimum": 1},
        "reasons": {"type": "array", "items": {"$ref": "#/$defs/reason"}, "minItems": 1},
        "sure": {"type": "boolean"},
        "note": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "optional": {"type": "string"},
    },
    "$defs": {"reason": {"type": "string", "minLength": 3}},
}
TOOL = {"name": "grade", "parameters": SCHEMA}
JSON_SCHEMA = {"type": "json_schema", "schema": SCHEMA}
# The path, the body, what forces a tool and what asks for a schema.
LLMS = {
    "chat": (
        CHAT,
        CHAT_BODY,
        {"tools": [{"type": "function", "function": TOOL}], "tool_choice": "required"},
        {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}},
    ),
    "responses": (
        RESPONSES,
        RESPONSES_BODY,
        {"tools": [TOOL], "tool_choice": {"type": "function", "name": "grade"}},
        {"text": {"format": JSON_SCHEMA}},
    ),
    "messages": (
        MESSAGES,
        MESSAGES_BODY,
        {"tools": [{"name": "grade", "input_schema": SCHEMA}], "tool_choice": {"type": "any"}},
        {"output_config": {"format": JSON_SCHEMA}},
    ),
}
SCRIPT = {"reply": "It ships  Monday.", "tool_calls": {"find": {"id": 17}, "log": {}}}


def llm_cases():
    for api, (path, plain, tool, schema) in LLMS.items():
        for form, body in (("whole", plain), ("streamed", plain | {"stream": True})):
            yield f"{api} {form} text", Sent(path, body)
            yield f"{api} {form} tool", Sent(path, body | tool)
            yield f"{api} {form} schema", Sent(path, body | schema)
            yield f"{api} {form} script", Sent(path, body, scripts=(SCRIPT,))
        yield f"{api} with a seed", Sent(path, plain, options={"seed": 7})
        yield f"{api} with a query", Sent(f"{AZURE}{path}?api-version=1", plain)


SIMULATED = {
    **dict(llm_cases()),
    **{name: sent for name, sent in CAUGHT.items() if name.startswith(("jev", "models"))},
    # The simulator is given a request as it was sent, and not as a cassette would store it.
    **{name: CAUGHT[name] for name in ("secrets in jev", "redacted in chat", "a key in the body")},
    "an image in a part": CAUGHT["an image in a part"],
    "jev with a seed": Sent(JEV, JEV_BODY, options={"seed": 7}),
    "jev without a state": Sent(JEV, {"model": "jev-latest", "questions": {}}),
    "jev of an unknown model": Sent(JEV, JEV_BODY | {"model": "gpt"}),
    "chat in json mode": Sent(CHAT, CHAT_BODY | {"response_format": {"type": "json_object"}}),
    "chat with two choices": Sent(CHAT, CHAT_BODY | {"n": 2}),
    "chat scripted with json": Sent(
        CHAT, CHAT_BODY, scripts=({"reply": {"ok": True}, "when": "commande"},)
    ),
    "chat without messages": Sent(CHAT, {"model": "gpt"}),
    "messages without a limit": Sent(MESSAGES, {"model": "claude", "messages": TURNS}),
}

SHARES = dict.fromkeys(("rate_limit", "overloaded", "timeout", "malformed", "missing"), 0.16)


def faulty(path, body, *, run_seed=0, **faults):
    return Sent(path, body, options={"seed": run_seed, "faults": jevsim.Faults(**SHARES, **faults)})


FAULTY = {
    "jev": faulty(JEV, JEV_BODY),
    "jev with a seed": faulty(JEV, JEV_BODY, run_seed=7, retry_after=1.5),
    "jev with a seed for the faults": faulty(JEV, JEV_BODY, run_seed=7, seed=3),
    "jev at first only": faulty(JEV, JEV_BODY, only_first=4),
    "chat": faulty(CHAT, CHAT_BODY),
    "chat on azure": faulty(f"{AZURE}/chat/completions?api-version=1", CHAT_BODY),
    "responses": faulty(RESPONSES, RESPONSES_BODY),
    "messages that stream": faulty(MESSAGES, MESSAGES_BODY | {"stream": True}),
}


def record(name, cassette):
    """Each reply is the case's name, so that a replay shows which line it came from."""
    upstream = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"case": name}))
    sent = CAUGHT[name]
    transport = jevsim.Transport("record", cassette=cassette, upstream=upstream, **sent.options)
    with httpx2.Client(transport=transport) as client:
        sent.by(client)


def simulate(sent, attempts=1):
    transport = jevsim.Transport("simulated", **sent.options)
    for script in sent.scripts:
        transport.controls.script(**script)
    with closing(httpx2.Client(transport=transport)) as client:
        return [outcome(sent, client) for _ in range(attempts)]


def outcome(sent, client):
    try:
        reply = sent.by(client)
    except httpx2.TimeoutException:
        return "timeout"
    headers = {name: value for name, value in reply.headers.items() if name != "content-length"}
    return {"status": reply.status_code, "headers": headers, "text": reply.text}
