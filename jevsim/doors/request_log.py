"""The requests that a block has made."""

import math
import tempfile
import threading
import weakref
from collections import Counter
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any

import msgspec

from jevsim.cassette.store import Cassette
from jevsim.cassette.volatile import unmasked
from jevsim.protocol.messages import Origin, Request, VolatileValues

_MOST_BYTES_IN_MEMORY = 1 << 20


@dataclass(frozen=True, kw_only=True)
class SentRequest:
    """A request as a cassette holds it: decoded and redacted, with no host or headers."""

    method: str
    path: str
    body: Any
    source: Origin


class RequestLog:
    """Memory stays flat: once bodies are many they go to a nameless temporary file, or are left
    in the cassette that already holds them."""

    def __init__(self, cassette: Cassette | None) -> None:
        self._cassette = cassette
        # The keys of the requests that went to the service.
        self.live_keys: set[str] = set()
        # The third item is the size of the body in `_bodies`, or its key in the cassette.
        self._entries: list[tuple[str, str, int | str, Origin]] = []
        # By entry, today's volatile values.
        self._values: dict[int, VolatileValues] = {}
        self._bodies: IO[bytes] = BytesIO()
        self._room_in_memory: float = _MOST_BYTES_IN_MEMORY
        self._lock = threading.Lock()

    def add(self, request: Request, source: Origin, stored_key: str | None) -> None:
        with self._lock:
            if request.volatile:
                self._values[len(self._entries)] = request.volatile
            if stored_key and self._room_in_memory == math.inf:
                self._entries.append((request.method, request.path, stored_key, source))
                return
            size = self._bodies.write(request.body)
            self._entries.append((request.method, request.path, size, source))
            if source == "live":
                self.live_keys.add(request.key())
            self._room_in_memory -= size
            if self._room_in_memory < 0:
                self._move_to_disk()

    def counts(self) -> Counter[str]:
        with self._lock:
            return Counter(source for *_, source in self._entries)

    def read(self) -> list[SentRequest]:
        with self._lock:
            self._bodies.seek(0)
            entries = [
                (Request(method, path, self._body(place), volatile=self._values.get(index)), source)
                for index, (method, path, place, source) in enumerate(self._entries)
            ]
        plain = ((unmasked(request), source) for request, source in entries)
        return [
            SentRequest(
                method=one.method, path=one.path, body=msgspec.json.decode(one.body), source=source
            )
            for one, source in plain
        ]

    def _body(self, place: int | str) -> bytes:
        if isinstance(place, int):
            return self._bodies.read(place)
        assert self._cassette is not None
        return self._cassette.answer(place, 0).as_request().body

    def _move_to_disk(self) -> None:
        file = tempfile.TemporaryFile(buffering=1 << 18)  # noqa: SIM115 - it outlives the block
        weakref.finalize(self, file.close)
        self._bodies.seek(0)
        file.write(self._bodies.read())
        self._bodies, self._room_in_memory = file, math.inf
