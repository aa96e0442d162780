"""The one reader of tables: CSV with any separator, workbooks and data frames.

`read_table` serves cases, labels and the importers. The labelling queue edits its file in place,
and finds its rows with the same `find_csv_header`, `csv_rows` and `find_sheet`.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import FENCED, MAX_LINE_BYTES, decode_text, read_document
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.columns import Header
from jevsim.evals.cases.given_rows import GivenRows, Source
from jevsim.evals.cases.rows import Row
from jevsim.evals.cases.workbooks import Rows, is_workbook, open_sheets

IsHeader = Callable[[set[str]], bool]
"""Tells whether a row, given as its folded cells, is the header that the caller wants."""
Remedy = Callable[[Path, list[str]], str]
"""Says what to do about a table that has these columns instead of the wanted ones."""

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 30
_HEADER_SEARCH_CHARACTERS = 1 << 16
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)\w*\s*$", re.MULTILINE)
_JSON = re.compile(r'^\[?\{[ \t]*"', re.MULTILINE)


class CsvHeader(NamedTuple):
    """Where a CSV file's header is, and the separator with which it was found."""

    line: int
    separator: str


class NoHeaderError(InputError):
    """A table without the wanted columns. `header` has those that it seems to have instead."""

    def __init__(self, message: str, header: Header) -> None:
        super().__init__(message, header.source, header.line)
        self.header = header


@contextmanager
def naming_missing(mapped: Collection[str]) -> Iterator[None]:
    """Where a table has some of the `mapped` columns, blame only those that it lacks."""
    try:
        yield
    except NoHeaderError as error:
        header = error.header
        wanted = dict.fromkeys(mapped)
        missing = [title for title in wanted if fold(title) not in header.names]
        if len(missing) in (0, len(wanted)):
            raise
        taken = set(map(fold, wanted))
        free = [title for title in header.titles if fold(title) not in taken]
        remedy = suggest(missing[0], free) if free else "Correct the --map."
        named = " or ".join(repr(clip(title)) for title in missing)
        message = f"no column is named {named}. {remedy}"
        raise InputError(message, header.source, header.line) from None


def _rename_columns(path: Path, columns: list[str]) -> str:
    return "Rename them, or add a header."


def read_table(
    source: Source,
    is_header: IsHeader,
    expected: str,
    remedy: Remedy = _rename_columns,
    sheet: str | None = None,
) -> Iterator[Row]:
    """Read the rows below a table's header, leaving out the empty ones.

    The header is the first row that satisfies `is_header`, which also settles the separator, or
    the workbook's sheet. Rows above it are a title. `expected` names the wanted columns, for the
    message if there is no header.
    """
    if isinstance(source, GivenRows):
        return _read_frame(source, is_header, expected)
    if is_workbook(source):
        return _read_workbook(source, is_header, expected, remedy, sheet)
    return _read_csv(source, is_header, expected, remedy)


def _read_frame(frame: GivenRows, is_header: IsHeader, expected: str) -> Iterator[Row]:
    header = Header(frame.columns or [], frame, None)
    if frame.rows and not is_header(header.names):
        found = clip(", ".join(header.titles), 200)
        message = f"it needs the columns {expected}, and has {found}. Rename them."
        raise NoHeaderError(message, header)
    for number, raw in enumerate(frame.rows, 1):
        if cells := msgspec.json.decode(raw):
            yield Row(cells, header, number)


def _read_workbook(
    path: Path, is_header: IsHeader, expected: str, remedy: Remedy, sheet: str | None
) -> Iterator[Row]:
    with open_sheets(path) as sheets:
        if sheet is not None and sheet not in sheets:
            raise InputError(f"no sheet is named {sheet!r}. {suggest(sheet, sheets)}", path)
        tops = {name: _top(rows()) for name, rows in sheets.items() if sheet in (None, name)}
        found = find_sheet(tops, is_header, expected, path)
        if found is None:
            raise _no_header(list(tops.values()), expected, remedy, path)
        name, line = found
        yield from _rows_below(sheets[name](), line, None, path)


def find_sheet(
    sheets: Mapping[str, Iterable[tuple[int, list[str]]]],
    is_header: IsHeader,
    expected: str,
    path: Path,
) -> tuple[str, int] | None:
    """Return the name of the one sheet that has the header, and the header's row, if any has."""
    lines = {name: _header_line(rows, is_header) for name, rows in sheets.items()}
    fitting = [(name, line) for name, line in lines.items() if line is not None]
    if len(fitting) > 1:
        raise InputError(
            f"the sheets {fitting[0][0]!r} and {fitting[1][0]!r} both have {expected}. Hide all "
            "but one, or convert one with `jevsim dataset sheet --sheet NAME`.",
            path,
        )
    return fitting[0] if fitting else None


