"""httpx and httpx2, which are alike but share no classes, so each function is given the module."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing
from functools import cache, partial
from types import ModuleType
from typing import Any

from jevsim.backends.context import unhooked
from jevsim.backends.recorder import Forward
from jevsim.doors.block import Answerer
from jevsim.doors.open_blocks import OPEN_BLOCKS
from jevsim.doors.relay import AsyncRelay, Relay
from jevsim.protocol.messages import Reply, Target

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


def handle(httpx: ModuleType, answerer: Answerer, request: Any, send: Send) -> Any:
    if not answerer.wants(request.url.host, request.url.path):
        return send(request)
    outcome = _answer(httpx, answerer, request, request.read())
    if isinstance(outcome, Reply):
        return _response(httpx, outcome.status, outcome.headers, outcome.content)
    with unhooked():
        live = send(request)
    if not outcome.stores:
        return live
    recorder = outcome.begin(live.status_code, live.headers)
    live.request = request
    if recorder.is_stream:
        relay = _stream_type(Relay, httpx.SyncByteStream)(recorder, live.iter_bytes(), live.close)
        return httpx.Response(200, headers=recorder.headers, stream=relay)
    with closing(live):
        return _response(httpx, live.status_code, recorder.headers, recorder.finish(live.read()))


async def handle_async(httpx: ModuleType, answerer: Answerer, request: Any, send: AsyncSend) -> Any:
    if not answerer.wants(request.url.host, request.url.path):
        return await send(request)
    outcome = _answer(httpx, answerer, request, await request.aread())
    if isinstance(outcome, Reply):
        return _response(httpx, outcome.status, outcome.headers, outcome.content)
    with unhooked():
        live = await send(request)
    if not outcome.stores:
        return live
    recorder = outcome.begin(live.status_code, live.headers)
    live.request = request
    if recorder.is_stream:
        stream_type = _stream_type(AsyncRelay, httpx.AsyncByteStream)
        relay = stream_type(recorder, live.aiter_bytes(), live.aclose)
        return httpx.Response(200, headers=recorder.headers, stream=relay)
    async with aclosing(live):
        content = recorder.finish(await live.aread())
    return _response(httpx, live.status_code, recorder.headers, content)


def _answer(httpx: ModuleType, answerer: Answerer, request: Any, body: bytes) -> Reply | Forward:
    url = request.url
    is_plain = request.method == "POST" and not url.query
    if is_plain and (reply := answerer.replay_quickly(url.path, body)):
        return reply
    raw = request.headers.raw
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in raw}
    try:
        return answerer.answer(Target(request.method, str(url), url.host, headers, body))
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error), request=request) from None


def _response(httpx: ModuleType, status: int, headers: dict[str, str], content: bytes) -> Any:
    # As bytes, since httpx refuses a header that is given as text and isn't ASCII.
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    return httpx.Response(status, headers=raw, stream=httpx.ByteStream(content))


@cache
def _stream_type(relay: type, base: type) -> Any:
    return type(relay.__name__, (relay, base), {})
