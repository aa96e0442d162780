"""Reading records from JSON Lines, a JSON array or a list, and telling these from a table."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document, reading
from jevsim.core.json_records import file_records, first_character
from jevsim.core.text import clip
from jevsim.evals.cases.given_rows import GivenRows, Source
from jevsim.evals.cases.reprs import repr_as_json

T = TypeVar("T")

_PRINTED = re.compile(r"[\[{\s]+(?:'|np\.)")
_SPREAD_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[ \t]*\r?\n")


def is_table(path: Source) -> bool:
    """Tell whether this is a CSV file, a workbook or a frame, and not JSON records."""
    if isinstance(path, GivenRows):
        return path.columns is not None
    return first_character(path) not in b"{["


def parse_cell(cell: str, path: Source, line: int) -> Any:
    """Parse a cell that holds JSON, or a list or dict as Python prints it.

    A frame's cell counts as one line, so that an error in it is not blamed on a later row.
    """
    text = cell if isinstance(path, Path) else cell.replace("\n", "\t")
    try:
        return parse_json(text.encode(), path, line)
    except InputError as error:
        if (printed := repr_as_json(cell)) is not None:
            with suppress(InputError):
                return parse_json(printed.encode(), path, line)
        if not _PRINTED.match(cell):
            raise
        raise InputError(
            f"{clip(cell)!r} is no whole list of plain values. Save the table as JSON, with "
            '`to_json(path, orient="records")`.',
            path,
            line,
        ) from error


def json_records(path: Source) -> Iterator[tuple[int, bytes]]:
    """Yield the undecoded records of JSON Lines or a JSON array, each with its line number."""
    if isinstance(path, GivenRows):
        return enumerate(path.rows, 1)
    return file_records(path)


def json_documents(path: Path) -> Iterator[tuple[int, bytes]]:
    """Read as `json_records` does, but also accept one object that is spread over many lines."""
    if path.is_file():
        with reading(path) as stream:
            if _SPREAD_OBJECT.match(stream.read(1024)):
                return iter([(1, read_document(path))])
    return json_records(path)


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
