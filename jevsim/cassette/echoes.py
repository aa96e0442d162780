"""Scrubbing a secret that a reply spells out over several events or tokens."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from jevsim.formats.scrubbing import SCRUBBED, scrub
from jevsim.protocol.streams import Framing

_Place = tuple[Any, Any]


def scrub_stream(content: bytes, framing: Framing, secrets: list[str]) -> bytes:
    """Events with no secret keep their bytes."""
    pieces = list(framing.pieces(content))
    values = [framing.read(piece).value() for piece in pieces]
    cleaned = scrub(values, secrets)
    scrub_split(cleaned, secrets)
    return b"".join(
        piece if clean == value else framing.with_data(piece, msgspec.json.encode(clean))
        for piece, value, clean in zip(pieces, values, cleaned, strict=True)
    )


def scrub_split(value: Any, secrets: list[str]) -> None:
    """In place. Strings under the same chain of names are read as one text, as deltas are."""
    texts: defaultdict[tuple[Any, ...], list[_Place]] = defaultdict(list)
    for names, place in _strings(value, ()):
        texts[names].append(place)
    for places in texts.values():
        for secret in secrets if len(places) > 1 else ():
            _cut_out(places, secret)


def _strings(value: Any, names: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], _Place]]:
    is_object = isinstance(value, dict)
    if is_object and isinstance(value.get("index"), int):
        # Choices and tool calls are streamed side by side.
        names = (*names, value["index"])
    for key, item in value.items() if is_object else enumerate(value):
        chain = (*names, key) if is_object else names
        if isinstance(item, str):
            yield chain, (value, key)
        elif isinstance(item, dict | list):
            yield from _strings(item, chain)


def _cut_out(places: Sequence[_Place], secret: str) -> None:
    text = "".join(holder[key] for holder, key in places)
    if secret not in text:
        return
    # What stands for each character: itself, the mark for a secret's first, or nothing.
    marks = [SCRUBBED, *[""] * (len(secret) - 1)]
    characters = [c for part in text.split(secret) for c in (*part, *marks)]
    start = 0
    for holder, key in places:
        end = start + len(holder[key])
        if (clean := "".join(characters[start:end])) != holder[key]:
            holder[key] = clean
            # A token comes with its bytes, and again among its rivals.
            for name in ("bytes", "top_logprobs") if key == "token" else ():
                holder |= {name: []} if name in holder else {}
        start = end
