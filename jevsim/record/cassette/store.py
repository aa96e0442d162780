"""A cassette: exchanges on disk, found by key in constant time."""

import os
import threading
import weakref
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, ClassVar

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.wire.messages import Request
from jevsim.record.cassette import lines
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.references import Bodies, BrokenReferenceError, Shortener, is_shareable
from jevsim.record.cassette.stale import StaleLines
from jevsim.record.cassette.timings import Timings
from jevsim.record.providers.spelling import has_spellings, plain_key

# Enough of a line to hold its key and its time.
_MARK_BYTES = 256


class Cassette:
    """An open cassette file, with an index from each key to the offsets of its lines.

    A file that isn't there is an empty cassette. It sees what the file held when it was opened and
    what was appended through it. It is safe to share between threads, and other processes may
    append to the same file. An exchange that is read by its key is as it is stored, and only
    `whole` writes out what its request repeats of others.

    It keeps the file open between reads, until it is closed or recorded to. So Windows lets another
    program rewrite a cassette during a recording. A closed one opens again when it is next used.
    """

    # Called with a file as it is opened, and with the file and a key as a line is read or written.
    # That is how a test run knows what to keep.
    on_use: ClassVar[Callable[..., None] | None] = None

    def __init__(self, path: Path) -> None:
        self.path = path
        # Tests change the working directory while a cassette is open.
        self.location = path.absolute()
        self._lock = threading.RLock()
        self.exists = False
        self._stream: BinaryIO | None = None
        self._closing = ExitStack()
        weakref.finalize(self, self._closing.close)
        self._is_recording = False
        # By these it knows whether a file that it opens again is the one that is indexed.
        self._identity: os.stat_result | None = None
        self._mark = (0, b"")
        # These hold offsets by key. First answers are kept apart from later ones, because the
        # garbage collector would walk a list for each of a million keys again and again.
        self._answers: dict[str, int] = {}
        self._repeats: dict[str, list[int]] = {}
        self._failures: dict[str, int] = {}
        self.timings = Timings()
        # The paths of its requests.
        self.paths: set[str] = set()
        # Where the last line that is indexed starts.
        self._last = -1
        # By plain key, a line of each spelling of a request. Only a request that is not stored as
        # it is spelt needs this, so it is made then.
        self._spellings: dict[bytes, dict[str, int]] | None = None
        # These too are made when they are first needed, which a hit never does.
        self._bodies: Bodies | None = None
        self._shortener: Shortener | None = None
        self._has_stale = False
        self._ignores_stale = False
        # By key, the simulated lines that a recording has left out of the index.
        self._set_aside: dict[str, list[int]] = {}
        # The keys to which the simulator has answered a recording, so that their lines count.
        self._simulated_keys: set[str] = set()
        if Cassette.on_use:
            Cassette.on_use(self.location)
        if path.is_dir():
            raise InputError("this is a folder. Name a cassette file in it.", path)
        if path.exists():
            with self._reading():
                pass

    def catch_up(self) -> None:
        """Take in the lines that another process has added, while none is writing."""
        if not self.location.exists():
            return
        with self._reading() as stream:
            if self._last < 0:
                self._load(stream)
                return
            stream.seek(self._last)
            start = self._last + len(stream.readline())
            for _, offset, exchange in lines.scan(stream, self.path):
                self._index(exchange, start + offset)

    def ignore_stale(self) -> None:
        """Leave stale and simulated lines out of the index, so that a recording asks again."""
        self._ignores_stale = True
        if self._has_stale:
            with self._reading() as stream:
                self._load(stream)

    def admit_simulated(self, key: str) -> None:
        """Index a request's simulated lines after all, as the simulator is what answers it."""
        with self._lock:
            self._simulated_keys.add(key)
            if key in self._set_aside:
                with self._reading() as stream:
                    for offset in self._set_aside.pop(key, ()):
                        self._index_reply(self._read(stream, key, offset), offset)

    def close(self) -> None:
        with self._lock:
            self._closing.close()
            self._stream = None

    def keys(self) -> set[str]:
        return self._answers.keys() | self._failures.keys()

    def count(self, key: str) -> int:
        """Return how many good replies to a request are stored."""
        return 1 + len(self._repeats.get(key, ())) if key in self._answers else 0

    def holds(self, key: str) -> bool:
        return key in self._answers or key in self._failures

    def other_spellings(self, request: Request) -> list[Request]:
        """Return a request in each other spelling that is stored, in the order of the file."""
        if not (request.path in self.paths and has_spellings(request.path)):
            return []
        own = request.key()
        with self._reading() as stream:
            if self._spellings is None:
                self._index_spellings(stream)
            found = (self._spellings or {}).get(plain_key(request), {})
            stored = [self._read(stream, key, at) for key, at in found.items() if key != own]
            others = list(map(self._written_out, stored))
        return [msgspec.structs.replace(request, body=one.as_request().body) for one in others]

    def answer(self, key: str, occurrence: int) -> Exchange:
        """Read one of the good replies to a request. The first has the `occurrence` 0."""
        with self._lock:
            stream = self._stream
            if stream:
                return self._read(stream, key, self._offset(key, occurrence))
            with self._reading() as stream:
                return self._read(stream, key, self._offset(key, occurrence))

    def failure(self, key: str) -> Exchange | None:
        """Read the last stored error or invalid answer to a request, if there is one."""
        if key not in self._failures:
            return None
        with self._reading() as stream:
            return self._read(stream, key, self._failures[key]) if key in self._failures else None

    def setbacks(self, key: str) -> list[Exchange]:
        """Read a request's lines that have a timing and no good answer, and that still replay."""
        if key not in self.timings.setbacks:
            return []
        with self._reading() as stream:
            offsets = self.timings.setbacks.get(key, ())
            return [self._read(stream, key, offset) for offset in offsets]

    def whole(self, exchange: Exchange) -> Exchange:
        """Write out the parts that one of its exchanges repeats of other requests."""
        if exchange.request.whole_v is None:
            return exchange
        try:
            with self._reading():
                return self._written_out(exchange)
        except BrokenReferenceError as error:
            raise InputError(str(error), self.path) from None

    def append(self, exchange: Exchange) -> None:
        """Write an exchange to the end of the file, and index it."""
        with self._lock:
            self._begin_recording()
            if Cassette.on_use:
                Cassette.on_use(self.location, exchange.key)
            shorten = self._shorten if is_shareable(exchange) else None
            offset = lines.append(self.location, exchange, shorten)
            indexed = self._identity
            with self._reading() as stream:
                # Otherwise the file was new, and has just been indexed with this line in it.
                if self._identity is indexed:
                    self._index(exchange, offset)
                    # A failure may be taken back.
                    if not exchange.failed:
                        self._note_mark(stream, offset)

    def retract(self, failure: Exchange) -> bool:
        """Take back a failure that a retry has replaced, unless other lines have followed it.

        Returns whether it was taken back.
        """
        with self._lock:
            offset = self._failures.get(failure.key)
            if offset is None or not lines.retract(self.location, offset, self._as_stored(failure)):
                return False
            del self._failures[failure.key]
            if self._spellings and has_spellings(failure.request.path):
                spelt = self._spellings.get(plain_key(failure.as_request()), {})
                if spelt.get(failure.key) == offset:
                    del spelt[failure.key]
            self._last = -1
            return True

    def check_writable(self) -> None:
        """Fail now, before an answer that could not be kept has been paid for."""
        self._begin_recording()
        lines.check_writable(self.location)

    def exchanges(self) -> Iterator[tuple[int, Exchange]]:
        """Read every exchange whose request is still whole, with its line number."""
        if self.exists:
            for number, exchange, error in lines.read_leniently(self.location):
                if error is None:
                    yield number, exchange

    def _as_stored(self, failure: Exchange) -> Exchange:
        """Give a failure the request of its key's last one, which may have been shortened."""
        stored = self.failure(failure.key) if is_shareable(failure) else None
        if stored is None:
            return failure
        return msgspec.structs.replace(failure, v=stored.v, request=stored.request)

    def _shorten(self, exchange: Exchange) -> Exchange:
        with self._reading() as stream:
            if self._shortener is None:
                shortener = Shortener(self._indexed_bodies())
                for _, earlier in self._whole_exchanges(stream):
                    shortener.shorten(earlier)
                self._shortener = shortener
            return self._shortener.shorten(exchange)

    def _indexed_bodies(self) -> Bodies:
        """Return the index of requests, which can be used only while `_reading`."""
        if self._bodies is None:
            self._bodies = lines.index_bodies(lambda: self._stream or self._open(), self.path)
        return self._bodies

    def _written_out(self, exchange: Exchange) -> Exchange:
        if exchange.request.whole_v is None:
            return exchange
        return self._indexed_bodies().whole(exchange)

    def _whole_exchanges(self, stream: BinaryIO) -> Iterator[tuple[int, Exchange]]:
        """Yield each exchange whose request is still whole, with its offset."""
        stream.seek(0)
        for _, offset, exchange in lines.scan(stream, self.path):
            with suppress(BrokenReferenceError):
                yield offset, self._written_out(exchange)

    def _begin_recording(self) -> None:
        self._is_recording = True
        self.close()

    @contextmanager
    def _reading(self) -> Iterator[BinaryIO]:
        """Give this thread the open file, indexed afresh if it was replaced while closed."""
        with self._lock:
            try:
                yield self._stream or self._open()
            except BaseException:
                self.close()
                raise
            if self._is_recording:
                self.close()

    def _open(self) -> BinaryIO:
        stream = self._closing.enter_context(self.location.open("rb", buffering=1 << 16))
        offset, mark = self._mark
        stream.seek(offset)
        is_same = self._identity and os.path.samestat(self._identity, os.fstat(stream.fileno()))
        # A file system gives a deleted file's number to a new one, so the content must agree too.
        if not (is_same and stream.read(len(mark)) == mark):
            self._load(stream)
        self._stream = stream
        return stream

    def _load(self, stream: BinaryIO, left_out: Container[int] = ()) -> None:
        """Index the file, but for the lines at some offsets."""
        self._answers = {}
        self._repeats = {}
        self._failures = {}
        self._set_aside = {}
        self.timings = Timings()
        self._spellings = self._bodies = self._shortener = None
        self._identity = None
        self._last = -1
        stream.seek(0)
        stale = StaleLines()
        for _, offset, exchange in lines.scan(stream, self.path):
            if offset not in left_out:
                self._index(exchange, offset)
                if exchange.stale or stale.found or exchange.simulated:
                    stale.add(offset, exchange)
        if stale.replaced:
            self._load(stream, stale.replaced)
            return
        self._has_stale = stale.found and not self._ignores_stale
        self._note_mark(stream, self._last)
        self._identity = os.fstat(stream.fileno())
        self.exists = True

    def _note_mark(self, stream: BinaryIO, offset: int) -> None:
        """Remember how the line at this offset starts. An empty file, at -1, has no mark."""
        self._mark = (0, b"")
        if offset >= 0:
            stream.seek(offset)
            self._mark = (offset, stream.readline(_MARK_BYTES))

    def _offset(self, key: str, occurrence: int) -> int:
        try:
            return self._repeats[key][occurrence - 1] if occurrence else self._answers[key]
        except LookupError:
            raise self._rewritten() from None

    def _index(self, exchange: Exchange, offset: int) -> None:
        self.paths.add(exchange.request.path)
        self._last = offset
        if self._spellings is not None:
            with suppress(BrokenReferenceError):
                _add_spelling(self._spellings, self._written_out(exchange), offset)
        if self._bodies:
            self._bodies.add(offset, exchange)
        if self._ignores_stale:
            if exchange.stale:
                return
            if exchange.simulated and exchange.key not in self._simulated_keys:
                self._set_aside.setdefault(exchange.key, []).append(offset)
                return
        self._index_reply(exchange, offset)

    def _index_reply(self, exchange: Exchange, offset: int) -> None:
        if exchange.timing or self.timings.setbacks:
            self.timings.add(offset, exchange)
        if exchange.failed:
            self._failures[exchange.key] = offset
        elif self._answers.setdefault(exchange.key, offset) != offset:
            self._repeats.setdefault(exchange.key, []).append(offset)

    def _index_spellings(self, stream: BinaryIO) -> None:
        spellings: dict[bytes, dict[str, int]] = {}
        for offset, exchange in self._whole_exchanges(stream):
            _add_spelling(spellings, exchange, offset)
        self._spellings = spellings

    def _read(self, stream: BinaryIO, key: str, offset: int) -> Exchange:
        stream.seek(offset)
        try:
            exchange = lines.decode_exchange(stream.readline())
        except (msgspec.MsgspecError, UnicodeDecodeError):
            exchange = None
        if exchange is None or exchange.key != key:
            raise self._rewritten()
        if Cassette.on_use:
            Cassette.on_use(self.location, key)
        return exchange

    def _rewritten(self) -> InputError:
        return InputError("the cassette was rewritten while in use. Run this again.", self.path)


def _add_spelling(spellings: dict[bytes, dict[str, int]], exchange: Exchange, offset: int) -> None:
    if has_spellings(exchange.request.path):
        spellings.setdefault(plain_key(exchange.as_request()), {}).setdefault(exchange.key, offset)
