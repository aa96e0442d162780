"""Saying in a few lines how two JSON values differ."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from jevsim.core.text import clip

_CONTEXT_CHARACTERS = 25


def differences(recorded: Any, sent: Any, path: str = "$") -> Iterator[str]:
    """Describe each difference between two decoded JSON values, starting with its JSON path."""
    if isinstance(recorded, dict) and isinstance(sent, dict):
        yield from _object_differences(recorded, sent, path)
    elif isinstance(recorded, list) and isinstance(sent, list):
        yield from _list_differences(recorded, sent, path)
    elif isinstance(recorded, str) and isinstance(sent, str):
        if recorded != sent:
            yield _both(path, *_changed_words(recorded, sent))
    elif _json(recorded) != _json(sent):
        yield _both(path, clip(_json(recorded)), clip(_json(sent)))


def changed_places(recorded: Any, sent: Any) -> list[str]:
    """Name the places where two decoded bodies differ.

    A place has no list positions, so that one change has one name in all of a suite's requests.
    """
    paths = (re.split(r": |\n", found, maxsplit=1)[0] for found in differences(recorded, sent))
    places = (re.sub(r"\[\d+\]", "[]", path).removeprefix("$").removeprefix(".") for path in paths)
    return list(dict.fromkeys(place or "the body" for place in places))


def shared_ends(first: Sequence[Any], second: Sequence[Any]) -> tuple[int, int]:
    """Return the lengths of the common start and, after it, of the common end."""
    start = _shared_start(first, second)
    return start, _shared_start(first[start:][::-1], second[start:][::-1])


def _shared_start(first: Sequence[Any], second: Sequence[Any]) -> int:
    # Halving compares slices in C, where a loop would compare characters in Python.
    low, high = 0, min(len(first), len(second))
    while low < high:
        middle = (low + high + 1) // 2
        if first[low:middle] == second[low:middle]:
            low = middle
        else:
            high = middle - 1
    return low


def _object_differences(recorded: dict[str, Any], sent: dict[str, Any], path: str) -> Iterator[str]:
    if recorded.keys() == sent.keys() and list(recorded) != list(sent):
        heading = f"{path}: only the order differs"
        yield _both(heading, clip(", ".join(recorded)), clip(", ".join(sent)))
    for name in recorded | sent:
        inner = f"{path}.{clip(name, 40)}"
        if name not in sent:
            yield f"{inner}: recorded, but not sent"
        elif name not in recorded:
            yield f"{inner}: sent, but not recorded: {clip(_json(sent[name]))}"
        else:
            yield from differences(recorded[name], sent[name], inner)


def _list_differences(recorded: list[Any], sent: list[Any], path: str) -> Iterator[str]:
    old = [_json(item) for item in recorded]
    new = [_json(item) for item in sent]
    if old != new and sorted(old) == sorted(new):
        yield _both(f"{path}: only the order differs", clip(_json(recorded)), clip(_json(sent)))
    elif len(old) != len(new):
        first = _shared_start(old, new)
        yield f"{path}: {len(old)} items recorded, {len(new)} sent; they part at [{first}]"
    else:
        for index, pair in enumerate(zip(recorded, sent, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")


def _changed_words(recorded: str, sent: str) -> tuple[str, str]:
    """Quote from both texts the part that differs, with a little of what surrounds it."""
    start, end = shared_ends(recorded, sent)

    def excerpt(text: str) -> str:
        left = max(0, start - _CONTEXT_CHARACTERS)
        right = min(len(text) - end + _CONTEXT_CHARACTERS, left + 120, len(text))
        before = "..." if left > 0 else ""
        after = "..." if right < len(text) else ""
        return before + _json(text[left:right]) + after

    return excerpt(recorded), excerpt(sent)


def _both(heading: str, recorded: str, sent: str) -> str:
    return f"{heading}\n  recorded: {recorded}\n  sent:     {sent}"


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
