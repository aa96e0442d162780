"""The modes that need no key and open no connection."""

from collections.abc import Callable
from contextlib import suppress

import msgspec

from jevsim.core.errors import JevsimError, MissError
from jevsim.core.text import clip, plural, printable
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss, ReplyWatch
from jevsim.record.backends.ids import filled_in
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.provider import SimulatedCall
from jevsim.record.providers.routing import route_of
from jevsim.record.providers.tools import is_tool
from jevsim.simulator.simulation import Simulation
from jevsim.simulator.tool_scripts import tool_name

_SENT_AGAIN = (
    "It is recorded {}, and has now been sent more often. If one answer will do for every repeat, "
    "set allow_repeats."
)


class SimulatedBackend(Backend):
    """Answers a model from the simulation, and a tool from a script or a cassette.

    That cassette, which `open_replay` opens, also answers what the simulation can't.
    """

    mode = "simulated"
    offline = True
    simulation: Simulation

    def __init__(
        self,
        redactor: Redactor,
        simulation: Simulation,
        open_replay: Callable[[], Backend] | None = None,
    ) -> None:
        self.simulation = simulation
        self._open_replay = open_replay
        self._replay: Backend | None = None
        super().__init__(redactor)

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Reply:
        if is_tool(request.path):
            with self.simulation.answering():
                return self._answer_tool(request)
        if write and _prefers_a_recording(request) and (reply := self._recording_of(request)):
            return self._show_hit(self.redactor.request(request), reply)
        show = self._show(self.redactor.request(request), "simulated") if self.watch else None
        return simulate(self.simulation, request, self.redactor, show) if write else UNWRITTEN

    def read_cassette(self) -> None:
        """Open the cassette ahead of the request that needs it, which may come in an event loop."""
        # If it can't be read, that request will say so.
        with suppress(JevsimError):
            self._opened_replay()

    def _answer_tool(self, request: Request) -> Reply:
        redacted = self.redactor.request(request)
        reply = self.simulation.tool_scripts.next_for(request) or self._recording_of(request)
        if reply:
            return self._show_hit(redacted, reply)
        self._show(redacted, "miss")
        name = printable(clip(tool_name(redacted), 200))
        raise MissError(
            f"the simulated mode runs no recorded tool, and has neither a script nor a recording "
            f"of this call of {name}. Give its result with controls.script_tool({name!r}, ...), "
            "record it in the block's cassette, or let tools really run with run_tools=True."
        )

    def _opened_replay(self) -> Backend | None:
        with self._lock:
            if self._open_replay and not self._replay:
                self._replay = self._open_replay()
                # A prune must keep what was served here.
                self._replay.served = self.served
        return self._replay

    def _recording_of(self, request: Request) -> Reply | None:
        if not (replay := self._opened_replay()):
            return None
        with replay:
            outcome = replay.look_up(request)
        return outcome if isinstance(outcome, Reply) else None


class ReplayBackend(Backend):
    """Answers from the cassette, and counts what that lacks as a miss.

    After a request's last recording it gives that again, if it `allows_repeats` or the request only
    reads. If it has a `simulation`, that answers the misses, except those of tools.
    """

    mode = "replay"
    offline = True
    cassette: Cassette

    def __init__(
        self, redactor: Redactor, cassette: Cassette, simulation: Simulation | None
    ) -> None:
        self.cassette = cassette
        self.simulation = simulation
        super().__init__(redactor)

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Reply | Miss:
        redacted = self.redactor.request(request)
        key = redacted.key()
        reply = self._serve(self.cassette, redacted, key)
        stored = redacted
        if reply is None:
            # A judge, which writes its own simulated replies, says which repeats must be fresh.
            repeats = self.allows_repeats or not write
            reply, stored = self._serve_otherwise(redacted, key, fresh=fresh, repeats=repeats)
        if reply:
            is_stored = stored is redacted and self.cassette.count(key)
            return self._show_hit(redacted, reply, key if is_stored else None)
        if self.timeline:
            self.timeline.fall_out_of_step()
        if self.simulation and not is_tool(request.path):
            show = self._show(redacted, "simulated")
            return simulate(self.simulation, request, self.redactor, show) if write else UNWRITTEN
        if reason := self.redactor.services.reason_for_miss(stored):
            self.misses.reasons[stored.key()] = reason
        self.misses.add(stored)
        self._show(redacted, "miss")
        return Miss(stored)

    def look_up_verbatim(self, request: Request, *, redact: bool = True) -> Reply | None:
        request = self.redactor.request(request) if redact else self.redactor.volatile.mask(request)
        key = request.key()
        reply = self._serve(self.cassette, request, key)
        return reply and self._show_hit(request, reply, key)

    def _serve_otherwise(
        self, request: Request, key: str, *, fresh: bool, repeats: bool
    ) -> tuple[Reply | None, Request]:
        """Answer a request that has no good reply left under its own spelling.

        What is stored under that spelling comes first, so that each of two equal recordings keeps
        its own answer. Returns the reply, if any, and the request as the cassette spells it.
        """
        is_held = self.cassette.holds(key)
        if is_held and (reply := self._serve_again(request, key, fresh=fresh, repeats=repeats)):
            return reply, request
        others = self.cassette.other_spellings(request)
        for other in others:
            if reply := self._serve(self.cassette, other, other.key()):
                return reply, other
        if is_held:
            return None, request
        last = others[-1] if others else request
        return self._serve_again(last, last.key(), fresh=fresh, repeats=repeats), last

    def _serve_again(
        self, request: Request, key: str, *, fresh: bool, repeats: bool
    ) -> Reply | None:
        """Answer a request that has no good reply left to serve.

        It gets the failure that was recorded after those replies, or else the last of them again.
        """
        may_repeat = not (fresh or request.volatile)
        with self._lock:
            stored = self.cassette.count(key)
            failure = self.cassette.failure(key)
            if request.caller is not None and (left := self._occurrences.get(key)):
                if left.has_answers():
                    return None
                # Such a failure is one caller's, and has been served if it is this one's.
                if failure and failure.timing:
                    failure = None
            if failure is not None and failure.after >= stored:
                exchange = failure
            elif not (stored and may_repeat):
                return None
            elif repeats or request.method in ("GET", "HEAD"):
                exchange = self.cassette.answer(key, stored - 1)
            else:
                self.misses.reasons.setdefault(key, _SENT_AGAIN.format(plural(stored, "time")))
                return None
            if bool(exchange.volatile) != bool(request.volatile):
                return None
            return self._hit(exchange, request)


def _prefers_a_recording(request: Request) -> bool:
    """Whether a request has no simulation, or gets an id that later recordings may depend on."""
    route = route_of(request).route
    return route.simulate is None or route.keeps_state


def simulate(
    simulation: Simulation, request: Request, redactor: Redactor, show: ReplyWatch | None
) -> Reply:
    """Have the request's provider write down what the simulation answers.

    Raises `SimulatedTimeout` for that fault, and `JevsimError` for what has no simulation.
    """
    found = route_of(request)
    lists_models = request.endpoint.endswith("/models")
    takes_method = found.route.keeps_state or request.method == ("GET" if lists_models else "POST")
    request = redactor.volatile.mask(request)
    # A query, such as Azure's version, changes neither the ids nor the faults.
    plain = request if lists_models else msgspec.structs.replace(request, path=request.endpoint)
    draft = SimulatedCall(found.provider, simulation, plain)
    with simulation.answering():
        if not (found.route.simulate and takes_method):
            raise draft.unanswerable()
        reply = filled_in(found.route.simulate(draft), request.volatile)
    if show:
        show(redactor.reply(request, reply))
    return reply