def _read_csv(path: Path, is_header: IsHeader, expected: str, remedy: Remedy) -> Iterator[Row]:
    text = decode_text(read_document(path), path)
    header = find_csv_header(text, is_header, path)
    if header is None:
        _refuse_pasted_text(text[:_HEADER_SEARCH_CHARACTERS], path)
        tops = [_csv_top(text, separator, path) for separator in _SEPARATORS]
        raise _no_header(tops, expected, remedy, path)
    return _rows_below(csv_rows(text, header, path), header.line, header.separator, path)


def find_csv_header(text: str, is_header: IsHeader, path: Path) -> CsvHeader | None:
    """Try each separator on the first rows of a CSV file, until one of them gives the header."""
    for separator in _SEPARATORS:
        line = _header_line(_csv_top(text, separator, path), is_header)
        if line is not None:
            return CsvHeader(line, separator)
    return None


def csv_rows(text: str, header: CsvHeader, path: Path) -> Rows:
    """Parse a CSV file from its header on. The title above it may have stray quotes."""
    return _parse_csv(text, header.separator, path, strict=True, first_line=header.line)


def _csv_top(text: str, separator: str, path: Path) -> list[tuple[int, list[str]]]:
    return _top(_parse_csv(text[:_HEADER_SEARCH_CHARACTERS], separator, path, strict=False))


def _refuse_pasted_text(opening: str, path: Path) -> None:
    """Name the cause if the file is no table, but a Markdown block or JSON below some prose."""
    # After the first quote, either may be part of a cell.
    preamble = opening.partition('"')[0] + '"'
    causes = {_FENCE: FENCED, _JSON: "JSON starts here. Delete the text above it."}
    for pattern, cause in causes.items():
        if found := pattern.search(preamble):
            raise InputError(cause, path, 1 + opening.count("\n", 0, found.start()))


def _parse_csv(text: str, separator: str, path: Path, *, strict: bool, first_line: int = 1) -> Rows:
    csv.field_size_limit(MAX_LINE_BYTES)
    lines = islice(io.StringIO(text, newline=""), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        cause = f"not valid CSV ({error}). Check the quotes."
        if "field limit" in str(error):
            cause = "a cell is over the limit of 64 MiB. Shorten it, or close its quote."
        raise InputError(cause, path, line) from None


def _top(rows: Rows) -> list[tuple[int, list[str]]]:
    return list(islice(rows, _HEADER_SEARCH_ROWS))


def _header_line(rows: Iterable[tuple[int, list[str]]], is_header: IsHeader) -> int | None:
    for line, row in islice(rows, _HEADER_SEARCH_ROWS):
        if is_header({fold(name[:200]) for name in row}):
            return line
    return None


def _rows_below(rows: Rows, start: int, separator: str | None, path: Path) -> Iterator[Row]:
    """Yield the rows below the header on line `start`. A workbook has no `separator`."""
    titles = [name.strip() for name in next(row for line, row in rows if line == start)]
    _refuse_repeated_columns(titles, path, start)
    header = Header(titles, path, start)
    # The line of a Markdown fence, which may close the table but not interrupt it.
    fence = 0
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        # Files that were joined together repeat their header.
        if not any(cells) or cells == titles:
            continue
        if fence:
            raise InputError(FENCED, path, fence)
        if len(cells) == 1 and _FENCE.fullmatch(cells[0]):
            fence = line
        elif separator and any(cells[len(titles) :]):
            raise InputError(
                f"the row has more cells than the header. Quote text that holds {separator!r}.",
                path,
                line,
            )
        elif filled := {k: v for k, v in zip(titles, cells, strict=False) if k and v}:
            yield Row(filled, header, line)


def _no_header(
    tops: Sequence[list[tuple[int, list[str]]]], expected: str, remedy: Remedy, path: Path
) -> InputError:
    """Make the error for a table without the wanted header, listing the columns that it has.

    `tops` are the first rows by each separator, or of each sheet. The most regular one is shown.
    """

    def regularity(top: list[tuple[int, list[str]]]) -> tuple[int, int]:
        widths = Counter(len(row) for _, row in top if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, len(top) > 0))

    top = max(tops, key=regularity, default=[])
    filled = [(line, [clip(cell, 200) for cell in row if cell.strip()]) for line, row in top]
    widest = max((len(cells) for _, cells in filled), default=0)
    if not widest:
        return InputError("the file is empty.", path)
    # A title fills fewer cells than the header does.
    line, columns = next((line, cells) for line, cells in filled if 2 * len(cells) > widest)
    listed = clip(", ".join(map(repr, columns)), 600)
    return NoHeaderError(
        f"no header row with {expected}. Its columns are {listed}. {remedy(path, columns)}",
        Header(columns, path, line),
    )


def _refuse_repeated_columns(header: Sequence[str], path: Path, line: int) -> None:
    seen = set()
    for name in filter(None, header):
        if name.lower() in seen:
            raise InputError(f"two columns are named {clip(name)!r}. Rename one.", path, line)
        seen.add(name.lower())
