"""The cells of an .xlsx workbook, as the text that saving it as CSV would give."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, time
from functools import cache, partial
from pathlib import Path
from typing import IO, Any

from jevsim.core.errors import InputError
from jevsim.core.files import MAX_DOCUMENT_BYTES, reading
from jevsim.core.text import clip

Rows = Iterator[tuple[int, list[str]]]
"""Rows of cells, each with the number of the line or row on which it starts."""

_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0"
# XML can't hold a control character, so Excel writes a carriage return as _x000D_.
_ESCAPED = re.compile("_x(00[01][0-9A-F])_")
_ROW_START = b"<row "
# A cell's value, inline text or formula.
_CONTENT = re.compile(rb"<(?:v|is|f)\b")
_BLOCK_BYTES = 1 << 16
_IN_MEMORY_BYTES = 16 << 20
_REMEDY = "Save it as .xlsx or as 'CSV UTF-8'."


def is_workbook(path: Path) -> bool:
    """Tell by its first bytes whether a file is an .xlsx workbook, and refuse an old .xls one."""
    if not path.is_file():
        return False
    with reading(path) as stream:
        start = stream.read(4)
    if start == _OLE:
        raise InputError(f"this is an old .xls workbook, or one with a password. {_REMEDY}", path)
    return start == _ZIP


@contextmanager
def open_sheets(path: Path) -> Iterator[dict[str, Callable[[], Rows]]]:
    """Open a workbook, and give for each visible sheet a function that reads it from the top."""
    from openpyxl import load_workbook

    with ExitStack() as stack:
        stream = stack.enter_context(without_blank_rows(path))

        @cache
        def book(*, results: bool) -> Any:
            loaded = load_workbook(stream, read_only=True, data_only=results, keep_links=False)
            return stack.enter_context(closing(loaded))

        def cells(name: str, *, results: bool) -> Iterator[Any]:
            sheet = book(results=results)[name]
            # Some writers state a size that leaves rows out.
            sheet.reset_dimensions()
            yield from sheet.iter_rows()

        def rows(name: str) -> Rows:
            return _rows(cells(name, results=False), cells(name, results=True), path)

        with explaining_damage(path):
            sheets = book(results=False).worksheets
        yield {s.title: partial(rows, s.title) for s in sheets if s.sheet_state == "visible"}


@contextmanager
def without_blank_rows(path: Path) -> Iterator[IO[bytes]]:
    """Give a copy of a workbook that lacks its long stretches of rows with nothing in them.

    Formatting a whole sheet can leave a million such rows, which openpyxl takes minutes to parse.
    The other rows keep their numbers.
    """
    from tempfile import SpooledTemporaryFile
    from zipfile import ZipFile

    with reading(path) as stream, SpooledTemporaryFile(_IN_MEMORY_BYTES) as copy:
        with explaining_damage(path), ZipFile(stream) as source, ZipFile(copy, "w") as target:
            if sum(member.file_size for member in source.infolist()) > MAX_DOCUMENT_BYTES:
                raise InputError("unpacked, it is over the limit of 2 GiB. Split it.", path)
            for name in dict.fromkeys(source.namelist()):
                with source.open(name) as part, target.open(name, "w") as kept:
                    is_sheet = "worksheets/" in name and name.endswith(".xml")
                    blocks = iter(partial(part.read, _BLOCK_BYTES), b"")
                    kept.writelines(_filled_blocks(blocks) if is_sheet else blocks)
        yield copy


def _filled_blocks(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Pass a sheet's XML on, but for the blocks that hold only whole, blank rows."""
    unfinished = b""
    for block in blocks:
        xml = unfinished + block
        last_row = xml.rfind(_ROW_START)
        if last_row <= 0:
            unfinished = b""
            yield xml
            continue
        rows, unfinished = xml[:last_row], xml[last_row:]
        if not rows.startswith(_ROW_START) or _CONTENT.search(rows):
            yield rows
    yield unfinished


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    """Turn whatever openpyxl raises for a damaged file into an `InputError`."""
    try:
        # openpyxl warns of styles and extensions that it would not write back.
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    # It lets the errors of zipfile, zlib and its XML parser through, and many of its own.
    except Exception as error:
        message = f"not an .xlsx workbook, or a damaged one ({clip(str(error))}). {_REMEDY}"
        raise InputError(message, path) from None


def _rows(typed: Iterator[Any], computed: Iterator[Any], path: Path) -> Rows:
    """Yield a sheet's rows as text, with each formula replaced by its saved result.

    `computed` is the same sheet with those results. It is read only as far as the last formula.
    """
    results = enumerate(computed, 1)
    present = ((number, row) for number, row in enumerate(typed, 1) if row)
    while True:
        with explaining_damage(path):
            number, row = next(present, (0, ()))
            if not row:
                return
            if formulas := [index for index, cell in enumerate(row) if cell.data_type == "f"]:
                row = next(cells for at, cells in results if at == number)
            for cell in (row[index] for index in formulas):
                if cell.value is None and cell.data_type == "n":
                    raise InputError(
                        f"cell {cell.coordinate} is a formula with no saved result. Open the file "
                        "in a spreadsheet and save it, or store the cell as text.",
                        path,
                        number,
                    )
            texts = [cell_text(cell) for cell in row]
        yield number, texts


def cell_text(cell: Any) -> str:
    """Return a cell's value as the text that a spreadsheet would save in a CSV file."""
    match value := cell.value:
        case None:
            return ""
        case str():
            return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
        case bool():
            return str(value).upper()
        case int() | float():
            # A spreadsheet keeps 15 digits. The format 000 shows the id 7 as 007.
            digits = str(value) if isinstance(value, int) else f"{value:.15g}"
            shown = cell.number_format or ""
            return digits.zfill(len(shown)) if set(shown) == {"0"} else digits
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)
