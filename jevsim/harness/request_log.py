"""The requests that a block has made."""

import tempfile
import threading
import weakref
from collections import Counter
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any

import msgspec

from jevsim.harness.seam import Source
from jevsim.protocol.messages import Request

_MOST_BYTES_IN_MEMORY = 1 << 20


@dataclass(frozen=True, kw_only=True)
class SentRequest:
    """A request as a cassette holds it: decoded and redacted, with no host or headers."""

    method: str
    path: str
    body: Any
    source: Source


class RequestLog:
    """Bodies go to a nameless temporary file once they are many, so that memory stays flat."""

    def __init__(self) -> None:
        # The keys of the requests that went to the service.
        self.live_keys: set[str] = set()
        self._entries: list[tuple[str, str, int, Source]] = []
        self._recent: list[bytes] = []
        self._recent_size = 0
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, request: Request, source: Source) -> None:
        with self._lock:
            self._entries.append((request.method, request.path, len(request.body), source))
            self._recent.append(request.body)
            self._recent_size += len(request.body)
            if source == "live":
                self.live_keys.add(request.key())
            if self._recent_size > _MOST_BYTES_IN_MEMORY:
                self._spill()

    def counts(self) -> Counter[str]:
        with self._lock:
            return Counter(source for *_, source in self._entries)

    def read(self) -> list[SentRequest]:
        with self._lock:
            spilt = b""
            if self._file:
                self._file.seek(0)
                spilt = self._file.read()
            bodies = BytesIO(b"".join([spilt, *self._recent]))
            decode = msgspec.json.decode
            return [
                SentRequest(method=method, path=path, body=decode(bodies.read(size)), source=source)
                for method, path, size, source in self._entries
            ]

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it is read after the block
            weakref.finalize(self, self._file.close)
        self._file.write(b"".join(self._recent))
        self._recent, self._recent_size = [], 0
