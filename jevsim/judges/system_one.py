"""A judge whose exchanges are in Jev's format: all questions about one state in one request."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from jevsim.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.backends.batch import Call, Progress, exchange
from jevsim.backends.live import ServiceError
from jevsim.formats.runs import RequestInfo, Usage
from jevsim.judges.assembly import Assembler, Assembly, Piece
from jevsim.judges.costs import Forecast
from jevsim.judges.judge import SIMULATED_INFO, Judge, Judged, JudgeSettings, joined, unanswered
from jevsim.protocol.answers import decode_response, read_answers
from jevsim.protocol.asks import Ask
from jevsim.protocol.limits import estimate_tokens
from jevsim.protocol.messages import SIMULATED_MODEL, Reply, Request
from jevsim.providers.jev.keys import jev_request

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

    def send(self, ask: Ask) -> Reply:
        """Raises `ServiceError` if no reply comes."""
        raise NotImplementedError

    def answer(
        self, backend: Backend, asks: Sequence[Ask], concurrency: int, progress: Progress | None
    ) -> list[Judged]:
        judged: dict[int, Judged] = {}
        left: dict[int, Request] = {}
        for index, ask in enumerate(asks):
            request = self._request(ask)
            if reply := backend.look_up_verbatim(request):
                judged[index] = self._read(ask, reply)
            else:
                left[index] = request
        assemblies = self._assemble(backend, asks, left)
        calls: dict[int, tuple[Ask, Call]] = {}
        for index, request in left.items():
            ask, assembly = asks[index], assemblies.get(index)
            if assembly and not assembly.rest:
                judged[index] = self._join(ask, assembly)
                continue
            if assembly and assembly.rest:
                ask = _only(ask, assembly.rest)
                request = self._request(ask)
            calls[index] = ask, Call(request, partial(self.send, ask), ask.repeat > 0)
        if progress:
            progress(len(judged))
        outcomes = exchange(backend, [call for _, call in calls.values()], concurrency, progress)
        for (index, (ask, _)), outcome in zip(calls.items(), outcomes, strict=True):
            judged[index] = self._read(ask, outcome)
            if assembly := assemblies.get(index):
                judged[index] = self._join(asks[index], assembly, judged[index])
        return [judged[index] for index in range(len(asks))]

    def forecast(self, backend: Backend, asks: Iterable[Ask]) -> Forecast:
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
                found = assembler.assemble(request, fresh=ask.repeat > 0, by_id=self.sees_ids)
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

    def _request(self, ask: Ask) -> Request:
        return jev_request(ask.model, ask.state, ask.questionnaire, self._secrets)

    def _assemble(
        self, backend: Backend, asks: Sequence[Ask], requests: dict[int, Request]
    ) -> dict[int, Assembly]:
        """For the requests that the cassette lacks as a whole, the answers that it does hold."""
        if not (cassette := backend.cassette):
            return {}
        equal: defaultdict[str, list[int]] = defaultdict(list)
        stored = {index: backend.redactor.request(request) for index, request in requests.items()}
        for index, request in stored.items():
            equal[request.key()].append(index)
        assemblies: dict[int, Assembly] = {}
        for key, indexes in equal.items():
            lacking = indexes[max(0, cassette.count(key) - backend.served.get(key, 0)) :]
            found = []
            with _lock:
                for index in lacking:
                    if backend not in _assemblers:
                        _assemblers[backend] = Assembler(cassette, backend.served)
                    fresh, request = asks[index].repeat > 0, stored[index]
                    one = _assemblers[backend].assemble(request, fresh=fresh, by_id=self.sees_ids)
                    if one and self._serves(backend, asks[index], request, one):
                        found.append(one)
            # A replay serves whole requests first, so those that go live whole stand first too.
            assemblies.update(zip(lacking[len(lacking) - len(found) :], found, strict=True))
        return assemblies

    def _serves(self, backend: Backend, ask: Ask, stored: Request, assembly: Assembly) -> bool:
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

    def _join(self, ask: Ask, assembly: Assembly, rest: Judged | None = None) -> Judged:
        self._assembled += 1
        parts = [(piece.ids, self._read_piece(ask, piece)) for piece in assembly.pieces]
        return joined([*parts, (assembly.rest, rest)] if rest else parts)

    def _read_piece(self, ask: Ask, piece: Piece) -> Judged:
        judged = self._read(_only(ask, piece.ids), piece.reply, piece.ids)
        if (info := judged.info) and not (piece.is_first_use or info.simulated):
            judged.requests = 0
            judged.info = msgspec.structs.replace(
                info, latency_ms=None, usage=info.usage and Usage(0, 0), attempts=0
            )
        return judged

    def _read(
        self, ask: Ask, outcome: Reply | Miss | ServiceError, ids: dict[str, str] | None = None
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


def _only(ask: Ask, keys: Iterable[str]) -> Ask:
    return Ask(ask.model, ask.state, ask.questionnaire.only(frozenset(keys)), ask.repeat)
