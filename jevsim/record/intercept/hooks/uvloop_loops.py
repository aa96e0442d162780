"""Hooks in uvloop, which opens its sockets and starts its processes in C."""

from collections.abc import Callable, Iterator
from typing import Any

from jevsim.core.wire.hosts import address_of
from jevsim.record.intercept.hooks.processes import child_environment
from jevsim.record.intercept.hooks.sockets import name_of
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

__tracebackhide__ = True

MODULES = ("uvloop", "winloop")


def targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    if name in MODULES:
        yield module.Loop, "getaddrinfo", _look_up
        yield module.Loop, "create_connection", _connect
        yield module.Loop, "sock_connect", _connect_socket
        yield module.Loop, "create_datagram_endpoint", _open_datagrams
        yield module.Loop, "subprocess_exec", _start_process
        yield module.Loop, "subprocess_shell", _start_process


def _look_up(original: Callable[..., Any]) -> Callable[..., Any]:
    async def getaddrinfo(loop: Any, host: Any, *args: Any, **options: Any) -> Any:
        name = name_of(host)
        if not address_of(name):
            OPEN_BLOCKS.admit(name, looking_up=True)
        found = await original(loop, host, *args, **options)
        OPEN_BLOCKS.resolved(name, [entry[4][0] for entry in found])
        return found

    return getaddrinfo


def _connect(original: Callable[..., Any]) -> Callable[..., Any]:
    async def connect(
        loop: Any, protocol_factory: Any, host: Any = None, *args: Any, **options: Any
    ) -> Any:
        name = name_of(host)
        OPEN_BLOCKS.admit(name, looking_up=not address_of(name))
        return await original(loop, protocol_factory, host, *args, **options)

    return connect


def _connect_socket(original: Callable[..., Any]) -> Callable[..., Any]:
    async def sock_connect(loop: Any, sock: Any, address: Any) -> Any:
        if isinstance(address, tuple):
            OPEN_BLOCKS.admit(name_of(address[0]))
        return await original(loop, sock, address)

    return sock_connect


def _open_datagrams(original: Callable[..., Any]) -> Callable[..., Any]:
    async def create(
        loop: Any,
        protocol_factory: Any,
        local_addr: Any = None,
        remote_addr: Any = None,
        **options: Any,
    ) -> Any:
        if isinstance(remote_addr, tuple):
            OPEN_BLOCKS.admit(name_of(remote_addr[0]))
        return await original(loop, protocol_factory, local_addr, remote_addr, **options)

    return create


def _start_process(original: Callable[..., Any]) -> Callable[..., Any]:
    async def start(*args: Any, **options: Any) -> Any:
        if OPEN_BLOCKS.is_inside():
            options["env"] = child_environment(options.get("env"))
        return await original(*args, **options)

    return start
