"""Storing a long part of a request once, however many later requests repeat it.

A conversation sends its whole history with every turn. A later line therefore holds a reference,
`{"$from":"KEY/messages/0:40"}`, in place of what the request with that key has at that place. A
reference that ends in a range stands for those items of a list, and any other for one value.

Replay needs no body, since it finds a line by its key. So a reference can never change an answer.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from tempfile import SpooledTemporaryFile
from typing import Any, TypeAlias

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from jevsim.core.files import MAX_LINE_BYTES
from jevsim.record.cassette.exchange import Exchange, StoredRequest
from jevsim.record.providers.jev.keys import SYSTEM_ONE

# A part that is shorter is written out each time, so that short exchanges stay plain.
LONG_BYTES = 1024
_MOST_DEPTH = 12
_MOST_SPOOLED_BYTES = 16 << 20
_FIELD = b'"$from"'
# Inside a JSON string the quotes would be escaped, so this finds only objects.
_REFERENCE = re.compile(rb'\{\s*"\$from"\s*:\s*"((\w+)[\w$./:-]*)"\s*\}')
_is_plain_name = re.compile(r"[\w$.-]+", re.ASCII).fullmatch
_encode = msgspec.json.encode
_OPENERS: dict[bytes, Callable[[Raw], Any]] = {
    b"{": msgspec.json.Decoder(dict[str, Raw]).decode,
    b"[": msgspec.json.Decoder(list[Raw]).decode,
}

Node: TypeAlias = Raw | list["Node"] | dict[str, "Node"]
"""JSON that is parsed only as far as a reference leads into it. Bodies share their nodes."""


class BrokenReferenceError(Exception):
    """A reference that leads nowhere. The message says why, and what to do."""


def is_shareable(exchange: Exchange) -> bool:
    """Tell whether a line may refer to others. Jev's lines stay whole."""
    request = exchange.request
    is_long = request.whole_v is not None or len(request.body) >= LONG_BYTES
    return is_long and not request.path.startswith(SYSTEM_ONE)


def _may_be_source(exchange: Exchange) -> bool:
    # A failure may be taken back, so nothing may come to depend on it.
    return is_shareable(exchange) and not exchange.failed and exchange.key.isalnum()


