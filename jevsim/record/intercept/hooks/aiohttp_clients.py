"""A hook in aiohttp's connector, so that its own code builds each request and reads each reply.

While recording, a live stream is read to its end before the caller sees any of it.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from http.client import responses
from types import SimpleNamespace
from typing import Any

from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.backends.recorder import Forward
from jevsim.record.intercept.arrival import (
    arriving_async,
    give_up,
    in_turn_async,
)
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.pacing import pieces_of

__tracebackhide__ = True

# aiohttp drops what it has not handed over when a connection breaks.
_READING_S = 0.05


def hook(original: Callable[..., Any]) -> Callable[..., Any]:
    async def connect(connector: Any, request: Any, *args: Any, **options: Any) -> Any:
        send = partial(original, connector, request, *args, **options)
        if not OPEN_BLOCKS.listening():
            return await send()
        headers = {name.lower(): value for name, value in request.headers.items()}
        if request.compress:
            # The body is compressed only as it is sent.
            headers.pop("content-encoding", None)
        head = HttpRequest(request.method, str(request.url), request.url.host or "", headers)
        if "upgrade" in headers or not OPEN_BLOCKS.wants(head):
            return await send()
        whole = head.with_body(await _read(request))
        outcome = await in_turn_async(partial(OPEN_BLOCKS.answer, whole))
        if isinstance(outcome, Reply):
            # This client gets a stream in one turn, as it does while recording.
            if outcome.turn:
                outcome.turn.leave()
            return _connection(connector, request, outcome)
        if outcome.stores:
            # A session may have been told not to decode.
            request.headers["Accept-Encoding"] = "identity"
            request.response_class = _recording(request.response_class, outcome)
        with outcome.sending():
            try:
                return await send()
            except asyncio.CancelledError:
                give_up(outcome)
                raise
            except Exception:
                async with arriving_async(outcome):
                    raise

    return connect


async def _read(request: Any) -> bytes:
    """Read a request's body, and give the request those bytes, as a file can be read only once."""
    from aiohttp import BytesPayload

    if not hasattr(request.body, "write"):
        return bytes(request.body)
    body = bytearray()

    async def write(chunk: bytes) -> None:
        body.extend(chunk)

    await request.body.write(SimpleNamespace(write=write))
    if hasattr(request, "update_body"):
        await request.update_body(BytesPayload(bytes(body)))
    else:
        request.body = BytesPayload(bytes(body))
    return bytes(body)


class _NullTransport(asyncio.Transport):
    def _ignore(self, *_: object, **__: object) -> Any:
        return False

    write = writelines = close = abort = is_closing = pause_reading = resume_reading = _ignore


def _protocol() -> Any:
    from aiohttp.client_proto import ResponseHandler

    protocol = ResponseHandler(asyncio.get_running_loop())
    protocol.connection_made(_NullTransport())
    return protocol


def _connection(connector: Any, request: Any, reply: Reply) -> Any:
    """Make a connection on which the reply has already arrived, or does so at its pace."""
    from aiohttp.connector import Connection

    promised = len(reply.content)
    if reply.broken:
        # A byte that never comes makes aiohttp see the break.
        promised += 1
    headers = reply.headers | {"content-length": str(promised), "connection": "close"}
    if request.method == "HEAD":
        headers |= reply.headers
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, '')}"]
    lines += [f"{name}: {value}" for name, value in headers.items() if (name + value).isprintable()]
    protocol = _protocol()
    protocol.data_received("\r\n".join([*lines, "", ""]).encode())
    loop = asyncio.get_running_loop()
    pieces = pieces_of(reply)

    def send(piece: bytes) -> None:
        if protocol.transport is None:
            return
        protocol.data_received(piece)
        if following := next(pieces, None):
            loop.call_later(reply.pace_s, send, following)
        elif reply.broken:
            loop.call_later(_READING_S, protocol.connection_lost, None)

    send(b"" if reply.pace_s else next(pieces, b""))
    return Connection(connector, request.connection_key, protocol, loop)


def _recording(response_class: Any, forward: Forward) -> Any:
    """Derive a response class that records the whole reply before the caller reads it."""
    from aiohttp import StreamReader

    async def start(response: Any, connection: Any) -> Any:
        with forward.sending():
            async with arriving_async(forward):
                await response_class.start(response, connection)
                content = await response.content.read()
        content = forward.begin(response.status, response.headers).finish(content)
        response.content = StreamReader(_protocol(), max(len(content), 1 << 16))
        response.content.feed_data(content)
        response.content.feed_eof()
        return response

    return type(response_class.__name__, (response_class,), {"start": start})
