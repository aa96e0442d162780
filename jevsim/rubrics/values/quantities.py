"""Reading prices, percentages and durations."""

import re
from decimal import Decimal

from jevsim.rubrics.values.numerals import (
    IMPLIED,
    NUMBER,
    SCALE,
    TO,
    Normal,
    Reader,
    number,
    pattern,
    plain,
)

# Dollars of all countries are one currency here: "$" seldom says which is meant.
_CURRENCIES = {
    "$": r"(?:US|CA|AU|NZ|C|A)?\$|USD|CAD|AUD|dollars?|bucks",
    "€": "€|EUR|euros?",
    "£": "£|GBP|pounds? sterling",
    "¥": "¥|JPY|yen",
    "₹": "₹|INR|rupees?",
}
_SYMBOLS = {symbol: pattern(spellings) for symbol, spellings in _CURRENCIES.items()}
_BEFORE = r"(?:[$€£¥₹]|(?:(?:US|CA|AU|NZ|C|A)\$|USD|CAD|AUD|EUR|GBP|JPY|INR))"
_AFTER = rf"(?:{'|'.join(_CURRENCIES.values())}|cents?)(?![a-z\d])"

# Months and years are not a fixed number of days, so they have a base unit of their own.
_UNITS = {
    "sec": (1, "seconds"),
    "second": (1, "seconds"),
    "min": (60, "seconds"),
    "minute": (60, "seconds"),
    "h": (3600, "seconds"),
    "hr": (3600, "seconds"),
    "hour": (3600, "seconds"),
    "day": (86400, "seconds"),
    "week": (7 * 86400, "seconds"),
    "fortnight": (14 * 86400, "seconds"),
    "month": (1, "months"),
    "yr": (12, "months"),
    "year": (12, "months"),
    "decade": (120, "months"),
}
_UNIT = rf"(?:{'|'.join(sorted(_UNITS, key=len, reverse=True))})s?(?![a-z])"
_FILLER = r"(?:(?:business|working|calendar|full|more|additional|extra|consecutive|straight) )?"
_NO_AGE = r"(?![ -]olds?\b| of age)"
_RANGE = rf"(?:(?P<low>{NUMBER})(?P<low_scale>{SCALE})?{TO})?(?P<high>{NUMBER})"


def _ends(match: re.Match[str], scale: str | None = None) -> list[Decimal]:
    high = number(match["high"], scale)
    if not match.groupdict().get("low"):
        return [high]
    low = number(match["low"], match["low_scale"])
    if not match["low_scale"] and number(match["low"], scale) <= high:
        low = number(match["low"], scale)
    # "In 2019 and 5 days later" is no range.
    return [low, high] if low < high else []


def _money(match: re.Match[str]) -> Normal:
    spelt = match["currency"]
    amounts = _ends(match, match["scale"])
    if spelt.lower().startswith("cent"):
        spelt, amounts = "$", [amount / 100 for amount in amounts]
    symbol = next(symbol for symbol, spelling in _SYMBOLS.items() if spelling.fullmatch(spelt))
    return tuple((symbol + plain(amount),) for amount in amounts)


def _percent(match: re.Match[str]) -> Normal:
    return tuple((plain(amount) + "%",) for amount in _ends(match))


def _length(count: Decimal, unit: str) -> tuple[Decimal, str]:
    size, base = _UNITS[unit.lower().removesuffix("s")]
    return count * size, base


def _duration(count: Decimal, unit: str) -> str:
    length, base = _length(count, unit)
    return f"{plain(length)} {base}"


def _durations(match: re.Match[str]) -> Normal:
    half = Decimal("0.5") if match["half"] or match["half_after"] else 0
    counts = _ends(match)
    counts[-1:] = [count + half for count in counts[-1:]]
    return tuple((_duration(count, match["unit"]),) for count in counts)


