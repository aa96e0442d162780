"""The rule for traffic that is neither Jev's nor an LLM's: which hosts an offline mode reaches."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from jevsim.core.errors import JevsimError
from jevsim.core.wire.hosts import is_local


class BlockedError(JevsimError):
    """Code in an offline mode tried to reach a host that is not allowed."""


class AllowedHosts:
    """This machine, and the names or addresses that match a pattern such as `*.example.com`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [pattern.strip().lower() for pattern in patterns]
        # What the allowed names have resolved to, as a socket connects to an address.
        self.addresses: set[str] = set()

    def __contains__(self, host: str) -> bool:
        return is_local(host) or host in self.addresses or self.names(host)

    def mentions(self, domain: str | None) -> bool:
        """Whether any pattern could match a host in this domain."""
        return domain is not None and (self.names(f"any.{domain}") or self.spells_out(domain))

    def spells_out(self, domain: str) -> bool:
        """Whether any pattern holds this domain, as a bare `*` does not."""
        return any(domain in pattern for pattern in self._patterns)

    def names(self, host: str) -> bool:
        """Whether a pattern matches this host. This machine has to be named like any other."""
        name = host.lower().rstrip(".")
        return any(fnmatchcase(name, pattern) for pattern in self._patterns)


class AnyHost(AllowedHosts):
    """The rule of a block that lets such traffic go where it would without jevsim."""

    def __contains__(self, host: str) -> bool:
        return True
