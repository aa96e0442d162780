"""The seam: whatever door a request came through, its mode turns it into a reply here."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from jevsim.cassette.exchange import is_storable, make_exchange, now
from jevsim.cassette.misses import explain_misses
from jevsim.cassette.redaction import Redactor
from jevsim.cassette.store import Cassette
from jevsim.errors import InputError, MissError
from jevsim.harness.live import ServiceError, past_the_seam
from jevsim.harness.modes import OFFLINE, Mode
from jevsim.protocol.messages import Reply, Request
from jevsim.text import plural

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator

_EXPLAINED_MISSES = 3

Source = Literal["cassette", "live", "simulated", "miss"]


class Call(NamedTuple):
    """A request and the way to send it live. `send` raises `ServiceError` if no reply comes.

    A `fresh` call is a deliberate repeat, which a reply that was already served can't answer.
    """

    request: Request
    send: Callable[[], Reply]
    fresh: bool = False


class Miss(NamedTuple):
    """A redacted request that the cassette does not hold."""

    request: Request


class Harness:
    """One use of a mode: its cassette or simulator, and what has been served so far.

    A simulator in replay mode answers the misses. A `Cassette` that is passed in stays open, so
    that many harnesses can share one index.
    """

    def __init__(
        self,
        mode: Mode,
        *,
        cassette: Path | Cassette | None = None,
        simulator: "Simulator | None" = None,
        redactor: Redactor | None = None,
        concurrency: int = 4,
        remedy: str = 'Record it with the mode "record".',
    ) -> None:
        uses_cassette = mode in ("record", "replay")
        if uses_cassette and cassette is None:
            raise InputError(f"the {mode} mode needs a cassette. Name its file.")
        self._owns_cassette = isinstance(cassette, Path)
        if not uses_cassette:
            cassette = None
        self.mode = mode
        self.cassette = Cassette(cassette) if isinstance(cassette, Path) else cassette
        self.simulator = simulator
        self.redactor = redactor or Redactor()
        self.concurrency = concurrency
        self.remedy = remedy
        # How often each key has been answered, which is also the number of its next occurrence.
        self.served: dict[str, int] = {}
        self.hits = 0
        self.recorded = 0
        self.miss_count = 0
        self.first_misses: list[Request] = []
        # Is shown each request, redacted, its source and, if known to be stored as it is, its key.
        self.watch: Callable[[Request, Source, str | None], None] | None = None
        self._writable = False
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.cassette and self._owns_cassette:
            self.cassette.close()

    def recall(self, request: Request, *, fresh: bool = False) -> Reply | Miss | None:
        """The recorded reply, or None if the request is to go live or to the simulator."""
        if self.cassette is None and self.watch is None:
            return None
        request = self.redactor.request(request)
        outcome = self._look_up(self.cassette, request, fresh) if self.cassette else None
        if self.watch:
            self.watch(request, self._source_of(outcome), None)
        return outcome

    def recall_verbatim(self, request: Request) -> Reply | None:
        """The next recorded reply, if the cassette holds the very bytes of this request.

        They were redacted when they were recorded. None says nothing: ask `recall`.
        """
        key = request.key()
        with self._lock:
            occurrence = self.served.get(key, 0)
            if self.cassette is None or occurrence >= self.cassette.count(key):
                return None
            reply = self.cassette.answer(key, occurrence).as_reply()
            self.served[key] = occurrence + 1
            self.hits += 1
        if self.watch:
            self.watch(request, self._source_of(reply), key)
        return reply

    def keep(self, request: Request, reply: Reply) -> Reply:
        """Put a whole live reply on disk, if recording, and return it redacted."""
        reply = self.redactor.reply(request, reply)
        reply.recorded_at = now()
        if self.cassette is None or not is_storable(reply.status):
            return reply
        exchange = make_exchange(self.redactor.request(request), reply)
        with self._lock:
            earlier = self.cassette.failure(exchange.key) if exchange.failed else None
            if earlier and earlier.as_reply().content == exchange.as_reply().content:
                exchange = earlier
            else:
                self.cassette.append(exchange)
                self.recorded += 1
            self.served[exchange.key] = self.served.get(exchange.key, 0) + (not exchange.failed)
        return exchange.as_reply()

    def exchange(
        self, calls: Sequence[Call], progress: Callable[[int], None] | None = None
    ) -> list[Reply | Miss | ServiceError | None]:
        """Answer each call from the cassette or the service. None is left for the simulator.

        `progress` is told how many more are done.
        """
        results: list[Reply | Miss | ServiceError | None] = [
            self.recall(call.request, fresh=call.fresh) for call in calls
        ]
        goes_live = self.mode in ("live", "record")
        pending = [index for index, result in enumerate(results) if goes_live and result is None]
        if progress:
            progress(len(calls) - len(pending))
        if not pending:
            return results
        # Equal requests are recorded one after another, so that they replay in the same order.
        queues: dict[str | int, list[int]] = {}
        for index in pending:
            key = self.redactor.request(calls[index].request).key() if self.cassette else index
            queues.setdefault(key, []).append(index)

        def work(index: int) -> None:
            results[index] = self._send(calls[index])
            if progress:
                progress(1)

        _work_through(list(queues.values()), work, self.concurrency)
        return results

    def miss_error(self, requests: Sequence[Request], count: int = 1) -> MissError:
        """The message for `count` misses, of which these are the first."""
        assert self.cassette is not None
        explanations = explain_misses(self.cassette, requests)
        lines = [f"{plural(count, 'request')} not in the cassette {self.cassette.path}."]
        for request, explanation in zip(requests, explanations, strict=True):
            lines.append(f"{request.method} {request.path}: {explanation}")
        return MissError("\n".join([*dict.fromkeys(lines), self.remedy]))

    def error_for_all_misses(self) -> MissError | None:
        """One error for the misses so far, even those whose own error the calling code caught."""
        return self.miss_error(self.first_misses, self.miss_count) if self.miss_count else None

    def _look_up(self, cassette: Cassette, request: Request, fresh: bool) -> Reply | Miss | None:
        key = request.key()
        with self._lock:
            occurrence = self.served.get(key, 0)
            stored = cassette.count(key)
            if occurrence < stored:
                exchange = cassette.answer(key, occurrence)
            elif self.mode == "record":
                self._check_writable(cassette)
                return None
            elif stored and not fresh:
                exchange = cassette.answer(key, stored - 1)
            elif not stored and (failure := cassette.failure(key)):
                exchange = failure
            else:
                return None if self.simulator else self._miss(request)
            self.served[key] = occurrence + 1
            self.hits += 1
        return exchange.as_reply()

    def _source_of(self, outcome: Reply | Miss | None) -> Source:
        if outcome is None:
            return "simulated" if self.mode in OFFLINE else "live"
        if isinstance(outcome, Miss):
            return "miss"
        return "simulated" if outcome.simulated else "cassette"

    def _miss(self, request: Request) -> Miss:
        self.miss_count += 1
        if len(self.first_misses) < _EXPLAINED_MISSES:
            self.first_misses.append(request)
        return Miss(request)

    def _check_writable(self, cassette: Cassette) -> None:
        if not self._writable:
            cassette.check_writable()
            self._writable = True

    def _send(self, call: Call) -> Reply | ServiceError:
        token = past_the_seam.set(True)
        try:
            reply = call.send()
        except ServiceError as error:
            return ServiceError(self.redactor.text(str(error), call.request))
        finally:
            past_the_seam.reset(token)
        return self.keep(call.request, reply)


def _work_through(queues: list[list[int]], work: Callable[[int], None], threads: int) -> None:
    """Work the queues side by side, each in its order, until all are done or one item raises."""
    from concurrent.futures import ThreadPoolExecutor

    stop = threading.Event()

    def drain(queue: list[int]) -> None:
        try:
            for index in queue:
                if not stop.is_set():
                    work(index)
        except BaseException:
            stop.set()
            raise

    # Leaving the block waits for the requests in flight: they are paid for, so they are kept.
    with ThreadPoolExecutor(threads) as pool:
        try:
            for future in [pool.submit(drain, queue) for queue in queues]:
                future.result()
        finally:
            stop.set()
