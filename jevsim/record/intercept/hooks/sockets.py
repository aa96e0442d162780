"""Hooks in `socket` that block other hosts offline, under every client written in Python."""

import socket
from collections.abc import Callable
from typing import Any

from jevsim.core.wire.hosts import address_of
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

__tracebackhide__ = True


def _guard_look_up(look_up: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(host: Any, *args: Any, **kwargs: Any) -> Any:
        name = name_of(host)
        # An address needs no name server, and may be one to listen on.
        if address_of(name):
            return look_up(host, *args, **kwargs)
        OPEN_BLOCKS.admit(name, looking_up=True)
        found = look_up(host, *args, **kwargs)
        # `gethostbyname` returns an address, and `getaddrinfo` a list of entries that end in one.
        addresses = [found] if isinstance(found, str) else [entry[4][0] for entry in found]
        OPEN_BLOCKS.resolved(name, addresses)
        return found

    return guarded


def _guard_address(call: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: socket.socket, *args: Any) -> Any:
        if self.family in (socket.AF_INET, socket.AF_INET6) and args and type(args[-1]) is tuple:
            OPEN_BLOCKS.admit(name_of(args[-1][0]))
        return call(self, *args)

    return guarded


def name_of(host: object) -> str:
    """Return a host as text, however it was given to a socket."""
    return host.decode("latin-1") if isinstance(host, bytes) else str(host or "")


TARGETS = [
    (socket, "getaddrinfo", _guard_look_up),
    (socket, "gethostbyname", _guard_look_up),
    (socket.socket, "connect", _guard_address),
    (socket.socket, "connect_ex", _guard_address),
    (socket.socket, "sendto", _guard_address),
]
