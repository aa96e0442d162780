"""Jev as the judge, or any model behind its protocol."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import msgspec

from jevsim.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.backends.batch import Call, Progress, exchange
from jevsim.backends.live import LiveClient, ServiceError
from jevsim.formats.runs import RequestInfo, Usage
from jevsim.judges.judge import (
    LEFT_TO_THE_SIMULATOR,
    SIMULATED_INFO,
    TOO_LARGE,
    Judged,
    is_too_large,
)
from jevsim.protocol.answers import decode_response, read_answers
from jevsim.protocol.asks import Ask
from jevsim.protocol.messages import SIMULATED_MODEL, Reply
from jevsim.protocol.questions import is_jev
from jevsim.providers.jev import Jev
from jevsim.providers.jev.keys import SYSTEM_ONE, jev_request


class JevJudge:
    """The settings are those of a `LiveClient`."""

    def __init__(self, **settings: Any) -> None:
        self._client = LiveClient(Jev(), **settings)

    def close(self) -> None:
        self._client.close()

    def answer(
        self, backend: Backend, asks: Sequence[Ask], concurrency: int, progress: Progress | None
    ) -> list[Judged]:
        calls = [
            Call(
                jev_request(ask.model, ask.state, ask.questionnaire, self._client.secrets),
                partial(self._send, ask),
                ask.repeat > 0,
            )
            for ask in asks
        ]
        return list(map(_read, asks, exchange(backend, calls, concurrency, progress)))

    def _send(self, ask: Ask) -> Reply:
        if is_too_large(ask):
            raise ServiceError(TOO_LARGE)
        # In the order of TypeSafe's SDK.
        questions = ask.questionnaire.questions
        body = {"state": msgspec.Raw(ask.state), "model": ask.model, "questions": questions}
        return self._client.post(SYSTEM_ONE, msgspec.json.encode(body))


@lru_cache(64)
def maker_of(model: str) -> str:
    """Another model behind Jev's protocol must never pass for TypeSafe's."""
    if model == SIMULATED_MODEL:
        return "jevsim"
    return "typesafe" if is_jev(model) else "system-one"


def _read(ask: Ask, outcome: Reply | Miss | ServiceError) -> Judged:
    if isinstance(outcome, Miss):
        return Judged(error="not in the cassette", miss=outcome)
    if isinstance(outcome, ServiceError):
        return Judged(error=str(outcome))
    if outcome is UNWRITTEN:
        return LEFT_TO_THE_SIMULATOR
    if not outcome.ok:
        return Judged(error=outcome.describe_error(), recorded_at=outcome.recorded_at)
    try:
        response = decode_response(outcome.content)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        return Judged(error=f"the reply is not Jev's: {error}", recorded_at=outcome.recorded_at)
    answers, problems = read_answers(ask.questionnaire, response)
    if outcome.simulated or response.model == SIMULATED_MODEL:
        return Judged(answers, problems, info=SIMULATED_INFO)
    usage = response.usage
    info = RequestInfo(
        provider=maker_of(response.model),
        model=response.model,
        latency_ms=outcome.latency_ms,
        usage=Usage(usage.input_tokens, usage.output_tokens) if usage else None,
        attempts=outcome.attempts,
    )
    return Judged(answers, problems, info=info, recorded_at=outcome.recorded_at)
