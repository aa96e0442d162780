"""Telling this machine from others."""

import socket
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address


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
