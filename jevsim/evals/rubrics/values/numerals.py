"""Numbers in digits or English words, and what the readers of values have in common.

Every repetition in a reader's pattern is bounded, which keeps a scan linear.
"""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

NO_UNIT = ""
ANY_CURRENCY = "¤"


class Amount(NamedTuple):
    """A price, percentage or plain number.

    `unit` is a currency's symbol, "%" or `NO_UNIT`. `size` keeps the precision it was given.
    """

    unit: str
    size: Decimal


NormalForm = tuple[tuple[str | Amount, ...], ...]
"""For a value, or for each end of a range, its possible readings: "5:30" has two."""

IMPLIED = "implied"
"""The kind of a value that counts in a source, but is no claim in a response."""


class Reader(NamedTuple):
    """One way to write a kind of value: its pattern, and the function that reads a match."""

    kind: str
    pattern: re.Pattern[str]
    # An empty result turns the match down.
    read: Callable[[re.Match[str]], NormalForm]


def pattern(source: str) -> re.Pattern[str]:
    # ASCII, or case folding would let through letters that the tables of words lack.
    return re.compile(source, re.IGNORECASE | re.ASCII)


_ONES = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(f"zero {_ONES} {_TEENS}".split())} | {
    word: 10 * n for n, word in enumerate(_TENS.split(), 2)
}
# As powers of ten.
_SCALES = {
    **dict.fromkeys(("thousand", "k"), 3),
    **dict.fromkeys(("lakh", "lakhs"), 5),
    **dict.fromkeys(("million", "m", "mn"), 6),
    **dict.fromkeys(("crore", "crores"), 7),
    **dict.fromkeys(("billion", "b", "bn"), 9),
    "trillion": 12,
}
_FRACTIONS = {"½": "0.5", "1/2": "0.5", "¼": "0.25", "1/4": "0.25", "¾": "0.75", "3/4": "0.75"}

_BELOW_100 = "(?:(?:{2})(?:[ -](?:{0}))?|{1}|{0}|zero)".format(
    *(words.replace(" ", "|") for words in (_ONES, _TEENS, _TENS))
)
_BELOW_1000 = rf"(?:(?:{_BELOW_100}|a) hundred(?: (?:and )?{_BELOW_100})?|{_BELOW_100})"
_IN_WORDS = rf"(?:(?:{_BELOW_1000}|a) thousand(?: (?:and )?{_BELOW_1000})?|{_BELOW_1000})\b"
_FRACTION = "|".join(_FRACTIONS)
# A text does not say which locale it is in, so its digits are grouped by their shape: 1.234.567,5
# or 1'234'567.5 or 1,234,567.5 or, in India, 12,34,567.5.
_GROUPED = (
    r"\d{1,3}(?:\.\d{3}){1,5},\d\d?|\d{1,3}(?:\.\d{3}){2,5}|\d{1,3}(?:'\d{3}){1,5}(?:[.,]\d\d?)?"
    r"|(?:\d{1,3}(?:,\d{3}(?!\d)){1,5}|\d\d?(?:,\d\d){1,6},\d{3}(?!\d))(?:\.\d{1,18})?"
)
_DECIMAL_COMMA = r"(?:0,\d{1,9}|\d{1,9},(?:\d\d?|\d{4,9}))(?= ?(?:%|per ?cent))"
_IN_DIGITS = (
    rf"(?:(?:\d{{1,3}} ?)?(?:{_FRACTION})|{_DECIMAL_COMMA}|{_GROUPED}"
    r"|\d{1,18}(?:\.\d{1,18})?|\.\d{1,18})(?!\d)"
)

NUMBER = rf"(?>{_IN_DIGITS}|(?=[a-z]){_IN_WORDS})"
# Elsewhere "5 200" and "5,20" are two numbers as often as one, but not in a price.
PRICE = (
    r"(?>[1-9]\d{0,2}(?: \d{3}(?!\d)){1,5}(?:[.,]\d\d?)?(?![\d%]|[.,:]\d)"
    rf"|\d{{1,9}},\d\d?(?!\d|[.,]\d)|{NUMBER})"
)
# The words with which a number can begin, but for "a hundred" and "a thousand".
NUMBER_WORDS = "|".join(_WORDS)
SCALE = rf"(?: ?(?:{'|'.join(_SCALES)})\b)"
TO = r"(?: ?- ?| to | or | and )"


def number(text: str, scale: str | None = None) -> Decimal:
    """The value of what `NUMBER` or `PRICE`, and `SCALE`, matched."""
    return _unscaled(text.lower()).scaleb(_SCALES[scale.strip().lower()] if scale else 0)


def plain(value: Decimal) -> str:
    return f"{value.normalize():f}"


def _unscaled(text: str) -> Decimal:
    if text[0].isalpha():
        total = 0
        for word in text.replace("-", " ").split():
            if word == "thousand":
                total = (total or 1) * 1000
            elif word == "hundred":
                total += (total % 1000 or 1) * 100 - total % 1000
            else:
                total += _WORDS.get(word, 0)
        return Decimal(total)
    for fraction, part in _FRACTIONS.items():
        if text.endswith(fraction):
            return Decimal(text.removesuffix(fraction) or 0) + Decimal(part)
    digits = text.replace(" ", "").replace("'", "")
    whole, comma, last = digits.rpartition(",")
    if comma and "." not in last and (len(last) != 3 or whole == "0"):
        return Decimal(f"{whole.replace('.', '')}.{last}")
    return Decimal(digits.replace("." if digits.count(".") > 1 else ",", ""))
