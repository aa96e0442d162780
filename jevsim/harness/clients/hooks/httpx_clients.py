"""httpx and httpx2, which are alike but share no classes, so each function is given the module."""

from collections.abc import Awaitable, Callable
from functools import cache, partial
from types import ModuleType
from typing import Any

from jevsim.harness.clients.block import Doorway, Outgoing, Pending
from jevsim.harness.clients.relay import AsyncRelay, Relay
from jevsim.harness.clients.routing import OPEN_BLOCKS
from jevsim.harness.live import past_the_seam
from jevsim.harness.wire import endpoint_of
from jevsim.protocol.messages import SYSTEM_ONE, Reply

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


def handle(httpx: ModuleType, doorway: Doorway, request: Any, send: Send) -> Any:
    if not (endpoint := endpoint_of(request.url.path)):
        doorway.admit(request.url.host)
        return send(request)
    outcome = _answer(httpx, doorway, endpoint, request, request.read())
    if isinstance(outcome, Reply):
        return _response(httpx, outcome.status, outcome.headers, outcome.content)
    token = past_the_seam.set(True)
    try:
        live = send(request)
    finally:
        past_the_seam.reset(token)
    if outcome is None:
        return live
    recording = outcome.begin(live.status_code, live.headers)
    live.request = request
    if recording.is_stream:
        relay = _stream_type(Relay, httpx.SyncByteStream)(recording, live.iter_bytes(), live.close)
        return httpx.Response(200, headers=recording.headers, stream=outcome.track(relay))
    try:
        content = recording.finish(live.read())
    finally:
        live.close()
    return _response(httpx, live.status_code, recording.headers, content)


async def handle_async(httpx: ModuleType, doorway: Doorway, request: Any, send: AsyncSend) -> Any:
    if not (endpoint := endpoint_of(request.url.path)):
        doorway.admit(request.url.host)
        return await send(request)
    outcome = _answer(httpx, doorway, endpoint, request, await request.aread())
    if isinstance(outcome, Reply):
        return _response(httpx, outcome.status, outcome.headers, outcome.content)
    token = past_the_seam.set(True)
    try:
        live = await send(request)
    finally:
        past_the_seam.reset(token)
    if outcome is None:
        return live
    recording = outcome.begin(live.status_code, live.headers)
    live.request = request
    if recording.is_stream:
        stream_type = _stream_type(AsyncRelay, httpx.AsyncByteStream)
        relay = stream_type(recording, live.aiter_bytes(), live.aclose)
        return httpx.Response(200, headers=recording.headers, stream=outcome.track(relay))
    try:
        content = recording.finish(await live.aread())
    finally:
        await live.aclose()
    return _response(httpx, live.status_code, recording.headers, content)


def _answer(
    httpx: ModuleType, doorway: Doorway, endpoint: str, request: Any, body: bytes
) -> Reply | Pending | None:
    url = request.url
    is_plain = endpoint == SYSTEM_ONE and request.method == "POST" and not url.query
    if is_plain and (reply := doorway.replay_quickly(body)):
        return reply
    raw = request.headers.raw
    headers = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in raw}
    try:
        return doorway.answer(Outgoing(request.method, str(url), url.host, endpoint, headers, body))
    except TimeoutError as error:
        raise httpx.ReadTimeout(str(error), request=request) from None


def _response(httpx: ModuleType, status: int, headers: dict[str, str], content: bytes) -> Any:
    # As bytes, since httpx refuses a header that is given as text and isn't ASCII.
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    return httpx.Response(status, headers=raw, stream=httpx.ByteStream(content))


@cache
def _stream_type(relay: type, base: type) -> Any:
    return type(relay.__name__, (relay, base), {})
