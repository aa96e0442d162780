"""Running an ASGI application on a socket, beside the caller's thread."""

import asyncio
import os
import socket
import threading
from typing import Self

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from jevsim.core.errors import InputError
from jevsim.core.text import clip

# Requests in flight are paid for, so stopping waits for them.
_GRACE_S = 30
_MOST_HEAD_BYTES = 1 << 16


class _Http(HttpToolsProtocol):
    """uvicorn's httptools protocol, with the limit on headers that its slower parser has."""

    _unfinished = 0

    def data_received(self, data: bytes) -> None:
        self._unfinished += len(data)
        super().data_received(data)
        if self._unfinished > _MOST_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are over the limit of 64 KiB.")

    def on_headers_complete(self) -> None:
        self._unfinished = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished = 0
        super().on_body(body)


class Server:
    """An HTTP server that listens from when it is made, and answers inside its `with` block."""

    def __init__(
        self,
        app: ASGIApp,
        host: str = "127.0.0.1",
        port: int = 0,
        listener: socket.socket | None = None,
    ) -> None:
        self._socket = listener or _listen(host, port)
        address, port = self._socket.getsockname()[:2]
        address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        config = uvicorn.Config(
            app,
            http=_Http,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="critical",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            # Longer than clients keep an idle connection, so that none is closed as it is reused.
            timeout_keep_alive=120,
            timeout_graceful_shutdown=_GRACE_S,
        )
        self._uvicorn = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._uvicorn.should_exit = True
        self._thread.join()

    async def _serve(self) -> None:
        with self._socket:
            await self._uvicorn.serve([self._socket])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        raise InputError(
            f"can't listen on {clip(host)!r}, port {port}: "
            f"{os.strerror(code) if code > 0 else 'no such address'}. "
            "Choose another --host or --port; port 0 takes a free one."
        ) from None
    # Connections inherit this. Without it a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
