"""Hooks in the HTTP clients' network transports. In-process transports are left alone.

They are installed once however many blocks overlap, and never lifted to let a request through.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, wraps
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from jevsim.harness.hooks import httpx_clients, sockets, urllib_clients

Wrap = Callable[[Any], Callable[..., Any]]
"""Makes the replacement for a function."""

_INHERITED = object()
# By owner and name: what the owner itself held, and what replaced it.
_installed: dict[tuple[Any, str], tuple[Any, Any]] = {}


def install() -> None:
    for owner, name, wrap in _targets():
        if (owner, name) not in _installed:
            original = getattr(owner, name)
            hook = wraps(original)(wrap(original))
            _installed[owner, name] = vars(owner).get(name, _INHERITED), hook
            setattr(owner, name, hook)


def remove() -> None:
    while _installed:
        (owner, name), (original, hook) = _installed.popitem()
        # Another tool's later patch is its own to undo. With no block open, ours does nothing.
        if vars(owner).get(name) is not hook:
            continue
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def _targets() -> Iterator[tuple[Any, str, Wrap]]:
    # Clients are imported here, as the code in the block may import them only later.
    for httpx in map(import_module, filter(_is_installed, ("httpx2", "httpx"))):
        yield httpx.HTTPTransport, "handle_request", partial(httpx_clients.hook, httpx)
        asynchronous = partial(httpx_clients.async_hook, httpx)
        yield httpx.AsyncHTTPTransport, "handle_async_request", asynchronous
    if _is_installed("urllib3"):
        yield import_module("urllib3").HTTPConnectionPool, "urlopen", urllib_clients.urllib3_hook
    yield import_module("urllib.request").AbstractHTTPHandler, "do_open", urllib_clients.urllib_hook
    # This one is too slow to import for those who don't use it.
    if aiohttp := sys.modules.get("aiohttp"):
        from jevsim.harness.hooks.vcrpy import aiohttp_hook

        yield aiohttp.ClientSession, "_request", aiohttp_hook
    yield from sockets.TARGETS


@cache
def _is_installed(name: str) -> bool:
    return find_spec(name) is not None
