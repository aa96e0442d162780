"""Telling an answer from a failure, by how a stream ends and by the errors that hide in a 200."""

import msgspec

from jevsim.core.wire.messages import UNUSABLE_HEADER, Reply, Request
from jevsim.core.wire.streams import Event, decoded, framing_of
from jevsim.record.providers.provider import Provider, Signal
from jevsim.record.providers.routing import stored_route
from jevsim.record.providers.tools import TOOLS


def signal_of(provider: Provider, event: Event) -> Signal | None:
    """Say what an event means for its stream's end."""
    if event.data == b"[DONE]":
        return "end"
    value = event.value()
    fields = value if isinstance(value, dict) else {}
    kind = fields.get("type")
    name = kind if isinstance(kind, str) else event.name
    if provider is not TOOLS and ("error" in (name, event.name) or fields.get("error")):
        return "failed"
    return provider.signal(name, fields)


def has_failed(request: Request, reply: Reply) -> bool:
    """Whether a reply failed, so that a recording has to ask again. A redirect is an answer."""
    provider, route, _ = stored_route(request.path)
    if provider is TOOLS:
        return provider.has_failed(request, reply)
    if not reply.ok:
        return bool(reply.broken) or not 300 <= reply.status < 400
    if UNUSABLE_HEADER in reply.headers:
        return True
    if framing := framing_of(reply.status, reply.headers):
        signals = {signal_of(provider, event) for event in framing.events(reply.content)}
        # Without a length, a stream that was cut off ends as cleanly as a whole one.
        return "failed" in signals or not (route.resource or signals - {None})
    if _is_cut_short(reply.content) and "json" in reply.headers.get("content-type", "json"):
        return True
    # A job or a stored response that has failed is a true answer to a question about it.
    return not route.resource and (_has_error(reply.content) or provider.has_failed(request, reply))


def _has_error(content: bytes) -> bool:
    body = decoded(content) if b'"error"' in content else None
    # Gemini streams as one JSON array, unless it is asked for events.
    parts = body if isinstance(body, list) else [body]
    return any(isinstance(part, dict) and part.get("error") for part in parts)


def _is_cut_short(content: bytes) -> bool:
    """Whether the content is the start of a JSON object or array, without its end."""
    try:
        msgspec.json.decode(content, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        return content.startswith((b"{", b"[")) and "truncated" in str(error)
    return False
