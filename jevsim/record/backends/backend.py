"""What the backends of all four modes share."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Self

from jevsim.core.modes import Mode
from jevsim.core.wire.messages import SIMULATED_HEADER, Origin, Reply, Request
from jevsim.record.backends.follows import Followers
from jevsim.record.backends.ids import IdPairs
from jevsim.record.backends.losses import LossGuard
from jevsim.record.backends.misses import Misses
from jevsim.record.backends.order.callers import Roster, case_of
from jevsim.record.backends.order.occurrences import Occurrences
from jevsim.record.backends.order.timeline import Timeline
from jevsim.record.backends.order.turns import HEAD
from jevsim.record.backends.recorder import Forward, Unfinished
from jevsim.record.cassette.exchange import Exchange, now
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.tools import is_tool
from jevsim.simulator.simulation import Simulation

UNWRITTEN = Reply(200, {SIMULATED_HEADER: "true"}, b"")
"""The stand-in for a simulated reply that the caller has asked to write for itself."""

_WHOSE = (
    "Several threads recorded it with different answers, and this one was started in another way "
    "than any of them, so nothing says which answer is its own."
)
_OTHER_CASES = "It was recorded for other cases, and this case has no answer of its own left."
_GIVEN_UP = "Its caller gave up on it when it was recorded, and has now kept waiting."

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
    # A block with a cassette has these, which name its callers and order their replies.
    timeline: Timeline | None = None
    roster: Roster | None = None
    # Whether a replay gives the last answer to a request again. A block turns it off.
    allows_repeats = True

    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        # How often each key has been answered, which is also the number of its next occurrence.
        self.served: dict[str, int] = {}
        self.hits = 0
        # The hits whose reply was given to another version of the request.
        self.stale_hits = 0
        self.recorded = 0
        # The requests that went live to be recorded, and whose replies are not stored so far.
        self.unrecorded = 0
        self.misses = Misses(self.cassette, redactor.volatile.entries, self.served)
        self.ids = IdPairs(redactor.volatile)
        self._followers = Followers()
        # By key, what is left of the recordings that say who asked.
        self._occurrences: dict[str, Occurrences] = {}
        # By key and caller, how many answers a recording or one of those has given.
        self._answered: Counter[tuple[str, str]] = Counter()
        self.unfinished: set[Unfinished] = set()
        self.watch: Watch | None = None
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.cassette:
            self.cassette.close()

    def keep_order(self) -> None:
        """Give the callers who send their names their own replies, in their recorded turns."""
        if self.cassette:
            self.timeline = Timeline(self.cassette)
            self.roster = self.timeline.roster

    @contextmanager
    def serving_again(self) -> Iterator[None]:
        """Let the answers that have been served so far be served once more, as in a new block."""
        earlier = dict(self.served)
        self.served.clear()
        try:
            yield
        finally:
            for key, count in earlier.items():
                self.served[key] = max(count, self.served.get(key, 0))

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

    def withdraw(self, forward: Forward) -> None:
        """Take back a live request that will be asked in another way, so no replay lacks it."""
        if forward.stores:
            with self._lock:
                self.unrecorded -= 1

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
        self,
        request: Request,
        show: ReplyWatch | None,
        store: Callable[[Request, Reply], Reply] | None = None,
    ) -> Forward:
        """Make the `Forward` of a live request, whose reply comes back to `store` or `keep`."""

        def keep(request: Request, reply: Reply) -> Reply:
            kept = (store or self.keep)(request, reply)
            if show:
                show(self.redactor.reply(request, kept))
            return kept

        return Forward(request, keep, self.unfinished, stores=self.cassette is not None)

    def _serve(self, cassette: Cassette, request: Request, key: str) -> Reply | None:
        """Serve the next good reply to a redacted request, if the cassette has one left.

        Which of several is next depends on its caller if the lines name theirs, on its ids if it
        has volatile values, and otherwise on how often it has been asked.
        """
        with self._lock:
            recording = cassette.timings.first_recording.get(key)
            timeline = self.timeline
            if recording and timeline and recording != timeline.id and request.caller is not None:
                return self._serve_own(cassette, timeline, request, key, request.caller)
            served = self.served.get(key, 0)
            if served >= cassette.count(key):
                return None
            occurrence: int | None = served
            if request.volatile:
                occurrence = self.ids.choose(cassette, key, request)
            elif is_tool(request.path) and not cassette.answer(key, 0).volatile:
                occurrence = self._followers.choose(cassette, key, self._follows(request))
            if occurrence is None:
                return None
            exchange = cassette.answer(key, occurrence)
            # Without the setting, text that spells a placeholder has the key of a masked request.
            if bool(exchange.volatile) != bool(request.volatile):
                return None
            if request.volatile:
                self.ids.take(key, occurrence)
            return self._hit(exchange, request)

    def _serve_own(
        self, cassette: Cassette, timeline: Timeline, request: Request, key: str, caller: str
    ) -> Reply | None:
        """Serve a caller's own recording of a request, with its turn."""
        if (left := self._occurrences.get(key)) is None:
            left = self._occurrences[key] = Occurrences(cassette, key, asks_again=not self.offline)
        line = left.choose(caller, self._answered[key, caller], self._follows(request))
        if line is None and self.offline and not self._answered[key, caller]:
            shared = left.of_another_case(caller, is_tool=is_tool(request.path))
            if shared and bool(shared.volatile) == bool(request.volatile):
                if shared.timing:
                    # Its own case may now never ask for it, and must not wait for that.
                    timeline.replayed(shared.timing, None, caller).leave()
                return self._hit(shared, request)
        if request.volatile and left.has_answers() and not (line and line.exchange.failed):
            occurrence = self.ids.choose(cassette, key, request, line and line.occurrence)
            if line is None or line.occurrence != occurrence:
                line = None if occurrence is None else left.with_number(occurrence, caller)
        elif line is None and left.has_answers():
            self.misses.reasons[key] = _OTHER_CASES if case_of(caller) else _WHOSE
        if line is None or bool(line.exchange.volatile) != bool(request.volatile):
            return None
        left.take(line, caller)
        if request.volatile and line.occurrence is not None:
            self.ids.take(key, line.occurrence)
        exchange = line.exchange
        reply = self._hit(exchange, request)
        if exchange.timing:
            reply.turn = timeline.replayed(exchange.timing, exchange.latency_ms, caller)
            reply.turn.on_kept = partial(self._not_given_up, request, caller)
        return reply

    def _not_given_up(self, request: Request, caller: str, part: int) -> None:
        """Take back a call that was to be given up. It is looked up again, unless it has begun."""
        key = request.key()
        with self._lock:
            self.hits -= 1
            self._answered[key, caller] -= 1
            self.misses.reasons[key] = _GIVEN_UP
        if part != HEAD:
            self.misses.add(request)

    def _follows(self, request: Request) -> str | None:
        """Return the key of the last model call that a request's caller made."""
        if self.roster is None or request.caller is None:
            return None
        return self.roster.last_calls.get(request.caller)

    def _note_asked(self, request: Request, key: str) -> None:
        if self.roster and request.caller is not None and not is_tool(request.path):
            self.roster.last_calls[request.caller] = key

    def _note_answered(self, exchange: Exchange, caller: str | None) -> None:
        is_failure = exchange.failed and not (exchange.timing and exchange.timing.gave_up)
        if caller is not None and not is_failure:
            self._answered[exchange.key, caller] += 1

    def _hit(self, exchange: Exchange, request: Request) -> Reply:
        """Count an exchange as served, and return its reply with today's ids in it."""
        self.served[exchange.key] = self.served.get(exchange.key, 0) + 1
        self.hits += 1
        self.stale_hits += exchange.stale
        self._note_asked(request, exchange.key)
        if not self.offline or exchange.key in self._occurrences:
            self._note_answered(exchange, request.caller)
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
