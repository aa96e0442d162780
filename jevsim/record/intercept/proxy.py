"""A proxy on loopback that refuses what is not allowed, for the clients that no hook can see."""

import socket
import threading
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from io import BufferedReader
from urllib.parse import SplitResult, unquote, urlsplit

from jevsim.core.errors import JevsimError
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import HttpRequest
from jevsim.record.intercept.children.channel import HOST, Listener
from jevsim.record.intercept.event_loop import in_event_loop

_CHUNK_BYTES = 1 << 16
# A larger body is passed on unread.
_MOST_BODY_BYTES = 1 << 24
_WAIT_S = 30
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "ws_proxy", "wss_proxy", "grpc_proxy")


class RefusingProxy:
    """An HTTP proxy that passes a request on only if `admit` raises nothing for it.

    All that it can read of a tunnel is the host, so that comes as a CONNECT with no path.
    """

    def __init__(self, admit: Callable[[HttpRequest], None], port: int = 0) -> None:
        self._admit = admit
        self._listener = Listener(port, self._accept)
        self.port = self._listener.port
        self._listener.start()

    def variables(self) -> dict[str, str]:
        """Return the environment variables that send a client here, unless it calls loopback."""
        variables = dict.fromkeys(_PROXY_VARIABLES, f"http://{HOST}:{self.port}")
        variables |= dict.fromkeys(("no_proxy", "no_grpc_proxy"), "localhost,127.0.0.1,::1")
        capitals = {name.upper(): value for name, value in variables.items()}
        return variables | capitals | {"NODE_USE_ENV_PROXY": "1"}

    def close(self) -> None:
        """Stop listening. A connection that was let through lasts until one of its ends closes."""
        self._listener.close(join=not in_event_loop())

    def disown(self) -> None:
        """Close a forked child's copy of the socket."""
        self._listener.socket.close()

    def _accept(self) -> None:
        with suppress(OSError):
            client = socket.socket(fileno=self._listener.accept().detach())
            threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with suppress(OSError, ValueError), client, client.makefile("rb") as incoming:
            client.settimeout(_WAIT_S)
            request = _read_request(incoming)
            try:
                self._admit(request)
            except JevsimError as error:
                client.sendall(_refusal("403 Blocked by jevsim", str(error)))
                return
            try:
                upstream = _pass_on(request, client)
            except OSError as error:
                client.sendall(_refusal("502 Bad Gateway", f"can't reach {request.host}: {error}"))
                return
            with upstream:
                _relay(client, incoming, upstream)


def _read_request(incoming: BufferedReader) -> HttpRequest:
    """Read a request's head, and its body if that is on its way. Raises `ValueError`."""
    method, target, _ = incoming.readline(_CHUNK_BYTES).decode("latin-1").split()
    headers = {}
    while line := incoming.readline(_CHUNK_BYTES).strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    url = f"https://{target}" if method == "CONNECT" else target
    if not (host := urlsplit(url).hostname):
        raise ValueError("the request names no host")
    length = int(headers.get("content-length", 0))
    is_readable = 0 < length <= _MOST_BODY_BYTES and "expect" not in headers
    return HttpRequest(method, url, host, headers, incoming.read(length) if is_readable else b"")


def _pass_on(request: HttpRequest, client: socket.socket) -> socket.socket:
    """Send a request towards its host, through the user's own proxy if there is one."""
    url = urlsplit(request.url)
    is_tunnel = request.method == "CONNECT"
    headers = {name: value for name, value in request.headers.items() if name[:6] != "proxy-"}
    if not (is_tunnel or "upgrade" in headers):
        # A further request on this connection would not be checked.
        headers["connection"] = "close"
    if proxy := _users_proxy(url):
        target = url.netloc if is_tunnel else request.url
        if proxy.username:
            login = unquote(f"{proxy.username}:{proxy.password or ''}")
            headers["proxy-authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    else:
        target = url._replace(scheme="", netloc="", path=url.path or "/").geturl()
    to = proxy or url
    upstream = socket.create_connection((to.hostname, to.port or 80), _WAIT_S)
    if is_tunnel and not proxy:
        client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        return upstream
    lines = [f"{request.method} {target} HTTP/1.1", *map(": ".join, headers.items()), "", ""]
    upstream.sendall("\r\n".join(lines).encode("latin-1") + request.body)
    return upstream


def _users_proxy(url: SplitResult) -> SplitResult | None:
    """Find the proxy that `os.environ`, which never names ours, has for an address."""
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or is_local(url.hostname or "") or proxy_bypass(url.netloc):
        return None
    proxy = urlsplit(address if "://" in address else f"http://{address}")
    if proxy.scheme != "http":
        raise OSError(f"only an http proxy can be passed through, and yours is {proxy.scheme}")
    return proxy


def _relay(client: socket.socket, incoming: BufferedReader, upstream: socket.socket) -> None:
    """Copy bytes both ways, until the host has no more to say."""
    client.settimeout(None)
    upstream.settimeout(None)
    sending = threading.Thread(target=_copy, args=(incoming.read1, upstream), daemon=True)
    sending.start()
    _copy(upstream.recv, client)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RD)
    sending.join()


def _copy(read: Callable[[int], bytes], to: socket.socket) -> None:
    with suppress(OSError):
        while chunk := read(_CHUNK_BYTES):
            to.sendall(chunk)
    with suppress(OSError):
        to.shutdown(socket.SHUT_WR)


def _refusal(status: str, message: str) -> bytes:
    body = f"jevsim: {message}\n".encode()
    head = f"HTTP/1.1 {status}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
    return head.encode() + body
