"""Finding the few recordings that may be nearest to a request, with no pass over the cassette."""

import re
from collections import Counter
from collections.abc import Iterator

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.cassette.volatile_advice import loose_key

# A word that more lines have says little of any of them.
_MOST_LINES_A_WORD = 16
_MOST_CANDIDATES = 8
_WORD = re.compile(rb'[^\s",]+')


class Shortlist:
    """An index of a cassette's words, for a server that has many misses to explain."""

    def __init__(self, cassette: Cassette) -> None:
        self._cassette = cassette
        self._keys: dict[int, str] = {}
        self._lines: dict[int, list[int]] = {}
        # A repeat adds nothing, and the file may have grown since the cassette was opened.
        left = cassette.keys()
        for line, exchange in cassette.exchanges():
            if exchange.key in left:
                left.remove(exchange.key)
                self._keys[line], request = exchange.key, exchange.as_request()
                for word in (*_words(request), *_marks(request)):
                    if len(found := self._lines.setdefault(word, [])) < _MOST_LINES_A_WORD:
                        found.append(line)

    def candidates(self, request: Request) -> Iterator[tuple[int, Exchange]]:
        votes: Counter[int] = Counter()
        for word in _words(request):
            if found := self._lines.get(word):
                votes.update(dict.fromkeys(found, (_MOST_LINES_A_WORD // len(found)) ** 2))
        chosen = {line for line, _ in votes.most_common(_MOST_CANDIDATES)}
        chosen.update(self._lines[mark][0] for mark in _marks(request) if mark in self._lines)
        for line in sorted(chosen):
            key, cassette = self._keys[line], self._cassette
            if (
                exchange := cassette.answer(key, 0)
                if cassette.count(key)
                else cassette.failure(key)
            ):
                yield line, exchange


def _words(request: Request) -> set[int]:
    return set(map(hash, _WORD.findall(unmasked(request).body)))


def _marks(request: Request) -> tuple[int, int]:
    """They find the same request with other volatile values, and at the least one with its path."""
    return hash(loose_key(request)), hash((request.method, request.path))
