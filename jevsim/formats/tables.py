"""Reading tables as spreadsheets save them."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from jevsim.errors import InputError
from jevsim.formats.files import MAX_LINE_BYTES, decode_text, read_document
from jevsim.formats.spelling import fold
from jevsim.text import clip

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 30


def read_table(
    path: Path, is_header: Callable[[set[str]], bool], expected: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its non-empty cells, stripped, by column name.

    The header is the first row whose folded names satisfy `is_header`, which also settles the
    separator; rows above it are a title. `expected` names the columns for the error message.
    """
    text = decode_text(read_document(path), path)
    csv.field_size_limit(MAX_LINE_BYTES)
    separator, skipped = _find_header(text, is_header, expected, path)
    rows = _rows(text, separator, strict=True)
    line = 1
    try:
        header = [name.strip() for name in next(islice(rows, skipped, None))[1]]
        _refuse_repeated_columns(header, path, skipped + 1)
        line = skipped + 2
        for last_line, row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise InputError(
                    f"the row has more cells than the header. Quote text that holds {separator!r}.",
                    path,
                    line,
                )
            if any(cells) and cells != header:
                yield line, {k: v for k, v in zip(header, cells, strict=False) if k and v}
            line = last_line + 1
    except csv.Error as error:
        raise InputError(f"not valid CSV ({error}). Check the quotes.", path, line) from None


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def _find_header(
    text: str, is_header: Callable[[set[str]], bool], expected: str, path: Path
) -> tuple[str, int]:
    for separator in _SEPARATORS:
        rows = _rows(text[: 1 << 16], separator, strict=False)
        for index, (_, row) in enumerate(islice(rows, _HEADER_SEARCH_ROWS)):
            if is_header({fold(name[:200]) for name in row}):
                return separator, index
    if not text.strip():
        raise InputError("the file is empty.", path)
    first = clip(text.lstrip()[:400].splitlines()[0])
    raise InputError(f"no header row with {expected}; the file starts {first!r}. Add one.", path, 1)


def _refuse_repeated_columns(header: Sequence[str], path: Path, line: int) -> None:
    seen = set()
    for name in filter(None, header):
        if name.lower() in seen:
            raise InputError(f"two columns are named {clip(name)!r}. Rename one.", path, line)
        seen.add(name.lower())
