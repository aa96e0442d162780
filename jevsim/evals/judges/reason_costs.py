"""What the LLMs that write metrics' reasons will cost, and have cost. No judge's cost has it."""

from typing import Any

import msgspec

from jevsim.core.wire.queries import Query
from jevsim.evals.judges.costs import added_costs, chat_tokens, usd_of
from jevsim.evals.judges.usage import Pricing, Usage

# The prices of the LLM that writes reasons by default, as deepeval lists them in December 2026.
_KNOWN_PRICES = {"gpt-5.4": Pricing(2.5, output_per_million_tokens_usd=15)}
# Rough sizes, for an estimate: of the prompt's instructions, and of a short paragraph.
_TASK_TOKENS = 120
_REASON_TOKENS = 150


class ReasonCosts:
    """Prices a run's reasons, at the given prices or else at known ones, and adds them up."""

    def __init__(self, given: Pricing | None) -> None:
        self._given = given
        self._requests = 0
        # None once a cost is unknown.
        self._usd: float | None = 0.0

    def pricing(self, llm: str) -> Pricing | None:
        """The prices of an LLM, if that of its output is known too."""
        pricing = self._given or _KNOWN_PRICES.get(llm)
        if pricing is None or pricing.output_per_million_tokens_usd is None:
            return None
        return pricing

    def estimate(self, llm: str, query: Query) -> float | None:
        """The likely cost of the reason for one query's answers."""
        tokens = _TASK_TOKENS + chat_tokens(query.state + query.questionnaire.canonical)
        return usd_of(Usage(tokens, _REASON_TOKENS), self.pricing(llm))

    def charge(self, llm: str, usage: Usage | None) -> None:
        """Count a reason that an LLM has written."""
        self._requests += 1
        self._usd = added_costs(self._usd, usd_of(usage, self.pricing(llm)))

    def describe(self) -> dict[str, Any] | None:
        """The `reasons` in the `cost` of a run's header, or None if no LLM wrote any."""
        if not self._requests:
            return None
        usd = None if self._usd is None else round(self._usd, 9)
        cost: dict[str, Any] = {"requests": self._requests, "estimatedUsd": usd}
        if self._given:
            cost["pricing"] = msgspec.to_builtins(self._given)
        return cost
