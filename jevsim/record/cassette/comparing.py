"""Pairing the exchanges of two cassettes, and finding what differs in each pair."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from msgspec import UNSET

from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.nearest import pair_nearest
from jevsim.record.cassette.readable import Values, reply_values, request_values

Numbered = tuple[int, Exchange]
_ByKey = dict[str, list[Numbered]]


class Change(NamedTuple):
    """One value that differs between two exchanges. A side that lacks it has `UNSET`."""

    where: str
    old: Any
    new: Any


class Pair(NamedTuple):
    """An old and a new exchange, and how they differ.

    One that was added or removed has no other side, and no changes.
    """

    old: Numbered | None
    new: Numbered | None
    changes: list[Change]

    @property
    def shown(self) -> Numbered:
        """The exchange that stands for the pair: the new one, if there is one."""
        side = self.new or self.old
        assert side
        return side


def compare(old: Iterable[Numbered], new: Iterable[Numbered]) -> Iterator[Pair]:
    """Pair the exchanges of two cassettes, in the new one's order, and the removed ones last.

    A request pairs with an equal one, or else with the nearest. Repeats pair in their own order.
    """
    before, after = _by_key(old), _by_key(new)
    partners = pair_nearest(
        {key: found[0][1].as_request() for key, found in before.items() if key not in after},
        {key: found[0][1].as_request() for key, found in after.items() if key not in before},
    )
    for key, found in after.items():
        earlier = before.pop(partners.get(key, key), [])
        for first, second in zip_longest(earlier, found):
            changes = _changes(first[1], second[1]) if first and second else []
            yield Pair(first, second, changes)
    for removed in before.values():
        for first in removed:
            yield Pair(first, None, [])


def changed_values(side: str, old: Values, new: Values) -> list[Change]:
    """List the values that differ, each named by its `side` (request or reply) and its path."""
    pairs = ((path, old.get(path, UNSET), new.get(path, UNSET)) for path in old | new)
    return [
        Change(f"{side} {path}", first, second)
        for path, first, second in pairs
        if first != second or isinstance(first, bool) != isinstance(second, bool)
    ]


def _changes(old: Exchange, new: Exchange) -> list[Change]:
    changes = []
    if old.request != new.request:
        changes = changed_values("request", request_values(old), request_values(new))
        if not changes and old.key != new.key:
            changes = [Change("request, in the order or spelling of its values", old.key, new.key)]
    if (old.response, old.failed) != (new.response, new.failed):
        changes += changed_values("reply", _outcome(old), _outcome(new))
    return changes


def _outcome(exchange: Exchange) -> Values:
    reply = exchange.as_reply()
    marks = {"is failed": exchange.failed, "is SIMULATED": reply.simulated}
    return marks | reply_values(exchange.request.path, reply)


def _by_key(exchanges: Iterable[Numbered]) -> _ByKey:
    found: _ByKey = {}
    for numbered in exchanges:
        found.setdefault(numbered[1].key, []).append(numbered)
    return found
