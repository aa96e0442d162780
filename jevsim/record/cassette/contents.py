"""Decoding a reply's content into plain values."""

from typing import Any

from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import decoded, framing_of


def content_of(reply: Reply) -> Any:
    """Return a reply's JSON, that of each event of a stream, its text, its bytes, or None."""
    if framing := framing_of(reply.status, reply.headers):
        events = (event for event in framing.events(reply.content) if event.data != b"[DONE]")
        return [_value(event.data) for event in events if event.data]
    return _value(reply.content) if reply.content else None


def _value(content: bytes) -> Any:
    if (value := decoded(content)) is not None:
        return value
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content
