"""Which of today's ids stands for which recorded one, over one use of a mode."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import msgspec

from jevsim.cassette.echoes import Edit, edit_content
from jevsim.cassette.store import Cassette
from jevsim.cassette.volatile import PLACEHOLDER, Volatile, is_id, without_overlaps
from jevsim.cassette.volatile_kinds import Stretch
from jevsim.protocol.messages import Reply, Request, VolatileValues

# A shorter value turns up in a reply by chance, and a longer one even inside a word does not.
_SHORTEST_ID, _UNMISTAKABLE = 4, 16


@dataclass
class _Occurrences:
    """Those of one key, by their occurrence."""

    taken: set[int] = field(default_factory=set)
    in_order: deque[int] = field(default_factory=deque)
    by_value: dict[tuple[str, str], deque[int]] = field(default_factory=dict)
    indexed: int = 0


class IdPairs:
    """Its backend's lock is held for `choose` and `take`."""

    def __init__(self, volatile: Volatile) -> None:
        self._finders = [finder for finder in volatile.finders if finder.is_id]
        self._todays: dict[str, str] = {}
        self._recorded: dict[str, str] = {}
        # The UUIDs that replies have handed out. They are the same in every run.
        self._minted: set[str] = set()
        self._by_key: dict[str, _Occurrences] = {}

    def choose(self, cassette: Cassette, key: str, request: Request) -> int | None:
        """Which recording answers a masked request: one about the same ids, else the next.

        So requests that share a key may come in any order, as those of threads do.
        """
        today = request.volatile or {}
        known = self._by_key.setdefault(key, _Occurrences())
        count = cassette.count(key)
        if count == 1 and not self._minted:
            return None if known.taken else 0
        for occurrence in range(known.indexed, count):
            known.in_order.append(occurrence)
            for pair in _firsts(cassette.answer(key, occurrence).volatile or {}):
                known.by_value.setdefault(pair, deque()).append(occurrence)
        known.indexed = count

        def left(queue: deque[int]) -> deque[int]:
            while queue and queue[0] in known.taken:
                queue.popleft()
            return queue

        queues, needed = [], []
        for mark, value in _firsts(today):
            # Asking about another id that the service made is another question.
            is_minted = value in self._minted
            was = value if is_minted else self._recorded.get(value, value)
            if queue := left(known.by_value.get((mark, was), deque())):
                queues.append(queue)
                needed += [queue] * is_minted
            elif is_minted:
                return None
        queues.append(left(known.in_order))
        for queue in (min(queues, key=len), min(needed, key=len, default=deque())):
            for occurrence in queue:
                if occurrence not in known.taken and all(occurrence in one for one in needed):
                    return occurrence
        return None

    def take(self, key: str, occurrence: int) -> None:
        self._by_key.setdefault(key, _Occurrences()).taken.add(occurrence)

    def put_back(
        self,
        reply: Reply,
        recorded: VolatileValues | None,
        today: VolatileValues | None,
        *,
        as_text: bool = False,
    ) -> Reply:
        """A stored reply with today's ids: those of its request, and of the earlier ones."""
        if not (self._finders or today):
            return reply
        was, now = dict(_firsts(recorded or {})), dict(_firsts(today or {}))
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
                if (new := own.get(old) or self._todays[old]) != old and len(old) >= _SHORTEST_ID:
                    yield Edit(start, end, new)

        return _edited(reply, edits, as_text)

    def note_live(self, request: Request, reply: Reply) -> None:
        """A live reply teaches what its replay will."""
        self.put_back(reply, request.volatile, request.volatile)


def filled_in(reply: Reply, values: VolatileValues | None) -> Reply:
    """A simulated reply to a masked request, with today's values where it quotes placeholders."""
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
    return ((mark, str(found[0])) for mark, found in values.items() if found)


def _occurrences(value: str, text: str) -> Iterator[Stretch]:
    end = 0
    while len(value) >= _SHORTEST_ID and (start := text.find(value, end)) >= 0:
        end = start + len(value)
        # In JSON that is quoted in a string, the n of a line break is no part of a word.
        joined = text[start - 1 : start].isalnum() and text[max(start - 2, 0)] != "\\"
        if len(value) >= _UNMISTAKABLE or not (joined or text[end : end + 1].isalnum()):
            yield Stretch(start, end, "id", True)
