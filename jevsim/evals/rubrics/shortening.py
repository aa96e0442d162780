"""Fitting a long conversation into a request, by leaving out its middle."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import msgspec

from jevsim.core.wire.limits import english_length

# As much English as leaves room for the questions within Jev's limit on a state's tokens.
DEFAULT_MAX_CHARS = 110_000
_SHORTENED = ("conversation", "turns", "tool_events")
# Room for the item that says how many were left out.
_MARKER_CHARS = 30
# A state this much over still fits. So English with a few foreign words is cut as English is.
_TOKEN_SLACK = 1.2


def encode_state(
    state: dict[str, Any],
    max_chars: int | None,
    head_share: float | None = None,
    *,
    by_tokens: bool = False,
) -> tuple[bytes, Any]:
    """The encoded state, and a record of what was left out of it, if anything was.

    Only turns and tool events are ever left out, and never the first or last. A state that is
    long for another reason goes as it is: a judge that saw half the evidence would be misled.
    `head_share` of the room goes to the earliest items; without it both ends take turns.
    `by_tokens` also fits it to Jev's limit, which some scripts reach in far fewer characters.
    """
    whole = msgspec.json.encode(state)
    # No byte stands for more than two characters of English.
    if max_chars is None or 2 * len(whole) <= max_chars:
        return whole, None
    encoded, digest = _shorten(state, whole, max_chars, head_share, _characters)
    room = max(max_chars, DEFAULT_MAX_CHARS)
    if by_tokens and english_length(encoded) > _TOKEN_SLACK * max(room, _characters(encoded)):
        return _shorten(state, whole, room, head_share, english_length)
    return encoded, digest


def _characters(text: bytes) -> int:
    return len(text) if text.isascii() else len(text.decode())


def _shorten(
    state: dict[str, Any],
    whole: bytes,
    limit: int,
    head_share: float | None,
    length: Callable[[bytes], int],
) -> tuple[bytes, Any]:
    """Shorten a state, whose encoding is `whole`, until its `length` is within the limit."""
    original = length(whole)
    if original <= limit:
        return whole, None
    sizes = {
        name: [length(msgspec.json.encode(item)) + 1 for item in state[name]]
        for name in _SHORTENED
        if len(state.get(name) or ()) > 2
    }
    if not sizes:
        return whole, None
    middles = {name: sum(items[1:-1]) for name, items in sizes.items()}
    room = limit - (original - sum(middles.values())) - _MARKER_CHARS * len(sizes)
    shorter = dict(state)
    omitted = {}
    for name, items in sizes.items():
        own_room = room * middles[name] // sum(middles.values())
        if head_share is None:
            start, end = _middle_to_omit(items, own_room)
        else:
            start, end = _middle_by_share(items, own_room, head_share)
        shorter[name] = [*state[name][:start], {"left_out": end - start}, *state[name][end:]]
        omitted[name] = {"count": end - start, "first": start + 1, "last": end}
    encoded = msgspec.json.encode(shorter)
    lengths = {"originalChars": _characters(whole), "chars": _characters(encoded)}
    return encoded, lengths | {"omitted": omitted}


def _middle_by_share(sizes: list[int], room: int, head_share: float) -> tuple[int, int]:
    """Return the range to leave out, giving the earliest items `head_share` of the room."""
    start = 1 + sum(total <= room * head_share for total in accumulate(sizes[1:-2]))
    room -= sum(sizes[1:start])
    tail = sum(total <= room for total in accumulate(reversed(sizes[start + 1 : -1])))
    return start, len(sizes) - 1 - tail


def _middle_to_omit(sizes: list[int], room: int) -> tuple[int, int]:
    """Return the range to leave out, keeping items from each end in turn while they fit."""
    start, end = 1, len(sizes) - 1
    while end - start > 1:
        left_out = end - start
        if sizes[end - 1] <= room:
            end -= 1
            room -= sizes[end]
        if end - start > 1 and sizes[start] <= room:
            room -= sizes[start]
            start += 1
        if end - start == left_out:
            break
    return start, end
