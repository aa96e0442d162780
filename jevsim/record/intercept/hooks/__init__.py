"""Hooks in the HTTP clients' network transports. In-process transports are left alone.

They are installed once however many blocks overlap, and never lifted to let a request through.
A client that is first imported inside a block is hooked then, so none is imported for our sake.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial, reduce, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from jevsim.record.intercept.hooks import (
    aiohttp_clients,
    httpx_clients,
    processes,
    sockets,
    urllib_clients,
)
from jevsim.record.intercept.hooks.imports import ImportWatcher
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.provider import Provider

_CLIENTS = ("socket", "httpx2", "httpx", "urllib3", "urllib.request", "aiohttp")
_OFFLINE_FUNCTIONS = [
    (module, name, provider, function)
    for provider in PROVIDERS.values()
    for (module, name), function in provider.offline_functions.items()
]
_MODULES = (*_CLIENTS, *processes.MODULES, *(module for module, *_ in _OFFLINE_FUNCTIONS))
_INHERITED = object()
# By owner and name: what the owner itself held, and what replaced it.
_installed: dict[tuple[Any, str], tuple[Any, Any]] = {}


def install() -> None:
    if _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)
    for name in filter(sys.modules.get, _MODULES):
        # This waits for a thread that is halfway through importing it.
        _hook(name, import_module(name))


def remove() -> None:
    if _WATCHER in sys.meta_path:
        sys.meta_path.remove(_WATCHER)
    while _installed:
        (owner, name), (original, hook) = _installed.popitem()
        # Another tool's later patch is its own to undo. With no block open, ours does nothing.
        if vars(owner).get(name) is not hook:
            continue
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def _hook(module_name: str, module: ModuleType) -> None:
    for owner, name, wrap in _targets(module_name, module):
        if (owner, name) not in _installed:
            original = getattr(owner, name)
            hook = wraps(original)(wrap(original))
            _installed[owner, name] = vars(owner).get(name, _INHERITED), hook
            setattr(owner, name, hook)


def _targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Each function to replace, with what makes its replacement."""
    match name:
        case "httpx2" | "httpx":
            yield module.HTTPTransport, "handle_request", partial(httpx_clients.hook, module)
            asynchronous = partial(httpx_clients.async_hook, module)
            yield module.AsyncHTTPTransport, "handle_async_request", asynchronous
        case "urllib3":
            yield module.HTTPConnectionPool, "urlopen", urllib_clients.urllib3_hook
        case "urllib.request":
            yield module.AbstractHTTPHandler, "do_open", urllib_clients.urllib_hook
        case "aiohttp":
            yield module.BaseConnector, "connect", aiohttp_clients.hook
        case "socket":
            yield from sockets.TARGETS
    yield from processes.targets(name, module)
    for home, dotted, provider, function in _OFFLINE_FUNCTIONS:
        *owners, last = dotted.split(".")
        if home == name and hasattr(owner := reduce(getattr, owners, module), last):
            yield owner, last, partial(_when_offline, provider, function)


def _when_offline(
    provider: Provider, function: Callable[..., Any], original: Callable[..., Any]
) -> Callable[..., Any]:
    def either(*args: Any, **options: Any) -> Any:
        return (function if OPEN_BLOCKS.stand_in_for(provider) else original)(*args, **options)

    return either


_WATCHER = ImportWatcher(_MODULES, _hook)
