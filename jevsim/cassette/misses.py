"""Explaining a miss by the recording that is nearest to it."""

import textwrap
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from jevsim.cassette.differences import differences, shared_ends
from jevsim.cassette.store import Cassette
from jevsim.protocol.messages import Request
from jevsim.text import plural, printable

_SHOWN_DIFFERENCES = 4


class _Nearest(NamedTuple):
    distance: tuple[int, int]
    line: int
    body: bytes


def explain_misses(cassette: Cassette, requests: Sequence[Request]) -> list[str]:
    """What sets each redacted request apart from the cassette, found in one pass over it."""
    nearest: dict[int, _Nearest] = {}
    pieces = [_pieces(request.body) for request in requests]
    for line, exchange in cassette.exchanges():
        stored = exchange.as_request()
        stored_pieces = _pieces(stored.body)
        for index, request in enumerate(requests):
            if (request.method, request.path) != (stored.method, stored.path):
                continue
            # Shared pieces see past scattered edits, and shared ends past one edit in a long piece.
            scattered = sum(map(len, pieces[index] ^ stored_pieces))
            ends = 2 * sum(shared_ends(request.body, stored.body))
            single = len(request.body) + len(stored.body) - ends
            distance = (min(scattered, single), single)
            if index not in nearest or distance < nearest[index].distance:
                nearest[index] = _Nearest(distance, line, stored.body)
    return [
        printable(_explain(cassette, request, nearest.get(index)))
        for index, request in enumerate(requests)
    ]


def _pieces(body: bytes) -> set[bytes]:
    return set(body.replace(b". ", b'"').split(b'"'))


def _explain(cassette: Cassette, request: Request, nearest: _Nearest | None) -> str:
    if not cassette.exists:
        return "The cassette does not exist yet."
    if nearest is None:
        return f"The cassette holds no {request.method} {request.path} request."
    if stored := cassette.count(request.key()):
        return f"It is recorded {plural(stored, 'time')}, and more repeats were asked for."
    found = differences(msgspec.json.decode(nearest.body), msgspec.json.decode(request.body))
    shown = list(islice(found, _SHOWN_DIFFERENCES + 1))
    if not shown:
        return f"Line {nearest.line} has this request under another key, so it was edited by hand."
    if len(shown) > _SHOWN_DIFFERENCES:
        shown[-1] = "and more"
    details = textwrap.indent("\n".join(shown), "  ")
    return f"The nearest recording, on line {nearest.line}, differs at:\n{details}"
