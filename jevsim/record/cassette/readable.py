"""Requests and replies as flat lists of values, each under its path, for comparing them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.record.cassette.contents import content_of
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.providers.routing import decision_api_of, stored_route
from jevsim.record.providers.tools import is_tool
from jevsim.record.providers.transcript import UnreadableError

Values = dict[str, Any]

# In a model's reply these are new every time, or repeat what the rest says.
_NOISE = re.compile(
    r"(item_|call_|response_|generation_)?id|toolUseId|responseId|object|created(_at)?|completed_at|createTime|index"
    r"|usage(Metadata)?|metrics|meta|timings|\w+_duration|\w*eval_count|context|p|obfuscation"
    r"|system_fingerprint|service_tier|logprobs|avgLogprobs|sequence_number"
    r"|signature|thoughtSignature|encrypted_content"
    r"|amazon-bedrock-invocationMetrics|\w+_token_count|\w*[tT]okenCount"
)
# What is under these names is the user's, whatever it is called.
_OWN = frozenset(("answers", "input", "args", "arguments"))
_LONGEST_VECTOR_SHOWN = 16


def request_values(exchange: Exchange) -> Values:
    """List a request's address and every value of its body."""
    body = msgspec.json.decode(exchange.request.body)
    return {"address": exchange.request.path} | dict(_leaves(body, "", keeps_all=True))


def reply_values(path: str, reply: Reply) -> Values:
    """List the values of the reply to a request for `path`, without those that always differ.

    A model's stream has the values that its plain reply would have had, and decisions have Jev's.
    """
    values: Values = {"HTTP status": reply.status}
    if reply.broken:
        values["HTTP broken"] = reply.broken
    if is_tool(path):
        return values | dict(_leaves(content_of(reply), "", keeps_all=True))
    content = joined_stream(path, reply) or content_of(reply)
    if reply.ok and (api := decision_api_of(path)):
        with suppress(UnreadableError):
            content = api.translated(reply.content)
    return values | dict(_leaves(content, "", keeps_all=False))


def joined_stream(path: str, reply: Reply) -> Any:
    """Put a model's streamed reply together, or return None for any other reply."""
    if is_tool(path):
        return None
    return stored_route(path).provider.joined_stream(path.partition("?")[0], reply)


def _leaves(value: Any, path: str, *, keeps_all: bool) -> Iterator[tuple[str, Any]]:
    """Yield each innermost value with its path. Unless it `keeps_all`, noise is left out."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            if keeps_all or not (_NOISE.fullmatch(name) or item in (None, [], {})):
                inner = f"{path}.{name}" if path else name
                yield from _leaves(item, inner, keeps_all=keeps_all or name in _OWN)
    elif isinstance(value, list) and value and not is_vector(value):
        for place, item in enumerate(value):
            yield from _leaves(item, f"{path}[{place}]", keeps_all=keeps_all)
    elif isinstance(value, bytes):
        yield path or "body", f"{len(value):,} bytes, SHA-256 {sha256(value).hexdigest()[:12]}"
    elif path or value is not None:
        yield path or "body", value


def is_vector(value: Any) -> bool:
    """Whether a value is a list of numbers that is too long to show."""
    return (
        isinstance(value, list)
        and len(value) > _LONGEST_VECTOR_SHOWN
        and all(isinstance(item, int | float) for item in value)
    )
