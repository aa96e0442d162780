"""aiohttp, at its connector, so that its own code builds each request and reads each reply.

While recording, a live stream is read to its end before the caller sees any of it.
"""

import asyncio
from collections.abc import Callable
from http.client import responses
from types import SimpleNamespace
from typing import Any

from jevsim.backends.recorder import Forward
from jevsim.doors.open_blocks import OPEN_BLOCKS
from jevsim.protocol.messages import Reply, Target

__tracebackhide__ = True


def hook(original: Callable[..., Any]) -> Callable[..., Any]:
    async def connect(connector: Any, request: Any, *args: Any, **options: Any) -> Any:
        url = request.url
        if OPEN_BLOCKS.listening() and OPEN_BLOCKS.wants(url.host or "", url.path):
            headers = {name.lower(): value for name, value in request.headers.items()}
            if request.compress:
                # The body is compressed only as it is sent.
                del headers["content-encoding"]
            target = Target(request.method, str(url), url.host, headers, await _read(request))
            outcome = OPEN_BLOCKS.answer(target)
            if isinstance(outcome, Reply):
                return _connection(connector, request, outcome)
            if outcome.stores:
                # A session may have been told not to decode.
                request.headers["Accept-Encoding"] = "identity"
                request.response_class = _recording(request.response_class, outcome)
        return await original(connector, request, *args, **options)

    return connect


async def _read(request: Any) -> bytes:
    """A file or a generator can be read only once, so the request is given the bytes instead."""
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


class _Nowhere(asyncio.Transport):
    def _ignore(self, *_: object, **__: object) -> Any:
        return False

    write = writelines = close = abort = is_closing = pause_reading = resume_reading = _ignore


def _protocol() -> Any:
    from aiohttp.client_proto import ResponseHandler

    protocol = ResponseHandler(asyncio.get_running_loop())
    protocol.connection_made(_Nowhere())
    return protocol


def _connection(connector: Any, request: Any, reply: Reply) -> Any:
    """One on which the reply has already arrived."""
    from aiohttp.connector import Connection

    headers = reply.headers | {"content-length": str(len(reply.content)), "connection": "close"}
    lines = [f"HTTP/1.1 {reply.status} {responses.get(reply.status, '')}"]
    lines += [f"{name}: {value}" for name, value in headers.items() if (name + value).isprintable()]
    protocol = _protocol()
    protocol.data_received("\r\n".join([*lines, "", ""]).encode() + reply.content)
    return Connection(connector, request.connection_key, protocol, asyncio.get_running_loop())


def _recording(response_class: Any, forward: Forward) -> Any:
    from aiohttp import StreamReader

    async def start(response: Any, connection: Any) -> Any:
        await response_class.start(response, connection)
        recorder = forward.begin(response.status, response.headers)
        content = recorder.finish(await response.content.read())
        response.content = StreamReader(_protocol(), max(len(content), 1 << 16))
        response.content.feed_data(content)
        response.content.feed_eof()
        return response

    return type(response_class.__name__, (response_class,), {"start": start})
