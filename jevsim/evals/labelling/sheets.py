"""Changing some cells of a CSV file, workbook or JSON Lines file, and leaving the rest alone."""

import csv
import io
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile, is_zipfile

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import decode_text, read_document
from jevsim.core.json_records import first_character
from jevsim.evals.cases.cells import guarded, is_risky, unguarded
from jevsim.evals.cases.records import json_records, parse_object
from jevsim.evals.cases.tables import IsHeader, csv_rows, find_csv_header, find_sheet
from jevsim.evals.cases.workbooks import Rows, cell_text, explaining_damage, without_blank_rows

CellValue = str | int | float

_ROW_POINTS = 92


class EditableSheet(ABC):
    """A table whose cells can be changed and written back.

    Rows are known by their number in the file. The header is empty if none was found.
    """

    # Whether a cell has a greatest length, and characters that it can't hold.
    limits_cells = True
    header: list[str]

    @abstractmethod
    def rows(self) -> dict[int, list[str]]:
        """Return the rows below the header, as text."""

    @abstractmethod
    def put(self, row: int, column: int, value: CellValue) -> None: ...

    @abstractmethod
    def add_column(self, name: str, width: int, choices: Sequence[str] = ()) -> None: ...

    @abstractmethod
    def add_row(self) -> int: ...

    @abstractmethod
    def write(self, stream: BinaryIO) -> None: ...


def open_sheet(path: Path, is_header: IsHeader) -> EditableSheet:
    """Open a file for editing, or start an empty sheet if there is no file yet."""
    match path.suffix.lower():
        case ".csv":
            return _CsvSheet(path, is_header)
        case ".xlsx":
            return _WorkbookSheet(path, is_header)
        case ".jsonl":
            return _LinesSheet(path)
    raise InputError("the name must end in .csv, .xlsx or .jsonl.", path)


def has_drawings(path: Path) -> bool:
    """Tell whether a file is a workbook with charts or pictures, which openpyxl drops or alters."""
    if path.suffix.lower() != ".xlsx" or not is_zipfile(path):
        return False
    with explaining_damage(path), ZipFile(path) as archive:
        return any(name.startswith(("xl/charts/", "xl/media/")) for name in archive.namelist())


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, dict | list):
        return msgspec.json.encode(value).decode()
    return "" if value is None else str(value)


class _CsvSheet(EditableSheet):
    """A CSV file. It is written back with its own separator and title."""

    def __init__(self, path: Path, is_header: IsHeader) -> None:
        self.header = []
        self._separator = ","
        self._title = ""
        # The rows below the header, by the lines on which they started.
        self._body: dict[int, list[str]] = {}
        self._last = 1
        if path.exists():
            self._read(path, is_header)

    def _read(self, path: Path, is_header: IsHeader) -> None:
        text = decode_text(read_document(path), path)
        found = find_csv_header(text, is_header, path)
        if found is None:
            return
        self._separator = found.separator
        self._title = "".join(islice(io.StringIO(text, newline=""), found.line - 1))
        rows = dict(csv_rows(text, found, path))
        # Cells beyond the header must not end up under a column that is added later.
        width = max(map(len, rows.values()))
        for row in rows.values():
            row += [""] * (width - len(row))
        self._last = max(rows)
        self.header = rows.pop(found.line)
        self._body = rows

    def rows(self) -> dict[int, list[str]]:
        return {line: list(map(unguarded, row)) for line, row in self._body.items()}

    def put(self, row: int, column: int, value: CellValue) -> None:
        if isinstance(value, str):
            cell = guarded(value)
        else:
            # Where cells are parted by semicolons, a spreadsheet reads 0.125 as 125.
            cell = _text(value).replace(".", "," if self._separator == ";" else ".")
        self._body[row][column] = cell

    def add_column(self, name: str, width: int, choices: Sequence[str] = ()) -> None:
        self.header.append(name)
        for row in self._body.values():
            row.append("")

    def add_row(self) -> int:
        self._last += 1
        self._body[self._last] = [""] * len(self.header)
        return self._last

    def write(self, stream: BinaryIO) -> None:
        # Without the byte order mark, Excel reads the file in a local code page.
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
        text.write(self._title)
        csv.writer(text, delimiter=self._separator).writerow(self.header)
        # Quoted, a cell stays whole in a program that splits at several separators.
        writer = csv.writer(text, delimiter=self._separator, quoting=csv.QUOTE_ALL)
        writer.writerows(self._body.values())
        text.detach()


def _sheet_rows(sheet: Any) -> Rows:
    """Yield the rows that hold anything, all equally wide."""
    filled: dict[int, dict[int, str]] = defaultdict(dict)
    # `iter_rows` would make a cell for every blank up to the last one that is formatted.
    for (number, column), cell in sheet._cells.items():
        if text := cell_text(cell):
            filled[number][column] = text
    width = max(map(max, filled.values()), default=0)
    for number in sorted(filled):
        yield number, [filled[number].get(column, "") for column in range(1, width + 1)]


