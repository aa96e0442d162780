"""urllib3, which carries `requests`, and the standard library's urllib."""

import inspect
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from http.client import HTTPMessage, responses
from typing import Any
from urllib.parse import urlsplit
from urllib.response import addinfourl

from jevsim.backends.context import unhooked
from jevsim.backends.recorder import Forward
from jevsim.doors.open_blocks import OPEN_BLOCKS
from jevsim.doors.relay import Relay
from jevsim.protocol.messages import Reply, Target

__tracebackhide__ = True

_CHUNK_BYTES = 1 << 16


def urllib3_hook(original: Callable[..., Any]) -> Callable[..., Any]:
    def urlopen(pool: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return original(pool, method, url, *args, **options)
        # The URL is whole if the pool is a proxy's.
        parts = urlsplit(f"//{pool.host}{url}" if url.startswith("/") else url)
        host = pool.host if url.startswith("/") else parts.hostname or pool.host
        if not OPEN_BLOCKS.wants(host, parts.path):
            return original(pool, method, url, *args, **options)
        options |= zip(list(inspect.signature(original).parameters)[3:], args, strict=False)
        body = _read(options.get("body"))
        options["body"] = body or None
        headers = _lowered(options.get("headers") or pool.headers)
        target = Target(method, url, host, headers, body)
        return _urlopen(original, pool, target, options)

    return urlopen


def _urlopen(
    original: Callable[..., Any], pool: Any, target: Target, options: dict[str, Any]
) -> Any:
    from urllib3.exceptions import ReadTimeoutError

    method, url = target.method, target.url
    try:
        outcome = OPEN_BLOCKS.answer(target)
    except TimeoutError as error:
        raise ReadTimeoutError(pool, url, str(error)) from None
    if isinstance(outcome, Forward):
        if not outcome.stores:
            return _send(original, pool, method, url, **options)
        live = _send(original, pool, method, url, **options | {"preload_content": False})
        chunks = iter(lambda: live.read1(_CHUNK_BYTES, decode_content=True), b"")
        status, headers, body = _record(outcome, live, chunks)
    else:
        status, headers, body = _replay(outcome)
    return _response_type()(
        body,
        headers,
        status,
        version=11,
        reason=responses.get(status),
        preload_content=options.get("preload_content", True),
        request_method=method,
        request_url=url,
    )


@cache
def _response_type() -> Any:
    from urllib3 import HTTPResponse

    class Response(HTTPResponse):
        def stream(self, amt: int | None = _CHUNK_BYTES, decode_content: bool | None = None) -> Any:
            """What has arrived, as from a chunked reply. urllib3's own would wait for `amt`."""
            while chunk := self.read1(amt, decode_content):
                yield chunk

    return Response


def urllib_hook(original: Callable[..., Any]) -> Callable[..., Any]:
    def do_open(handler: Any, http_class: Any, request: Any, **options: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return original(handler, http_class, request, **options)
        url = request.full_url
        host, path = urlsplit(url).hostname or "", urlsplit(url).path
        if not OPEN_BLOCKS.wants(host, path):
            return original(handler, http_class, request, **options)
        if not isinstance(request.data, bytes | None):
            request.data = _read(request.data)
        headers = _lowered(dict(request.header_items()))
        sent = Target(request.get_method(), url, host, headers, request.data or b"")
        outcome = OPEN_BLOCKS.answer(sent)
        if isinstance(outcome, Reply):
            return _urllib_response(url, *_replay(outcome))
        if not outcome.stores:
            return _send(original, handler, http_class, request, **options)
        # urllib decodes nothing, and a cassette holds decoded replies.
        request.remove_header("Accept-encoding")
        live = _send(original, handler, http_class, request, **options)
        chunks = iter(lambda: live.read1(_CHUNK_BYTES), b"")
        return _urllib_response(url, *_record(outcome, live, chunks))

    return do_open


def _urllib_response(url: str, status: int, headers: dict[str, str], body: Any) -> Any:
    message = HTTPMessage()
    for name, value in headers.items():
        message[name] = value
    response: Any = addinfourl(body, message, url, status)
    response.msg = response.reason = responses.get(status, "")
    response.getheader = message.get
    return response


def _send(send: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """A client that retries by calling itself must not be caught a second time."""
    with unhooked():
        return send(*args, **options)


def _replay(reply: Reply) -> tuple[int, dict[str, str], Any]:
    return reply.status, reply.headers, io.BytesIO(reply.content)


def _record(
    forward: Forward, live: Any, chunks: Iterator[bytes]
) -> tuple[int, dict[str, str], Any]:
    recorder = forward.begin(live.status, live.headers)
    if recorder.is_stream:
        relay = Relay(recorder, chunks, live.close)
        return live.status, recorder.headers, io.BufferedReader(_RelayFile(relay))
    with live:
        return live.status, recorder.headers, io.BytesIO(recorder.finish(b"".join(chunks)))


class _RelayFile(io.RawIOBase):
    """A read gives what has arrived, without waiting for the buffer to fill."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._chunks = iter(relay)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def close(self) -> None:
        super().close()
        self._relay.close()


def _read(body: Any) -> bytes:
    pieces: Iterable[Any] = [body] if isinstance(body, str | bytes | bytearray) else body or ()
    return b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)


def _lowered(headers: Mapping[Any, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return {text(name).lower(): text(value) for name, value in headers.items()}
