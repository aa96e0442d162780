"""Reading users' files as UTF-8, and replacing ours atomically."""

import codecs
import os
import secrets
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from jevsim.core.errors import InputError, Origin
from jevsim.core.secrets import Scrubber

MAX_LINE_BYTES = 64 << 20
MAX_DOCUMENT_BYTES = 2 << 30
NOT_UTF8 = "the file is not UTF-8 text. Save it as UTF-8 (in a spreadsheet: 'CSV UTF-8')."
FENCED = "a Markdown fence. Delete both fences, and any text outside them."


@contextmanager
def reading(path: Path) -> Iterator[BinaryIO]:
    """Open a user's file as bytes. One that can't be opened is an `InputError`."""
    try:
        stream = path.open("rb", buffering=1 << 16)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.", path) from None
    with stream:
        yield stream


def read_document(path: Path) -> bytes:
    """Read a whole file, without its byte order mark."""
    with reading(path) as stream:
        if os.fstat(stream.fileno()).st_size > MAX_DOCUMENT_BYTES:
            raise InputError("the file is over the limit of 2 GiB. Split it.", path)
        return stream.read().removeprefix(codecs.BOM_UTF8)


def decode_text(data: bytes, path: Origin, first_line: int = 1) -> str:
    """Decode UTF-8, or raise an error that names the line and says how to save the file."""
    if data.startswith(b"\x1f\x8b"):
        raise InputError("the file is compressed. Unpack it with gunzip.", path)
    try:
        text = data.decode("utf-8")
    except UnicodeDecodeError as error:
        raise InputError(NOT_UTF8, path, first_line + data.count(b"\n", 0, error.start)) from None
    if (at := text.find("\0")) >= 0:
        raise InputError(
            "the line holds a NUL byte. Delete it or, if the file is UTF-16, save it as UTF-8.",
            path,
            first_line + text.count("\n", 0, at),
        )
    return text


def numbered_lines(stream: BinaryIO, path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield each line with its number and its line end. One over the limit is an error."""
    number = 0
    while line := stream.readline(MAX_LINE_BYTES + 1):
        number += 1
        if len(line) > MAX_LINE_BYTES:
            raise InputError(
                "the line is over the limit of 64 MiB. Write one record a line.", path, number
            )
        yield number, line


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a stream whose content becomes `path` only if the block ends without an error."""
    target = path.resolve() if path.is_symlink() else path
    if path.exists() and not path.is_file():
        # A device or pipe, such as /dev/stdout, is written to and never replaced.
        with path.open("wb") as stream:
            yield stream
        return
    draft = target.with_name(f"{_draft_prefix(target)}{secrets.token_hex(6)}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb", buffering=1 << 16) as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        move(draft, target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        if os.path.lexists(draft):
            draft.unlink()


def remove_drafts(path: Path) -> None:
    """Delete what `replacing` left of a file when it was killed. Hold the file's lock meanwhile."""
    target = path.resolve() if path.is_symlink() else path
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.tmp"):
        with suppress(OSError):
            draft.unlink()


def _draft_prefix(target: Path) -> str:
    # The file's own name might be too long to add to.
    return f".jevsim-{zlib.crc32(os.fsencode(target.name)):08x}"


def move(source: Path, target: Path) -> None:
    """Put a file in another's place, in one step.

    Windows refuses while a program has either one open, so a brief reader is waited for.
    """
    for pause_s in (0.01, 0.05, 0.2, 0.5):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause_s)
    source.replace(target)


def write_json(path: Path, value: object) -> None:
    """Replace a file with indented JSON, without the environment's keys."""
    with replacing(path) as stream:
        stream.write(msgspec.json.format(Scrubber().encode(value)) + b"\n")


def write_lines(path: Path, records: Iterable[object]) -> None:
    """Replace a file with JSON lines, without the environment's keys."""
    scrubber = Scrubber()
    with replacing(path) as stream:
        stream.writelines(scrubber.encode(record) + b"\n" for record in records)


def refuse_overwrite(output: Path | None, *inputs: Path | None) -> None:
    """Stop before a result replaces one of the files that it is made from."""
    if output and any(path and path.resolve() == output.resolve() for path in inputs):
        raise InputError("this command also uses that file. Write to another path.", output)