class Bodies:
    """The long requests of one cassette, whose lines may come in any order and more than once.

    `read` gives the stored request of the line at an offset.
    """

    def __init__(self, read: Callable[[int], StoredRequest]) -> None:
        self._read = read
        # By key, the first line whose references all lead to keys that were here before it.
        self._offsets: dict[str, int] = {}
        # By a key that has no such line so far, the lines that wait for it.
        self._waiting: dict[str, list[tuple[str, int, set[str]]]] = {}
        self._nodes: dict[str, Node] = {}

    def add(self, offset: int, exchange: Exchange) -> None:
        """Note a line, as it is stored."""
        if not _may_be_source(exchange):
            return
        lines = [(exchange.key, offset, _sources(exchange.request))]
        while lines:
            key, offset, sources = line = lines.pop()
            if key in self._offsets:
                continue
            if lacking := next((one for one in sources if one not in self._offsets), None):
                self._waiting.setdefault(lacking, []).append(line)
            else:
                self._offsets[key] = offset
                lines += self._waiting.pop(key, ())

    def whole(self, exchange: Exchange) -> Exchange:
        """Return an exchange with its request written out. Raises `BrokenReferenceError`."""
        request = exchange.request
        if request.whole_v is None:
            return exchange
        whole = StoredRequest(request.method, request.path, Raw(_encode(self._node_of(request))))
        return replace(exchange, v=request.whole_v, request=whole)

    def at(self, place: str) -> Node:
        """Return what a reference stands for. Raises `BrokenReferenceError`."""
        key, *steps = place.split("/")
        self._load(key)
        holder: Any = self._nodes
        name: Any = key
        try:
            for step in steps:
                holder[name] = _opened(holder[name])
                holder = holder[name]
                name = step if isinstance(holder, dict) else _position(step, len(holder))
            node: Node = holder[name]
        except (LookupError, TypeError, ValueError):
            raise BrokenReferenceError(
                f"the request repeats a part of the one with the key {key}, which has been edited "
                "and lacks that part. Undo the edit."
            ) from None
        return node

    def _load(self, key: str) -> None:
        """Put a request together, after those that it refers to. Chains are too long to recurse."""
        wanted = [key]
        while wanted:
            key = wanted[-1]
            if key in self._nodes:
                wanted.pop()
                continue
            if key not in self._offsets:
                raise BrokenReferenceError(
                    f"the request repeats a part of the one with the key {key}, which is gone or "
                    "has itself lost a part. Bring back the line that was deleted, from version "
                    "control or by recording again, or delete the lines that refer to it."
                )
            request = self._read(self._offsets[key])
            if lacking := [one for one in _sources(request) if one not in self._nodes]:
                wanted += lacking
            else:
                self._nodes[key] = self._node_of(request)

    def _node_of(self, request: StoredRequest) -> Node:
        if request.whole_v is None:
            return request.body
        size = 0

        def resolved(raw: Raw, depth: int) -> Node:
            nonlocal size
            if place := _place_in(raw):
                node = self.at(place)
                size += len(_encode(node))
                if size > MAX_LINE_BYTES:
                    raise BrokenReferenceError(
                        "the request is over the limit of 64 MiB. Delete it."
                    )
                return node
            if depth > _MOST_DEPTH or not _REFERENCE.search(memoryview(raw)):
                return raw
            parts = _opened(raw)
            if isinstance(parts, dict):
                return {name: resolved(part, depth + 1) for name, part in parts.items()}
            items: list[Node] = []
            for part in parts:
                node = resolved(part, depth + 1)
                is_range = ":" in _place_in(part) and isinstance(node, list)
                items += node if is_range else [node]  # type: ignore[arg-type]
            return items

        return resolved(request.body, 0)


class Shortener:
    """Replaces the long parts of a request that earlier lines hold by references to them."""

    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        # Where values and the items of long lists stand, by their hashes. These are only hints:
        # a reference is written once it has been followed and found equal.
        self._values: dict[int, str] = {}
        self._items: dict[int, tuple[str, int]] = {}

    def shorten(self, exchange: Exchange) -> Exchange:
        """Return the line to store for a whole exchange, and note what later ones may refer to."""
        request = exchange.request
        if not is_shareable(exchange) or _FIELD in bytes(request.body):
            return exchange
        place = exchange.key if _may_be_source(exchange) else ""
        body = _encode(self._value(request.body, place, 0))
        if len(body) == len(request.body):
            return exchange
        short = StoredRequest(request.method, request.path, Raw(body), whole_v=exchange.v)
        return replace(exchange, v=3, request=short)

    def _value(self, raw: Raw, place: str, depth: int) -> Node:
        """Shorten the value at a place. An empty `place` is one that can't be referred to."""
        if len(raw) < LONG_BYTES:
            return raw
        content = bytes(raw)
        earlier = self._values.get(hash(content))
        if earlier and _is_equal(self._follow(earlier), raw):
            return _reference(earlier)
        if place:
            self._values[hash(content)] = place
        parts = _opened(raw) if depth < _MOST_DEPTH else raw
        # The key depends on every byte, so only what is put together again exactly is taken apart.
        if isinstance(parts, Raw) or _encode(parts) != content:
            return raw
        if isinstance(parts, list):
            return self._list(parts, place, depth)
        return {
            name: self._value(part, _within(place, name), depth + 1) for name, part in parts.items()
        }

    def _list(self, items: list[Raw], place: str, depth: int) -> list[Node]:
        """Shorten a list to its new items, and a reference for each run of items that is known."""
        # A history is found by its newest known item, as many conversations share their first.
        start = 0
        front: list[Node] = []
        if newest := next(filter(None, map(self._holder, reversed(items))), None):
            source, theirs, _ = newest
            length = _common_length(theirs, items)
            if length > 2 and _is_long(items[:length]):
                start = length
                front = [_reference(f"{source}/0:{length}")]
        backwards: list[Node] = []
        new = []
        end = len(items)
        while end > start:
            length, run = self._run_that_ends(items, start, end)
            end -= length or 1
            if length:
                backwards.append(_reference(run))
            else:
                backwards.append(self._value(items[end], _within(place, str(end)), depth + 1))
                new.append(end)
        if len(items) > 2:
            # Even if it is not new, the next turn finds this list by it.
            new.append(len(items) - 1)
        if place:
            self._items.update((hash(bytes(items[at])), (place, at)) for at in new)
        return front + backwards[::-1]

    def _run_that_ends(self, items: list[Raw], start: int, end: int) -> tuple[int, str]:
        """Find a long run of known items that stops before `end`: its length, and its place."""
        if holder := self._holder(items[end - 1]):
            source, theirs, last = holder
            own = (items[at] for at in range(end - 1, start - 1, -1))
            length = _common_length((theirs[at] for at in range(last, -1, -1)), own)
            # A single item is referred to as a value, in the first line that has it.
            if length > 1 and _is_long(items[end - length : end]):
                return length, f"{source}/{last + 1 - length}:{last + 1}"
        return 0, ""

    def _holder(self, item: Raw) -> tuple[str, list[Node], int] | None:
        """Find a stored list that has an item: its place, its items, and the item's position."""
        source, position = self._items.get(hash(bytes(item)), ("", 0))
        theirs = self._follow(source, opened=True) if source else None
        if isinstance(theirs, list) and position < len(theirs):
            return source, theirs, position
        return None

    def _follow(self, place: str, *, opened: bool = False) -> Node | None:
        try:
            if opened:
                # Stepping into it has the list kept in its parsed form.
                self._bodies.at(f"{place}/0")
            return self._bodies.at(place)
        except BrokenReferenceError:
            return None


