"""Finding the prices, percentages, dates, times, durations and other numbers in a text."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from jevsim.evals.rubrics.values import dates, quantities
from jevsim.evals.rubrics.values.numerals import NUMBER_WORDS, NormalForm

ValueKind = Literal["money", "percent", "date", "time", "duration", "number"]
# A response may well count things itself, so plain numbers are checked only on request.
USUAL_KINDS: tuple[ValueKind, ...] = ("money", "percent", "date", "time", "duration")
MAX_IN_RESPONSE = 10_000

# At each place the first reader that matches wins, so the "3" of "3 March" is never a price.
_READERS = (*dates.READERS, *quantities.READERS)
# Trying the readers only where a value can start is ten times faster than searching with each.
# This sees the text in lower-case ASCII, with "$" for any symbol that can start a value.
_STARTS = re.compile(
    rf"\$|\b(?:(?<!\d\.)\d|(?:{NUMBER_WORDS}|{dates.FIRST_WORDS}|{quantities.FIRST_WORDS})"
    r"(?![a-z]))|\d(?<=\dt\d)|\.(?<![\w.]\.)(?=\d)"
)
_SYMBOL = re.compile("[€£¥₹½¼¾]")
# One character for one, so that offsets stay.
_PLAIN = str.maketrans(
    dict.fromkeys("\xa0\u2009\u202f", " ")
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | {"\u2019": "'"}
)
_LEAD_CHARS = 32
_SIGN = re.compile(r"(?<![^\s(:=|*])[+-]")
_HEDGES = {
    "~",
    "about",
    "almost",
    "approx",
    "approx.",
    "approximately",
    "around",
    "nearly",
    "roughly",
}
_DIRECTIONS = {
    **dict.fromkeys(("up", "rose", "grew", "gained", "increase", "increased"), 1),
    **dict.fromkeys(
        ("down", "fell", "dropped", "decrease", "decreased", "decline", "declined"), -1
    ),
}
_LIST_MARKER = re.compile(r"(?<![^\n])\d{1,3}[.)]\s")


class TooManyValuesError(ValueError):
    """There is more to read than the limit allows."""


class Value(NamedTuple):
    """A value found in a text. `text` is the characters from `start` up to `end`."""

    kind: str
    text: str
    start: int
    end: int
    normal: NormalForm
    # 1 or -1 where a sign, or a word such as "down", gives a direction.
    sign: int = 0
    # Whether a word such as "about" leads up to it.
    hedged: bool = False


class Scanner:
    """Reads texts until they have held `limit` numerals, counted before any is read."""

    def __init__(self, limit: int) -> None:
        self._left = limit

    def spend(self, numerals: int) -> None:
        """Count numerals against the limit. Raises `TooManyValuesError` past it."""
        self._left -= numerals
        if self._left < 0:
            raise TooManyValuesError

    def scan(self, text: str) -> Iterator[Value]:
        """Yield every value of any kind, in the order of the text."""
        simple = text if text.isascii() else text.translate(_PLAIN)
        outline = _SYMBOL.sub("$", simple).encode("ascii", "replace").decode().lower()
        starts = [place.start() for place in islice(_STARTS.finditer(outline), self._left + 1)]
        self.spend(len(starts))
        end = 0
        for start in starts:
            if start < end:
                continue
            for kind, reader, read in _READERS:
                if (match := reader.match(simple, start)) and (normal := read(match)):
                    end = match.end()
                    yield _value(kind, text, match, normal)
                    break


def find_values(text: str, kinds: Collection[str] = USUAL_KINDS) -> list[Value]:
    """The values of these kinds that a response claims, in the order of the text."""
    return [
        value
        for value in Scanner(MAX_IN_RESPONSE).scan(text)
        if value.kind in kinds and not (value.kind == "number" and _counts_nothing(value, text))
    ]


def _counts_nothing(value: Value, text: str) -> bool:
    """Whether a plain number is only the word "one" or a list's marker."""
    return value.text.lower() == "one" or bool(_LIST_MARKER.match(text, value.start))


def _value(kind: str, text: str, match: re.Match[str], normal: NormalForm) -> Value:
    """Make a value of a match, with the sign and the hedge that the text before it gives."""
    start, end = match.span()
    if kind not in ("money", "percent", "number"):
        return Value(kind, text[start:end], start, end, normal)
    words = match.string[max(start - _LEAD_CHARS, 0) : start].lower().replace("(", " ").split()
    hedged = bool(words) and words[-1] in _HEDGES
    sign = 0
    if start and _SIGN.match(match.string, start - 1):
        start -= 1
        sign = int(f"{match.string[start]}1")
    elif inner := match.groupdict().get("sign"):
        sign = int(f"{inner}1")
    elif kind == "percent":
        verbs = [word for word in words if word not in _HEDGES and word not in ("by", "of")]
        sign = _DIRECTIONS.get(verbs[-1], 0) if verbs else 0
    # The sign of "-5 to 10%" is not that of both ends.
    if len(normal) > 1:
        sign = 0
    return Value(kind, text[start:end], start, end, normal, sign, hedged)
