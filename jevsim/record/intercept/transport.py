"""`jevsim.Transport`: a mode for one httpx2 or httpx client, with no client patched."""

import sys
import threading
import weakref
from dataclasses import dataclass
from typing import Any

import httpx2

from jevsim.core.settings import Settings
from jevsim.record.intercept.arguments import Arguments, method_takes
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.hooks.httpx_clients import handle, handle_async
from jevsim.record.intercept.use import follow_callers, stop_following


@dataclass(kw_only=True)
class _TransportSettings(Settings):
    upstream: httpx2.BaseTransport | httpx2.AsyncBaseTransport | None = None


class Transport(httpx2.BaseTransport, httpx2.AsyncBaseTransport):
    """A transport that runs a sync or async client in a mode, with the options of `jevsim.use`.

    Live requests go through `upstream`, by default the client's own transport. Closing this raises
    for a miss that was caught. It can then be used again, as several clients may share it.
    """

    @method_takes(_TransportSettings)
    def __init__(self, mode: str, *, upstream: Any = None, **settings: Any) -> None:
        self._block = Block(Arguments("jevsim.Transport", {"mode": mode, **settings}).options())
        self._upstream = upstream
        self._sync: dict[type, Any] = {}
        self._async: dict[type, Any] = {}
        self._lock = threading.Lock()
        follow_callers(self._block)
        if timeline := self._block.backend.timeline:
            weakref.finalize(self, timeline.close)

    @property
    def controls(self) -> Controls:
        return self._block.controls

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        follow_callers(self._block)
        response: httpx2.Response = handle(_library(request), self._block, request, self._send)
        return response

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        follow_callers(self._block)
        response: httpx2.Response = await handle_async(
            _library(request), self._block, request, self._asend
        )
        return response

    def close(self) -> None:
        self._block.finish_streams()
        while self._sync:
            self._sync.popitem()[1].close()
        self._end()

    async def aclose(self) -> None:
        await self._block.finish_async_streams()
        while self._async:
            await self._async.popitem()[1].aclose()
        self._end()

    def _end(self) -> None:
        stop_following(self._block)
        if self._block.backend.cassette:
            self._block.backend.cassette.close()
        self._block.raise_for_faults(sys.exception())
        self._block.warn_of_recording()
        if sys.exception() is None:
            self._block.warn_of_idle_steering()

    def _send(self, request: Any) -> Any:
        return self._transport(self._sync, _library(request).HTTPTransport).handle_request(request)

    async def _asend(self, request: Any) -> Any:
        upstream = self._transport(self._async, _library(request).AsyncHTTPTransport)
        return await upstream.handle_async_request(request)

    def _transport(self, opened: dict[type, Any], default: type) -> Any:
        with self._lock:
            if default not in opened:
                opened[default] = self._upstream or default()
            return opened[default]


def _library(request: object) -> Any:
    """httpx2, or httpx, whose clients take the same transports."""
    return httpx2 if isinstance(request, httpx2.Request) else sys.modules["httpx"]
