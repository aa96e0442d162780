"""The tokens and time that a judge's requests took, and the price of tokens."""

from typing import Annotated, Any

import msgspec

from jevsim.core.documents import StrictStruct
from jevsim.core.errors import InputError
from jevsim.core.text import clip


class Usage(msgspec.Struct, rename="camel", gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None


class RequestInfo(msgspec.Struct, kw_only=True, rename="camel", gc=False):
    """Who answered a request, and what it took. What was not measured is None."""

    provider: str | None = None
    model: str | None = None
    simulated: bool = False
    latency_ms: float | None = None
    usage: Usage | None = None
    attempts: int | None = None


class TotalUsage(msgspec.Struct, rename="camel"):
    """The requests and tokens of a whole run."""

    requests: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


Price = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Pricing(StrictStruct):
    """A judge's prices, with where and when they were found."""

    input_per_million_tokens_usd: Price
    as_of: Any = None
    source: str | None = None
    output_per_million_tokens_usd: Price | None = None


def read_price(given: Any, name: str = "--price") -> Pricing | None:
    """Read "IN,OUT" or a pair of numbers, the US dollars a million input and output tokens."""
    if given is None:
        return None
    try:
        parts = given.replace("$", "").split(",") if isinstance(given, str) else given
        input_price, output_price = (msgspec.convert(float(part), Price) for part in parts)
    except (TypeError, ValueError, msgspec.ValidationError):
        raise InputError(
            f"{name} is {clip(repr(given))}. Give two numbers, the US dollars for a million "
            "input tokens and for a million output tokens, as in 0.15,0.6."
        ) from None
    return Pricing(input_price, output_per_million_tokens_usd=output_price)
