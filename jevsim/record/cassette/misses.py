"""Explaining a miss by the recording that is nearest to it."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from jevsim.core.text import clip, plural, printable
from jevsim.core.wire.messages import Request
from jevsim.record.cassette.differences import differences, shared_ends
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.cassette.volatile_advice import advice, loose_key
from jevsim.record.providers.tools import FUNCTION, is_tool

_SHOWN_DIFFERENCES = 4
_IN_IDS_AND_TIMES = b"0123456789abcdefABCDEF"


class _Nearest(NamedTuple):
    distance: tuple[int, int]
    line: int
    request: Request


class _Compared:
    """A request, with what is derived from it for measuring distances."""

    def __init__(self, request: Request) -> None:
        self.request = request
        plain = unmasked(request)
        if is_tool(plain.path):
            # A tool's query says what is asked, as a model's body does.
            query = plain.path.removeprefix(plain.endpoint).replace("&", '"').encode()
            plain = Request(plain.method, plain.endpoint, query + plain.body)
        self.body = plain.body
        self.pieces = set(plain.body.replace(b". ", b'"').split(b'"'))
        self.route = request.method, plain.path.encode().translate(None, _IN_IDS_AND_TIMES)
        self.outline = plain.body.translate(None, _IN_IDS_AND_TIMES)
        self.path = plain.path
        self._loose_key = ""

    def loose_key(self) -> str:
        self._loose_key = self._loose_key or loose_key(self.request)
        return self._loose_key

    def distance(self, other: "_Compared") -> tuple[int, int] | None:
        """None if the other went somewhere else."""
        if self.route != other.route:
            return None
        if self.outline == other.outline and self.loose_key() == other.loose_key():
            return -1, self.body != other.body
        if self.path != other.path and self.request.path != other.request.path:
            return None
        # Shared pieces see past scattered edits, and shared ends past one edit in a long piece.
        scattered = sum(map(len, self.pieces ^ other.pieces))
        single = len(self.body) + len(other.body) - 2 * sum(shared_ends(self.body, other.body))
        return min(scattered, single), single


def explain_misses(
    cassette: Cassette,
    requests: Sequence[Request],
    volatile: tuple[str, ...] = (),
    among: Iterable[tuple[int, Exchange]] | None = None,
) -> list[str]:
    """What sets each redacted request apart from the cassette, found in one pass over it."""
    nearest: dict[int, _Nearest] = {}
    compared = list(map(_Compared, requests))
    for line, exchange in cassette.exchanges() if among is None else among:
        stored = _Compared(exchange.as_request())
        for index, sent in enumerate(compared):
            distance = sent.distance(stored)
            if distance and (index not in nearest or distance < nearest[index].distance):
                nearest[index] = _Nearest(distance, line, stored.request)
    return [
        printable(_explain(cassette, request, nearest.get(index), volatile))
        for index, request in enumerate(requests)
    ]


def _explain(
    cassette: Cassette, request: Request, nearest: _Nearest | None, volatile: tuple[str, ...]
) -> str:
    if not cassette.exists:
        return "The cassette does not exist yet."
    if nearest is None:
        return f"The cassette holds no {request.method} {request.path} request."
    recorded = nearest.request
    if stored := cassette.count(request.key()):
        times = plural(stored, "time")
        if not request.volatile:
            return f"It is recorded {times}, and more repeats were asked for."
        return (
            f"Apart from its volatile values it is recorded {times}. Each recording answers once, "
            "and none answers for another id that the service handed out."
        )
    if recorded.key() != request.key() and (
        remedy := advice(recorded, nearest.line, request, volatile, cassette.path)
    ):
        return remedy
    if recorded.path != request.path and request.path.startswith(FUNCTION):
        return f"Its code has changed, or its version, since line {nearest.line} was recorded."
    if recorded.path != request.path and is_tool(request.path):
        was = clip(unmasked(recorded).path, 500)
        return f"The nearest recording, on line {nearest.line}, went to:\n  {was}"
    found = differences(msgspec.json.decode(recorded.body), msgspec.json.decode(request.body))
    shown = list(islice(found, _SHOWN_DIFFERENCES + 1))
    if not shown:
        return f"Line {nearest.line} has this request under another key, so it was edited by hand."
    if len(shown) > _SHOWN_DIFFERENCES:
        shown[-1] = "and more"
    details = textwrap.indent("\n".join(shown), "  ")
    return f"The nearest recording, on line {nearest.line}, differs at:\n{details}"
