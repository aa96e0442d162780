"""Changing some cells of a CSV file, workbook or JSON Lines file, and leaving the rest alone."""

import csv
import io
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import MAX_LINE_BYTES, decode_text, read_document
from jevsim.core.spelling import fold
from jevsim.evals.cases.cells import guarded, is_risky, unguarded
from jevsim.evals.cases.records import first_character, json_records, parse_object

CellValue = str | int | float
IsHeader = Callable[[set[str]], bool]

_HEADER_SEARCH_ROWS = 30
_ROW_POINTS = 92


class EditableSheet(ABC):
    """Rows are known by their number in the file. The header is empty if none was found."""

    limits_cells = True
    header: list[str]

    @abstractmethod
    def rows(self) -> dict[int, list[str]]:
        """The text below the header."""

    @abstractmethod
    def put(self, row: int, column: int, value: CellValue) -> None: ...

    @abstractmethod
    def add_column(self, name: str, width: int, choices: Sequence[str] = ()) -> None: ...

    @abstractmethod
    def add_row(self) -> int: ...

    @abstractmethod
    def write(self, stream: BinaryIO) -> None: ...


def open_sheet(path: Path, is_header: IsHeader) -> EditableSheet:
    """The file's content, or an empty sheet if there is no file yet."""
    match path.suffix.lower():
        case ".csv":
            return _CsvSheet(path, is_header)
        case ".xlsx":
            return _WorkbookSheet(path, is_header)
        case ".jsonl":
            return _LinesSheet(path)
    raise InputError("the name must end in .csv, .xlsx or .jsonl.", path)


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, dict | list):
        return msgspec.json.encode(value).decode()
    return "" if value is None else str(value)


def _header_number(rows: Iterable[Sequence[object]], is_header: IsHeader) -> int | None:
    for number, row in enumerate(islice(rows, _HEADER_SEARCH_ROWS), 1):
        if is_header({fold(_text(name)[:200]) for name in row}):
            return number
    return None


class _CsvSheet(EditableSheet):
    def __init__(self, path: Path, is_header: IsHeader) -> None:
        self._separator, self._top = ",", 1
        self._grid: list[list[str]] = [[]]
        if path.exists():
            self._read(path, is_header)
        self.header = self._grid[self._top - 1]

    def _read(self, path: Path, is_header: IsHeader) -> None:
        text = decode_text(read_document(path), path)
        csv.field_size_limit(MAX_LINE_BYTES)
        for separator in ",;\t|":
            start = csv.reader(io.StringIO(text[: 1 << 16], newline=""), delimiter=separator)
            if top := _header_number(start, is_header):
                self._separator, self._top = separator, top
                break
        else:
            return
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        try:
            self._grid = list(reader)
        except csv.Error as error:
            cause = f"not valid CSV ({error}). Check the quotes."
            raise InputError(cause, path, reader.line_num) from None
        # Cells beyond the header must not end up under a column that is added later.
        width = max(map(len, self._grid))
        for row in self._grid[top - 1 :]:
            row += [""] * (width - len(row))

    def rows(self) -> dict[int, list[str]]:
        body = enumerate(self._grid[self._top :], self._top + 1)
        return {number: list(map(unguarded, row)) for number, row in body}

    def put(self, row: int, column: int, value: CellValue) -> None:
        if isinstance(value, str):
            cell = guarded(value)
        else:
            # Where cells are parted by semicolons, a spreadsheet reads 0.125 as 125.
            cell = _text(value).replace(".", "," if self._separator == ";" else ".")
        self._grid[row - 1][column] = cell

    def add_column(self, name: str, width: int, choices: Sequence[str] = ()) -> None:
        self.header.append(name)
        for row in self._grid[self._top :]:
            row.append("")

    def add_row(self) -> int:
        self._grid.append([""] * len(self.header))
        return len(self._grid)

    def write(self, stream: BinaryIO) -> None:
        # Without the byte order mark, Excel reads the file in a local code page.
        text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
        csv.writer(text, delimiter=self._separator).writerows(self._grid[: self._top])
        # Quoted, a cell stays whole in a program that splits at several separators.
        writer = csv.writer(text, delimiter=self._separator, quoting=csv.QUOTE_ALL)
        writer.writerows(self._grid[self._top :])
        text.detach()


class _WorkbookSheet(EditableSheet):
    def __init__(self, path: Path, is_header: IsHeader) -> None:
        import openpyxl

        self.header, self._top, self._last = [], 1, 1
        if not path.exists():
            self._book = openpyxl.Workbook()
            self._sheet = self._book.worksheets[0]
            self._sheet.title, self._sheet.freeze_panes = "Queue", "D2"
            return
        data = io.BytesIO(read_document(path))
        try:
            self._book = openpyxl.load_workbook(data, rich_text=True)
        except Exception:  # A damaged file raises whatever its zip and XML parsers do.
            raise InputError("this is not a workbook. Save it again as .xlsx.", path) from None
        for sheet in self._book.worksheets:
            self._sheet = sheet
            if top := _header_number(sheet.iter_rows(values_only=True), is_header):
                self.header = [_text(cell.value) for cell in sheet[top]]
                self._top = top
                self._last = max(self.rows(), default=top)
                break

    def rows(self) -> dict[int, list[str]]:
        body = self._sheet.iter_rows(min_row=self._top + 1, values_only=True)
        return {
            number: [unguarded(_text(value)) for value in row]
            for number, row in enumerate(body, self._top + 1)
            if any(value is not None for value in row)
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
        self._book.save(stream)


class _LinesSheet(EditableSheet):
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
