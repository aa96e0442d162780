"""Hooks in the HTTP clients' network transports. In-process transports are left alone.

They are installed once however many blocks overlap, and never lifted to let a request through.
They stay, doing nothing for other code, while work that a block started may still be running.
A client that is first imported inside a block is hooked then, so none is imported for our sake.
"""

import builtins
import sys
from collections.abc import Callable, Container, Iterator
from functools import partial, reduce, wraps
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from jevsim.record.backends.order.callers import open_rosters
from jevsim.record.intercept.hooks import (
    aiohttp_clients,
    certificates,
    hosted_clients,
    httpx_clients,
    processes,
    sockets,
    starts,
    threads,
    unrecordable,
    urllib_clients,
    uvloop_loops,
)
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.provider import Provider

Notify = Callable[[str, ModuleType], None]

_CLIENTS = ("socket", "httpx2", "httpx", "urllib3", "urllib.request", "aiohttp")
_OFFLINE_FUNCTIONS = [
    (module, name, provider, function)
    for provider in PROVIDERS.values()
    for (module, name), function in provider.offline_functions.items()
]
# Each of these has the `MODULES` that it hooks, and gives the `targets` in one of them.
_GROUPS = (processes, threads, unrecordable, uvloop_loops, hosted_clients, starts, certificates)
_MODULES = dict.fromkeys(
    [
        *_CLIENTS,
        *(module for group in _GROUPS for module in group.MODULES),
        *(module for module, *_ in _OFFLINE_FUNCTIONS),
    ]
)
_INHERITED = object()
# By owner and name: what the owner itself held, and what replaced it.
_installed: dict[tuple[Any, str], tuple[Any, Any]] = {}
# By hook, what it replaced, for one that another tool's patch has covered and may put back.
_displaced: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
# By owner, name and `_only_starts`: the function that was last hooked there, and its hook.
_made: dict[tuple[Any, str, bool], tuple[Any, Any]] = {}
_only_starts = False


def install() -> None:
    """Hook each client that is imported, and watch for the others. Calling it again is harmless."""
    global _only_starts
    if _only_starts:
        _restore()
        _only_starts = False
    _install()


def install_starts() -> None:
    """Hook only the starts of tasks and threads, for a transport, unless all is hooked already."""
    global _only_starts
    if not _installed:
        _only_starts = True
        _install()


def _install() -> None:
    if _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)
    for name in filter(sys.modules.get, _MODULES):
        # This waits for a thread that is halfway through importing it.
        _hook(name, import_module(name))


def remove() -> None:
    """Put back every function that was replaced, except those that an open transport needs."""
    _restore()
    if open_rosters:
        install_starts()


def _restore() -> None:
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


def forget_displaced() -> None:
    """Have `install` renew each hook that was left in place, and that a patch has since undone."""
    for (owner, name), (original, hook) in list(_installed.items()):
        if vars(owner).get(name) is not hook:
            del _installed[owner, name]
            _displaced[hook] = original


def _hook(module_name: str, module: ModuleType) -> None:
    """Replace a module's functions. Several hooks on one function wrap each other."""
    wanted: dict[tuple[Any, str], list[Callable[[Any], Any]]] = {}
    for owner, name, wrap in _targets(module_name, module):
        if (owner, name) not in _installed:
            wanted.setdefault((owner, name), []).append(wrap)
    for (owner, name), wrappers in wanted.items():
        own = vars(owner).get(name, _INHERITED)
        if _displaced and isinstance(own, FunctionType) and own in _displaced:
            _installed[owner, name] = _displaced.pop(own), own
            continue
        # A module may be given its own version of a built-in.
        function = getattr(owner, name, None) or getattr(builtins, name)
        # Making a hook takes longer than putting it in, which every block does.
        hooked, hook = _made.get((owner, name, _only_starts), (None, None))
        if hooked is not function:
            hook = function
            for wrap in wrappers:
                hook = wraps(hook)(wrap(hook))
            _made[owner, name, _only_starts] = function, hook
        _installed[owner, name] = own, hook
        setattr(owner, name, hook)


def _targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    if _only_starts:
        yield from starts.targets(name, module)
        return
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
    for group in _GROUPS:
        yield from group.targets(name, module)
    for home, dotted, provider, function in _OFFLINE_FUNCTIONS:
        *owners, last = dotted.split(".")
        if home == name and hasattr(owner := reduce(getattr, owners, module), last):
            yield owner, last, partial(_when_offline, provider, function)


def _when_offline(
    provider: Provider, function: Callable[..., Any], original: Callable[..., Any]
) -> Callable[..., Any]:
    """Wrap an SDK's function, so that `function` runs instead while a block stands in for it."""

    def either(*args: Any, **options: Any) -> Any:
        if OPEN_BLOCKS.stand_in_for(provider):
            return function(*args, **options)
        return original(*args, **options)

    return either


class _ImportWatcher:
    """Calls `notify` when one of these modules has been imported, before its importer can use it.

    It is a finder for `sys.meta_path` that leaves the finding to the others.
    """

    def __init__(self, names: Container[str], notify: Notify) -> None:
        self._names = names
        self._notify = notify

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._names or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader:
                    spec.loader = _NotifyingLoader(spec, self._notify)  # type: ignore[assignment]
                return spec
        return None


class _NotifyingLoader:
    def __init__(self, spec: ModuleSpec, notify: Notify) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._notify = notify

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._notify(self._spec.name, module)


_WATCHER = _ImportWatcher(_MODULES, _hook)