def _compound(match: re.Match[str]) -> Normal:
    large, base = _length(number(match[1]), match[2])
    small, other_base = _length(number(match[3]), match[4])
    one, _ = _length(Decimal(1), match[2])
    return ((f"{plain(large + small)} {base}",),) if base == other_base and small < one else ()


def _single(match: re.Match[str]) -> Normal:
    count = "0.5" if match["half"] else "1.5" if match["half_after"] else "1"
    return ((_duration(Decimal(count), match["unit"]),),)


def _field(match: re.Match[str]) -> Normal:
    key = _FIELD_UNIT.search(match.string, max(match.start() - 16, 0), match.start())
    return ((_duration(number(match[0]), key[1]),),) if key else ()


_HALF_AFTER = r"(?P<half_after> and a half)?"
# "A day" is mostly a rate, as in "$5 a day", unless a word like these leads up to it.
_LEAD_IN = "|".join(
    rf"(?<=\b{word} )" for word in ("within", "for", "after", "in", "about", "takes", "take", "to")
)
_ONE_UNIT = rf"(?P<unit>(?!second){_UNIT}){_HALF_AFTER}"

_DURATION = (
    rf"{_RANGE}(?P<half>[ -]and[ -](?:a[ -])?half)?\+?[ -]?{_FILLER}"
    rf"(?P<unit>{_UNIT}){_HALF_AFTER}{_NO_AGE}"
)
_IDIOM = r"(?:seven|7) days (?:a|per|of the) week|24 hours (?:a|per) day|one day"
_FIELD_UNIT = pattern(rf'(?:(?<![a-z])|(?=(?-i:[A-Z])))({_UNIT})\\?": ?"?\Z')
_PRICE_TO = (
    rf"(?P<low>{NUMBER})(?P<low_scale>{SCALE})?(?:-| to )(?={NUMBER}(?! ?(?:%|percent|{_UNIT})))"
)
_PRICE = rf"(?P<high>{NUMBER})(?P<scale>{SCALE})?"
_UNIT_ALONE = rf"(?:an?|the|per|each|every|last|next|first|past) (?P<unit>{_UNIT})"

# In lower case, how a match can begin other than with a number or a symbol.
FIRST_WORDS = (
    rf"half|usd?|cad?|aud?|nz|eur|gbp|jpy|inr|[ac](?=\$)|a(?= (?:half|hundred|thousand))"
    rf"|(?:an?|the|per|each|every|last|next|first|past)(?= {_UNIT})"
)

READERS = (
    Reader("money", pattern(rf"(?P<currency>{_BEFORE}) ?{_PRICE_TO}{_PRICE}"), _money),
    Reader("money", pattern(rf"(?P<currency>{_BEFORE}) ?{_PRICE}"), _money),
    Reader("money", pattern(rf"{_RANGE}(?P<scale>{SCALE})?[ -]?(?P<currency>{_AFTER})"), _money),
    Reader("percent", pattern(rf"{_RANGE}[ -]?(?:%|per ?cent\b|pct\b)"), _percent),
    Reader(
        "duration",
        pattern(rf"({NUMBER}) ?({_UNIT})(?:,? and |, | )?({NUMBER}) ?({_UNIT}){_NO_AGE}"),
        _compound,
    ),
    # "Seven days a week" and "one day" are idioms more often than claims about a length of time.
    Reader(IMPLIED, pattern(rf"(?={_IDIOM}){_DURATION}"), _durations),
    Reader("duration", pattern(_DURATION), _durations),
    Reader(
        "duration",
        pattern(rf"(?:(?P<half>half an? |(?:a )?half[ -])|(?:{_LEAD_IN})an? ){_ONE_UNIT}"),
        _single,
    ),
    Reader(IMPLIED, pattern(_UNIT_ALONE), lambda match: ((_duration(Decimal(1), match["unit"]),),)),
    # A field of a tool's result that names its unit, as in `"duration_minutes": 90`.
    Reader(IMPLIED, pattern(rf'(?:(?<=": )|(?<=":)|(?<=": ")|(?<=":")){NUMBER}'), _field),
)
