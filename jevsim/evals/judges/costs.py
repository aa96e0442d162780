"""What a judge would send and cost before it starts, and what its tokens cost afterwards."""

from typing import Any

import msgspec

from jevsim.core.wire.limits import english_length
from jevsim.evals.judges.usage import Pricing, TotalUsage, Usage

# Fewer than in prose, since a prompt holds JSON.
_CHAT_CHARACTERS_PER_TOKEN = 3.5


class Forecast(msgspec.Struct):
    """The requests that a run would make, and their estimated tokens."""

    cases: int = 0
    requests: int = 0
    recorded: int = 0
    questions: int = 0
    unrecorded_questions: int = 0
    # Estimated, and only of the requests that aren't recorded.
    input_tokens: int = 0
    output_tokens: int = 0
    pricing: Pricing | None = None
    # LLM requests, which depend on the answers and so can't be looked up beforehand.
    reasons: int = 0
    # The estimated cost of them all, or None if a price is unknown.
    reasons_usd: float | None = 0.0
    # The most that a cascade's second judge could be sent.
    if_all_escalate: "Forecast | None" = None

    @property
    def unrecorded(self) -> int:
        return self.requests - self.recorded

    def most_usd(self) -> float | None:
        """The estimated cost if every check escalates, or None if a price is unknown."""
        second = self.if_all_escalate.usd() if self.if_all_escalate else 0.0
        return added_costs(self.usd(), second)

    def new_reasons_usd(self) -> float | None:
        """The estimated cost of the reasons for new answers, or None if a price is unknown."""
        if not self.unrecorded:
            return 0.0
        if self.reasons_usd is None:
            return None
        return self.reasons_usd * self.unrecorded / self.requests

    def usd(self) -> float | None:
        """The estimated cost of the requests that aren't recorded, or None with no price."""
        if not self.unrecorded:
            return 0.0
        return usd_of(Usage(self.input_tokens, self.output_tokens), self.pricing)


def added_costs(first: float | None, second: float | None) -> float | None:
    """The sum of two costs, which is unknown if either is."""
    return None if first is None or second is None else first + second


def chat_tokens(text: bytes) -> int:
    """Estimate an LLM's tokens roughly, for a budget. Never report the result as usage."""
    return round(english_length(text, _CHAT_CHARACTERS_PER_TOKEN) / _CHAT_CHARACTERS_PER_TOKEN)


def usd_of(usage: Usage | TotalUsage | None, pricing: Pricing | None) -> float | None:
    """The cost of these tokens, or None unless there is a price and they were all counted."""
    if usage is None or usage.input_tokens is None or pricing is None:
        return None
    usd = usage.input_tokens * pricing.input_per_million_tokens_usd / 1e6
    if not pricing.output_per_million_tokens_usd:
        return usd
    if usage.output_tokens is None:
        return None
    return usd + usage.output_tokens * pricing.output_per_million_tokens_usd / 1e6


def cost_of(usage: TotalUsage | None, pricing: Pricing | None) -> dict[str, Any] | None:
    """The `cost` of a run's header: the estimate, and the prices behind it."""
    if (usd := usd_of(usage, pricing)) is None:
        return None
    cost = {"estimatedUsd": round(usd, 9), **msgspec.to_builtins(pricing)}
    if pricing and pricing.output_per_million_tokens_usd is None:
        cost.pop("outputPerMillionTokensUsd", None)
    return cost