def _without_blank_runs(runs: Iterable[Any]) -> list[Any]:
    """Join each run of formatted text that is only white space to its neighbour.

    openpyxl writes such a run, as between two bold words, in a way that Excel drops or refuses.
    """
    from openpyxl.cell.rich_text import TextBlock

    joined: list[Any] = []
    for run in runs:
        if not joined or (str(run).strip() and str(joined[-1]).strip()):
            joined.append(run)
            continue
        previous = joined.pop()
        text = f"{previous}{run}"
        worded = previous if str(previous).strip() else run
        joined.append(TextBlock(worded.font, text) if isinstance(worded, TextBlock) else text)
    return joined


class _WorkbookSheet(EditableSheet):
    """An .xlsx workbook. Its other sheets, formulas and styles are kept."""

    def __init__(self, path: Path, is_header: IsHeader) -> None:
        import openpyxl

        self.header = []
        # The numbers of the header's row and of the last row.
        self._top = self._last = 1
        if not path.exists():
            self._book = openpyxl.Workbook()
            self._sheet = self._book.worksheets[0]
            self._sheet.title = "Queue"
            self._sheet.freeze_panes = "D2"
            return
        with without_blank_rows(path) as stream, explaining_damage(path):
            self._book = openpyxl.load_workbook(stream, rich_text=True)
        self._sheet = self._book.worksheets[0]
        visible = [sheet for sheet in self._book.worksheets if sheet.sheet_state == "visible"]
        sheets = {sheet.title: _sheet_rows(sheet) for sheet in visible}
        if found := find_sheet(sheets, is_header, "the columns of a queue", path):
            name, self._top = found
            self._sheet = self._book[name]
            self.header = dict(_sheet_rows(self._sheet))[self._top]
            self._last = max(self.rows(), default=self._top)

    def rows(self) -> dict[int, list[str]]:
        return {
            number: list(map(unguarded, row))
            for number, row in _sheet_rows(self._sheet)
            if number > self._top
        }

    def put(self, row: int, column: int, value: CellValue) -> None:
        from openpyxl.styles import Alignment

        cell: Any = self._sheet.cell(row, column + 1)
        cell.alignment = Alignment(vertical="top", wrap_text=True)
        if not isinstance(value, str) or not value:
            cell.value = None if value == "" else value
            return
        # A cell has a type, so only an apostrophe that the reader would take off needs another.
        cell.value = guarded(value) if value.startswith("'") else value
        cell.data_type = "s"
        # It stays text when it is edited, too.
        cell.quotePrefix = is_risky(value)

    def add_column(self, name: str, width: int, choices: Sequence[str] = ()) -> None:
        from openpyxl.styles import Font, PatternFill
        from openpyxl.utils import get_column_letter
        from openpyxl.worksheet.datavalidation import DataValidation

        self.header.append(name)
        letter = get_column_letter(len(self.header))
        cell = self._sheet.cell(self._top, len(self.header), name)
        cell.font = Font(bold=True)
        cell.fill = PatternFill("solid", fgColor="FFE699" if choices else "E7E9EE")
        self._sheet.column_dimensions[letter].width = width
        if choices:
            menu = DataValidation(type="list", formula1=f'"{",".join(choices)}"', allow_blank=True)
            menu.add(f"{letter}{self._top + 1}:{letter}1048576")
            self._sheet.add_data_validation(menu)

    def add_row(self) -> int:
        self._last += 1
        # Left to fit its text, one row could be taller than the screen.
        self._sheet.row_dimensions[self._last].height = _ROW_POINTS
        return self._last

    def write(self, stream: BinaryIO) -> None:
        from openpyxl.cell.rich_text import CellRichText

        for sheet in self._book.worksheets:
            for cell in sheet._cells.values():
                if isinstance(cell.value, CellRichText):
                    cell.value = CellRichText(_without_blank_runs(cell.value))
        self._book.save(stream)


class _LinesSheet(EditableSheet):
    """A JSON Lines file, whose keys serve as the columns."""

    limits_cells = False

    def __init__(self, path: Path) -> None:
        lines = json_records(path) if path.exists() and first_character(path) else ()
        self._records = {line: parse_object(raw, path, line) for line, raw in lines}
        self.header = list(dict.fromkeys(key for row in self._records.values() for key in row))

    def rows(self) -> dict[int, list[str]]:
        return {
            line: [_text(record.get(name)) for name in self.header]
            for line, record in self._records.items()
        }

    def put(self, row: int, column: int, value: CellValue) -> None:
        self._records[row][self.header[column]] = None if value == "" else value

    def add_column(self, name: str, width: int, choices: Sequence[str] = ()) -> None:
        self.header.append(name)

    def add_row(self) -> int:
        line = next(reversed(self._records), 0) + 1
        self._records[line] = {}
        return line

    def write(self, stream: BinaryIO) -> None:
        stream.writelines(msgspec.json.encode(record) + b"\n" for record in self._records.values())
