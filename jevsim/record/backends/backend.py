"""What the backends of all four modes share."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Self

from msgspec.structs import replace

from jevsim.core.modes import Mode
from jevsim.core.wire.messages import SIMULATED_HEADER, Origin, Reply, Request
from jevsim.record.backends.callers import Callers
from jevsim.record.backends.ids import IdPairs
from jevsim.record.backends.losses import LossGuard
from jevsim.record.backends.misses import Misses
from jevsim.record.backends.recorder import Forward, Unfinished
from jevsim.record.cassette.exchange import Exchange, now
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.tools import is_tool
from jevsim.simulator.simulation import Simulation

UNWRITTEN = Reply(200, {SIMULATED_HEADER: "true"}, b"")
"""The stand-in for a simulated reply that the caller has asked to write for itself."""

ReplyWatch = Callable[[Reply], None]
Watch = Callable[[Request, Origin, str | None], ReplyWatch | None]
"""An observer, called with each redacted request and where its answer comes from.

It also gets the key, if the request is known to be stored as it is. It may return a function, which
is called with the redacted reply if one comes.
"""


class Miss(NamedTuple):
    """A redacted request that the cassette does not hold."""

    request: Request


class Backend:
    """The base class of the four modes, which decides who answers each request.

    An instance is one use of a mode, and counts what it has served. It is safe to share between
    threads.
    """

    mode: Mode
    offline: bool
    cassette: Cassette | None = None
    simulation: Simulation | None = None
    losses: LossGuard | None = None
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
        """Answer a request with a `Reply`, count it as a `Miss`, or `Forward` it to the service.

        A `fresh` request is a deliberate repeat, which a reply that was already served can't
        answer. With `write=False` a simulated reply is left to the caller, who gets `UNWRITTEN`.
        Raises whatever the simulator raises.
        """
        raise NotImplementedError

    def look_up_verbatim(self, request: Request, *, redact: bool = True) -> Reply | None:
        """Serve the next recorded reply, if the cassette holds the very bytes of this request.

        With `redact=False` it may match a line from before a secret or a field was named. None is
        not a miss: the caller goes on to `look_up`.
        """
        return None

    def keep(self, request: Request, reply: Reply) -> Reply:
        """Take a whole live reply, and return it as its caller is to see it: redacted."""
        reply.recorded_at = now()
        return self._for_caller(request, reply, self.redactor.reply(request, reply))

    def check_storable(self) -> None:
        """Raise, before a request is paid for, if this is a recording that can store no more."""
        if self.losses:
            self.losses.check()

    def caution(self, message: str) -> None:
        """Add a message to the `warnings`. Only a recording keeps any."""

    def warnings(self) -> list[str]:
        """List what the user should know of the recording so far."""
        return []

    def _for_caller(self, request: Request, reply: Reply, redacted: Reply) -> Reply:
        """Pick the redacted reply, unless it hands out a credential that the caller needs."""
        return reply if self.redactor.learn(request, reply) else self.redactor.restored(redacted)

    def _forward(
        self, request: Request, show: ReplyWatch | None, follows: str | None = None
    ) -> Forward:
        """Make the `Forward` of a live request, whose reply comes back to `keep`."""

        def keep(request: Request, reply: Reply) -> Reply:
            kept = self.keep(replace(request, follows=follows), reply)
            if show:
                show(self.redactor.reply(request, kept))
            return kept

        return Forward(request, keep, self.unfinished, stores=self.cassette is not None)

    def _serve(self, cassette: Cassette, request: Request, key: str) -> Reply | None:
        """Serve the next good reply to a redacted request, if the cassette has one left.

        Which of several is next depends on the request's ids if it has volatile values, on its
        caller if it is a tool's, and otherwise on how often it has been asked.
        """
        for_tool = is_tool(request.path)
        if not for_tool:
            self.callers.note_model_call(key)
        with self._lock:
            served = self.served.get(key, 0)
            if served >= cassette.count(key):
                return None
            occurrence: int | None = served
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
        """Count an exchange as served, and return its reply with today's ids in it."""
        self.served[exchange.key] = self.served.get(exchange.key, 0) + 1
        self.hits += 1
        reply = self.redactor.restored(exchange.as_reply())
        # A web tool's reply may go into a prompt, so it keeps its layout.
        as_text = request.path.startswith("http")
        return self.ids.put_back(reply, exchange.volatile, request.volatile, as_text=as_text)

    def _show(self, redacted: Request, source: Origin, key: str | None = None) -> ReplyWatch | None:
        """Tell the `watch` of a request, and return what is to be told of its reply."""
        return self.watch(redacted, source, key) if self.watch else None

    def _show_hit(self, redacted: Request, reply: Reply, key: str | None = None) -> Reply:
        source: Origin = "simulated" if reply.simulated else "cassette"
        if show := self._show(redacted, source, key):
            show(reply)
        return reply
