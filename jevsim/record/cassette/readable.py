"""Requests and replies as a person reads them: each value by its path, and a stream as its text."""

import re
from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import framing_of
from jevsim.record.cassette.contents import content_of
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.providers.tools import is_tool

Values = dict[str, Any]

# In a model's reply these are new every time, or repeat what the rest says.
_NOISE = re.compile(
    r"(item_|call_)?id|toolUseId|responseId|object|created(_at)?|completed_at|createTime|index"
    r"|usage(Metadata)?|metrics|meta|timings|\w+_duration|\w*eval_count|context|p|obfuscation"
    r"|system_fingerprint|service_tier|logprobs|avgLogprobs|sequence_number"
    r"|signature|thoughtSignature|encrypted_content"
)
# What is under these names is the user's, whatever it is called.
_OWN = frozenset(("answers", "input", "args", "arguments"))
# A stream sends these a piece at a time.
_PIECES = re.compile(
    r"\b((reasoning_)?content|text|delta|arguments|partial_json|input|thinking|reasoning"
    r"|response|refusal|tool_plan)$"
)
_LONGEST_VECTOR_SHOWN = 16


def request_values(exchange: Exchange) -> Values:
    body = msgspec.json.decode(exchange.request.body)
    return {"address": exchange.request.path} | dict(_leaves(body, "", keeps_all=True))


def reply_values(path: str, reply: Reply) -> Values:
    """`path` is that of the request."""
    content, keeps_all = content_of(reply), is_tool(path)
    head = {"status": reply.status} | ({"broken": reply.broken} if reply.broken else {})
    if framing_of(reply.status, reply.headers) and not keeps_all:
        leaves = _joined(content)
    else:
        leaves = dict(_leaves(content, "", keeps_all=keeps_all))
    return {f"HTTP {name}": value for name, value in head.items()} | leaves


def _joined(events: list[Any]) -> Values:
    last = events[-1] if events else None
    if isinstance(last, dict) and isinstance(last.get("response"), dict):
        # OpenAI's Responses API ends with the whole reply.
        return dict(_leaves(last["response"], "", keeps_all=False))
    values: Values = {}
    pieces: defaultdict[str, list[str]] = defaultdict(list)
    for event in events:
        fields = event if isinstance(event, dict) else {"text": event}
        block = fields.get("index", fields.get("contentBlockIndex"))
        for path, value in _leaves(fields, "" if block is None else f"[{block}]", keeps_all=False):
            if isinstance(value, str) and _PIECES.search(path):
                pieces[path].append(value)
            values[path] = value
    return values | {path: "".join(texts) for path, texts in pieces.items()}


def _leaves(value: Any, path: str, *, keeps_all: bool) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            if keeps_all or not (_NOISE.fullmatch(name) or item in (None, [], {})):
                inner = f"{path}.{name}" if path else name
                yield from _leaves(item, inner, keeps_all=keeps_all or name in _OWN)
    elif isinstance(value, list) and value and not is_vector(value):
        for place, item in enumerate(value):
            # An event of a stream lists only the choices or calls that it adds to.
            index = item.get("index", place) if isinstance(item, dict) and not keeps_all else place
            yield from _leaves(item, f"{path}[{index}]", keeps_all=keeps_all)
    elif isinstance(value, bytes):
        yield path or "body", f"{len(value):,} bytes, SHA-256 {sha256(value).hexdigest()[:12]}"
    elif path or value is not None:
        yield path or "body", value


def is_vector(value: Any) -> bool:
    return (
        isinstance(value, list)
        and len(value) > _LONGEST_VECTOR_SHOWN
        and all(isinstance(item, int | float) for item in value)
    )
