"""Reading prices, percentages, durations and plain numbers."""

import re
from decimal import Decimal

from jevsim.evals.rubrics.values.numerals import (
    IMPLIED,
    NO_UNIT,
    NUMBER,
    PRICE,
    SCALE,
    TO,
    Amount,
    NormalForm,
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
    "₹": r"₹|INR|rupees?|Rs\.?",
    "CHF": "CHF",
}
_SYMBOLS = {symbol: pattern(spellings) for symbol, spellings in _CURRENCIES.items()}
_BEFORE = r"(?:[$€£¥₹]|(?:(?:US|CA|AU|NZ|C|A)\$|USD|CAD|AUD|EUR|GBP|JPY|INR|CHF|Rs\.?))"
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
_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def _range(numeral: str) -> str:
    return rf"(?:(?P<low>{numeral})(?P<low_scale>{SCALE})?{TO})?(?P<high>{numeral})"


def currency_symbol(spelt: str) -> str | None:
    return next((symbol for symbol, names in _SYMBOLS.items() if names.fullmatch(spelt)), None)


def is_time_unit(word: str) -> bool:
    return word.removesuffix("s") in _UNITS


def _ends(match: re.Match[str], scale: str | None = None) -> list[Decimal]:
    """Return a match's one number, both ends of its range, or nothing if it is a false range."""
    high = number(match["high"], scale)
    if not match.groupdict().get("low"):
        return [high]
    low = number(match["low"], match["low_scale"])
    if not match["low_scale"] and number(match["low"], scale) <= high:
        low = number(match["low"], scale)
    # "In 2019 and 5 days later" is no range.
    return [low, high] if low < high else []


def _money(match: re.Match[str]) -> NormalForm:
    spelt = match["currency"]
    amounts = _ends(match, match["scale"])
    if spelt.lower().startswith("cent"):
        spelt = "$"
        amounts = [amount.scaleb(-2) for amount in amounts]
    symbol = currency_symbol(spelt) or spelt
    # "1.200 €" is a rent in Berlin, or a litre of petrol in Dublin.
    if symbol == "€" and not match["scale"] and _DOTTED_THOUSANDS.fullmatch(match["high"]):
        return tuple((Amount(symbol, size), *_as_thousands(symbol, size)) for size in amounts)
    return tuple((Amount(symbol, size),) for size in amounts)


def _as_thousands(symbol: str, size: Decimal) -> list[Amount]:
    return [Amount(symbol, size.scaleb(3))] if size.as_tuple().exponent == -3 else []


def _percent(match: re.Match[str]) -> NormalForm:
    return tuple((Amount("%", size),) for size in _ends(match))


def _number(match: re.Match[str]) -> NormalForm:
    return ((Amount(NO_UNIT, number(match[1], match[2])),),)


def _length(count: Decimal, unit: str) -> tuple[Decimal, str]:
    size, base = _UNITS[unit.lower().removesuffix("s")]
    return count * size, base


def duration(count: Decimal, unit: str) -> str:
    """Write a length of time in seconds or months, so that equal lengths are equal text."""
    length, base = _length(count, unit)
    return f"{plain(length)} {base}"


def _durations(match: re.Match[str]) -> NormalForm:
    half = Decimal("0.5") if match["half"] or match["half_after"] else 0
    counts = _ends(match)
    if counts:
        counts[-1] += half
    return tuple((duration(count, match["unit"]),) for count in counts)


def _compound(match: re.Match[str]) -> NormalForm:
    """Read a duration in two units, such as "1 hour 30 minutes"."""
    large, base = _length(number(match[1]), match[2])
    small, other_base = _length(number(match[3]), match[4])
    one, _ = _length(Decimal(1), match[2])
    if base != other_base or small >= one:
        return ()
    return ((f"{plain(large + small)} {base}",),)


def _single(match: re.Match[str]) -> NormalForm:
    """Read "an hour", "half an hour" or "an hour and a half"."""
    count = "1"
    if match["half"]:
        count = "0.5"
    elif match["half_after"]:
        count = "1.5"
    return ((duration(Decimal(count), match["unit"]),),)


_HALF_AFTER = r"(?P<half_after> and a half)?"
# "A day" is mostly a rate, as in "$5 a day", unless a word like these leads up to it.
_LEAD_IN = "|".join(
    rf"(?<=\b{word} )" for word in ("within", "for", "after", "in", "about", "takes", "take", "to")
)
_ONE_UNIT = rf"(?P<unit>(?!second){_UNIT}){_HALF_AFTER}"

_DURATION = (
    rf"{_range(NUMBER)}(?P<half>[ -]and[ -](?:a[ -])?half)?\+?[ -]?{_FILLER}"
    rf"(?P<unit>{_UNIT}){_HALF_AFTER}{_NO_AGE}"
)
_IDIOM = r"(?:seven|7) days (?:a|per|of the) week|24 hours (?:a|per) day|one day"
_STATISTIC = r"\d{1,3}[ -](?:day|week|month)s? (?:high|low|range|(?:moving )?average)s?\b(?!-)"
_PRICE_TO = (
    rf"(?P<low>{PRICE})(?P<low_scale>{SCALE})?(?:-| to )(?={PRICE}(?! ?(?:%|percent|{_UNIT})))"
)
_PRICE = rf"(?P<high>{PRICE})(?P<scale>{SCALE})?"
_UNIT_ALONE = rf"(?:an?|the|per|each|every|last|next|first|past) (?P<unit>{_UNIT})"

# In lower case, how a match can begin other than with a number or a symbol.
FIRST_WORDS = (
    rf"half|usd?|cad?|aud?|nz|eur|gbp|jpy|inr|chf|rs|[ac](?=\$)|a(?= (?:half|hundred|thousand))"
    rf"|(?:an?|the|per|each|every|last|next|first|past)(?= {_UNIT})"
)

READERS = (
    Reader("money", pattern(rf"(?P<currency>{_BEFORE}) ?{_PRICE_TO}{_PRICE}"), _money),
    Reader("money", pattern(rf"(?P<currency>{_BEFORE}) ?(?P<sign>[+-])?{_PRICE}"), _money),
    Reader(
        "money", pattern(rf"{_range(PRICE)}(?P<scale>{SCALE})?[ -]?(?P<currency>{_AFTER})"), _money
    ),
    Reader("percent", pattern(rf"{_range(NUMBER)}[ -]?(?:%|per ?cent\b|pct\b)"), _percent),
    Reader(
        "duration",
        pattern(rf"({NUMBER}) ?({_UNIT})(?:,? and |, | )?({NUMBER}) ?({_UNIT}){_NO_AGE}"),
        _compound,
    ),
    # "Seven days a week" and "one day" are idioms more often than claims about a length of time.
    Reader(IMPLIED, pattern(rf"(?={_IDIOM}){_DURATION}"), _durations),
    # "The 52-week high" names a figure. A source that has the figure seldom spells that out.
    Reader(IMPLIED, pattern(rf"(?={_STATISTIC}){_DURATION}"), _durations),
    Reader("duration", pattern(_DURATION), _durations),
    Reader(
        "duration",
        pattern(rf"(?:(?P<half>half an? |(?:a )?half[ -])|(?:{_LEAD_IN})an? ){_ONE_UNIT}"),
        _single,
    ),
    Reader(IMPLIED, pattern(_UNIT_ALONE), lambda match: ((duration(Decimal(1), match["unit"]),),)),
    Reader("number", pattern(rf"({NUMBER})({SCALE})?"), _number),
)
