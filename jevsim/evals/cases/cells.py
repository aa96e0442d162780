"""Keeping text as text in a spreadsheet's cell.

A spreadsheet runs `=1+1`, and saves `007` as 7 and `1-2` as a date. CSV has no types, so such text
is written after an apostrophe, which `unguarded` takes off again.
"""

import re

# Excel's limit is 32,767 UTF-16 units. This leaves room for an apostrophe.
_CELL_UNITS = 32_000

# Control characters other than tab and newline, lone surrogates, and the two that XML forbids.
_UNSTORABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
# Longer numbers are saved as 1.23457E+11.
_WHOLE_NUMBER = re.compile("0|[1-9][0-9]{0,10}")
_MONTH = "jan|feb|f[eé]v|m[aä]r|a[pbv]r|ma[yig]|ju[nli]|aug|ago|se[pt]|o[ckt]t|nov|d[eéi][cz]|ene"
# Digits, and nothing else but what numbers, amounts, dates and times are written with.
_VALUE = re.compile(
    rf"true|false|#[a-z/0]+[!?]?|(?=.*\d)(?:[\W\d]|(?:{_MONTH})[^\W\d]*+|[ap]m?|[etz])+", re.I
)
_LONGEST_VALUE = 40


def is_risky(text: str) -> bool:
    """Tell whether a spreadsheet might run this text, or save it as something else."""
    if _FORMULA.match(text):
        return True
    if len(text) > _LONGEST_VALUE or _WHOLE_NUMBER.fullmatch(text):
        return False
    return bool(_VALUE.fullmatch(text))


def guarded(text: str) -> str:
    """Put an apostrophe before risky text, so that a spreadsheet keeps it as it is."""
    return "'" + text if is_risky(text.lstrip("'")) else text


def unguarded(cell: str) -> str:
    """Take off the apostrophe that `guarded` added."""
    return cell[1:] if cell.startswith("'") and is_risky(cell.lstrip("'")) else cell


def storable(text: str) -> str:
    """Make line ends plain, and spell out the characters that a workbook refuses.

    Direction marks stay, since Arabic and Hebrew are out of order without them.
    """
    return _UNSTORABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def pieces(text: str) -> list[str]:
    """Cut text into lengths that each fit a cell."""
    size = _CELL_UNITS if text.isascii() or max(text) <= "\uffff" else _CELL_UNITS // 2
    return [text[start : start + size] for start in range(0, len(text), size)] or [""]
