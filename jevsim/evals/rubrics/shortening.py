"""Fitting a long conversation into a request, by leaving out its middle."""

from itertools import accumulate
from typing import Any

import msgspec

_SHORTENED = ("conversation", "turns", "tool_events")
# Room for the item that says how many were left out.
_MARKER_CHARS = 30


def encode_state(
    state: dict[str, Any], max_chars: int | None, head_share: float | None = None
) -> tuple[bytes, Any]:
    """The encoded state, and a record of what was left out of it, if anything was.

    Only turns and tool events are ever left out, and never the first or last. A state that is
    long for another reason goes as it is: a judge that saw half the evidence would be misled.
    `head_share` of the room goes to the earliest items; without it both ends take turns.
    """
    encoded = msgspec.json.encode(state)
    if max_chars is None or len(encoded) <= max_chars:
        return encoded, None
    original = len(encoded.decode())
    sizes = {
        name: [len(msgspec.json.encode(item).decode()) + 1 for item in state[name]]
        for name in _SHORTENED
        if len(state.get(name) or ()) > 2
    }
    if original <= max_chars or not sizes:
        return encoded, None
    middles = {name: sum(items[1:-1]) for name, items in sizes.items()}
    room = max_chars - (original - sum(middles.values())) - _MARKER_CHARS * len(sizes)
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
    return encoded, {"originalChars": original, "chars": len(encoded.decode()), "omitted": omitted}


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
