"""Finding the recording that is nearest to a request, for misses and for `cassette diff`.

`Comparable.distance` is the one measure. Where there are too many pairs of requests to measure
them all, a `TermIndex` first picks the few that share rare terms.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.differences import shared_ends
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import loose_key, unmasked

T = TypeVar("T")

_HEX_DIGITS = b"0123456789abcdefABCDEF"
_WORD = re.compile(rb"\w+")
# A term that more requests have says little about any of them.
_MOST_HOLDERS = 16
_MOST_CANDIDATES = 8
# If a larger share of their bytes differs, two requests are not versions of each other.
_MOST_CHANGED_SHARE = 0.5


class Distance(NamedTuple):
    """How far apart two requests are. The smaller of two distances is the nearer."""

    # About how many bytes differ, or -1 if only volatile values do.
    changed_bytes: int
    tie_break: int


class Comparable:
    """A request, with what is derived from it once for measuring many distances."""

    def __init__(self, request: Request) -> None:
        self.request = request
        plain = unmasked(request)
        self._endpoint = plain.endpoint
        # The query says what is asked, as the body does. A quote ends a piece.
        query = plain.path.removeprefix(self._endpoint).replace("&", '"')
        self.text = query.encode() + plain.body
        # The pieces are JSON's strings, cut into sentences and lines.
        self._pieces = set(self.text.replace(b". ", b'"').replace(b"\\n", b'"').split(b'"'))
        # Without hex digits, requests that differ only in ids and times are quickly seen as equal.
        self._route = request.method, self._endpoint.encode().translate(None, _HEX_DIGITS)
        self._outline = self.text.translate(None, _HEX_DIGITS)

    @cached_property
    def loose_key(self) -> str:
        return loose_key(self.request)

    def distance(self, other: "Comparable") -> Distance | None:
        """Measure how far the other request is, or return None if it went to another endpoint."""
        if self._route != other._route:
            return None
        if self._outline == other._outline and self.loose_key == other.loose_key:
            return Distance(-1, self.text != other.text)
        if self._endpoint != other._endpoint and self.request.path != other.request.path:
            return None
        # Shared pieces see past scattered edits, and shared ends past one edit in a long piece.
        scattered = sum(map(len, self._pieces ^ other._pieces))
        single = len(self.text) + len(other.text) - 2 * sum(shared_ends(self.text, other.text))
        return Distance(min(scattered, single), single)


class Nearest(NamedTuple):
    """The recorded request that is nearest to another, and its line in the cassette."""

    distance: Distance
    line: int
    request: Request


def find_nearest(
    requests: Sequence[Request], exchanges: Iterable[tuple[int, Exchange]]
) -> list[Nearest | None]:
    """Find the nearest recording of each request, in one pass over the numbered exchanges."""
    wanted = [Comparable(request) for request in requests]
    nearest: list[Nearest | None] = [None] * len(wanted)
    for line, exchange in exchanges:
        stored = Comparable(exchange.as_request())
        for index, sent in enumerate(wanted):
            distance = sent.distance(stored)
            best = nearest[index]
            if distance is not None and (best is None or distance < best.distance):
                nearest[index] = Nearest(distance, line, stored.request)
    return nearest


class TermIndex(Generic[T]):
    """An index from hashed terms to the items that hold them. Rare terms count the most."""

    def __init__(self) -> None:
        self._holders: dict[int, list[T]] = {}

    def add(self, item: T, terms: Iterable[int]) -> None:
        for term in terms:
            holders = self._holders.setdefault(term, [])
            if len(holders) < _MOST_HOLDERS:
                holders.append(item)

    def candidates(self, terms: Iterable[int]) -> list[T]:
        """Return the few items that share the most, and the rarest, of these terms."""
        votes: Counter[T] = Counter()
        for holders in filter(None, map(self._holders.get, terms)):
            if len(holders) < _MOST_HOLDERS:
                votes.update(dict.fromkeys(holders, (_MOST_HOLDERS // len(holders)) ** 2))
        return [item for item, _ in votes.most_common(_MOST_CANDIDATES)]


def pair_nearest(old: Mapping[str, Request], new: Mapping[str, Request]) -> dict[str, str]:
    """Map the keys of new requests to those of the old ones that they are versions of.

    The nearest pairs are made first, and no request is in two pairs.
    """
    before = {key: Comparable(request) for key, request in old.items()}
    index: TermIndex[str] = TermIndex()
    for key, recorded in before.items():
        index.add(key, _word_pairs(recorded))
    scored = []
    for key, request in new.items():
        sent = Comparable(request)
        for old_key in index.candidates(_word_pairs(sent)):
            distance = sent.distance(before[old_key])
            size = len(sent.text) + len(before[old_key].text)
            if distance is not None and distance.changed_bytes <= _MOST_CHANGED_SHARE * size:
                scored.append((distance, key, old_key))
    partners: dict[str, str] = {}
    taken = set()
    for _, key, old_key in sorted(scored, key=lambda entry: entry[0]):
        if key not in partners and old_key not in taken:
            partners[key] = old_key
            taken.add(old_key)
    return partners


def _word_pairs(comparable: Comparable) -> set[int]:
    """Hash each two neighbouring words, which are rare even where every single word is common."""
    text = comparable.request.endpoint.encode() + b" " + comparable.text
    return set(map(hash, pairwise(_WORD.findall(text))))


class Shortlist:
    """An index of a whole cassette, for a server that has too many misses to read it for each.

    It holds single words, since a large cassette's pairs of words would fill the memory.
    """

    def __init__(self, cassette: Cassette) -> None:
        self._cassette = cassette
        self._keys: dict[int, str] = {}
        self._by_word: TermIndex[int] = TermIndex()
        self._first_by_mark: dict[int, int] = {}
        # A repeat adds nothing, and the file may have grown since the cassette was opened.
        unindexed = cassette.keys()
        for line, exchange in cassette.exchanges():
            if exchange.key not in unindexed:
                continue
            unindexed.remove(exchange.key)
            self._keys[line] = exchange.key
            request = exchange.as_request()
            self._by_word.add(line, _words(request))
            for mark in _marks(request):
                self._first_by_mark.setdefault(mark, line)

    def candidates(self, request: Request) -> Iterator[tuple[int, Exchange]]:
        """Yield the few exchanges that may be nearest to a request, with their line numbers."""
        lines = set(self._by_word.candidates(_words(request)))
        lines.update(filter(None, map(self._first_by_mark.get, _marks(request))))
        for line in sorted(lines):
            key = self._keys[line]
            if self._cassette.count(key):
                yield line, self._cassette.answer(key, 0)
            elif failure := self._cassette.failure(key):
                yield line, failure


def _words(request: Request) -> set[int]:
    return set(map(hash, _WORD.findall(unmasked(request).body)))


def _marks(request: Request) -> tuple[int, int]:
    """Hash what finds the same request with other volatile values, and any with its endpoint."""
    return hash(loose_key(request)), hash((request.method, request.endpoint))
