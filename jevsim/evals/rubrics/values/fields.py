"""What the name of a field, or the words before a number, say that the number is."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from jevsim.evals.rubrics.values import quantities
from jevsim.evals.rubrics.values.numerals import ANY_CURRENCY, Amount

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|%")
# These mean money wherever they stand in a name, as in `price_economy`.
_PRICE = re.compile(
    r"(?:price|cost|fee|fare|salar(?:y|ie)|revenue|subtotal|surcharge)s?|priced|pricing"
)
# These do only as its last word: `order_total`, but not `total_bags`.
_SUM = re.compile(
    r"(?:amount|total|balance|charge|refund|payment|deposit|budget|credit|discount|tax|vat|tip"
    r"|rate|rent|wage|income|profit|premium|shipping)s?|paid|owed"
)
_PERCENT = re.compile(r"%|pct|percent(?:age)?s?")
# These may hold 15 or 0.15 for 15%.
_SHARE = re.compile(
    r"(?:rate|ratio|share|discount|tax|vat|margin|growth|change|yield|interest|apr|apy|chance"
    r"|probability|humidity|accuracy)s?"
)
# Here a number with no minus sign is a rise.
_CHANGE = re.compile(r"change|growth|delta|return")
_COUNT = re.compile(
    r"(?:id|no|num|number|count|qty|quantity|item|code|index|rank|tier|level|version|date|time"
    r"|timestamp|at|seat|point|unit|attempt|page)s?"
)
_QUALIFIER = re.compile(r"per|due|min|max|before|after|incl|excl|with|without|for")
_QUOTES = "\\\"'*[ "
_BREAK = re.compile(r"[^\w%$€£¥₹() ]")
_LINK = re.compile(r" (?:is|was|are|were|of|at|comes to) \Z")
_LABEL_CHARS = 48


class NumberMeaning(NamedTuple):
    """What the name or words beside a number say that it may be. By default they say nothing."""

    currency: str | None = None
    cents: bool = False
    percent: bool = False
    # A share of up to 1 may be a fraction.
    fraction: bool = False
    change: bool = False
    time_unit: str | None = None
    # Whether the fields inside it mean the same, as in `"prices": {"economy": 90}`.
    passes_down: bool = False

    def readings(self, size: Decimal) -> Iterator[str | Amount]:
        """Yield each value that a number of this size may stand for."""
        if self.currency:
            yield Amount(self.currency, size.scaleb(-2) if self.cents else size)
        if self.percent:
            yield Amount("%", size)
        if self.fraction and size <= 1:
            yield Amount("%", size.scaleb(2))
        if self.time_unit:
            yield quantities.duration(size, self.time_unit)


NO_MEANING = NumberMeaning()


@lru_cache(maxsize=4096)
def meaning_of(
    name: str, parent: NumberMeaning = NO_MEANING, currency: str | None = None
) -> NumberMeaning:
    """Return what a field's name says of the numbers in it.

    `parent` is the meaning of the field around it, and `currency` one named beside it.
    """
    words = [word.lower() for word in _WORD.findall(name[-80:])]
    if not words:
        return parent
    # `price_per_night` is a price, and `amount_due` an amount.
    cut = next((n for n, word in enumerate(words) if n and _QUALIFIER.fullmatch(word)), None)
    words = words[:cut]
    head = words[-1]
    change = any(map(_CHANGE.fullmatch, words))
    if _COUNT.fullmatch(head):
        return NO_MEANING
    if quantities.is_time_unit(head):
        return NumberMeaning(time_unit=head)
    if any(map(_PERCENT.fullmatch, words)):
        return NumberMeaning(percent=True, change=change, passes_down=True)
    named = next(filter(None, map(quantities.currency_symbol, words)), None)
    price = bool(named or head == "cents" or any(map(_PRICE.fullmatch, words)))
    share = bool(_SHARE.fullmatch(head))
    if price or _SUM.fullmatch(head) or (currency and head == "value"):
        symbol = named or currency or (parent.passes_down and parent.currency) or ANY_CURRENCY
        inner = price or head.startswith("amount")
        return NumberMeaning(symbol, head == "cents", share, share, change, passes_down=inner)
    if share:
        return NumberMeaning(percent=True, fraction=True, change=change)
    # A plural, such as `guests`, counts things.
    if not parent.passes_down or (head.endswith("s") and not head.endswith("ss")):
        return NO_MEANING
    return parent._replace(currency=parent.currency and (currency or parent.currency))


def meaning_before(text: str, start: int) -> NumberMeaning:
    """What the words up to a number say, as in "Price: 30" or "the total is 30"."""
    before = text[max(start - _LABEL_CHARS, 0) : start]
    label = before.rstrip(_QUOTES)
    if label.endswith((":", "=")):
        name = " ".join(_BREAK.split(label[:-1].rstrip(_QUOTES))[-1].split()[-4:])
        name, _, unit = name.removesuffix(")").partition("(")
        return meaning_of(f"{name} {unit}", NO_MEANING, quantities.currency_symbol(unit))
    # In prose only the nearest word counts, and "day 3" is no length of time.
    word = _LINK.sub(" ", before).removesuffix(" ").rpartition(" ")[2]
    if not (before.endswith(" ") and word.isalpha()):
        return NO_MEANING
    return meaning_of(word)._replace(time_unit=None)


def currency_among(fields: dict[str, Any]) -> str | None:
    """Return the currency that one of an object's fields names, if any does."""
    for name in ("currency", "currency_code", "currencyCode", "Currency"):
        if isinstance(code := fields.get(name), str) and code.strip():
            return quantities.currency_symbol(code.strip()) or code
    return None
