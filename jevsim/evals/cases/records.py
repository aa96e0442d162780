"""Reading records from JSON Lines, a JSON array or a list, and telling these from a table."""

import codecs
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from jevsim.core.documents import fit, parse_json, syntax_error
from jevsim.core.errors import InputError
from jevsim.core.files import numbered_lines, read_document, reading
from jevsim.evals.cases.given_rows import GivenRows, Source

T = TypeVar("T")

_START = re.compile(rb"\A(?:\s|(?://|#)[^\n]*\n)*+(.?)", re.DOTALL)
_SPREAD_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[ \t]*\r?\n")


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


def is_table(path: Source) -> bool:
    """Tell whether this is a CSV file, a workbook or a frame, and not JSON records."""
    if isinstance(path, GivenRows):
        return path.columns is not None
    return first_character(path) not in b"{["


def parse_cell(cell: str, path: Source, line: int) -> Any:
    """Parse a cell that holds JSON.

    A frame's cell counts as one line, so that an error in it is not blamed on a later row.
    """
    text = cell if isinstance(path, Path) else cell.replace("\n", "\t")
    return parse_json(text.encode(), path, line)


def json_records(path: Source) -> Iterator[tuple[int, bytes]]:
    """Yield the undecoded records of JSON Lines or a JSON array, each with its line number."""
    if isinstance(path, GivenRows):
        yield from enumerate(path.rows, 1)
        return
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


def json_documents(path: Path) -> Iterator[tuple[int, bytes]]:
    """Read as `json_records` does, but also accept one object that is spread over many lines."""
    if path.is_file():
        with reading(path) as stream:
            if _SPREAD_OBJECT.match(stream.read(1024)):
                return iter([(1, read_document(path))])
    return json_records(path)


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


def parse_object(raw: bytes, path: Source, line: int) -> dict[str, Any]:
    value = parse_json(raw, path, line)
    if not isinstance(value, dict):
        raise InputError("each record must be a JSON object, in curly brackets.", path, line)
    return value


def read_records(
    path: Source, cls: type[T], prepare: Callable[[dict[str, Any]], Any] | None = None
) -> Iterator[tuple[int, T]]:
    """Yield each JSON record as `cls`, with its line number. `prepare` may reshape it first."""
    for line, raw in json_records(path):
        value = parse_object(raw, path, line)
        yield line, fit(prepare(value) if prepare else value, cls, raw, path, line)
