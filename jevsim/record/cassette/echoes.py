"""Changing text in a reply, even where it is spelt out over several events or tokens."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from jevsim.core.secrets import SCRUBBED, scrub
from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import Framing, decoded, framing_of

# Where a string is in decoded JSON: the object or list that holds it, and its key or index there.
_Place = tuple[Any, Any]
# A shorter number is a count, whatever id it happens to equal.
_LEAST_ID = 100_000


class Edit(NamedTuple):
    """A replacement of the characters from `start` to `end` of a text."""

    start: int
    end: int
    new: str


Edits = Callable[[str], Iterable[Edit]]
"""A function that gives what to replace in a text, from left to right."""


def scrub_stream(content: bytes, framing: Framing, secrets: list[str]) -> bytes:
    """Remove secrets from a stream's events, even those that are split over several."""

    def clean(values: list[Any]) -> Any:
        cleaned = scrub(values, secrets)
        scrub_split(cleaned, secrets)
        return cleaned

    return _change_events(content, framing, clean)


def scrub_split(value: Any, secrets: list[str]) -> None:
    """Remove, in place, the secrets that are split over several strings of a JSON value."""
    for places in _texts(value).values():
        if len(places) > 1:
            for secret in secrets:
                _splice(places, partial(_secret_edits, secret))


def edit_content(reply: Reply, edits: Edits, as_text: bool = False) -> bytes:
    """Return a reply's content with the edits made in its texts.

    Content with nothing to replace keeps its bytes, and so does each such event. JSON that is
    edited `as_text` keeps its layout too.
    """
    content = reply.content
    if framing := framing_of(reply.status, reply.headers):
        return _change_events(content, framing, partial(_edited, edits, True))
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return content
    # With no escape and no pieces, what isn't in the JSON is in none of its strings.
    is_stream = text.startswith("[")
    if not (is_stream or "\\" in text or '"token"' in text or any(edits(text))):
        return content
    if as_text or (value := decoded(content)) is None:
        return _edit_text(text, edits).encode()
    changed = _edited(edits, is_stream, [value])[0]
    return content if changed == value else msgspec.json.encode(changed)


def _edit_text(text: str, edits: Edits) -> str:
    holder = [text]
    _splice([(holder, 0)], edits)
    return holder[0]


def _change_events(content: bytes, framing: Framing, change: Callable[[list[Any]], Any]) -> bytes:
    """Pass all of a stream's events through `change`, and encode only those that it changed."""
    pieces = list(framing.pieces(content))
    values = [framing.read(piece).value() for piece in pieces]
    return b"".join(
        piece if new == value else framing.with_data(piece, msgspec.json.encode(new))
        for piece, value, new in zip(pieces, values, change(values), strict=True)
    )


def _edited(edits: Edits, is_stream: bool, values: list[Any]) -> Any:
    """Return a copy of decoded events or bodies with the edits made in their names and values."""
    known: dict[str, str] = {}

    def whole(text: str) -> str:
        if text not in known:
            known[text] = _edit_text(text, edits)
        return known[text]

    def copied(value: Any) -> Any:
        if isinstance(value, dict):
            return {whole(name): copied(item) for name, item in value.items()}
        if type(value) is int and value >= _LEAST_ID:
            digits = whole(str(value))
            return int(digits) if digits.isdecimal() else value
        return list(map(copied, value)) if isinstance(value, list) else value

    changed = copied(values)
    for names, places in _texts(changed).items():
        # A list's items, and a field that every event repeats, are no pieces of one text.
        are_pieces = (is_stream or names[-1:] == ("token",)) and isinstance(places[0][0], dict)
        if are_pieces and len({holder[key] for holder, key in places}) > 1:
            _splice(places, edits)
        else:
            for holder, key in places:
                holder[key] = whole(holder[key])
    return changed


def _texts(value: Any) -> dict[tuple[Any, ...], list[_Place]]:
    """Group a value's strings by their chain of names. A group is one text, as deltas are."""
    texts: defaultdict[tuple[Any, ...], list[_Place]] = defaultdict(list)
    for names, place in _strings(value, ()):
        texts[names].append(place)
    return texts


def _strings(value: Any, names: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], _Place]]:
    """Yield the place of each string in an object or list, with the names that lead to it."""
    is_object = isinstance(value, dict)
    if is_object and isinstance(value.get("index"), int):
        # Choices and tool calls are streamed side by side.
        names = (*names, value["index"])
    items = value.items() if is_object else enumerate(value)
    for key, item in items:
        chain = (*names, key) if is_object else names
        if isinstance(item, str):
            yield chain, (value, key)
        elif isinstance(item, dict | list):
            yield from _strings(item, chain)


def _secret_edits(secret: str, text: str) -> Iterator[Edit]:
    end = 0
    while (start := text.find(secret, end)) >= 0:
        end = start + len(secret)
        yield Edit(start, end, SCRUBBED)


def _splice(places: Sequence[_Place], edits: Edits) -> None:
    """Edit, in place, the text that several strings spell together.

    A replacement goes into the piece in which the old text began.
    """
    pieces = [holder[key] for holder, key in places]
    text = "".join(pieces)
    if not (found := list(edits(text))):
        return
    ends = list(accumulate(map(len, pieces)))
    parts: list[list[str]] = [[] for _ in pieces]
    done = 0
    for start, end, new in (*found, Edit(len(text), len(text), "")):
        while done < start:
            piece = bisect_right(ends, done)
            stop = min(start, ends[piece])
            parts[piece].append(text[done:stop])
            done = stop
        if new:
            parts[bisect_right(ends, start)].append(new)
        done = end
    for (holder, key), changed in zip(places, map("".join, parts), strict=True):
        if changed != holder[key]:
            holder[key] = changed
            if key == "token":
                _clear_token_copies(holder)


def _clear_token_copies(token: dict[str, Any]) -> None:
    """Empty the fields that would still spell a changed token: its bytes and its alternatives."""
    for name in ("bytes", "top_logprobs"):
        if name in token:
            token[name] = []
