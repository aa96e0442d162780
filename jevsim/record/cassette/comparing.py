"""Pairing the exchanges of two cassettes, and finding what differs in each pair."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple

from msgspec import UNSET

from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.readable import Values, reply_values, request_values

Numbered = tuple[int, Exchange]
_ByKey = dict[str, list[Numbered]]

_WORD = re.compile(rb"\w+")
# A word that more requests have says little of any of them.
_MOST_KEYS_A_WORD = 16
_MOST_CANDIDATES = 8
_LEAST_LIKENESS = 0.4


class Change(NamedTuple):
    """A side that lacks the value has `UNSET`."""

    where: str
    old: Any
    new: Any


class Pair(NamedTuple):
    """An exchange that was added or removed has no other side, and no changes."""

    old: Numbered | None
    new: Numbered | None
    changes: list[Change]

    @property
    def shown(self) -> Numbered:
        side = self.new or self.old
        assert side
        return side


def compare(old: Iterable[Numbered], new: Iterable[Numbered]) -> Iterator[Pair]:
    """Every exchange, in the new cassette's order. Repeats pair in their own order."""
    before, after = _by_key(old), _by_key(new)
    partners = _alike(
        {key: _words(found[0][1]) for key, found in before.items() if key not in after},
        {key: _words(found[0][1]) for key, found in after.items() if key not in before},
    )
    for key, found in after.items():
        for first, second in zip_longest(before.pop(partners.get(key, key), ()), found):
            yield Pair(first, second, _changes(first[1], second[1]) if first and second else [])
    for found in before.values():
        yield from (Pair(first, None, []) for first in found)


def changed_values(side: str, old: Values, new: Values) -> list[Change]:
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
        changes += changed_values("reply", *map(_outcome, (old, new)))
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


def _words(exchange: Exchange) -> frozenset[int]:
    """Pairs of neighbouring words. They hold the endpoint, so a request matches only its kind."""
    request = exchange.as_request()
    kind, text = (request.method, request.endpoint), request.path.encode() + b" " + request.body
    return frozenset(hash((kind, pair)) for pair in pairwise(_WORD.findall(text)))


def _alike(old: dict[str, frozenset[int]], new: dict[str, frozenset[int]]) -> dict[str, str]:
    """For new keys, the old ones that share most words. An index of rare words keeps it linear."""
    holders: defaultdict[int, list[str]] = defaultdict(list)
    for key, words in old.items():
        for word in words:
            if len(holders[word]) < _MOST_KEYS_A_WORD:
                holders[word].append(key)
    scored = []
    for key, words in new.items():
        votes: Counter[str] = Counter()
        for found in filter(None, map(holders.get, words)):
            if len(found) < _MOST_KEYS_A_WORD:
                votes.update(dict.fromkeys(found, 1 + _MOST_KEYS_A_WORD // len(found)))
        for other, _ in votes.most_common(_MOST_CANDIDATES):
            scored.append((len(words & old[other]) / len(words | old[other]), key, other))
    partners: dict[str, str] = {}
    taken = set()
    for likeness, key, other in sorted(scored, key=lambda one: -one[0]):
        if likeness >= _LEAST_LIKENESS and key not in partners and other not in taken:
            partners[key] = other
            taken.add(other)
    return partners
