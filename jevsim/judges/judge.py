"""What every judge does, and the seeded judge that replaces it wherever answers are simulated."""

from collections.abc import Sequence
from typing import Protocol

import msgspec

from jevsim.backends.backend import Backend, Miss
from jevsim.backends.batch import Progress
from jevsim.formats.runs import RequestInfo
from jevsim.protocol.answers import Answer
from jevsim.protocol.asks import Ask
from jevsim.protocol.limits import MAX_BODY_BYTES
from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.simulator.shapes import Drawn

SIMULATED_INFO = RequestInfo(provider="jevsim", model=SIMULATED_MODEL, simulated=True)
TOO_LARGE = "the request is over Jev's limit of 32 MiB. Shorten the case."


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
    truth: Drawn | None = None


LEFT_TO_THE_SIMULATOR = Judged()


class Judge(Protocol):
    def answer(
        self, backend: Backend, asks: Sequence[Ask], concurrency: int, progress: Progress | None
    ) -> list[Judged]:
        """An ask whose reply is `UNWRITTEN` is `LEFT_TO_THE_SIMULATOR`."""

    def close(self) -> None: ...


def ask_judge(
    judge: Judge,
    backend: Backend,
    asks: Sequence[Ask],
    concurrency: int,
    progress: Progress | None = None,
) -> list[Judged]:
    """One ask's failure is its own `error`. Only a refused key or a failing disk raises."""
    if backend.simulation is None:
        return judge.answer(backend, asks, concurrency, progress)
    if backend.cassette or backend.watch:
        judged = judge.answer(backend, asks, concurrency, progress)
    else:
        # Nobody would see the requests, and building them takes longer than simulating.
        judged = [LEFT_TO_THE_SIMULATOR] * len(asks)
    left = [index for index, one in enumerate(judged) if one is LEFT_TO_THE_SIMULATOR]
    with backend.simulation.answering():
        drawn = backend.simulation.judge.answer([asks[index] for index in left])
    for index, truth in zip(left, drawn, strict=True):
        simulated = Judged(truth.answers, info=SIMULATED_INFO, truth=truth)
        judged[index] = Judged(error=TOO_LARGE) if is_too_large(asks[index]) else simulated
    return judged


def is_too_large(ask: Ask) -> bool:
    return len(ask.state) + len(ask.questionnaire.canonical) > MAX_BODY_BYTES