def shortened(exchanges: Iterable[Exchange]) -> Iterator[Exchange]:
    """Yield the lines of a new cassette. An exchange that has references stays as it is."""
    with SpooledTemporaryFile(_MOST_SPOOLED_BYTES) as written:

        def read(offset: int) -> StoredRequest:
            written.seek(offset)
            return msgspec.json.decode(written.readline(), type=StoredRequest)

        bodies = Bodies(read)
        shortener = Shortener(bodies)
        for exchange in exchanges:
            line = shortener.shorten(exchange)
            if _may_be_source(line):
                bodies.add(written.seek(0, 2), line)
                written.write(_encode(line.request) + b"\n")
            yield line


def _sources(request: StoredRequest) -> set[str]:
    """Return the keys that a stored request refers to."""
    if request.whole_v is None:
        return set()
    return {found[2].decode() for found in _REFERENCE.finditer(memoryview(request.body))}


def _reference(place: str) -> Raw:
    return Raw(_encode({"$from": place}))


def _place_in(raw: Raw) -> str:
    """Return where a value leads if it is a reference, and otherwise nothing."""
    found = _REFERENCE.fullmatch(memoryview(raw))
    return found[1].decode() if found else ""


def _within(place: str, name: str) -> str:
    return f"{place}/{name}" if place and _is_plain_name(name) else ""


def _position(step: str, length: int) -> int | slice:
    start, is_range, end = step.partition(":")
    if is_range and int(end) > length:
        raise IndexError(step)
    return slice(int(start), int(end)) if is_range else int(start)


def _opened(node: Node) -> Any:
    """Parse the outermost level of an object or a list. Anything else is returned as it is."""
    if isinstance(node, Raw) and (opener := _OPENERS.get(bytes(memoryview(node)[:1]))):
        return opener(node)
    return node


def _is_equal(node: Node | None, raw: Raw) -> bool:
    return node == raw if isinstance(node, Raw) else _encode(node) == bytes(raw)


def _common_length(theirs: Iterable[Node], own: Iterable[Raw]) -> int:
    return sum(takewhile(bool, map(_is_equal, theirs, own)))


def _is_long(items: list[Raw]) -> bool:
    return sum(map(len, items)) >= LONG_BYTES
