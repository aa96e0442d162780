"""Reading tables as spreadsheets save them: as CSV with any separator, or as a workbook."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.files import FENCED, MAX_LINE_BYTES, decode_text, read_document
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.workbooks import Rows, is_workbook, open_sheets

IsHeader = Callable[[set[str]], bool]
Remedy = Callable[[Path, list[str]], str]
"""What to do about a table that has these columns instead of the wanted ones."""

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_ROWS = 30
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)\w*\s*$", re.MULTILINE)
_JSON = re.compile(r'^\[?\{[ \t]*"', re.MULTILINE)


def rename_columns(path: Path, columns: list[str]) -> str:
    return "Rename them, or add a header."


def read_table(
    path: Path,
    is_header: IsHeader,
    expected: str,
    remedy: Remedy = rename_columns,
    sheet: str | None = None,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number and its non-empty cells, stripped, by column name.

    The header is the first row whose folded names satisfy `is_header`, which also settles the
    separator, or the workbook's sheet; rows above it are a title. `expected` names the columns
    for the error message.
    """
    if is_workbook(path):
        with open_sheets(path) as sheets:
            if sheet is not None and sheet not in sheets:
                raise InputError(f"no sheet is named {sheet!r}. {suggest(sheet, sheets)}", path)
            tops = {name: _top(rows()) for name, rows in sheets.items() if sheet in (None, name)}
            fitting = [name for name, top in tops.items() if _header_line(top, is_header)]
            if not fitting:
                raise _no_header(list(tops.values()), expected, remedy, path)
            if len(fitting) > 1:
                raise InputError(
                    f"the sheets {fitting[0]!r} and {fitting[1]!r} both have {expected}. Hide all "
                    "but one, or convert one with `jevsim dataset sheet --sheet NAME`.",
                    path,
                )
            start = _header_line(tops[fitting[0]], is_header)
            yield from _records(sheets[fitting[0]](), start, None, path)
        return
    text = decode_text(read_document(path), path)
    csv.field_size_limit(MAX_LINE_BYTES)
    opening, tops = text[: 1 << 16], {}
    for separator in _SEPARATORS:
        tops[separator] = _top(_csv_rows(opening, separator, path, strict=False))
        if start := _header_line(tops[separator], is_header):
            # A title may have stray quotes.
            rows = _csv_rows(text, separator, path, strict=True, first_line=start)
            yield from _records(rows, start, separator, path)
            return
    # Further down, either may be part of a cell.
    preamble = opening.partition('"')[0] + '"'
    if found := _FENCE.search(preamble) or _JSON.search(preamble):
        cause = FENCED if found.re is _FENCE else "JSON starts here. Delete the text above it."
        raise InputError(cause, path, 1 + opening.count("\n", 0, found.start()))
    raise _no_header(list(tops.values()), expected, remedy, path)


def _csv_rows(text: str, separator: str, path: Path, *, strict: bool, first_line: int = 1) -> Rows:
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


def _header_line(top: Iterable[tuple[int, list[str]]], is_header: IsHeader) -> int:
    """0 if there is no header."""
    return next((line for line, row in top if is_header({fold(name[:200]) for name in row})), 0)


def _records(
    rows: Rows, start: int, separator: str | None, path: Path
) -> Iterator[tuple[int, dict[str, str]]]:
    header = [name.strip() for name in next(row for line, row in rows if line == start)]
    _refuse_repeated_columns(header, path, start)
    fence = 0
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells == header:
            continue
        if fence:
            raise InputError(FENCED, path, fence)
        if len(cells) == 1 and _FENCE.fullmatch(cells[0]):
            fence = line
        elif separator and any(cells[len(header) :]):
            raise InputError(
                f"the row has more cells than the header. Quote text that holds {separator!r}.",
                path,
                line,
            )
        elif record := {k: v for k, v in zip(header, cells, strict=False) if k and v}:
            yield line, record


def _no_header(
    tops: Sequence[list[tuple[int, list[str]]]], expected: str, remedy: Remedy, path: Path
) -> InputError:
    """`tops` are the first rows by each separator, or of each sheet."""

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
    return InputError(
        f"no header row with {expected}. Its columns are {listed}. {remedy(path, columns)}",
        path,
        line,
    )


def _refuse_repeated_columns(header: Sequence[str], path: Path, line: int) -> None:
    seen = set()
    for name in filter(None, header):
        if name.lower() in seen:
            raise InputError(f"two columns are named {clip(name)!r}. Rename one.", path, line)
        seen.add(name.lower())
