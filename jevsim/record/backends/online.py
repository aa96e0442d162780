"""The modes that call the service."""

from functools import partial

from msgspec.structs import replace

from jevsim.core.text import clip
from jevsim.core.wire.messages import Reply, Request, VolatileValues
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.losses import LossGuard
from jevsim.record.backends.order.timeline import LiveCall
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.errors import as_answer, is_rejection
from jevsim.record.cassette.exchange import (
    Exchange,
    is_simulated,
    is_storable,
    is_transient,
    make_exchange,
    now,
    refuses_access,
)
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.providers.endings import has_failed
from jevsim.record.providers.tools import PERISHABLE_HEADER, is_tool, rpc


class LiveBackend(Backend):
    """Forwards every request to the service, and stores nothing."""

    mode = "live"
    offline = False

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Forward:
        show = self._show(self.redactor.request(request), "live") if self.watch else None
        return self._forward(request, show)


class RecordBackend(Backend):
    """Answers from the cassette where it can, and records the rest.

    It asks the service for each occurrence that is not stored, and again for each that failed, is
    stale or came from the simulator.
    """

    mode = "record"
    offline = False
    cassette: Cassette
    losses: LossGuard

    def __init__(self, redactor: Redactor, cassette: Cassette) -> None:
        self.cassette = cassette
        cassette.ignore_stale()
        # By key, the failures that this backend has written and that a retry may yet mend.
        self._transient: dict[str, Exchange] = {}
        # By key and caller, the errors that will keep their places if an answer follows them.
        self._rejections: dict[tuple[str, str | None], list[Exchange]] = {}
        # By key, what to warn of unless a later reply mends it.
        self._warnings: dict[str, str] = {}
        # By key, the volatile values of the last request that failed.
        self._failed_with: dict[str, VolatileValues | None] = {}
        # The keys that lines from before this block have answered.
        self._replayed: set[str] = set()
        super().__init__(redactor)
        self.losses = LossGuard(cassette)

    def look_up(
        self, request: Request, *, fresh: bool = False, write: bool = True
    ) -> Reply | Forward:
        redacted = self.redactor.request(request)
        key = redacted.key()
        reply = self._serve(self.cassette, redacted, key)
        stored = redacted
        if reply is None and not self.cassette.holds(key):
            reply, stored = self._serve_respelt(redacted)
            key = stored.key()
        if reply:
            self._replayed.add(key)
            self._show_hit(redacted, reply)
            if PERISHABLE_HEADER in reply.headers:
                if reply.turn:
                    reply.turn.leave()
                self.check_storable()
                return Forward(request, partial(self._renew, reply), self.unfinished, stores=True)
            return reply
        self.check_storable()
        with self._lock:
            self.unrecorded += 1
        call = None
        if self.timeline and request.caller is not None:
            call = self.timeline.live(request.caller)
        store = partial(self._store, replace(stored, follows=self._follows(request)), call)
        self._note_asked(request, key)
        forward = self._forward(request, self._show(stored, "live"), store)
        forward.turn = call
        return forward

    def _serve_respelt(self, request: Request) -> tuple[Reply | None, Request]:
        """Serve a reply that is stored under another spelling, and return that spelling too.

        With no reply left, the spelling is the one to record under. That is an earlier recording's
        if there is one, so that the new line follows its answers or replaces its failure.
        """
        others = self.cassette.other_spellings(request)
        for other in others:
            if reply := self._serve(self.cassette, other, other.key()):
                return reply, other
        for other in reversed(others):
            if other.key() in self._replayed or not self.cassette.count(other.key()):
                return None, other
        return None, request

    def keep(self, request: Request, reply: Reply) -> Reply:
        """Store a live reply, and return it as a replay will give it."""
        return self._store(self.redactor.request(request), None, request, reply)

    def _store(
        self, stored: Request, call: LiveCall | None, request: Request, reply: Reply
    ) -> Reply:
        """Keep a reply under the request as it was redacted when it was asked."""
        if call:
            call.leave()
        reply.recorded_at = now()
        redacted = self.redactor.reply(request, reply)
        key = stored.key()
        if not is_storable(stored, reply.status):
            self._warnings[key] = f"{_name(stored)} got HTTP {reply.status}, which won't replay."
            return redacted
        if is_simulated(redacted) and (earlier_reply := self._simulated_before(stored, key)):
            return earlier_reply
        if (key, request.caller) in self._rejections and not has_failed(unmasked(stored), redacted):
            with self._lock, self.losses.storing():
                self._keep_rejections(key, request.caller)
        stored = self._timed(stored, key, call)
        exchange = make_exchange(stored, redacted)
        with self._lock, self.losses.storing():
            self._warnings.pop(key, None)
            # Only the last word on a request is worth a line, and a retry has come.
            earlier = self._transient.pop(key, None)
            if earlier and self.cassette.retract(earlier):
                self.recorded -= 1
            if exchange.failed:
                failure = make_exchange(stored, redacted, after=self.cassette.count(key))
                exchange = self._keep_failure(failure)
                # A server outlives its callers' runs, between which a key may have been mended.
                if is_rejection(exchange) and (self.timeline or not refuses_access(reply.status)):
                    self._rejections.setdefault((key, request.caller), []).append(exchange)
            else:
                self.cassette.append(exchange)
                self.recorded += 1
            self.unrecorded -= 1
            if stored.volatile:
                self._note_volatile(stored, exchange)
            self._note_answered(exchange, request.caller)
            self.served.setdefault(key, 0)
            if not exchange.failed:
                self.served[key] += 1
        kept = exchange.as_reply()
        # The waits that the service asks for hold while it is being called.
        kept.headers = redacted.headers
        return self._for_caller(request, reply, kept)

    def _simulated_before(self, stored: Request, key: str) -> Reply | None:
        """Serve a stored simulated answer in place of a new one, which would be no better."""
        with self._lock:
            self.cassette.admit_simulated(key)
            reply = self._serve(self.cassette, stored, key)
            if reply is None:
                return None
            self._replayed.add(key)
            self.unrecorded -= 1
        if reply.turn:
            reply.turn.leave()
            reply.turn = None
        return reply

    def caution(self, message: str) -> None:
        self._warnings[message] = message

    def warnings(self) -> list[str]:
        return [*dict.fromkeys(self._warnings.values()), *self.redactor.services.warnings()]

    def _timed(self, stored: Request, key: str, call: LiveCall | None) -> Request:
        """Add its timing to a request, or else drop the call that it follows if that is no use."""
        if call:
            is_added = key in self._replayed or key in self._occurrences
            if timing := call.timing(self._answered[key, call.caller] if is_added else None):
                return replace(stored, timing=timing)
        if is_tool(stored.path) and key not in self._followers.out_of_step:
            return stored
        return replace(stored, follows=None)

    def _renew(self, stored: Reply, request: Request, reply: Reply) -> Reply:
        """Pass on a live reply in place of a stored one whose token or session has expired.

        New requests need the live one. The line that is stored stays as it is.
        """
        redacted = self.redactor.reply(request, reply)
        was = rpc.with_ids_of(request.target, stored) if request.target else stored.content
        if redacted.content != was and b'"access_token"' not in redacted.content:
            name = _name(self.redactor.request(request))
            self.caution(
                f"{name} was asked again for a live token, link or session, and its "
                "answer has changed. The earlier one replays: if that misses, record afresh."
            )
        return self._for_caller(request, reply, redacted)

    def _note_volatile(self, request: Request, exchange: Exchange) -> None:
        """Learn a new line's ids, and warn if it took the place of another request's failure."""
        key = exchange.key
        if exchange.failed:
            self._failed_with[key] = request.volatile
            return
        self.ids.take(key, self.cassette.count(key) - 1)
        self.ids.note_live(request, exchange.as_reply())
        if self._failed_with.pop(key, request.volatile) != request.volatile:
            self._warnings[f"{key} mended"] = (
                f"{_name(request)} failed, and then got an answer with other volatile values. "
                "Unless that was its retry, a replay will lack an answer: record again."
            )

    def _keep_rejections(self, key: str, caller: str | None) -> None:
        """Store as answers the errors that a caller got before the answer that has now come."""
        for failure in self._rejections.pop((key, caller), ()):
            line = as_answer(failure)
            if timing := failure.timing:
                repeat = None if timing.repeat is None else self._answered[key, timing.caller]
                line.timing = replace(timing, timeouts=(), repeat=repeat)
            elif self.cassette.retract(failure):
                self.recorded -= 1
            self.cassette.append(line)
            self.recorded += 1
            self.served[key] += 1
            self._note_answered(line, caller)
            if line.volatile:
                self._failed_with.pop(key, None)
                self.ids.take(key, self.cassette.count(key) - 1)

    def _keep_failure(self, failure: Exchange) -> Exchange:
        """Store a failure unless an equal one is stored, and return the one that will replay."""
        key = failure.key
        reply = failure.as_reply()
        timing = failure.timing
        may_mend = is_transient(reply.status) or is_tool(failure.request.path)
        if (may_mend or refuses_access(reply.status)) and not (timing and timing.gave_up):
            why = "no whole answer" if reply.ok or reply.broken else f"HTTP {reply.status}"
            self._warnings[key] = (
                f"{_name(failure.as_request())} got {why}. "
                "That failure replays until it is recorded again."
            )
        earlier = self.cassette.failure(key)
        if earlier and not (timing or earlier.timing) and _gist(earlier) == _gist(failure):
            return earlier
        self.cassette.append(failure)
        self.recorded += 1
        if may_mend and not (reply.ok or timing):
            self._transient[key] = failure
        return failure


def _gist(failure: Exchange) -> object:
    """Return what makes two failures of one request the same."""
    reply = failure.as_reply()
    return failure.after, reply.status, reply.content, reply.broken


def _name(request: Request) -> str:
    return f"{request.method} {clip(request.endpoint, 200)}"
