"""The cells of another judge's table, however a spreadsheet wrote them."""

import math
import re
from decimal import Decimal
from pathlib import Path
from typing import NoReturn

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest

_BLANK = {"nan", "na", "n/a", "#n/a", "null", "none", "-"}
_DECIMAL = re.compile(r"[+-]?(?:\d{1,30}(?:\.\d{0,400})?|\.\d{1,400})(?:[eE][+-]?\d{1,3})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. \xa0\u202f'])\d{3}(?:\1\d{3}){0,4}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,. \xa0\u202f'])\d{3}(?:\1\d{3}){0,4}(?!\1)[.,]\d+")


class Row:
    """Columns are named as by `fold`. A missing value, or no column at all, reads as None."""

    def __init__(self, cells: dict[str, str], path: Path, line: int) -> None:
        self._cells = {fold(name): (name, cell) for name, cell in cells.items()}
        self._path = path
        self.line = line

    def name(self, column: str) -> str:
        """The column's name as the file spells it, if this row fills it."""
        return self._cells[column][0] if column in self._cells else column

    def text(self, column: str | None) -> str | None:
        return self._cells[column][1] if column in self._cells else None

    def filled(self, column: str | None) -> str | None:
        """The text, unless it is how a data frame writes a missing value."""
        text = self.text(column)
        return None if text is None or text.lower() in _BLANK else text

    def others(self, used: set[str]) -> dict[str, str]:
        return dict(pair for column, pair in self._cells.items() if column not in used)

    def probability(self, column: str | None) -> float | None:
        """A decimal or a percentage. The caller judges its range."""
        if (text := self.filled(column)) is None:
            return None
        value = self._decimal(column, text.removesuffix("%").strip())
        return float(value / 100 if text.endswith("%") else value)

    def measure(self, column: str | None) -> float | None:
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
        if (text := self.filled(column)) is None:
            return None
        grouped = _THOUSANDS.fullmatch(text)
        value = self._decimal(column, text.replace(grouped[1], "") if grouped else text)
        if not 0 <= value < 10**15 or value % 1:
            self.refuse(column, "Write a whole number from 0 up.")
        return int(value)

    def word(self, column: str | None, words: tuple[str, ...]) -> str | None:
        if (text := self.filled(column)) is None:
            return None
        if fold(text) not in words:
            self.refuse(column, suggest(text, words))
        return fold(text)

    def refuse(self, column: str | None, remedy: str) -> NoReturn:
        name, cell = self._cells[column or ""]
        raise InputError(f"`{name}` can't be {clip(cell)!r}. {remedy}", self._path, self.line)

    def _decimal(self, column: str | None, text: str) -> Decimal:
        text = text.replace(",", ".")
        if not _DECIMAL.fullmatch(text):
            self.refuse(column, "Write a number.")
        return Decimal(text)
