"""A cassette: exchanges on disk, found by key in constant time."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, ClassVar

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import locked
from jevsim.record.cassette import lines
from jevsim.record.cassette.exchange import Exchange


class Cassette:
    """An open cassette file, with an index from each key to the offsets of its lines.

    A file that isn't there is an empty cassette. It sees what the file held when it was opened and
    what was appended through it. It is safe to share between threads, and other processes may
    append to the same file.
    """

    # Called with each file that is opened, so that a test run takes none of them for an orphan.
    on_open: ClassVar[Callable[[Path], None] | None] = None

    def __init__(self, path: Path) -> None:
        self.path = path
        # Tests change the working directory while a cassette is open.
        self.location = path.absolute()
        self._lock = threading.RLock()
        self._stream: BinaryIO | None = None
        # These hold offsets by key. First answers are kept apart from later ones, because the
        # garbage collector would walk a list for each of a million keys again and again.
        self._answers: dict[str, int] = {}
        self._repeats: dict[str, list[int]] = {}
        self._failures: dict[str, int] = {}
        # The paths of its requests.
        self.paths: set[str] = set()
        # Where the last line that is indexed starts.
        self._last = -1
        if Cassette.on_open:
            Cassette.on_open(self.location)
        if path.is_dir():
            raise InputError("this is a folder. Name a cassette file in it.", path)
        if path.exists():
            self._load()

    def _load(self) -> None:
        self.close()
        self._answers = {}
        self._repeats = {}
        self._failures = {}
        self._stream = self.location.open("rb", buffering=1 << 16)
        weakref.finalize(self, self._stream.close)
        try:
            for _, offset, exchange in lines.scan(self._stream, self.path):
                self._index(exchange, offset)
        except BaseException:
            self.close()
            raise

    def catch_up(self) -> None:
        """Take in the lines that another process has added, while none is writing."""
        with self._lock:
            if self._stream and self._last >= 0:
                self._stream.seek(self._last)
                start = self._last + len(self._stream.readline())
                for _, offset, exchange in lines.scan(self._stream, self.path):
                    self._index(exchange, start + offset)
            elif self.location.exists():
                self._load()

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    @property
    def exists(self) -> bool:
        return self._stream is not None

    def keys(self) -> set[str]:
        return self._answers.keys() | self._failures.keys()

    def count(self, key: str) -> int:
        """Return how many good replies to a request are stored."""
        return 1 + len(self._repeats.get(key, ())) if key in self._answers else 0

    def answer(self, key: str, occurrence: int) -> Exchange:
        """Read one of the good replies to a request. The first has the `occurrence` 0."""
        with self._lock:
            offset = self._repeats[key][occurrence - 1] if occurrence else self._answers[key]
            return self._read(key, offset)

    def failure(self, key: str) -> Exchange | None:
        """Read the last stored error or invalid answer to a request, if there is one."""
        with self._lock:
            return self._read(key, self._failures[key]) if key in self._failures else None

    def append(self, exchange: Exchange) -> None:
        """Write an exchange to the end of the file, and index it."""
        with self._lock:
            offset, written = lines.append(self.location, exchange)
            if self._stream and os.path.samestat(written, os.fstat(self._stream.fileno())):
                # Our buffer may hold a torn tail that has just been replaced.
                self._stream.seek(0, os.SEEK_END)
                self._index(exchange, offset)
            else:
                self._load()

    def retract(self, failure: Exchange) -> bool:
        """Take back a failure that a retry has replaced, unless other lines have followed it.

        Returns whether it was taken back.
        """
        with self._lock:
            offset = self._failures.get(failure.key)
            if offset is None or not lines.retract(self.location, offset, failure):
                return False
            del self._failures[failure.key]
            self._last = -1
            return True

    def check_writable(self) -> None:
        """Fail now, before an answer that could not be kept has been paid for."""
        with locked(self.location):
            pass

    def exchanges(self) -> Iterator[tuple[int, Exchange]]:
        """Read every exchange in the file, with its line number."""
        return lines.read_exchanges(self.location) if self.location.exists() else iter(())

    def _index(self, exchange: Exchange, offset: int) -> None:
        self.paths.add(exchange.request.path)
        self._last = offset
        if exchange.failed:
            self._failures[exchange.key] = offset
        elif self._answers.setdefault(exchange.key, offset) != offset:
            self._repeats.setdefault(exchange.key, []).append(offset)

    def _read(self, key: str, offset: int) -> Exchange:
        assert self._stream is not None
        self._stream.seek(offset)
        try:
            exchange = lines.decode_exchange(self._stream.readline())
        except (msgspec.MsgspecError, UnicodeDecodeError):
            exchange = None
        if exchange is None or exchange.key != key:
            raise InputError("the cassette was rewritten while in use. Run this again.", self.path)
        return exchange
