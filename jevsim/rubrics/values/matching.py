"""Finding prices, percentages, dates, times and durations, and matching them in any spelling."""

import re
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from typing import Literal, NamedTuple, get_args

from jevsim.rubrics.values import moments, quantities
from jevsim.rubrics.values.numerals import (
    NUMBER,
    NUMBER_WORDS,
    SCALE,
    Normal,
    Reader,
    number,
    pattern,
    plain,
)

ValueKind = Literal["money", "percent", "date", "time", "duration"]
VALUE_KINDS: tuple[ValueKind, ...] = get_args(ValueKind)

_BARE = "bare"
# At each place the first reader that matches wins, so the "3" of "3 March" is never a price.
_READERS = (
    *moments.READERS,
    *quantities.READERS,
    Reader(_BARE, pattern(rf"({NUMBER})({SCALE})?"), lambda m: ((plain(number(m[1], m[2])),),)),
)
# Trying the readers only where a value can start is ten times faster than searching with each.
# This sees the text in lower-case ASCII, with "$" for any symbol that can start a value.
_STARTS = re.compile(
    rf"\$|\b(?:(?<!\d\.)\d|(?:{NUMBER_WORDS}|{moments.FIRST_WORDS}|{quantities.FIRST_WORDS})"
    r"(?![a-z]))|\d(?<=\dt\d)|\.(?<![\w.]\.)(?=\d)"
)
_SYMBOL = re.compile("[€£¥₹½¼¾]")
# One character for one, so that offsets stay.
_PLAIN = str.maketrans(
    dict.fromkeys("\xa0\u2009\u202f", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\u2019": "'"}
)


class Value(NamedTuple):
    """`text` is the response's characters from `start` up to `end`."""

    kind: str
    text: str
    start: int
    end: int
    normal: Normal


def find_values(text: str, kinds: Collection[str] = VALUE_KINDS) -> list[Value]:
    """The values of these kinds, in the order of the text."""
    return [value for value in _scan(text) if value.kind in kinds]


class Grounds:
    """The values that some source texts state."""

    def __init__(self, sources: Iterable[str]) -> None:
        self._stated: set[str] = set()
        # Numbers with no unit, such as a tool's `"total": 1200`.
        self._bare: set[str] = set()
        self._undated: set[str] = set()
        for source in sources:
            self._add(source)

    def holds(self, value: Value) -> bool:
        """Whether the sources state the value, or both ends if it is a range."""
        return all(any(self._holds(value.kind, r) for r in readings) for readings in value.normal)

    def _holds(self, kind: str, reading: str) -> bool:
        if reading in self._stated:
            return True
        if kind == "money":
            return reading[1:] in self._bare
        if kind == "percent":
            return not self._bare.isdisjoint((reading[:-1], plain(Decimal(reading[:-1]) / 100)))
        # The sources may give the day in one place and the year in another.
        year, day = reading[:4], f"-{reading[4:]}"
        return (
            kind == "date" and day in self._undated and (year in self._bare or year in self._stated)
        )

    def _add(self, source: str) -> None:
        # A line break inside JSON text would glue its "n" to the value after it.
        for value in _scan(source.replace("\\n", "\n")):
            for readings in value.normal:
                (self._bare if value.kind == _BARE else self._stated).update(readings)
                if value.kind == "date":
                    self._add_dates(readings)

    def _add_dates(self, dates: Iterable[str]) -> None:
        for date in dates:
            if date.startswith("-"):
                self._undated.add(date)
            else:
                # A full date also states its year, its month and its day without the year.
                self._stated.update((date[:4], date[:7], f"-{date[4:]}"))


def _scan(text: str) -> Iterator[Value]:
    simple = text.translate(_PLAIN)
    end = 0
    outline = _SYMBOL.sub("$", simple).encode("ascii", "replace").decode().lower()
    for place in _STARTS.finditer(outline):
        if (start := place.start()) < end:
            continue
        for kind, reader, read in _READERS:
            if (match := reader.match(simple, start)) and (normal := read(match)):
                end = match.end()
                yield Value(kind, text[start:end], start, end, normal)
                break
