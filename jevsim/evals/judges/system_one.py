"""A judge that, like Jev, takes all the questions about one state in one request."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from jevsim.core.wire.answers import JevResponse, decode_response, read_answers
from jevsim.core.wire.limits import english_length, estimate_tokens
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.evals.judges.assembly import Assembler, Assembly, Piece
from jevsim.evals.judges.budget import charge_for
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.judges.judge import (
    SIMULATED_INFO,
    Judge,
    JudgeResult,
    JudgeSettings,
    joined,
    unanswered,
)
from jevsim.evals.judges.usage import RequestInfo, Usage
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.record.backends.batch import Call, Progress, exchange
from jevsim.record.backends.context import with_caller
from jevsim.record.backends.live import ServiceError
from jevsim.record.providers.jev.keys import jev_request
from jevsim.record.providers.transcript import UnreadableError

# Judges come and go within one block, and what it has served must outlast them.
_assemblers: WeakKeyDictionary[Backend, Assembler] = WeakKeyDictionary()
_lock = threading.Lock()


class SystemOneJudge(Judge):
    """The base class of judges that answer in Jev's format, of which each gives `send`."""

    # Whether an answer may depend on its question's id. Jev never sees one.
    sees_ids = False
    # Whether no answer depends on the other questions, so that any exchange may supply it.
    answers_alone = True

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        super().__init__(model, settings)
        self._secrets = (settings.api_key,) if settings.api_key else ()
        self._assembled = 0

    def send(self, query: Query) -> Reply:
        """Ask the real judge. It raises `ServiceError` if no reply comes."""
        raise NotImplementedError

    def answer(
        self,
        backend: Backend,
        queries: Sequence[Query],
        concurrency: int,
        progress: Progress | None,
    ) -> list[JudgeResult]:
        """Serve what is recorded whole, then what other exchanges hold, and send the rest."""
        results: dict[int, JudgeResult] = {}
        pending: dict[int, Request] = {}

        def request_for(query: Query) -> Request:
            """Make a query's request. One that comes alone, as a metric's does, takes turns."""
            request = self._request(backend, query)
            is_alone = len(queries) == 1 and query is queries[0]
            return with_caller(backend, request) if is_alone else request

        for index, query in enumerate(queries):
            request = request_for(query)
            if reply := backend.look_up_verbatim(request):
                if reply.turn:
                    reply.turn.wait()
                results[index] = self._read(query, reply)
            else:
                pending[index] = request

        def exchange_all(parts: dict[int, Query]) -> dict[int, JudgeResult]:
            calls = [
                Call(
                    request_for(part),
                    partial(self._pay_for, backend, part),
                    part.repeat > 0,
                    part.state,
                )
                for part in parts.values()
            ]
            outcomes = exchange(backend, calls, concurrency, progress)
            return dict(zip(parts, map(self._read, parts.values(), outcomes), strict=True))

        if progress:
            progress(len(results))
        # What is recorded whole is served first, so that no other request takes a part of it.
        recorded, lacking = _split_by_recorded(backend, pending)
        results |= exchange_all({index: queries[index] for index in recorded})
        assemblies = self._assemble(backend, queries, lacking)
        remaining = {index: queries[index] for index in pending if index not in results}
        for index, assembly in assemblies.items():
            if assembly.rest:
                remaining[index] = only(queries[index], assembly.rest)
            else:
                del remaining[index]
        if progress:
            progress(len(queries) - len(results) - len(remaining))
        # Equal requests may lack different questions, whose answers must be stored in their order.
        waves: defaultdict[int, dict[int, Query]] = defaultdict(dict)
        for index, rest in remaining.items():
            turn = assemblies[index].turn if index in assemblies else 0
            waves[turn][index] = rest
        for turn in sorted(waves):
            results |= exchange_all(waves[turn])
        for index, assembly in assemblies.items():
            results[index] = self._join(queries[index], assembly, results.get(index))
        return [results[index] for index in range(len(queries))]

    def forecast(self, backend: Backend, queries: Iterable[Query]) -> Forecast:
        result = Forecast(pricing=self.planning_price())
        cassette = backend.cassette
        assembler = None
        served: dict[str, int] = {}
        for query in queries:
            result.requests += 1
            result.questions += len(query.questionnaire.questions)
            unrecorded = query
            request = backend.redactor.request(self._request(backend, query))
            if cassette:
                key = request.key()
                stored = cassette.count(key)
                occurrence = served.get(key, 0)
                again = backend.offline and not (query.repeat or request.volatile)
                if occurrence < stored or (stored and again):
                    served[key] = occurrence + 1
                    result.recorded += 1
                    continue
                found = None
                if self.answers_alone:
                    assembler = assembler or Assembler(cassette, served)
                    found = assembler.assemble(request, again=again, by_id=self.sees_ids)
                if found and not found.rest:
                    result.recorded += 1
                    continue
                if found:
                    unrecorded = only(query, found.rest)
                    request = self._request(backend, unrecorded)
            result.unrecorded_questions += len(unrecorded.questionnaire.questions)
            result.input_tokens += estimate_tokens(english_length(request.body))
        return result

    def describe(self) -> dict[str, Any]:
        return {"assembled": self._assembled} if self._assembled else {}

    def _request(self, backend: Backend, query: Query) -> Request:
        return jev_request(query.model, query.state, query.questionnaire, self._secrets)

    def _pay_for(self, backend: Backend, query: Query) -> Reply:
        """Send a query, within the run's budget if it has one."""
        if budget := self.settings.budget:
            return budget.pay(partial(self.send, query), partial(self._cost, query))
        return self.send(query)

    def _cost(self, query: Query, reply: Reply) -> float:
        info = self._read(query, reply).info or RequestInfo()
        estimated = Usage(
            estimate_tokens(english_length(query.state + query.questionnaire.canonical)), 0
        )
        pricing = self.pricing(info.model or self.model) or self.planning_price()
        return charge_for(info.usage, estimated, pricing)

    def _assemble(
        self, backend: Backend, queries: Sequence[Query], lacking: list[dict[int, Request]]
    ) -> dict[int, Assembly]:
        """Find the recorded answers to the requests that the cassette lacks as a whole."""
        assemblies: dict[int, Assembly] = {}
        if not (backend.cassette and lacking and self.answers_alone):
            return assemblies
        with _lock:
            if backend not in _assemblers:
                _assemblers[backend] = Assembler(backend.cassette, backend.served)
            assemble = partial(_assemblers[backend].assemble, by_id=self.sees_ids)
            for equal in lacking:
                found = {}
                for index, request in equal.items():
                    query = queries[index]
                    assembly = assemble(request, again=backend.offline and not query.repeat)
                    if assembly and self._serves(backend, query, request, assembly):
                        found[index] = assembly
                # A replay serves whole requests first, so those that go live whole stand first too.
                places = found if backend.offline else list(equal)[len(equal) - len(found) :]
                assemblies.update(zip(places, found.values(), strict=True))
        return assemblies

    def _serves(self, backend: Backend, query: Query, stored: Request, assembly: Assembly) -> bool:
        """Whether to use an assembly. One that is complete is counted as a hit.

        Offline, a request that still lacks an answer misses whole, which shows the edit best.
        """
        assert backend.cassette
        if assembly.rest and backend.offline:
            rest = backend.redactor.request(self._request(backend, only(query, assembly.rest)))
            return backend.cassette.failure(rest.key()) is not None
        if not assembly.rest:
            backend.hits += 1
            if backend.watch:
                backend.watch(stored, "cassette", None)
        return True

    def _join(
        self, query: Query, assembly: Assembly, rest: JudgeResult | None = None
    ) -> JudgeResult:
        self._assembled += 1
        parts = [(piece.ids, self._read_piece(query, piece)) for piece in assembly.pieces]
        return joined([*parts, (assembly.rest, rest)] if rest else parts)

    def _read_piece(self, query: Query, piece: Piece) -> JudgeResult:
        """Read a piece's answers. Its tokens and time count only at its first use."""
        result = self._read(only(query, piece.ids), piece.reply, piece.ids)
        info = result.info
        if info and not (piece.is_first_use or info.simulated):
            result.requests = 0
            result.info = msgspec.structs.replace(
                info, latency_ms=None, usage=info.usage and Usage(0, 0), attempts=0
            )
        return result

    def _decode(self, content: bytes) -> tuple[JevResponse, str | None]:
        """Decode a reply, with its reason if it answers nothing. Raises `UnreadableError`."""
        try:
            return decode_response(content), None
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
            raise UnreadableError(f"the reply is not Jev's: {error}") from None

    def _read(
        self, query: Query, outcome: Reply | Miss | ServiceError, ids: dict[str, str] | None = None
    ) -> JudgeResult:
        """Turn a reply into a result. `ids` gives each question the id that it has in the reply."""
        if not isinstance(outcome, Reply) or outcome is UNWRITTEN or not outcome.ok:
            return unanswered(outcome)
        try:
            response, problem = self._decode(outcome.content)
        except UnreadableError as error:
            return JudgeResult(error=str(error), recorded_at=outcome.recorded_at)
        if ids:
            given = response.answers
            response.answers = {ours: given[its] for ours, its in ids.items() if its in given}
        answers, problems = read_answers(query.questionnaire, response)
        if problem:
            answers, problems = {}, dict.fromkeys(query.questionnaire.questions, problem)
        if outcome.simulated or response.model == SIMULATED_MODEL:
            return JudgeResult(answers, problems, info=SIMULATED_INFO)
        self.answered_by[query.model].add(response.model)
        usage = response.usage
        info = RequestInfo(
            provider=self.maker(response.model),
            model=response.model,
            latency_ms=outcome.latency_ms,
            usage=Usage(usage.input_tokens, usage.output_tokens) if usage else None,
            attempts=outcome.attempts,
        )
        return JudgeResult(answers, problems, info=info, recorded_at=outcome.recorded_at)


def _split_by_recorded(
    backend: Backend, requests: dict[int, Request]
) -> tuple[list[int], list[dict[int, Request]]]:
    """Split requests into those that the cassette can serve whole, and the others.

    The others are redacted, and grouped by key.
    """
    recorded: list[int] = []
    if not (cassette := backend.cassette):
        return recorded, []
    taken: Counter[str] = Counter()
    lacking: defaultdict[str, dict[int, Request]] = defaultdict(dict)
    for index, request in requests.items():
        stored = backend.redactor.request(request)
        key = stored.key()
        if backend.served.get(key, 0) + taken[key] < cassette.count(key):
            taken[key] += 1
            recorded.append(index)
        else:
            lacking[key][index] = stored
    return recorded, list(lacking.values())


def only(query: Query, keys: Iterable[str]) -> Query:
    """The query with only these questions."""
    return Query(query.model, query.state, query.questionnaire.only(frozenset(keys)), query.repeat)
