"""Stale lines, whose reply was given to another version of their request.

They come from adopting a suite and from accepting a change. They replay, but a recording asks
again, and what it stores takes the place of all the stale lines of that request. Lines that were
recorded from the simulator give way to a real answer in the same manner.
"""

from msgspec.structs import replace

from jevsim.record.cassette.exchange import Exchange, is_transient, refuses_access

# An earlier release would take a stale line for a true recording.
_FIRST_VERSION = 3


def as_stale(exchange: Exchange) -> Exchange:
    return replace(exchange, v=max(exchange.v, _FIRST_VERSION), stale=True)


class StaleLines:
    """Finds the stale and simulated lines that later ones replaced, by offset or by number."""

    def __init__(self) -> None:
        self.replaced: set[int] = set()
        # By key, those that still replay.
        self._stale: dict[str, list[int]] = {}
        self._simulated: dict[str, list[int]] = {}
        # Whether there has been any. Until then, other lines need not be added.
        self.found = False

    def add(self, position: int, exchange: Exchange) -> None:
        key = exchange.key
        if exchange.stale:
            self._stale.setdefault(key, []).append(position)
            self.found = True
            return
        if self.found and not _is_outage(exchange):
            self.replaced.update(self._stale.pop(key, ()))
            # One simulated answer after another is a repeat.
            if not exchange.simulated:
                self.replaced.update(self._simulated.pop(key, ()))
        if exchange.simulated:
            self._simulated.setdefault(key, []).append(position)
            self.found = True


def _is_outage(exchange: Exchange) -> bool:
    """Tell an outage or an expired key, which must not cost the answer that there was."""
    status = exchange.response.status
    return exchange.failed and (is_transient(status) or refuses_access(status))
