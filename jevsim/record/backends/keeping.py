"""Replays that give today's requests answers from earlier, and can then store them so.

Adopting a suite and accepting a change both work this way. Neither opens a connection, and neither
writes anything until `save`, which is for a test that has passed on those answers.
"""

from collections import Counter
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from jevsim.core.files import write_lines
from jevsim.core.locks import locked
from jevsim.core.text import clip
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.offline import ReplayBackend
from jevsim.record.cassette.differences import changed_places
from jevsim.record.cassette.errors import in_sequence, keeping_place
from jevsim.record.cassette.exchange import Exchange, make_exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.cassette.nearest import find_nearest
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.references import shortened
from jevsim.record.cassette.rewriting import superseded_lines
from jevsim.record.cassette.stale import as_stale
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.spelling import plain_body


class KeepingBackend(ReplayBackend):
    """A replay that collects new lines for its cassette."""

    def __init__(self, redactor: Redactor, cassette: Cassette) -> None:
        super().__init__(redactor, cassette, None)
        self.kept: list[Exchange] = []
        # For each stale line among those, how its request has changed.
        self.changes: list[list[str]] = []

    def save(self, *, is_shared: bool) -> None:
        """Store what was kept. If the cassette `is_shared`, other tests need its old lines."""
        self.kept = in_sequence(self.kept)
        path = self.cassette.location
        path.parent.mkdir(parents=True, exist_ok=True)
        with locked(path):
            stored = list(read_exchanges(path)) if path.exists() else []
            write_lines(path, shortened(self._with_kept(stored, is_shared)))

    def _with_kept(self, stored: list[tuple[int, Exchange]], is_shared: bool) -> list[Exchange]:
        # Another test may have kept an answer to the same request meanwhile.
        held = {exchange.key for _, exchange in stored}
        added = [exchange for exchange in self.kept if exchange.key not in held]
        return [*(exchange for _, exchange in stored), *added]


class AcceptingBackend(KeepingBackend):
    """Gives a changed request the answer of the nearest recording that is still unused.

    That recording went to the same endpoint, and answers nothing else afterwards.
    """

    def __init__(self, redactor: Redactor, cassette: Cassette) -> None:
        super().__init__(redactor, cassette)
        self._lines: dict[int, Exchange] | None = None
        # By the number of a line that was taken, the one that is to stand in its place.
        self._successors: dict[int, Exchange] = {}
        self._taken: Counter[str] = Counter()

    def _serve(self, cassette: Cassette, request: Request, key: str) -> Reply | None:
        return None if self._taken[key] else super()._serve(cassette, request, key)

    def _serve_again(
        self, request: Request, key: str, *, fresh: bool, repeats: bool
    ) -> Reply | None:
        with self._lock:
            if self._taken[key]:
                return None
            if self.cassette.count(key) or self.cassette.failure(key):
                return super()._serve_again(request, key, fresh=fresh, repeats=repeats)
            return self._accept(request) or self._repeat(request, key)

    def _accept(self, request: Request) -> Reply | None:
        (nearest,) = find_nearest([request], self._unused())
        if nearest is None or self._lines is None:
            return None
        if self.timeline:
            self.timeline.fall_out_of_step()
        old = self._lines[nearest.line]
        as_text = request.path.startswith("http")
        reply = self.ids.put_back(old.as_reply(), old.volatile, request.volatile, as_text=as_text)
        placed = replace(request, follows=old.follows, timing=old.timing)
        new = as_stale(keeping_place(old, make_exchange(placed, reply, old.after)))
        self._taken[old.key] += 1
        self._successors[nearest.line] = new
        self.kept.append(new)
        self.changes.append(describe_change(nearest.request, request) or ["the order of keys"])
        return self._hit(new, request)

    def _repeat(self, request: Request, key: str) -> Reply | None:
        """Answer a retry or a repeat of an accepted request, as its new line will."""
        last = next((line for line in reversed(self.kept) if line.key == key), None)
        if last and (last.failed or self.allows_repeats or request.method in ("GET", "HEAD")):
            return self._hit(last, request)
        return None

    def _unused(self) -> Iterator[tuple[int, Exchange]]:
        """Yield the lines that can replay, and that this block has neither served nor taken."""
        if self._lines is None:
            self._lines = dict(self.cassette.exchanges())
            for line in superseded_lines(self._lines.items()):
                del self._lines[line]
        earlier: Counter[str] = Counter()
        for line, exchange in self._lines.items():
            is_served = earlier[exchange.key] < self.served.get(exchange.key, 0)
            earlier[exchange.key] += 1
            if not (is_served or line in self._successors):
                yield line, exchange

    def _with_kept(self, stored: list[tuple[int, Exchange]], is_shared: bool) -> list[Exchange]:
        if is_shared:
            return super()._with_kept(stored, is_shared)
        old = dict(stored)
        renamed = {old[line].key: new.key for line, new in self._successors.items()}
        lines = (self._successors.get(line, exchange) for line, exchange in stored)
        return [replace(one, follows=renamed.get(one.follows or "", one.follows)) for one in lines]


def describe_change(recorded: Request, sent: Request) -> list[str]:
    """Name the places where two redacted requests differ, apart from the order of their keys."""
    places = []
    if (recorded.method, recorded.endpoint) != (sent.method, sent.endpoint):
        places.append(f"the endpoint, which was {recorded.method} {clip(recorded.endpoint, 100)}")
    elif recorded.path != sent.path:
        places.append("the query or a header")
    return places + changed_places(_sorted(recorded), _sorted(sent))


def _sorted(request: Request) -> object:
    return msgspec.json.decode(msgspec.json.encode(plain_body(request), order="sorted"))
