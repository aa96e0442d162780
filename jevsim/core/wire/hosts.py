"""Telling this machine from others, and the hosts whose traffic is recorded."""

import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address


@lru_cache(256)
def is_local(host: str) -> bool:
    """Whether a host's name or address means this machine."""
    if address := address_of(host):
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified
    name = host.lower().rstrip(".")
    return name in ("", "localhost", socket.gethostname().lower()) or name.endswith(".localhost")


def is_recorded(host: str, patterns: Iterable[str], allowed: Iterable[str] = ()) -> bool:
    """Whether a host matches one of the `patterns`, and no more exact one in `allowed`.

    A wildcard does not match this machine, which must be named, by any of its names.
    """
    name = host.lower().rstrip(".")

    def exactness(among: Iterable[str]) -> int:
        cleaned = (pattern.strip().lower().rstrip(".") for pattern in among)
        if is_local(name):
            return max((0 for pattern in cleaned if pattern and is_local(pattern)), default=-1)
        return max((len(p.replace("*", "")) for p in cleaned if fnmatchcase(name, p)), default=-1)

    return exactness(patterns) >= max(exactness(allowed), 0)


def address_of(host: str) -> IPv4Address | IPv6Address | None:
    """Parse an IP address, or return None if the host is a name."""
    try:
        return ip_address(host.strip("[]"))
    except ValueError:
        return None
