"""The values that a case's sources state, and whether a response's value is among them."""

import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, Literal

from jevsim.evals.rubrics.values.fields import (
    NO_MEANING,
    NumberMeaning,
    currency_among,
    meaning_before,
    meaning_of,
)
from jevsim.evals.rubrics.values.numerals import ANY_CURRENCY, NO_UNIT, Amount
from jevsim.evals.rubrics.values.scanning import Scanner, Value

MAX_IN_SOURCES = 200_000

_Status = Literal["pass", "review", "fail"]
_BEST_FIRST: tuple[_Status, ...] = ("pass", "review", "fail")

# The units under which we file a number that nothing explains, and every number.
_UNEXPLAINED = "unexplained"
_ANY = "any"
_JSON_START = re.compile(r'\{\s*"|\A\s*\[')
# Each failure to read JSON costs time in proportion to the text before it.
_JSON_FAILURES = 20
_decode_json = json.JSONDecoder(strict=False).raw_decode
_JOINED = re.compile(r", |,? (?:and|or|to) |-")
# The 3 of "a total of 3 bags" is no sum of money, whatever leads up to it.
_COUNTED = re.compile(r" (?!(?:is|was|as|plus|less|thus)\b)[a-z]+s\b")
_DIGITS = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18})?")


class SourceValues:
    """An index of the values that some sources state.

    A source is text, which may hold JSON, or data as JSON decodes to.
    """

    def __init__(self, sources: Iterable[Any]) -> None:
        self._scanner = Scanner(MAX_IN_SOURCES)
        # Dates, times and durations.
        self._stated: set[str] = set()
        self._undated: set[str] = set()
        # By unit and sign.
        self._sizes: defaultdict[tuple[str, int], list[Decimal]] = defaultdict(list)
        self._seen: set[tuple[str, NumberMeaning]] = set()
        self._pending = [(source, NO_MEANING, "") for source in sources]
        while self._pending:
            self._add(*self._pending.pop())
        for sizes in self._sizes.values():
            sizes.sort()

    def status(self, value: Value) -> _Status:
        """Return `pass` if the sources state the value, and `review` if only its bare number.

        A range needs both its ends. An ambiguous value needs any one of its readings.
        """
        ends = (
            min((self._status(value, reading) for reading in readings), key=_BEST_FIRST.index)
            for readings in value.normal
        )
        return max(ends, key=_BEST_FIRST.index)

    def _status(self, value: Value, reading: str | Amount) -> _Status:
        if isinstance(reading, str):
            return "pass" if self._states(value.kind, reading) else "fail"
        unit, size = reading
        units = {"%": ["%"], NO_UNIT: [_ANY]}.get(unit, [unit, ANY_CURRENCY])
        slack = _slack(reading, hedged=value.hedged)
        if any(self._has(each, value.sign, size, slack) for each in units):
            return "pass"
        bare = [size, size.scaleb(-2)] if unit == "%" else [size]
        return "review" if any(self._has(_UNEXPLAINED, value.sign, n) for n in bare) else "fail"

    def _has(self, unit: str, sign: int, size: Decimal, slack: Decimal | int = 0) -> bool:
        """Whether the sources have an amount in this unit within `slack` of `size`."""
        # Only opposite signs conflict, since the direction is often in words that we don't read.
        for agreeing in (0, sign) if sign else (0, 1, -1):
            sizes = self._sizes.get((unit, agreeing), [])
            place = bisect_left(sizes, size - slack)
            if place < len(sizes) and sizes[place] <= size + slack:
                return True
        return False

    def _states(self, kind: str, reading: str) -> bool:
        """Whether the sources state this date, time or duration."""
        if reading in self._stated:
            return True
        # The sources may give the day in one place and the year in another.
        year, day = reading[:4], f"-{reading[4:]}"
        if kind != "date" or day not in self._undated or not year.isdecimal():
            return False
        return year in self._stated or self._has(_UNEXPLAINED, 0, Decimal(year))

    def _add(self, data: Any, meaning: NumberMeaning, currency: str) -> None:
        """Index one piece of data, and queue the pieces inside it."""
        if isinstance(data, dict):
            currency = currency_among(data) or currency
            for name, inner in data.items():
                self._add_text(name, NO_MEANING)
                self._pending.append((inner, meaning_of(name, meaning, currency), currency))
        elif isinstance(data, list):
            self._pending += [(item, meaning, currency) for item in data]
        elif isinstance(data, str):
            for piece in _split_json(data):
                if isinstance(piece, str):
                    self._add_text(piece, meaning)
                else:
                    self._pending.append((piece, meaning, currency))
        elif type(data) in (int, float) and abs(data) < 1e30:
            self._scanner.spend(1)
            self._add_number(Decimal(repr(abs(data))), -1 if data < 0 else 0, meaning)

    def _add_text(self, text: str, field: NumberMeaning) -> None:
        if (text, field) in self._seen:
            return
        self._seen.add((text, field))
        # A line break inside broken JSON would glue its "n" to the value after it.
        text = text.replace("\\n", "\n").strip()
        meaning = field
        end = 0
        for value in self._scanner.scan(text):
            if value.kind != "number":
                self._add_value(value)
                continue
            # A field's name speaks for its first number, and a label for a whole list.
            if value.start and not (end and _JOINED.fullmatch(text, end, value.start)):
                meaning = meaning_before(text, value.start)
            end = value.end
            counts = _COUNTED.match(text, end)
            for reading in value.normal[0]:
                assert isinstance(reading, Amount)
                self._add_number(reading.size, value.sign, NO_MEANING if counts else meaning)

    def _add_number(self, size: Decimal, sign: int, meaning: NumberMeaning) -> None:
        sign = sign or int(meaning.change)
        self._sizes[_ANY, sign].append(size)
        for reading in list(meaning.readings(size)) or [Amount(_UNEXPLAINED, size)]:
            self._add_reading(reading, sign)

    def _add_value(self, value: Value) -> None:
        for readings in value.normal:
            for reading in readings:
                self._add_reading(reading, value.sign)
                if isinstance(reading, Amount):
                    self._sizes[_ANY, value.sign].append(reading.size)
                elif value.kind == "date":
                    self._add_date(reading)
        if not isinstance(value.normal[0][0], Amount):
            self._sizes[_ANY, 0] += map(Decimal, _DIGITS.findall(value.text))

    def _add_reading(self, reading: str | Amount, sign: int) -> None:
        if isinstance(reading, Amount):
            self._sizes[reading.unit, sign].append(reading.size)
        else:
            self._stated.add(reading)

    def _add_date(self, date: str) -> None:
        if date.startswith("-"):
            self._undated.add(date)
        else:
            # A full date also states its year, its month and its day without the year.
            self._stated.update((date[:4], date[:7], f"-{date[4:]}"))


def _slack(amount: Amount, *, hedged: bool) -> Decimal:
    """How far a source may lie from an amount that is its correct rounding."""
    _, digits, exponent = amount.size.as_tuple()
    assert isinstance(exponent, int)
    # A whole price reads as exact.
    if exponent == 0 and amount.unit != "%" and not hedged:
        return Decimal(0)
    half = Decimal(5).scaleb(exponent - 1)
    # "$1 million" is no fair way to say $600,000.
    if len(digits) == 1 and exponent >= 0:
        return min(half, amount.size / 10)
    return half


def _split_json(text: str) -> Iterator[Any]:
    """The JSON objects in a text, or the array that it opens with, and the text around them."""
    done = place = failures = 0
    while failures < _JSON_FAILURES and (found := _JSON_START.search(text, place)):
        start = found.start() if found[0].startswith("{") else found.end() - 1
        try:
            data, place = _decode_json(text, start)
        except (ValueError, RecursionError):
            place = start + 1
            failures += 1
            continue
        yield from (text[done:start], data)
        done = place
    yield text[done:]
