"""Which of today's ids stands for which recorded one, over one use of a mode."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from jevsim.core.wire.messages import Reply, Request, VolatileValues
from jevsim.record.cassette.echoes import Edit, edit_content
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import PLACEHOLDER, Volatile, is_id, without_overlaps
from jevsim.record.cassette.volatile_kinds import Span

# A shorter value turns up in a reply by chance.
_SHORTEST_ID = 4
# A value this long does not turn up by chance, even inside a word.
_UNMISTAKABLE = 16


_Pair = tuple[str, str]
"""A placeholder and its id."""


@dataclass
class _Occurrences:
    """The recordings of one key, by their numbers: each one's ids, and queues to choose from."""

    ids: list[set[_Pair]] = field(default_factory=list)
    in_order: deque[int] = field(default_factory=deque)
    by_id: dict[_Pair, deque[int]] = field(default_factory=dict)


class IdPairs:
    """Pairs today's volatile ids with recorded ones, to choose replies and to rewrite them.

    The backend holds its lock while it calls `choose` and `take`.
    """

    def __init__(self, volatile: Volatile) -> None:
        self._finders = [finder for finder in volatile.finders if finder.is_id]
        # Today's id by the recorded one, and the reverse.
        self._todays: dict[str, str] = {}
        self._recorded: dict[str, str] = {}
        # The UUIDs that replies have handed out. They are the same in every run.
        self._minted: set[str] = set()
        self._taken: set[tuple[str, int]] = set()
        self._by_key: dict[str, _Occurrences] = {}

    def choose(
        self, cassette: Cassette, key: str, request: Request, own: int | None = None
    ) -> int | None:
        """Choose the recording for a masked request: one about the same ids, or else the next.

        So the conversations of several threads may interleave in any way, once each has begun.
        The caller's `own` recording comes first, unless the ids speak against it. Returns None if
        no recording that is left can answer it.
        """
        if cassette.count(key) == 1 and not self._minted:
            return None if (key, 0) in self._taken else 0
        known = self._index(cassette, key)

        def left(queue: deque[int]) -> deque[int]:
            while queue and (key, queue[0]) in self._taken:
                queue.popleft()
            return queue

        today = list(_ids(request.volatile))
        # Asking about another id that the service made is another question.
        needed = {pair for pair in today if pair[1] in self._minted}
        # A short id, such as a counter's, may equal that of another request by chance.
        telling = needed.union(
            (mark, self._recorded.get(value, value))
            for mark, value in today
            if value in self._recorded or len(value) >= _UNMISTAKABLE
        )
        queues = {pair: left(known.by_id.get(pair, deque())) for pair in sorted(telling)}
        if not all(queues[pair] for pair in needed):
            return None
        told = {pair for pair, queue in queues.items() if queue}
        if own is not None and (key, own) not in self._taken and told <= known.ids[own]:
            return own
        for queue in sorted((*filter(None, queues.values()), left(known.in_order)), key=len):
            for occurrence in queue:
                if (key, occurrence) not in self._taken and needed <= known.ids[occurrence]:
                    return occurrence
        return None

    def take(self, key: str, occurrence: int) -> None:
        """Mark a recording as served, so that it is not chosen again."""
        self._taken.add((key, occurrence))

    def _index(self, cassette: Cassette, key: str) -> _Occurrences:
        known = self._by_key.setdefault(key, _Occurrences())
        for occurrence in range(len(known.ids), cassette.count(key)):
            known.ids.append(set(_ids(cassette.answer(key, occurrence).volatile)))
            known.in_order.append(occurrence)
            for pair in known.ids[-1]:
                known.by_id.setdefault(pair, deque()).append(occurrence)
        return known

    def put_back(
        self,
        reply: Reply,
        recorded: VolatileValues | None,
        today: VolatileValues | None,
        *,
        as_text: bool = False,
    ) -> Reply:
        """Return a stored reply with today's ids: those of its request, and of earlier ones."""
        if not (self._finders or today):
            return reply
        was = dict(_firsts(recorded or {}))
        now = dict(_firsts(today or {}))
        own = {was[mark]: now[mark] for mark in was.keys() & now.keys() if is_id(mark)}
        self._todays |= own
        self._recorded |= {new: old for old, new in own.items()}
        # What a pattern finds only by its surroundings is looked for as it is.
        plain = [
            old
            for old, new in own.items()
            if old != new and not any(finder.pattern.fullmatch(old) for finder in self._finders)
        ]

        def edits(text: str) -> Iterator[Edit]:
            spans = [span for old in plain for span in _occurrences(old, text)]
            for finder in self._finders:
                for span in finder.spans(text):
                    if (found := text[span.start : span.end]) in self._todays:
                        spans.append(span)
                    elif finder.name == "uuid":
                        self._minted.add(found)
            for start, end, *_ in without_overlaps(spans):
                old = text[start:end]
                new = own.get(old) or self._todays[old]
                if new != old and len(old) >= _SHORTEST_ID:
                    yield Edit(start, end, new)

        return _edited(reply, edits, as_text)

    def note_live(self, request: Request, reply: Reply) -> None:
        """Learn the ids in a live reply, just as its replay will."""
        self.put_back(reply, request.volatile, request.volatile)


def filled_in(reply: Reply, values: VolatileValues | None) -> Reply:
    """Put today's values into a simulated reply, where it quotes its request's placeholders."""
    if not values:
        return reply
    today = dict(_firsts(values))

    def edits(text: str) -> Iterator[Edit]:
        marks = PLACEHOLDER.finditer(text)
        return (Edit(*mark.span(), today[mark[0]]) for mark in marks if mark[0] in today)

    return _edited(reply, edits)


def _edited(reply: Reply, edits: Callable[[str], Iterator[Edit]], as_text: bool = False) -> Reply:
    headers = reply.headers
    if "location" in headers:
        link = edit_content(Reply(0, {}, headers["location"].encode()), edits)
        headers = headers | {"location": link.decode()}
    return msgspec.structs.replace(
        reply, headers=headers, content=edit_content(reply, edits, as_text)
    )


def _firsts(values: Mapping[str, list[object]]) -> Iterator[tuple[str, str]]:
    """Yield each placeholder with the first value that it stands for."""
    return ((mark, str(found[0])) for mark, found in values.items() if found)


def _ids(values: VolatileValues | None) -> Iterator[_Pair]:
    return (pair for pair in _firsts(values or {}) if is_id(pair[0]))


def _occurrences(value: str, text: str) -> Iterator[Span]:
    """Find where an id stands in a text. A short one counts only as a whole word."""
    end = 0
    while len(value) >= _SHORTEST_ID and (start := text.find(value, end)) >= 0:
        end = start + len(value)
        # In JSON that is quoted in a string, the n of a line break is no part of a word.
        joined = text[start - 1 : start].isalnum() and text[max(start - 2, 0)] != "\\"
        if len(value) >= _UNMISTAKABLE or not (joined or text[end : end + 1].isalnum()):
            yield Span(start, end, "id", True)
