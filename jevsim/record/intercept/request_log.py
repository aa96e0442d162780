"""The requests that a block has made, and their replies."""

import math
import os
import sys
import tempfile
import threading
import weakref
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from typing import IO, Any

import msgspec

from jevsim.core.wire.messages import Origin, Reply, Request, VolatileValues
from jevsim.record.backends.backend import ReplyWatch
from jevsim.record.cassette.contents import content_of
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.intercept.event_loop import in_event_loop

_MOST_BYTES_IN_MEMORY = 1 << 20
# Writing a file would hold up an event loop, so that is put off for much longer.
_MOST_BYTES_IN_A_LOOP = 64 << 20

_Span = tuple[int, int]
"""An offset and a size."""


@dataclass(frozen=True, kw_only=True)
class SentRequest:
    """A request as a cassette holds it: decoded and redacted, with no host or headers.

    The `reply` is its JSON, a stream's list of events, or else its text or bytes. That and the
    `status` are None where no reply came or, as in the live mode, jevsim did not read it.
    """

    method: str
    path: str
    body: Any
    source: Origin
    # Tests compare and snapshot requests, which must not come to depend on the replies.
    status: int | None = field(default=None, compare=False, repr=False)
    reply: Any = field(default=None, compare=False, repr=False)


class _Entry(msgspec.Struct, gc=False):
    method: str
    path: str
    # A string is its key in the cassette.
    body: _Span | str
    source: Origin
    volatile: VolatileValues | None
    status: int | None = None
    content_type: str = ""
    content: _Span = (0, 0)


class RequestLog:
    """A block's requests and replies, in the order that the requests were made.

    Memory stays flat: once the bodies are many they go to a nameless temporary file, or are left in
    the cassette that already holds them.
    """

    def __init__(self, cassette: Cassette | None) -> None:
        self._cassette = cassette
        # The keys of the requests that went to the service.
        self.live_keys: set[str] = set()
        self._entries: list[_Entry] = []
        self._bodies: IO[bytes] = BytesIO()
        self._size = 0
        self._room_in_memory: float = _MOST_BYTES_IN_MEMORY
        self._lock = threading.Lock()

    def add(self, request: Request, source: Origin, stored_key: str | None) -> ReplyWatch:
        """Log a request, and return the function that logs its reply."""
        with self._lock:
            is_full = self._size > _MOST_BYTES_IN_MEMORY
            body = stored_key if stored_key and is_full else self._store(request.body)
            entry = _Entry(request.method, request.path, body, source, request.volatile)
            self._entries.append(entry)
            if source == "live":
                self.live_keys.add(request.key())
        return partial(self._add_reply, entry)

    def counts(self) -> Counter[str]:
        """Count the requests by where their replies came from."""
        with self._lock:
            return Counter(entry.source for entry in self._entries)

    def read(self) -> list[SentRequest]:
        with self._lock:
            try:
                return list(map(self._sent, self._entries))
            finally:
                self._bodies.seek(0, os.SEEK_END)

    def disown(self) -> None:
        """Detach a forked child's copy of the buffer, which must never reach the parent's file."""
        if not isinstance(self._bodies, BytesIO):
            with tempfile.TemporaryFile() as other:
                os.dup2(other.fileno(), self._bodies.fileno(), inheritable=False)

    def _add_reply(self, entry: _Entry, reply: Reply) -> None:
        with self._lock:
            entry.status = reply.status or None
            entry.content_type = sys.intern(reply.headers.get("content-type", ""))
            entry.content = self._store(reply.content)

    def _sent(self, entry: _Entry) -> SentRequest:
        request = Request(entry.method, entry.path, self._load(entry.body), volatile=entry.volatile)
        request = unmasked(request)
        headers = {"content-type": entry.content_type}
        return SentRequest(
            method=request.method,
            path=request.path,
            body=msgspec.json.decode(request.body),
            source=entry.source,
            status=entry.status,
            reply=content_of(Reply(entry.status or 0, headers, self._load(entry.content))),
        )

    def _store(self, body: bytes) -> _Span:
        span = self._size, self._bodies.write(body)
        self._size += len(body)
        if self._size > self._room_in_memory and _may_wait_for_disk(self._size):
            self._move_to_disk()
        return span

    def _load(self, span: _Span | str) -> bytes:
        if isinstance(span, str):
            assert self._cassette is not None
            return self._cassette.whole(self._cassette.answer(span, 0)).as_request().body
        self._bodies.seek(span[0])
        return self._bodies.read(span[1])

    def _move_to_disk(self) -> None:
        file = tempfile.TemporaryFile(buffering=1 << 18)  # noqa: SIM115 - it outlives the block
        weakref.finalize(self, file.close)
        self._bodies.seek(0)
        file.write(self._bodies.read())
        self._bodies = file
        self._room_in_memory = math.inf


def _may_wait_for_disk(size: int) -> bool:
    """Tell whether this thread may write a file: outside an event loop, or as memory runs short."""
    return size > _MOST_BYTES_IN_A_LOOP or not in_event_loop()
