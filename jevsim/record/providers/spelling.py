"""Telling when two LLM requests are the same request, spelt differently.

The order of JSON keys is no part of a request, except where the model reads it. Nor is the order of
a schema's `required`, or whether a setting is written as 1 or as 1.0. A key is still the hash of
one spelling, because cassettes and seeds depend on it.
"""

from hashlib import sha256
from typing import Any

import msgspec

from jevsim.core.wire.messages import Request
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.tools import is_tool

# These hold the user's own data, such as a tool's arguments and results or a schema's examples,
# which the model reads as it is written.
_DATA = frozenset(
    {"args", "arguments", "response", "result", "json", "outputs", "documents", "data"}
    | {"const", "default", "enum", "example", "examples", "input_examples"}
    | {"state", "stateParts", "questions", "criteria"}
)
# These list a schema's fields by the user's names, in the order in which the model fills them in.
_FIELDS = ("properties", "patternProperties", "parameter_definitions")
_LARGEST_EXACT = 2**53


def has_spellings(path: str) -> bool:
    """Tell whether a request is an LLM's. Jev reads all of its request, and a tool may."""
    return not (is_tool(path) or path.startswith(SYSTEM_ONE))


def plain_body(request: Request) -> Any:
    """Decode a request's body into the one spelling that all its equals have."""
    body = msgspec.json.decode(request.body)
    return _plain(body) if has_spellings(request.path) else body


def plain_key(request: Request) -> bytes:
    """Compute a hash that is the same for every spelling of a request."""
    head = f"{request.method} {request.path}\n".encode()
    return sha256(head + msgspec.json.encode(plain_body(request))).digest()[:16]


def _plain(value: Any, parent: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _plain_field(value, name, parent) for name in sorted(value)}
    if isinstance(value, list):
        return [_plain(item, parent) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT:
        return int(value)
    return value


def _plain_field(holder: dict[str, Any], name: str, parent: str) -> Any:
    value = holder[name]
    if name in _FIELDS and isinstance(value, dict):
        return {field: _plain(schema) for field, schema in value.items()}
    if name == "required" and isinstance(value, list):
        return sorted(value, key=str)
    if _is_data(name, value, parent):
        return value
    return _plain(value, name)


def _is_data(name: str, value: Any, parent: str) -> bool:
    if name == "input":
        # As a list it is a conversation, and as an object a tool's arguments.
        return isinstance(value, dict)
    if name == "parameters":
        # Mostly a tool's schema, but Cohere's first API has a call's arguments here.
        return parent in ("call", "tool_calls")
    # Bedrock wraps a tool's schema as it does a tool's result.
    return name in _DATA and parent != "inputSchema"
