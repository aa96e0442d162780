"""Finding the recording that is nearest to a request, for misses and for `cassette diff`.

`Comparable.distance` is the one measure. It is too slow for every line of a large cassette, so a
search first picks a few candidates: by a quick estimate in one pass, or from a `TermIndex` where
there are many requests to search for.
"""

import re
import string
from bisect import insort
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.differences import shared_ends
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import loose_key, unmasked

T = TypeVar("T")

_HEX_DIGITS = string.hexdigits.encode()
_PUNCTUATION = string.punctuation.replace("_", "").encode()
_PUNCTUATION_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
# A term that more requests have says little about any of them.
_MOST_HOLDERS = 16
_MOST_CANDIDATES = 8
_MOST_MEASURED = 32
# Two requests that are further apart are not versions of each other.
_MOST_UNSHARED = 0.6
# A recording that has answered already is named only if it is nearer than the others by this much.
_USED_PENALTY = 0.1
_ID_NUMBER = re.compile(rb"(<jevsim:[a-z_]+):\d+>")


class Distance(NamedTuple):
    """How far apart two requests are. The smaller of two distances is the nearer."""

    # The Jaccard distance of their pairs of neighbouring words. -1 if only volatile values differ.
    unshared: float
    # The bytes between their common start and their common end, which break a tie.
    changed_bytes: int


class Comparable:
    """A request, with what is derived from it once for measuring many distances."""

    def __init__(self, request: Request) -> None:
        self.request = request
        plain = unmasked(request)
        self._endpoint = plain.endpoint
        # The query says what is asked, as the body does.
        self._whole = plain.path.encode() + b" " + plain.body
        # Volatile values differ in every turn of a conversation, and would drown a real change.
        self._text = self._whole
        if request.volatile:
            self._text = _ID_NUMBER.sub(rb"\1>", request.path.encode() + b" " + request.body)
        # Requests that differ only in ids and times are equal without their hex digits.
        self._outline = self._whole.translate(None, _HEX_DIGITS)

    @cached_property
    def word_pairs(self) -> set[tuple[bytes, bytes]]:
        return set(pairwise(_words(self._text)))

    @cached_property
    def loose_key(self) -> str:
        return loose_key(self.request)

    @cached_property
    def _sentences(self) -> set[bytes]:
        return set(self._text.replace(b". ", b'"').split(b'"'))

    def distance(self, other: "Comparable") -> Distance | None:
        """Measure how far the other request is, or return None if it went to another endpoint."""
        if self._is_same_but_volatile(other):
            return Distance(-1, self._whole != other._whole)
        if not self._has_same_endpoint(other):
            return None
        shared = len(self.word_pairs & other.word_pairs)
        either = len(self.word_pairs) + len(other.word_pairs) - shared
        return Distance(1 - shared / max(either, 1), self._bytes_between_ends(other))

    def estimate(self, other: "Comparable") -> int | None:
        """Guess how many bytes differ, without splitting words. It serves to pick candidates."""
        if self._is_same_but_volatile(other):
            return -2 if self._whole == other._whole else -1
        if not self._has_same_endpoint(other):
            return None
        # Shared sentences see past scattered edits, and shared ends past one edit in a long one.
        scattered = sum(map(len, self._sentences ^ other._sentences))
        # A conversation may repeat its sentences, and then only its length tells its turns apart.
        growth = abs(len(self._text) - len(other._text))
        return max(growth, min(scattered, self._bytes_between_ends(other)))

    def _is_same_but_volatile(self, other: "Comparable") -> bool:
        return self._outline == other._outline and self.loose_key == other.loose_key

    def _has_same_endpoint(self, other: "Comparable") -> bool:
        if self.request.method != other.request.method:
            return False
        return self._endpoint == other._endpoint or self.request.path == other.request.path

    def _bytes_between_ends(self, other: "Comparable") -> int:
        return len(self._text) + len(other._text) - 2 * sum(shared_ends(self._text, other._text))


