"""What a run would send and cost before it starts, and what it cost afterwards."""

from collections import Counter
from typing import Any

import msgspec

from jevsim.backends.backend import Backend
from jevsim.formats.config import Pricing
from jevsim.formats.runs import TotalUsage
from jevsim.protocol.limits import USD_PER_MILLION_INPUT_TOKENS, estimate_tokens
from jevsim.protocol.questions import is_jev
from jevsim.providers.jev.keys import jev_request
from jevsim.runner.planning import Planner

JEV_PRICING = Pricing(USD_PER_MILLION_INPUT_TOKENS, "2026-11", "TypeSafe's documented rate")


class Forecast(msgspec.Struct):
    cases: int = 0
    requests: int = 0
    recorded: int = 0
    # Estimated, and only of the requests that aren't recorded.
    input_tokens: int = 0
    # LLM requests, which depend on the answers and so can't be looked up beforehand.
    reasons: int = 0

    @property
    def unrecorded(self) -> int:
        return self.requests - self.recorded

    def usd(self, pricing: Pricing | None) -> float:
        return self.input_tokens * (pricing or JEV_PRICING).input_per_million_tokens_usd / 1e6


def forecast(planner: Planner, backend: Backend) -> Forecast:
    """Plan the whole dataset and send nothing. A bad line stops it before any money is spent."""
    result, cassette = Forecast(), backend.cassette
    occurrences: Counter[str] = Counter()
    for batch in planner.batches():
        for job in batch:
            result.cases += job.repeat == 0
            result.reasons += sum(planner.kinds[position].explains for position in job.ask_of)
            for ask in job.asks:
                request = jev_request(ask.model, ask.state, ask.questionnaire)
                key = backend.redactor.request(request).key()
                occurrences[key] += 1
                needed = 1 if backend.offline and not ask.repeat else occurrences[key]
                result.requests += 1
                if cassette and cassette.count(key) >= needed:
                    result.recorded += 1
                else:
                    result.input_tokens += estimate_tokens(len(request.body.decode()))
    return result


def cost_of(usage: TotalUsage | None, pricing: Pricing | None, model: str) -> dict[str, Any] | None:
    """Measured tokens at the configured price or, if Jev answered, at Jev's."""
    pricing = pricing or (JEV_PRICING if is_jev(model) else None)
    if usage is None or usage.input_tokens is None or pricing is None:
        return None
    usd = usage.input_tokens * pricing.input_per_million_tokens_usd / 1e6
    return {"estimatedUsd": round(usd, 9), **msgspec.to_builtins(pricing)}
