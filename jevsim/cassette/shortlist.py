"""Finding the few recordings that may be nearest to a request, with no pass over the cassette."""

import re
from collections import Counter
from pathlib import Path

from jevsim.cassette import lines
from jevsim.cassette.exchange import Exchange
from jevsim.cassette.volatile import unmasked
from jevsim.cassette.volatile_advice import loose_key
from jevsim.formats.files import reading
from jevsim.protocol.messages import Request

# A word that more lines have says little of any of them.
_MOST_LINES_A_WORD = 16
_MOST_CANDIDATES = 8
_WORD = re.compile(rb'[^\s",]+')


class Shortlist:
    """An index of a cassette's words, for a server that has many misses to explain."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[int, int] = {}
        self._lines: dict[int, list[int]] = {}
        with reading(path) as stream:
            for line, offset, exchange in lines.scan(stream, path):
                self._offsets[line] = offset
                for word in _words(exchange.as_request()):
                    if len(found := self._lines.setdefault(word, [])) < _MOST_LINES_A_WORD:
                        found.append(line)

    def candidates(self, request: Request) -> list[tuple[int, Exchange]]:
        votes = Counter(self._lines.get(hash(loose_key(request)), [])[:1] * 1000)
        for word in _words(request):
            found = self._lines.get(word, ())
            votes.update(dict.fromkeys(found, (_MOST_LINES_A_WORD // max(len(found), 1)) ** 2))
        # The first line with its path is there for want of a better.
        chosen = {line for line, _ in votes.most_common(_MOST_CANDIDATES)}
        chosen.update(self._lines.get(hash((request.method, request.path)), [])[:1])
        exchanges = []
        with reading(self._path) as stream:
            for line in sorted(chosen):
                stream.seek(self._offsets[line])
                exchanges.append((line, lines.decode_exchange(stream.readline())))
        return exchanges


def _words(request: Request) -> set[int]:
    words = set(map(hash, _WORD.findall(unmasked(request).body)))
    return words | {hash(loose_key(request)), hash((request.method, request.path))}
