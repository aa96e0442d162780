"""Jev as the judge, or any model behind its protocol."""

import os
from functools import lru_cache

import msgspec

from jevsim.core.wire.limits import (
    MAX_BODY_BYTES,
    MAX_REQUEST_TOKENS,
    MAX_STATE_TOKENS,
    USD_PER_MILLION_INPUT_TOKENS,
    english_length,
    overflows,
)
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import DEFAULT_MODEL, is_jev
from jevsim.evals.judges.judge import JudgeSettings
from jevsim.evals.judges.system_one import SystemOneJudge
from jevsim.evals.judges.usage import Pricing
from jevsim.record.backends.live import LiveClient, ServiceError
from jevsim.record.providers.jev import Jev
from jevsim.record.providers.jev.keys import SYSTEM_ONE

JEV_PRICING = Pricing(USD_PER_MILLION_INPUT_TOKENS, "2026-11", "TypeSafe's documented rate")
_TOO_LARGE = "the request is over Jev's limit of 32 MiB. Shorten the case."
_TOO_LONG = (
    f"Jev would refuse this as too long (max_tokens_exceeded). It takes {MAX_STATE_TOKENS:,} "
    f"tokens for a state with one question, and {MAX_REQUEST_TOKENS:,} in all. Shorten the case."
)


class JevJudge(SystemOneJudge):
    """Sends each query to Jev's System One endpoint."""

    name = "jev"
    form = "jev[:MODEL]"
    uses_query_model = True
    has_token_limit = True

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        model = model or os.environ.get("TYPESAFE_DEFAULT_MODEL", "").strip() or DEFAULT_MODEL
        super().__init__(model, settings)
        self._client = LiveClient(
            Jev(),
            api_key=settings.api_key,
            base_url=settings.base_url,
            timeout_s=settings.timeout_s,
            max_attempts=settings.max_attempts,
        )

    def check_key(self) -> None:
        self._client.check_key()

    def close(self) -> None:
        self._client.close()

    def maker(self, model: str) -> str:
        return maker_of(model)

    def pricing(self, model: str) -> Pricing | None:
        return self.settings.pricing or (JEV_PRICING if is_jev(model) else None)

    def planning_price(self) -> Pricing | None:
        # Which model a name stands for shows only in its answer.
        return self.settings.pricing or JEV_PRICING

    def refusal(self, query: Query) -> str | None:
        return size_refusal(query)

    def send(self, query: Query) -> Reply:
        if _is_too_large(query):
            raise ServiceError(_TOO_LARGE)
        # In the order of TypeSafe's SDK.
        questions = query.questionnaire.questions
        body = {"state": msgspec.Raw(query.state), "model": query.model, "questions": questions}
        return self._client.post(SYSTEM_ONE, msgspec.json.encode(body))


def size_refusal(query: Query) -> str | None:
    """Say why Jev would refuse a query for its size, if it would."""
    if _is_too_large(query):
        return _TOO_LARGE
    # Bytes are quicker to count, and none stands for more than two characters.
    if not overflows(2 * len(query.state), [2 * len(query.questionnaire.canonical)]):
        return None
    questions = map(msgspec.json.encode, query.questionnaire.questions.values())
    state, *lengths = map(english_length, (query.state, *questions))
    return _TOO_LONG if is_jev(query.model) and overflows(state, lengths) else None


def _is_too_large(query: Query) -> bool:
    return len(query.state) + len(query.questionnaire.canonical) > MAX_BODY_BYTES


@lru_cache(64)
def maker_of(model: str) -> str:
    """Who made a model. Another model behind Jev's protocol must never pass for TypeSafe's."""
    if model == SIMULATED_MODEL:
        return "jevsim"
    return "typesafe" if is_jev(model) else "system-one"
