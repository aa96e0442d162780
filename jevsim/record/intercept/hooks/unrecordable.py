"""Hooks in the clients whose traffic can't be recorded: WebSockets, libcurl and `http.client`.

They refuse a model call in every mode but live, so that it neither goes live unnoticed nor is
missing from a recording.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any
from urllib.parse import urlsplit

from jevsim.core.wire.messages import HttpRequest
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

__tracebackhide__ = True

# Reads the request from a function's arguments, or returns None if this call makes none.
Reader = Callable[..., HttpRequest | None]

_WEBSOCKET = "a WebSocket"
# libcurl's numbers for these options.
_CURL_URL = 10002
_CURL_BODY = 10015


def _request(method: str, url: object, body: object = b"") -> HttpRequest:
    text = url.decode("latin-1") if isinstance(url, bytes) else str(url)
    content = body.encode(errors="replace") if isinstance(body, str) else body
    host = urlsplit(text).hostname or ""
    return HttpRequest(method, text, host, {}, content if isinstance(content, bytes) else b"")


def _handshake(url: object) -> HttpRequest:
    request = _request("GET", url)
    request.headers["upgrade"] = "websocket"
    return request


def _by_url(_: Any, url: object, *__: Any, **___: Any) -> HttpRequest:
    return _handshake(url)


def _by_protocol(protocol: Any) -> HttpRequest:
    uri = getattr(protocol, "uri", None) or protocol.wsuri
    return _handshake(f"ws://{_bracketed(uri.host)}{uri.resource_name}")


def _by_curl_option(handle: Any, option: int, value: object) -> HttpRequest | None:
    if option == _CURL_URL:
        handle._jevsim_url = value
        request = _request("GET", value)
        return _handshake(value) if request.url.startswith("ws") else request
    if option == _CURL_BODY:
        return _request("POST", getattr(handle, "_jevsim_url", ""), value)
    return None


def _by_connection(
    connection: Any, method: str, url: str, body: object = None, *_: Any, **__: Any
) -> HttpRequest:
    host = _bracketed(connection._tunnel_host or connection.host)
    whole = f"http://{host}:{connection.port}{url}" if url.startswith("/") else url
    return _request(method, whole, body)


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host and not host.startswith("[") else host


# By module: the function that begins a request, how to read that, and the client's name in errors.
_CLIENTS: dict[str, tuple[str, Reader, str]] = {
    "websockets.client": ("ClientProtocol.connect", _by_protocol, _WEBSOCKET),
    "websocket": ("WebSocket.connect", _by_url, _WEBSOCKET),
    "aiohttp": ("ClientSession._ws_connect", _by_url, _WEBSOCKET),
    "curl_cffi": ("Curl.setopt", _by_curl_option, "curl_cffi"),
    "http.client": ("HTTPConnection.request", _by_connection, "http.client"),
}
MODULES = tuple(_CLIENTS)


def targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    if name in _CLIENTS:
        dotted, read, client = _CLIENTS[name]
        *owners, last = dotted.split(".")
        owner = reduce(lambda outer, inner: getattr(outer, inner, None), owners, module)
        if hasattr(owner, last):
            yield owner, last, partial(_hook, read, client)


def _hook(read: Reader, client: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*args: Any, **options: Any) -> Any:
        if OPEN_BLOCKS.listening() and (request := read(*args, **options)):
            OPEN_BLOCKS.admit_unrecordable(request, client)
        return original(*args, **options)

    return guarded
