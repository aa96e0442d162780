"""Reading a cassette file line by line, and appending to it safely."""

import codecs
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import MAX_LINE_BYTES, numbered_lines, reading
from jevsim.core.locks import locked
from jevsim.record.cassette.exchange import VERSION, Exchange, StoredRequest
from jevsim.record.cassette.references import Bodies, BrokenReferenceError

decode_exchange = msgspec.json.Decoder(Exchange).decode
_UNREADABLE = (msgspec.MsgspecError, UnicodeDecodeError, RecursionError)
_LINE_START = b'{"v":'
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_DISK_BLOCK_BYTES = 4096


def scan(
    stream: BinaryIO, path: Path, torn: set[int] | None = None
) -> Iterator[tuple[int, int, Exchange]]:
    """Yield each exchange as it is stored, with its line number and offset.

    A torn line is one that a killed writer left unfinished. It is passed over if it is the last. If
    a `torn` set is given, torn lines anywhere are passed over, and their numbers added to it.
    """
    end = 0
    for number, line in numbered_lines(stream, path):
        end += len(line)
        content = line.removeprefix(codecs.BOM_UTF8)
        try:
            exchange = decode_exchange(content)
        except _UNREADABLE as error:
            if not content.strip():
                continue
            if cause := why_not_lines(content, stream):
                raise InputError(cause, path, number) from None
            is_tail = not content.endswith(b"\n") and _is_torn(content)
            if torn is not None and (is_tail or _stops_short(content)):
                torn.add(number)
                continue
            if is_tail:
                return
            raise InputError(_why_unreadable(content, error), path, number) from None
        if not 1 <= exchange.v <= VERSION:
            raise InputError(_newer(exchange.v), path, number)
        yield number, end - len(content), exchange


def read_exchanges(path: Path, torn: set[int] | None = None) -> Iterator[tuple[int, Exchange]]:
    """Yield each whole exchange of a cassette with its line number. `torn` is as for `scan`."""
    for number, exchange, error in read_leniently(path, torn):
        if error:
            raise error
        yield number, exchange


def read_stored(path: Path, torn: set[int] | None = None) -> Iterator[tuple[int, Exchange]]:
    """Do what `read_exchanges` does, for a reader that has no use for the requests' bodies."""
    with reading(path) as stream:
        for number, _, exchange in scan(stream, path, torn):
            yield number, exchange


def read_leniently(
    path: Path, torn: set[int] | None = None
) -> Iterator[tuple[int, Exchange, InputError | None]]:
    """Do what `read_exchanges` does, but yield one that has lost a part along with its error."""
    with reading(path) as file:
        stream = file if file.seekable() else BytesIO(file.read())
        bodies = None
        for number, offset, exchange in scan(stream, path, torn):
            if bodies is None and exchange.request.whole_v is None:
                yield number, exchange, None
                continue
            bodies = bodies or index_bodies(lambda: stream, path)
            # A recording may have added it since that index was made.
            bodies.add(offset, exchange)
            try:
                yield number, bodies.whole(exchange), None
            except BrokenReferenceError as error:
                yield number, exchange, InputError(str(error), path, number)


def index_bodies(opened: Callable[[], BinaryIO], path: Path) -> Bodies:
    """Find the requests that a file's lines may refer to. `opened` gives the open file.

    This and the result leave the file's position as it is. Damage is left for `scan` to report.
    """

    def read(offset: int) -> StoredRequest:
        with _position_kept(opened()) as stream:
            stream.seek(offset)
            return decode_exchange(stream.readline().removeprefix(codecs.BOM_UTF8)).request

    bodies = Bodies(read)
    with _position_kept(opened()) as stream:
        offset = stream.seek(0)
        for _, line in numbered_lines(stream, path):
            with suppress(*_UNREADABLE):
                bodies.add(offset, decode_exchange(line.removeprefix(codecs.BOM_UTF8)))
            offset += len(line)
    return bodies


@contextmanager
def _position_kept(stream: BinaryIO) -> Iterator[BinaryIO]:
    position = stream.tell()
    try:
        yield stream
    finally:
        stream.seek(position)


def append(
    path: Path, exchange: Exchange, shorten: Callable[[Exchange], Exchange] | None = None
) -> int:
    """Put an exchange on disk, whole or not at all. Returns its offset.

    `shorten` is called under the lock, so that no rewrite can drop a line that it refers to.
    """
    line = msgspec.json.encode(exchange) + b"\n"
    if len(line) > MAX_LINE_BYTES:
        raise InputError("an exchange is over the limit of 64 MiB. Send less at once.", path)
    with _appending(path) as stream:
        offset = _mend_tail(stream)
        if shorten:
            line = msgspec.json.encode(shorten(exchange)) + b"\n"
        try:
            written = 0
            while written < len(line):
                written += stream.write(line[written:])
            os.fsync(stream.fileno())
        except OSError as error:
            stream.truncate(offset)
            error.filename = str(path)
            raise
        return offset


