"""What the backends of all four modes share."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Self

from msgspec.structs import replace

from jevsim.core.modes import Mode
from jevsim.core.wire.messages import SIMULATED_HEADER, Origin, Reply, Request
from jevsim.record.backends.callers import Callers
from jevsim.record.backends.ids import IdPairs
from jevsim.record.backends.misses import Misses
from jevsim.record.backends.recorder import Forward, Unfinished
from jevsim.record.cassette.exchange import Exchange, now
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.tools import is_tool
from jevsim.simulator.simulation import Simulation

UNWRITTEN = Reply(200, {SIMULATED_HEADER: "true"}, b"")
"""Stands for a simulated reply that the caller has asked to write for itself."""

ReplyWatch = Callable[[Reply], None]
Watch = Callable[[Request, Origin, str | None], ReplyWatch | None]
"""Is shown each request, redacted, its source and, if known to be stored as it is, its key.

What it returns is shown the redacted reply, if one comes.
"""


class Miss(NamedTuple):
    """A redacted request that the cassette does not hold."""

    request: Request


class Backend:
    """One use of a mode, and what it has served so far. Safe to share between threads."""

    mode: Mode
    offline: bool
    cassette: Cassette | None = None
    simulation: Simulation | None = None
    # A guard gets a stray thread's requests only while no other backend is open.
    is_guard = False

    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        # How often each key has been answered, which is also the number of its next occurrence.
        self.served: dict[str, int] = {}
        self.hits = 0
        self.recorded = 0
        # The requests that went live to be recorded, and whose replies are not stored so far.
        self.unrecorded = 0
        self.misses = Misses(self.cassette, redactor.volatile.entries)
        self.ids = IdPairs(redactor.volatile)
        self.callers = Callers()
        self.unfinished: set[Unfinished] = set()
        self.watch: Watch | None = None
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.cassette:
            self.cassette.close()

    def look_up(
        self, request: Request, *, fresh: bool = False, write: bool = True
    ) -> Reply | Miss | Forward:
        """Raises whatever the simulator raises.

        A `fresh` request is a deliberate repeat, which a reply that was already served can't
        answer. Unless the simulator is to `write` its reply, that is `UNWRITTEN`.
        """
        raise NotImplementedError

    def look_up_verbatim(self, request: Request, *, redact: bool = True) -> Reply | None:
        """The next recorded reply, if the cassette holds the very bytes of this request.

        Unless told to `redact` them, it may match a line from before a secret or a field was named.
        None says nothing: ask `look_up`.
        """
        return None

    def keep(self, request: Request, reply: Reply) -> Reply:
        """Take a whole live reply, and return it as its caller is to see it: redacted."""
        reply.recorded_at = now()
        return self._for_caller(request, reply, self.redactor.reply(request, reply))

    def caution(self, message: str) -> None:
        """Add to the `warnings`, if this is a recording."""

    def warnings(self) -> list[str]:
        """What the user should know of the recording so far."""
        return []

    def _for_caller(self, request: Request, reply: Reply, redacted: Reply) -> Reply:
        """A credential that the service has handed out is of use only as it is."""
        return reply if self.redactor.learn(request, reply) else redacted

    def _forward(
        self, request: Request, show: ReplyWatch | None, follows: str | None = None
    ) -> Forward:
        def keep(request: Request, reply: Reply) -> Reply:
            kept = self.keep(replace(request, follows=follows), reply)
            if show:
                show(self.redactor.reply(request, kept))
            return kept

        return Forward(request, keep, self.unfinished, stores=self.cassette is not None)

    def _serve(self, cassette: Cassette, request: Request, key: str) -> Reply | None:
        """The next good reply to a request, if the cassette has one that was not yet served."""
        if not (for_tool := is_tool(request.path)):
            self.callers.note_model_call(key)
        with self._lock:
            occurrence: int | None = self.served.get(key, 0)
            if self.served.get(key, 0) >= cassette.count(key):
                return None
            if request.volatile:
                occurrence = self.ids.choose(cassette, key, request)
            elif for_tool and not cassette.answer(key, 0).volatile:
                occurrence = self.callers.choose(cassette, key)
            if occurrence is None:
                return None
            exchange = cassette.answer(key, occurrence)
            # Without the setting, text that spells a placeholder has the key of a masked request.
            if bool(exchange.volatile) != bool(request.volatile):
                return None
            if request.volatile:
                self.ids.take(key, occurrence)
            return self._hit(exchange, request)

    def _hit(self, exchange: Exchange, request: Request) -> Reply:
        self.served[exchange.key] = self.served.get(exchange.key, 0) + 1
        self.hits += 1
        reply, as_text = exchange.as_reply(), request.path.startswith("http")
        return self.ids.put_back(reply, exchange.volatile, request.volatile, as_text=as_text)

    def _show(self, redacted: Request, source: Origin, key: str | None = None) -> ReplyWatch | None:
        return self.watch(redacted, source, key) if self.watch else None

    def _show_hit(self, redacted: Request, reply: Reply, key: str | None = None) -> Reply:
        if show := self._show(redacted, "simulated" if reply.simulated else "cassette", key):
            show(reply)
        return reply