class Nearest(NamedTuple):
    """The recorded request that is nearest to another, and its line in the cassette."""

    distance: Distance
    line: int
    request: Request


def find_nearest(
    requests: Sequence[Request],
    exchanges: Iterable[tuple[int, Exchange]],
    is_used: Callable[[Request], bool] = lambda _: False,
) -> list[Nearest | None]:
    """Find the nearest recording of each request, in one pass over the numbered exchanges."""
    wanted = [Comparable(request) for request in requests]
    candidates: list[list[_Candidate]] = [[] for _ in wanted]
    for line, exchange in exchanges:
        stored = Comparable(exchange.as_request())
        for sent, best in zip(wanted, candidates, strict=True):
            estimate = sent.estimate(stored)
            if estimate is not None and (
                len(best) < _MOST_MEASURED or estimate < best[-1].estimate
            ):
                insort(best, _Candidate(estimate, line, stored))
                del best[_MOST_MEASURED:]
    return [_nearest_of(best, sent, is_used) for sent, best in zip(wanted, candidates, strict=True)]


class _Candidate(NamedTuple):
    estimate: int
    line: int
    stored: Comparable


def _nearest_of(
    candidates: list[_Candidate], sent: Comparable, is_used: Callable[[Request], bool]
) -> Nearest | None:
    measured = []
    for _, line, stored in candidates:
        if distance := sent.distance(stored):
            measured.append(Nearest(distance, line, stored.request))

    def rank(found: Nearest) -> tuple[float, Nearest]:
        penalty = _USED_PENALTY if is_used(found.request) else 0
        return found.distance.unshared + penalty, found

    return min(measured, key=rank, default=None)


class TermIndex(Generic[T]):
    """An index from terms to the items that hold them. Rare terms count the most."""

    def __init__(self) -> None:
        self._holders: dict[Hashable, list[T]] = {}

    def add(self, item: T, terms: Iterable[Hashable]) -> None:
        for term in terms:
            holders = self._holders.setdefault(term, [])
            if len(holders) < _MOST_HOLDERS:
                holders.append(item)

    def candidates(self, terms: Iterable[Hashable]) -> list[T]:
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
        index.add(key, recorded.word_pairs)
    scored = []
    for key, request in new.items():
        sent = Comparable(request)
        for old_key in index.candidates(sent.word_pairs):
            distance = sent.distance(before[old_key])
            if distance is not None and distance.unshared <= _MOST_UNSHARED:
                scored.append((distance, key, old_key))
    partners: dict[str, str] = {}
    taken = set()
    for _, key, old_key in sorted(scored, key=lambda entry: entry[0]):
        if key not in partners and old_key not in taken:
            partners[key] = old_key
            taken.add(old_key)
    return partners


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
            self._by_word.add(line, _single_words(request))
            for mark in _marks(request):
                self._first_by_mark.setdefault(mark, line)

    def candidates(self, request: Request) -> Iterator[tuple[int, Exchange]]:
        """Yield the few exchanges that may be nearest to a request, with their line numbers."""
        lines = set(self._by_word.candidates(_single_words(request)))
        lines.update(filter(None, map(self._first_by_mark.get, _marks(request))))
        for line in sorted(lines):
            key = self._keys[line]
            if self._cassette.count(key):
                yield line, self._cassette.whole(self._cassette.answer(key, 0))
            elif failure := self._cassette.failure(key):
                yield line, self._cassette.whole(failure)


def _words(text: bytes) -> list[bytes]:
    return text.translate(_PUNCTUATION_TO_SPACES).split()


def _single_words(request: Request) -> set[int]:
    return set(map(hash, _words(request.body)))


def _marks(request: Request) -> tuple[int, int]:
    """Hash what finds the same request with other volatile values, and any with its endpoint."""
    return hash(loose_key(request)), hash((request.method, request.endpoint))
