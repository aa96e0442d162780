"""The rule for traffic that is neither Jev's nor an LLM's: which hosts an offline mode reaches."""

import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

from jevsim.errors import JevsimError


class BlockedError(JevsimError):
    """Code in an offline mode tried to reach a host that is not allowed."""


class AllowedHosts:
    """This machine, and the names or addresses that match a pattern such as `*.example.com`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [pattern.strip().lower() for pattern in patterns]
        # What the allowed names have resolved to, as a socket connects to an address.
        self.addresses: set[str] = set()

    def __contains__(self, host: str) -> bool:
        if is_local(host) or host in self.addresses:
            return True
        name = host.lower().rstrip(".")
        return any(fnmatchcase(name, pattern) for pattern in self._patterns)


@lru_cache(256)
def is_local(host: str) -> bool:
    if address := address_of(host):
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified
    name = host.lower().rstrip(".")
    return name in ("", "localhost", socket.gethostname().lower()) or name.endswith(".localhost")


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None
