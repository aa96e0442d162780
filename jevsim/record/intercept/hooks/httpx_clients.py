"""Hooks in httpx and httpx2. The two share no classes, so each function is given the module."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, closing, contextmanager
from functools import cache, partial
from types import ModuleType
from typing import Any

from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.recorder import Recorder
from jevsim.record.intercept.arrival import arriving, arriving_async, in_turn, in_turn_async
from jevsim.record.intercept.block import RequestHandler
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.pacing import async_paced_chunks, paced_chunks
from jevsim.record.intercept.relay import AsyncRelay, Relay

__tracebackhide__ = True

Send = Callable[[Any], Any]
AsyncSend = Callable[[Any], Awaitable[Any]]


def hook(httpx: ModuleType, original: Callable[..., Any]) -> Callable[..., Any]:
    def handle_request(transport: Any, request: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return original(transport, request)
        return handle(httpx, OPEN_BLOCKS, request, partial(original, transport))

    return handle_request


def async_hook(httpx: ModuleType, original: Callable[..., Any]) -> Callable[..., Any]:
    async def handle_async_request(transport: Any, request: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return await original(transport, request)
        return await handle_async(httpx, OPEN_BLOCKS, request, partial(original, transport))

    return handle_async_request


def handle(httpx: ModuleType, handler: RequestHandler, request: Any, send: Send) -> Any:
    """Answer an httpx request from the handler, or `send` it and record the response."""
    url = request.url
    is_plain = request.method == "POST" and not url.query
    reply = handler.replay_quickly(url.path, request.read) if is_plain else None
    if reply and reply.turn is None:
        return _response(httpx, request, reply)
    if not handler.wants(head := _head(request)):
        return send(request)
    with _as_httpx_errors(httpx, request):
        outcome = in_turn(partial(handler.answer, head.with_body(request.read())), reply)
    if isinstance(outcome, Reply):
        return _response(httpx, request, outcome)
    with unhooked(), outcome.sending(), arriving(outcome):
        live = send(request)
        if not outcome.stores:
            return live
        recorder = outcome.begin(live.status_code, live.headers)
        live.request = request
        if recorder.is_stream:
            stream_type = _stream_type(Relay, httpx.SyncByteStream)
            relay = stream_type(recorder, live.iter_bytes(), live.close)
            return httpx.Response(200, headers=_live_headers(recorder, live), stream=relay)
        with closing(live):
            content = live.read()
    kept = recorder.finish(content)
    return httpx.Response(
        live.status_code, headers=_live_headers(recorder, live), stream=httpx.ByteStream(kept)
    )


async def handle_async(
    httpx: ModuleType, handler: RequestHandler, request: Any, send: AsyncSend
) -> Any:
    """Do what `handle` does, for an asynchronous client."""
    if not handler.wants(head := _head(request)):
        return await send(request)
    body = await request.aread()
    url = request.url
    is_plain = request.method == "POST" and not url.query
    reply = handler.replay_quickly(url.path, lambda: body) if is_plain else None
    if reply and reply.turn is None:
        return _response(httpx, request, reply)
    with _as_httpx_errors(httpx, request):
        outcome = await in_turn_async(partial(handler.answer, head.with_body(body)), reply)
    if isinstance(outcome, Reply):
        return _response(httpx, request, outcome)
    async with AsyncExitStack() as unless_handed_over:
        with unhooked(), outcome.sending():
            async with arriving_async(outcome):
                live = await send(request)
                if not outcome.stores:
                    return live
                recorder = outcome.begin(live.status_code, live.headers)
                live.request = request
                unless_handed_over.push_async_callback(live.aclose)
                content = b"" if recorder.is_stream else await live.aread()
        unless_handed_over.pop_all()
    if recorder.is_stream:
        stream_type = _stream_type(AsyncRelay, httpx.AsyncByteStream)
        relay = stream_type(recorder, live.aiter_bytes(), live.aclose)
        return httpx.Response(200, headers=_live_headers(recorder, live), stream=relay)
    kept = recorder.finish(content)
    return httpx.Response(
        live.status_code, headers=_live_headers(recorder, live), stream=httpx.ByteStream(kept)
    )


def _live_headers(recorder: Recorder, live: Any) -> list[tuple[bytes, bytes]]:
    """Return the headers to pass on from a live response, with each cookie on its own line."""
    raw = [(n.encode(), v.encode()) for n, v in recorder.headers.items() if n != "set-cookie"]
    return raw + [
        (name, value) for name, value in live.headers.raw if name.lower() == b"set-cookie"
    ]


def _head(request: Any) -> HttpRequest:
    """Return a request without its body, which is read only if it is wanted."""
    raw = request.headers.raw
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in raw}
    return HttpRequest(request.method, str(request.url), request.url.host, headers)


@contextmanager
def _as_httpx_errors(httpx: ModuleType, request: Any) -> Iterator[None]:
    """Raise a reply that never comes as httpx's own error."""
    try:
        yield
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error), request=request) from None
    except ConnectionError as error:
        raise httpx.ConnectError(str(error), request=request) from None


def _response(httpx: ModuleType, request: Any, reply: Reply) -> Any:
    # As bytes, since httpx refuses a header that is given as text and isn't ASCII.
    raw = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
    stream = httpx.ByteStream(reply.content)
    if reply.broken or reply.pace_s or reply.turn:
        kind = _stream_type(_PacedStream, httpx.SyncByteStream, httpx.AsyncByteStream)
        stream = kind(httpx, reply, request)
    return httpx.Response(reply.status, headers=raw, stream=stream)


class _PacedStream:
    """The body of a reply that arrives at a pace or in turns, or that breaks off."""

    def __init__(self, httpx: ModuleType, reply: Reply, request: Any) -> None:
        self._httpx = httpx
        self._reply = reply
        self._timeout = request.extensions.get("timeout", {}).get("read")

    def __iter__(self) -> Iterator[bytes]:
        with self._own_errors(), closing(self):
            yield from paced_chunks(self._reply, self._timeout)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._own_errors(), closing(self):
            async for piece in async_paced_chunks(self._reply, self._timeout):
                yield piece

    def close(self) -> None:
        if self._reply.turn:
            self._reply.turn.leave()

    async def aclose(self) -> None:
        self.close()

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise self._httpx.ReadTimeout(str(error)) from None
        except ConnectionError as error:
            raise self._httpx.RemoteProtocolError(str(error)) from None


@cache
def _stream_type(ours: type, *bases: type) -> Any:
    """Derive a stream class from httpx's own, since httpx checks for those."""
    return type(ours.__name__, (ours, *bases), {})
