"""Hooks in urllib3, which carries `requests`, and in the standard library's urllib."""

import inspect
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from http.client import HTTPMessage, IncompleteRead, responses
from typing import Any
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.response import addinfourl

from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.order.activity import parked
from jevsim.record.backends.recorder import Forward
from jevsim.record.intercept.arrival import arriving, in_turn
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.pacing import paced_chunks
from jevsim.record.intercept.relay import Relay

__tracebackhide__ = True

_CHUNK_BYTES = 1 << 16


def urllib3_hook(original: Callable[..., Any]) -> Callable[..., Any]:
    def urlopen(pool: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return original(pool, method, url, *args, **options)
        options |= zip(_parameters(original), args, strict=False)
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        # The URL is already whole if the pool is a proxy's.
        whole = f"{pool.scheme}://{host}:{pool.port}{url}" if url.startswith("/") else url
        headers = _lowered(options.get("headers") or pool.headers)
        head = HttpRequest(method, whole, urlsplit(whole).hostname or pool.host, headers)
        if not OPEN_BLOCKS.wants(head):
            return original(pool, method, url, **options)
        body = _read(options.get("body"))
        options["body"] = body or None
        return _urlopen(partial(original, pool, method, url), pool, head.with_body(body), options)

    return urlopen


@cache
def _parameters(urlopen: Callable[..., Any]) -> list[str]:
    """Return the names of `urlopen`'s parameters after `self`, the method and the URL."""
    return list(inspect.signature(urlopen).parameters)[3:]


def _urlopen(
    send: Callable[..., Any], pool: Any, http_request: HttpRequest, options: dict[str, Any]
) -> Any:
    """Answer a urllib3 request from the open block, or `send` it and record the response."""
    from urllib3.exceptions import ProtocolError, ReadTimeoutError

    url = http_request.url
    try:
        outcome = in_turn(partial(OPEN_BLOCKS.answer, http_request))
    except TimeoutError as error:
        raise ReadTimeoutError(pool, url, str(error)) from None
    except ConnectionError as error:
        raise ProtocolError(str(error), error) from None
    live = None
    if isinstance(outcome, Forward):
        if not outcome.stores:
            return _send(outcome, send, **options)
        live = _send(outcome, send, **options | {"preload_content": False})
        status, headers, body = _record(outcome, live, _live_chunks(live))
    else:
        status, headers, body = _replay(outcome, _read_timeout(pool, options))
    return _response_type()(
        body,
        headers,
        status,
        version=11,
        reason=responses.get(status),
        preload_content=options.get("preload_content", True),
        request_method=http_request.method,
        request_url=url,
        # Where `requests` looks for cookies.
        original_response=getattr(live, "_original_response", None),
    )


@cache
def _response_type() -> Any:
    from urllib3 import HTTPResponse

    class Response(HTTPResponse):
        def stream(self, amt: int | None = _CHUNK_BYTES, decode_content: bool | None = None) -> Any:
            """Yield what has arrived. urllib3's own method would wait for `amt` bytes."""
            read = self.read1 if hasattr(HTTPResponse, "read1") else self.read
            while chunk := read(amt, decode_content):
                yield chunk

    return Response


def urllib_hook(original: Callable[..., Any]) -> Callable[..., Any]:
    def do_open(handler: Any, http_class: Any, request: Any, **options: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return original(handler, http_class, request, **options)
        url = request.full_url
        headers = _lowered(dict(request.header_items()))
        head = HttpRequest(request.get_method(), url, urlsplit(url).hostname or "", headers)
        if not OPEN_BLOCKS.wants(head):
            return original(handler, http_class, request, **options)
        if not isinstance(request.data, bytes | None):
            request.data = _read(request.data)
        try:
            outcome = in_turn(partial(OPEN_BLOCKS.answer, head.with_body(request.data or b"")))
        except ConnectionError as error:
            raise URLError(error) from None
        if isinstance(outcome, Reply):
            return _urllib_response(url, *_replay(outcome, request.timeout))
        if not outcome.stores:
            return _send(outcome, original, handler, http_class, request, **options)
        # urllib decodes nothing, and a cassette holds decoded replies.
        request.remove_header("Accept-encoding")
        live = _send(outcome, original, handler, http_class, request, **options)
        chunks = iter(lambda: live.read1(_CHUNK_BYTES), b"")
        response = _urllib_response(url, *_record(outcome, live, chunks))
        del response.headers["set-cookie"]
        for cookie in live.headers.get_all("set-cookie", ()):
            response.headers["set-cookie"] = cookie
        return response

    return do_open


def _urllib_response(url: str, status: int, headers: dict[str, str], body: Any) -> Any:
    message = HTTPMessage()
    for name, value in headers.items():
        message[name] = value
    response: Any = addinfourl(body, message, url, status)
    response.msg = response.reason = responses.get(status, "")
    response.getheader = message.get
    return response


def _send(forward: Forward, send: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """Send a request unhooked, so that a client which retries by calling itself is caught once."""
    with unhooked(), forward.sending():
        try:
            with parked():
                return send(*args, **options)
        except BaseException:
            with arriving(forward):
                raise


def _live_chunks(live: Any) -> Iterator[bytes]:
    """Yield decoded chunks as they come. Before urllib3 2.2, that needs a chunked reply."""
    if hasattr(type(live), "read1"):
        yield from iter(lambda: live.read1(_CHUNK_BYTES, decode_content=True), b"")
    else:
        yield from live.stream(_CHUNK_BYTES, decode_content=True)


def _read_timeout(pool: Any, options: dict[str, Any]) -> object:
    limits = pool._get_timeout(options.get("timeout", pool.timeout))
    limits.start_connect()
    return limits.read_timeout


def _replay(reply: Reply, timeout: object) -> tuple[int, dict[str, str], Any]:
    """Return a reply's status, its headers and a file that reads its body."""

    def pieces() -> Iterator[bytes]:
        try:
            yield from paced_chunks(reply, timeout)
        except ConnectionError:
            raise IncompleteRead(b"") from None

    if not (reply.broken or reply.pace_s or reply.turn):
        return reply.status, reply.headers, io.BytesIO(reply.content)
    chunks = _ChunkFile(pieces(), reply.turn.leave) if reply.turn else _ChunkFile(pieces())
    return reply.status, reply.headers, io.BufferedReader(chunks)


def _record(
    forward: Forward, live: Any, chunks: Iterator[bytes]
) -> tuple[int, dict[str, str], Any]:
    """Return a live response's status, its headers and a file that reads its recorded body."""
    recorder = forward.begin(live.status, live.headers)
    if recorder.is_stream:
        with arriving(forward):
            relay = Relay(recorder, chunks, live.close)
        return (
            live.status,
            recorder.headers,
            io.BufferedReader(_ChunkFile(iter(relay), relay.close)),
        )
    with live, forward.sending(), arriving(forward):
        content = b"".join(chunks)
    return live.status, recorder.headers, io.BytesIO(recorder.finish(content))


class _ChunkFile(io.RawIOBase):
    """A file over chunks, whose reads give what has arrived and don't wait to fill the buffer."""

    def __init__(self, chunks: Iterator[bytes], close: Callable[[], None] = lambda: None) -> None:
        self._chunks = chunks
        self._close = close
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size] = self._rest[:size]
        self._rest = self._rest[size:]
        return size

    def close(self) -> None:
        super().close()
        self._close()


def _read(body: Any) -> bytes:
    if hasattr(body, "read"):
        body = body.read()
    pieces: Iterable[Any] = [body] if isinstance(body, str | bytes | bytearray) else body or ()
    return b"".join(piece.encode() if isinstance(piece, str) else piece for piece in pieces)


def _lowered(headers: Mapping[Any, Any]) -> dict[str, str]:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return {text(name).lower(): text(value) for name, value in headers.items()}
