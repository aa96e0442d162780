"""Stale lines, whose reply was given to another version of their request.

They come from adopting a suite and from accepting a change. They replay, but a recording asks
again, and what it stores takes the place of all the stale lines of that request.
"""

from msgspec.structs import replace

from jevsim.record.cassette.exchange import Exchange, is_transient, refuses_access

# An earlier release would take a stale line for a true recording.
_FIRST_VERSION = 3


def as_stale(exchange: Exchange) -> Exchange:
    return replace(exchange, v=max(exchange.v, _FIRST_VERSION), stale=True)


class StaleLines:
    """Finds the stale lines that later ones have replaced, by their offsets or their numbers."""

    def __init__(self) -> None:
        self.replaced: set[int] = set()
        # By key, those that still replay.
        self.standing: dict[str, list[int]] = {}

    def add(self, position: int, exchange: Exchange) -> None:
        if exchange.stale:
            self.standing.setdefault(exchange.key, []).append(position)
        elif exchange.key in self.standing:
            # An outage or an expired key must not cost the answer that there was.
            status = exchange.response.status
            is_outage = exchange.failed and (is_transient(status) or refuses_access(status))
            if not is_outage:
                self.replaced.update(self.standing.pop(exchange.key))
