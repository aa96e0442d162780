"""Reading the records of a user's JSON Lines file or JSON array."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from jevsim.core.documents import syntax_error
from jevsim.core.errors import InputError
from jevsim.core.files import numbered_lines, read_document, reading

_START = re.compile(rb"\A(?:\s|(?://|#)[^\n]*\n)*+(.?)", re.DOTALL)


def first_character(path: Path) -> bytes:
    """Return a file's first character, after any spaces and comments.

    It is `{` for JSON Lines, `[` for a JSON array, and nothing for an empty file. Anything else
    starts a table.
    """
    if path.exists() and not path.is_file() and not path.is_dir():
        raise InputError("this input is read more than once. Save it to a file first.", path)
    with reading(path) as stream:
        found = _START.match(stream.read(1 << 16).removeprefix(codecs.BOM_UTF8))
    return found[1] if found else b""


def file_records(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the undecoded records of JSON Lines or a JSON array, each with its line number."""
    if first_character(path) == b"[":
        yield from _array_items(path)
        return
    with reading(path) as stream:
        for number, line in numbered_lines(stream, path):
            if not line.startswith(b"{"):
                # Files that were joined together have a byte order mark on later lines too.
                line = line.removeprefix(codecs.BOM_UTF8).strip()
                if not line or line.startswith((b"//", b"#")):
                    continue
            if len(line) < 4 and line.strip() == b"{":
                raise InputError(
                    "a record is spread over several lines. Write one a line, or put them all "
                    "in a JSON array.",
                    path,
                    number,
                )
            yield number, line


def _array_items(path: Path) -> Iterator[tuple[int, bytes]]:
    data = read_document(path)
    try:
        items = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (msgspec.MsgspecError, RecursionError) as error:
        raise syntax_error(error, data, path) from None
    line = 1
    # Line breaks are counted up to `counted`, and the next item is looked for from `end`.
    counted = 0
    end = data.index(b"[") + 1
    for item in map(bytes, items):
        start = data.index(item, end)
        line += data.count(b"\n", counted, start)
        counted = start
        end = start + len(item)
        yield line, item
