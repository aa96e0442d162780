"""A row of a table, and reading its cells however a spreadsheet wrote them."""

import math
import re
from decimal import Decimal
from typing import Any, NoReturn

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.columns import Header

# How data frames and spreadsheets write a missing value.
_BLANK = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}
_DECIMAL = re.compile(r"[+-]?(?:\d{1,30}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][+-]?\d{1,3})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. \xa0\u202f'])\d{3}(?:\1\d{3}){0,4}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. \xa0\u202f'])\d{3}(?:\1\d{3}){0,4}(?!\1)[.,]\d+")


def parse_decimal(text: str) -> Decimal | None:
    """Read a number with either decimal mark. Return None if the text is no number."""
    text = text.replace(",", ".")
    return Decimal(text) if _DECIMAL.fullmatch(text) else None


def parse_share(text: str) -> float | None:
    """Read a decimal or a percentage, of any size. Return None if the text is neither."""
    value = parse_decimal(text.removesuffix("%").strip())
    if value is None:
        return None
    return float(value / 100 if text.endswith("%") else value)


class Row:
    """A row's filled cells, by their columns' titles, and the line on which it starts.

    A file's cells are all text, and a frame's keep their types. The methods take a column's folded
    name, and return None if the cell is empty or the table has no such column.
    """

    __slots__ = ("cells", "header", "line")

    def __init__(self, cells: dict[str, Any], header: Header, line: int) -> None:
        self.cells = cells
        self.header = header
        self.line = line

    def text(self, column: str | None) -> str | None:
        title = self.header.title(column)
        return str(self.cells[title]) if title in self.cells else None

    def filled(self, column: str | None) -> str | None:
        """Return the cell's text, unless it stands for a missing value, as `NaN` does."""
        text = self.text(column)
        return None if text is None or text.lower() in _BLANK else text

    def others(self, used: set[str]) -> dict[str, Any]:
        """Return the cells of the columns that are not in `used`, by their titles."""
        return {title: cell for title, cell in self.cells.items() if fold(title) not in used}

    def probability(self, column: str | None) -> float | None:
        """Read a decimal or a percentage. The caller judges its range."""
        if (text := self.filled(column)) is None:
            return None
        value = parse_share(text)
        if value is None:
            self.refuse(column, "Write a number.")
        return value

    def measure(self, column: str | None) -> float | None:
        """Read a number from 0 up, whose thousands may be grouped."""
        if (text := self.filled(column)) is None:
            return None
        if grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        elif _THOUSANDS.fullmatch(text) and "," in text:
            self.refuse(column, "Its comma could mark thousands or decimals. Write it without.")
        value = float(self._decimal(column, text))
        if not 0 <= value < math.inf:
            self.refuse(column, "Write a number from 0 up.")
        return value

    def count(self, column: str | None) -> int | None:
        """Read a whole number from 0 up, whose thousands may be grouped."""
        if (text := self.filled(column)) is None:
            return None
        grouped = _THOUSANDS.fullmatch(text)
        value = self._decimal(column, text.replace(grouped[1], "") if grouped else text)
        if not 0 <= value < 10**15 or value % 1:
            self.refuse(column, "Write a whole number from 0 up.")
        return int(value)

    def word(self, column: str | None, words: tuple[str, ...]) -> str | None:
        """Read one of `words`, in any letter case."""
        if (text := self.filled(column)) is None:
            return None
        if fold(text) not in words:
            self.refuse(column, suggest(text, words))
        return fold(text)

    def refuse(self, column: str | None, remedy: str) -> NoReturn:
        """Raise the error for a cell that can't be read."""
        message = f"`{self.header.title(column)}` can't be {clip(self.text(column) or '')!r}."
        raise InputError(f"{message} {remedy}", self.header.source, self.line)

    def _decimal(self, column: str | None, text: str) -> Decimal:
        value = parse_decimal(text)
        if value is None:
            self.refuse(column, "Write a number.")
        return value
