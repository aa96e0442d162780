"""The fast door: Jev requests as Python objects, with no HTTP or SDK in the offline modes."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import msgspec

from jevsim.formats.runs import RequestInfo, Usage
from jevsim.harness.live import JevService, ServiceError
from jevsim.harness.seam import Call, Harness, Miss
from jevsim.protocol.answers import Answer, decode_response, read_answers
from jevsim.protocol.limits import MAX_BODY_BYTES
from jevsim.protocol.messages import SIMULATED_MODEL, Reply, jev_request
from jevsim.protocol.questions import is_jev
from jevsim.simulator.script import Ask, Simulated

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator

SIMULATED_INFO = RequestInfo(provider="jevsim", model=SIMULATED_MODEL, simulated=True)
_TOO_LARGE = "the request is over Jev's limit of 32 MiB. Shorten the case."


class Judged(msgspec.Struct, gc=False):
    """What came of an `Ask`. Answers may be shared between asks, so they are not to be changed."""

    answers: dict[str, Answer] = {}
    # Why each question that has no answer has none.
    problems: dict[str, str] = {}
    # Why the request as a whole failed.
    error: str | None = None
    miss: Miss | None = None
    info: RequestInfo | None = None
    recorded_at: str | None = None
    truth: Simulated | None = None


def judge(
    harness: Harness,
    asks: Sequence[Ask],
    service: JevService,
    progress: Callable[[int], None] | None = None,
) -> list[Judged]:
    """One ask's failure is its own `error`. Only a refused key or a failing disk raises."""
    if harness.mode == "simulated":
        assert harness.simulator is not None
        if progress:
            progress(len(asks))
        for ask in asks if harness.watch else ():
            harness.recall(jev_request(ask.model, ask.state, ask.questionnaire, service.secrets))
        return _simulate(harness.simulator, asks)
    calls = [
        Call(
            jev_request(ask.model, ask.state, ask.questionnaire, service.secrets),
            partial(_send, service, ask),
            ask.repeat > 0,
        )
        for ask in asks
    ]
    outcomes = harness.exchange(calls, progress)
    left = [ask for ask, outcome in zip(asks, outcomes, strict=True) if outcome is None]
    simulated = iter(_simulate(harness.simulator, left) if harness.simulator else ())
    return [
        next(simulated) if outcome is None else _read(ask, outcome)
        for ask, outcome in zip(asks, outcomes, strict=True)
    ]


@lru_cache(64)
def provider_of(model: str) -> str:
    """Another model behind Jev's protocol must never pass for TypeSafe's."""
    if model == SIMULATED_MODEL:
        return "jevsim"
    return "typesafe" if is_jev(model) else "system-one"


def _send(service: JevService, ask: Ask) -> Reply:
    if _too_large(ask):
        raise ServiceError(_TOO_LARGE)
    return service.send(ask)


def _too_large(ask: Ask) -> bool:
    return len(ask.state) + len(ask.questionnaire.canonical) > MAX_BODY_BYTES


def _simulate(simulator: "Simulator", asks: Sequence[Ask]) -> list[Judged]:
    return [
        Judged(error=_TOO_LARGE)
        if _too_large(ask)
        else Judged(result.answers, info=SIMULATED_INFO, truth=result)
        for ask, result in zip(asks, simulator.answer(asks), strict=True)
    ]


def _read(ask: Ask, outcome: Reply | Miss | ServiceError) -> Judged:
    if isinstance(outcome, Miss):
        return Judged(error="not in the cassette", miss=outcome)
    if isinstance(outcome, ServiceError):
        return Judged(error=str(outcome))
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
        provider=provider_of(response.model),
        model=response.model,
        latency_ms=outcome.latency_ms,
        usage=Usage(usage.input_tokens, usage.output_tokens) if usage else None,
        attempts=outcome.attempts,
    )
    return Judged(answers, problems, info=info, recorded_at=outcome.recorded_at)
