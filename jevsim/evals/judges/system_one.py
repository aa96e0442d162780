"""A judge whose exchanges are in Jev's format: all questions about one state in one request."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from jevsim.core.wire.answers import decode_response, read_answers
from jevsim.core.wire.limits import estimate_tokens
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.evals.judges.assembly import Assembler, Assembly, Piece
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.judges.judge import (
    SIMULATED_INFO,
    Judge,
    Judged,
    JudgeSettings,
    joined,
    unanswered,
)
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.record.backends.batch import Call, Progress, exchange
from jevsim.record.backends.live import ServiceError
from jevsim.record.providers.jev.keys import jev_request

# Judges come and go within one block, and what it has served must outlast them.
_assemblers: WeakKeyDictionary[Backend, Assembler] = WeakKeyDictionary()
_lock = threading.Lock()


class SystemOneJudge(Judge):
    # Whether an answer may depend on its question's id. Jev never sees one.
    sees_ids = False

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        super().__init__(model, settings)
        self._secrets = (settings.api_key,) if settings.api_key else ()
        self._assembled = 0

    def send(self, ask: Query) -> Reply:
        """Raises `ServiceError` if no reply comes."""
        raise NotImplementedError

    def answer(
        self, backend: Backend, asks: Sequence[Query], concurrency: int, progress: Progress | None
    ) -> list[Judged]:
        judged: dict[int, Judged] = {}
        left: dict[int, Request] = {}
        for index, ask in enumerate(asks):
            request = self._request(ask)
            if reply := backend.look_up_verbatim(request):
                judged[index] = self._read(ask, reply)
            else:
                left[index] = request

        def ask_whole(parts: dict[int, Query]) -> dict[int, Judged]:
            calls = [
                Call(self._request(part), partial(self.send, part), part.repeat > 0)
                for part in parts.values()
            ]
            outcomes = exchange(backend, calls, concurrency, progress)
            return dict(zip(parts, map(self._read, parts.values(), outcomes), strict=True))

        if progress:
            progress(len(judged))
        # What is recorded whole is served first, so that no other request takes a part of it.
        held, lacking = _sorted_out(backend, left)
        judged |= ask_whole({index: asks[index] for index in held})
        assemblies = self._assemble(backend, asks, lacking)
        rests = {index: asks[index] for index in left if index not in judged}
        for index, assembly in assemblies.items():
            if assembly.rest:
                rests[index] = _only(asks[index], assembly.rest)
            else:
                del rests[index]
        if progress:
            progress(len(asks) - len(judged) - len(rests))
        # Equal requests may lack different questions, whose answers must be stored in their order.
        waves: defaultdict[int, dict[int, Query]] = defaultdict(dict)
        for index, rest in rests.items():
            waves[assemblies[index].turn if index in assemblies else 0][index] = rest
        for turn in sorted(waves):
            judged |= ask_whole(waves[turn])
        for index, assembly in assemblies.items():
            judged[index] = self._join(asks[index], assembly, judged.get(index))
        return [judged[index] for index in range(len(asks))]

    def forecast(self, backend: Backend, asks: Iterable[Query]) -> Forecast:
        result = Forecast(pricing=self.pricing(self.model))
        cassette, assembler = backend.cassette, None
        served: dict[str, int] = {}
        for ask in asks:
            result.requests += 1
            result.questions += len(ask.questionnaire.questions)
            request = backend.redactor.request(self._request(ask))
            if cassette:
                key = request.key()
                stored, occurrence = cassette.count(key), served.get(key, 0)
                again = backend.offline and not (ask.repeat or request.volatile)
                if occurrence < stored or (stored and again):
                    served[key] = occurrence + 1
                    result.recorded += 1
                    continue
                assembler = assembler or Assembler(cassette, served)
                found = assembler.assemble(request, again=again, by_id=self.sees_ids)
                if found and not found.rest:
                    result.recorded += 1
                    continue
                if found:
                    request = self._request(ask := _only(ask, found.rest))
            result.unrecorded_questions += len(ask.questionnaire.questions)
            result.input_tokens += estimate_tokens(len(request.body.decode()))
        return result

    def describe(self) -> dict[str, Any]:
        return {"assembled": self._assembled} if self._assembled else {}

    def _request(self, ask: Query) -> Request:
        return jev_request(ask.model, ask.state, ask.questionnaire, self._secrets)

    def _assemble(
        self, backend: Backend, asks: Sequence[Query], lacking: list[dict[int, Request]]
    ) -> dict[int, Assembly]:
        """For the requests that the cassette lacks as a whole, the answers that it does hold."""
        assemblies: dict[int, Assembly] = {}
        if not (backend.cassette and lacking):
            return assemblies
        with _lock:
            if backend not in _assemblers:
                _assemblers[backend] = Assembler(backend.cassette, backend.served)
            assemble = partial(_assemblers[backend].assemble, by_id=self.sees_ids)
            for equal in lacking:
                found = {
                    index: one
                    for index, request in equal.items()
                    if (one := assemble(request, again=backend.offline and not asks[index].repeat))
                    and self._serves(backend, asks[index], request, one)
                }
                # A replay serves whole requests first, so those that go live whole stand first too.
                places = found if backend.offline else list(equal)[len(equal) - len(found) :]
                assemblies.update(zip(places, found.values(), strict=True))
        return assemblies

    def _serves(self, backend: Backend, ask: Query, stored: Request, assembly: Assembly) -> bool:
        """Offline, a request that still lacks an answer misses whole, which shows the edit best."""
        assert backend.cassette
        if assembly.rest and backend.offline:
            rest = backend.redactor.request(self._request(_only(ask, assembly.rest)))
            return backend.cassette.failure(rest.key()) is not None
        if not assembly.rest:
            backend.hits += 1
            if backend.watch:
                backend.watch(stored, "cassette", None)
        return True

    def _join(self, ask: Query, assembly: Assembly, rest: Judged | None = None) -> Judged:
        self._assembled += 1
        parts = [(piece.ids, self._read_piece(ask, piece)) for piece in assembly.pieces]
        return joined([*parts, (assembly.rest, rest)] if rest else parts)

    def _read_piece(self, ask: Query, piece: Piece) -> Judged:
        judged = self._read(_only(ask, piece.ids), piece.reply, piece.ids)
        if (info := judged.info) and not (piece.is_first_use or info.simulated):
            judged.requests = 0
            judged.info = msgspec.structs.replace(
                info, latency_ms=None, usage=info.usage and Usage(0, 0), attempts=0
            )
        return judged

    def _read(
        self, ask: Query, outcome: Reply | Miss | ServiceError, ids: dict[str, str] | None = None
    ) -> Judged:
        """`ids` gives each question the id that it has in the reply."""
        if not isinstance(outcome, Reply) or outcome is UNWRITTEN or not outcome.ok:
            return unanswered(outcome)
        try:
            response = decode_response(outcome.content)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
            return Judged(error=f"the reply is not Jev's: {error}", recorded_at=outcome.recorded_at)
        if ids:
            given = response.answers
            response.answers = {ours: given[its] for ours, its in ids.items() if its in given}
        answers, problems = read_answers(ask.questionnaire, response)
        if outcome.simulated or response.model == SIMULATED_MODEL:
            return Judged(answers, problems, info=SIMULATED_INFO)
        self.answered_by[ask.model].add(response.model)
        usage = response.usage
        info = RequestInfo(
            provider=self.maker(response.model),
            model=response.model,
            latency_ms=outcome.latency_ms,
            usage=Usage(usage.input_tokens, usage.output_tokens) if usage else None,
            attempts=outcome.attempts,
        )
        return Judged(answers, problems, info=info, recorded_at=outcome.recorded_at)


def _sorted_out(
    backend: Backend, requests: dict[int, Request]
) -> tuple[list[int], list[dict[int, Request]]]:
    """Those that the cassette can serve whole, and the others, redacted and grouped by key."""
    held: list[int] = []
    if not (cassette := backend.cassette):
        return held, []
    taken: Counter[str] = Counter()
    lacking: defaultdict[str, dict[int, Request]] = defaultdict(dict)
    for index, request in requests.items():
        stored = backend.redactor.request(request)
        key = stored.key()
        if backend.served.get(key, 0) + taken[key] < cassette.count(key):
            taken[key] += 1
            held.append(index)
        else:
            lacking[key][index] = stored
    return held, list(lacking.values())


def _only(ask: Query, keys: Iterable[str]) -> Query:
    return Query(ask.model, ask.state, ask.questionnaire.only(frozenset(keys)), ask.repeat)