def retract(path: Path, offset: int, exchange: Exchange) -> bool:
    """Take back a line, given as it is stored at this offset, if it is still the last."""
    line = msgspec.json.encode(exchange) + b"\n"
    with _appending(path) as stream:
        stream.seek(offset)
        is_last = stream.read(len(line) + 1) == line
        if is_last:
            stream.truncate(offset)
        return is_last


def check_writable(path: Path) -> None:
    """Create a cassette if need be, and raise `OSError` if it is read-only or its disk is full."""
    # A full disk still has room for an empty file.
    with _appending(path), tempfile.TemporaryFile(dir=path.resolve().parent) as probe:
        probe.write(bytes(_DISK_BLOCK_BYTES))


@contextmanager
def _appending(path: Path) -> Iterator[BinaryIO]:
    with locked(path), path.open("a+b", buffering=0) as stream:
        yield stream


def _mend_tail(stream: BinaryIO) -> int:
    """Drop what a killed writer left of its last line, and return where the next one starts."""
    size = stream.seek(0, os.SEEK_END)
    start = _last_line_start(stream, size)
    if start == size:
        return size
    stream.seek(start)
    if _is_torn(stream.read()):
        return stream.truncate(start)
    return size + stream.write(b"\n")


def _last_line_start(stream: BinaryIO, end: int) -> int:
    step = 1
    while end > 0:
        start = stream.seek(max(0, end - step))
        if (found := stream.read(end - start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
        step = 1 << 16
    return 0


def _is_torn(tail: bytes) -> bool:
    """Tell whether this is the beginning of one of our lines, and not someone's other file."""
    # After a power cut, the unwritten end of a file reads as zeros.
    start = tail.rstrip(b"\0")[: len(_LINE_START)]
    if not _LINE_START.startswith(start):
        return False
    try:
        msgspec.json.decode(tail, type=msgspec.Raw)
    except _UNREADABLE as error:
        # Whole exchanges that have lost their line ends are damage to report, never to drop.
        return "trailing characters" not in str(error) or tail.endswith(b"\0")
    return False


def _stops_short(line: bytes) -> bool:
    """Tell whether a line is torn and has been given a line end since, as a merge does.

    One that an edit has broken may still be mended, so it does not count.
    """
    start = line.rstrip(b"\r\n").rstrip(b"\0")
    if not _LINE_START.startswith(start[: len(_LINE_START)]):
        return False
    # The parser calls a number that stops at its point or exponent invalid, and not truncated.
    for ending in (b"", b"0"):
        try:
            msgspec.json.decode(start + ending, type=msgspec.Raw)
        except _UNREADABLE as error:
            if "truncated" in str(error):
                return True
    return False


class _Versioned(msgspec.Struct):
    v: int


def why_not_lines(line: bytes, rest: BinaryIO) -> str | None:
    """Explain an unreadable line by what has happened to its whole file, if anything has.

    `rest` is the file from the next line on, and is left there.
    """
    if line.startswith(LFS_POINTER):
        return (
            "this is a Git LFS pointer, and the cassette itself was not downloaded. Run `git lfs "
            "pull`; in GitHub Actions, give actions/checkout `lfs: true`."
        )
    if line.replace(b" ", b"", 2).startswith(b"[" + _LINE_START):
        return (
            "this is a JSON array, but a cassette has each exchange on a line of its own. Undo "
            "what changed it, or split it into a new file with `jq -c '.[]' FILE`."
        )
    if line.strip() not in (b"{", b"["):
        return None
    following = rest.read(1)
    rest.seek(-len(following), os.SEEK_CUR)
    if following not in (b" ", b"\t", b'"'):
        return None
    return (
        "the JSON is pretty-printed, but a cassette has each exchange on one line. If an editor or "
        "a formatter did that, undo it, or join the lines into a new file with `jq -c . FILE`. If "
        "the file is another tool's, use `jevsim cassette import`."
    )


def _why_unreadable(line: bytes, error: Exception) -> str:
    """Say why a line is no exchange, and what to do about it."""
    if line.startswith((b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")):
        return "a merge-conflict marker. Delete the markers and keep the lines of both sides."
    if _stops_short(line):
        return "the line is torn, as by a killed recording. `jevsim cassette prune` drops it."
    try:
        if (version := msgspec.json.decode(line, type=_Versioned).v) > VERSION:
            return _newer(version)
    except _UNREADABLE:
        pass
    return (
        f"not a jevsim exchange ({error}). If the line is damaged, delete it and record again; "
        "if the file is another tool's, use `jevsim cassette import`."
    )


def _newer(version: int) -> str:
    return f"the line has format version {version}, and this reads up to {VERSION}. Upgrade jevsim."
