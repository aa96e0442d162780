"""`jevsim.Transport`: a mode for one httpx2 client, with nothing patched."""

import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import httpx2

from jevsim.backends.options import Options
from jevsim.doors.block import Block
from jevsim.doors.controls import Controls
from jevsim.doors.hooks.httpx_clients import handle, handle_async
from jevsim.simulator.faults import Faults


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """For sync and async clients alike. The options are those of `jevsim.use`.

    Live requests go through `upstream`, by default httpx2's own transport. Closing this raises
    for a miss that was caught. It can then be used again, as several clients may share it.
    """

    def __init__(
        self,
        mode: str,
        *,
        cassette: str | os.PathLike[str] | None = None,
        seed: int = 0,
        profile: str | Path | None = None,
        faults: Faults | None = None,
        simulate_misses: bool = False,
        secrets: Iterable[str] = (),
        redact: Iterable[str] = (),
        allow_hosts: Iterable[str] = (),
        upstream: httpx2.BaseTransport | httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        self._block = Block(Options.among(locals()))
        self._upstream = upstream
        self._sync: httpx2.BaseTransport | None = None
        self._async: httpx2.AsyncBaseTransport | None = None
        self._lock = threading.Lock()

    @property
    def controls(self) -> Controls:
        return self._block.controls

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        response: httpx2.Response = handle(httpx2, self._block, request, self._send)
        return response

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response: httpx2.Response = await handle_async(httpx2, self._block, request, self._asend)
        return response

    def close(self) -> None:
        self._block.finish_streams()
        upstream, self._sync = self._sync, None
        if upstream:
            upstream.close()
        self._block.raise_for_faults(sys.exception())

    async def aclose(self) -> None:
        await self._block.finish_async_streams()
        upstream, self._async = self._async, None
        if upstream:
            await upstream.aclose()
        self._block.raise_for_faults(sys.exception())

    def _send(self, request: httpx2.Request) -> httpx2.Response:
        with self._lock:
            self._sync = upstream = self._sync or self._new(httpx2.HTTPTransport)
        return upstream.handle_request(request)

    async def _asend(self, request: httpx2.Request) -> httpx2.Response:
        self._async = self._async or self._new(httpx2.AsyncHTTPTransport)
        return await self._async.handle_async_request(request)

    def _new(self, default: type) -> Any:
        return self._upstream or default()
