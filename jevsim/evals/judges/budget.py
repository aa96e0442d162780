"""Keeping a run to `--max-usd`, by an estimate before it starts and by what each reply used."""

import threading
from collections.abc import Callable, Iterable

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.text import clip, plural
from jevsim.core.wire.messages import Reply
from jevsim.evals.judges.costs import Forecast, usd_of
from jevsim.evals.judges.reason_costs import ReasonCosts
from jevsim.evals.judges.usage import Pricing, Usage


class OverBudgetError(JevsimError):
    """A run has spent its `--max-usd`, and has more to send."""


class Budget:
    """The money that all of a run's judges, and the LLM that writes its reasons, may spend."""

    def __init__(self, max_usd: float, reasons: ReasonCosts) -> None:
        self._max_usd = max_usd
        self._reasons = reasons
        self._spent = 0.0
        self._lock = threading.Lock()

    def check(self, forecast: Forecast, reason_llms: Iterable[str]) -> None:
        """Refuse to start a run whose cost is unknown, or is estimated to be over the limit."""
        usd = forecast.most_usd()
        stages = filter(None, (forecast, forecast.if_all_escalate))
        if usd is None or not all(_prices_output(stage) for stage in stages):
            raise InputError(
                "--max-usd can't be kept, as this judge's cost is unknown. Nothing was sent. Give "
                "an LLM's prices with --price IN,OUT, or judge fewer cases with --limit."
            )
        # The reasons for recorded answers may be recorded too, and then need no price.
        if forecast.reasons and forecast.unrecorded:
            for llm in reason_llms:
                self.reason_pricing(llm)
        reasons_usd = forecast.new_reasons_usd() or 0.0
        usd += reasons_usd
        # Written this way round, a limit of NaN refuses too.
        if not usd <= self._max_usd:
            condition = " if every check escalates" if forecast.if_all_escalate else ""
            reasons = " and their reasons" if reasons_usd else ""
            raise InputError(
                f"{plural(forecast.unrecorded, 'request')}{reasons} would cost an estimated "
                f"${usd:.6f}{condition}, over --max-usd {self._max_usd:g}. Nothing was sent. Raise "
                "it, or judge fewer with --limit."
            )

    def reason_pricing(self, llm: str) -> Pricing:
        """The prices of an LLM that writes reasons. Without them, none may be asked for."""
        pricing = self._reasons.pricing(llm)
        if pricing is None:
            raise InputError(
                f"--max-usd can't be kept, as the cost of {clip(llm)}, which writes the reasons, "
                "is unknown. Give its prices with --reason-price IN,OUT."
            )
        return pricing

    def pay(self, send: Callable[[], Reply], cost: Callable[[Reply], float]) -> Reply:
        """Send a request and count its reply's cost, unless the limit has been passed."""
        if self._spent > self._max_usd:
            raise OverBudgetError
        reply = send()
        if reply.ok:
            usd = cost(reply)
            with self._lock:
                self._spent += usd
        return reply

    def describe_stop(self) -> str:
        """Say why the run was stopped, once the requests that were in flight have been counted."""
        return (
            f"the replies have cost ${self._spent:.6f}, over --max-usd {self._max_usd:g}, so the "
            "run was stopped. They used more tokens than estimated, as when a model thinks."
        )


def charge_for(reported: Usage | None, estimated: Usage, pricing: Pricing | None) -> float:
    """The cost of the tokens that a service reported, with an estimate for any that it didn't."""
    reported = reported or Usage()
    usage = Usage(
        estimated.input_tokens if reported.input_tokens is None else reported.input_tokens,
        estimated.output_tokens if reported.output_tokens is None else reported.output_tokens,
    )
    return usd_of(usage, pricing) or 0.0


def _prices_output(forecast: Forecast) -> bool:
    """Whether a judge that is to write tokens has a price for them."""
    pricing = forecast.pricing
    has_price = pricing is not None and pricing.output_per_million_tokens_usd is not None
    return has_price or not forecast.output_tokens
