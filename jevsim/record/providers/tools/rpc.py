"""JSON-RPC, and MCP on top of it: the ids of calls, sessions and the stream of notices."""

import re
from typing import Any

import msgspec

from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.core.wire.streams import decoded, framing_of

_ANY_ID = "<id>"
_SESSION = "mcp-session-id"
_OLDER_SESSION = re.compile(r"/messages?/?\?session_?id=", re.IGNORECASE)


def is_response(message: dict[str, Any]) -> bool:
    return "jsonrpc" in message and ("result" in message or "error" in message)


def without_ids(body: Any) -> Any:
    """Replace a call's id, which is random or counts the earlier calls, and changes no answer."""
    match body:
        case {"jsonrpc": _, "method": _, "id": _}:
            if meta := _progress_holder(body):
                meta["progressToken"] = _ANY_ID
            return body | {"id": _ANY_ID}
    return body


def with_ids_of(sent: HttpRequest, reply: Reply) -> bytes:
    """Return a stored reply's content with the ids of today's call."""
    call = decoded(sent.body) if b'"jsonrpc"' in sent.body else None
    if not (isinstance(call, dict) and "id" in call and "method" in call):
        return reply.content
    if not (framing := framing_of(reply.status, reply.headers)):
        return _answering(call, reply.content) or reply.content
    pieces = []
    for piece in framing.pieces(reply.content):
        data = _answering(call, framing.read(piece).data)
        pieces.append(framing.with_data(piece, data) if data else piece)
    return b"".join(pieces)


def is_listening(sent: HttpRequest) -> bool:
    """Whether this opens MCP's endless stream, on which a server speaks unasked."""
    headers = sent.headers
    return (
        sent.method.upper() == "GET"
        and "text/event-stream" in headers.get("accept", "")
        and (_SESSION in headers or "mcp-protocol-version" in headers)
        and "last-event-id" not in headers
    )


def shapes_session(request: Request, reply: Reply) -> bool:
    """Whether this opens or closes a session, which a server knows only if it was told."""
    if request.target and _SESSION in request.target.headers:
        return request.method == "DELETE" or b'"notifications/initialized"' in request.body
    return _SESSION in reply.headers


def is_older_transport(sent: HttpRequest) -> bool:
    """Whether a call uses MCP's first transport, which answers on another request's stream."""
    return b'"jsonrpc"' in sent.body and bool(_OLDER_SESSION.search(sent.url))


def lacks_response(request: Request, reply: Reply) -> bool:
    """Whether a call's stream was cut off. One that numbers its events may be resumed."""
    framing = framing_of(reply.status, reply.headers)
    if not framing or b'"jsonrpc"' not in request.body or re.search(rb"(?m)^id:", reply.content):
        return False
    messages = (event.value() for event in framing.events(reply.content))
    return not any(isinstance(message, dict) and is_response(message) for message in messages)


def _answering(call: dict[str, Any], data: bytes) -> bytes | None:
    """Give a message this call's id or progress token. Return None if it needs no change."""
    message = decoded(data)
    meta = _progress_holder(call)
    match message:
        case {"method": "notifications/progress", "params": dict(holder)} if meta:
            name = "progressToken"
            wanted = meta[name]
        case {"id": str() | int()} if is_response(message):
            holder = message
            name = "id"
            wanted = call[name]
        case _:
            return None
    if holder.get(name) == wanted:
        return None
    holder[name] = wanted
    return msgspec.json.encode(message)


def _progress_holder(call: dict[str, Any]) -> dict[str, Any] | None:
    match call:
        case {"params": {"_meta": dict(meta)}} if "progressToken" in meta:
            return meta
    return None
