"""What a Python child may ask of a block in its parent. The other end is in `remote.py`.

Each method runs in the parent. Its arguments, and its result or exception, are pickled.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from jevsim.core.errors import JevsimError, MissError
from jevsim.core.modes import Mode
from jevsim.core.wire.messages import Origin, Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.record.backends.options import Options
from jevsim.record.backends.order.turns import Verdict
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.request_log import SentRequest
from jevsim.simulator.pins import Option, PinnedAnswer
from jevsim.simulator.scripts import ToolCalls
from jevsim.simulator.simulation import Simulation

if TYPE_CHECKING:
    # These belong to the simulated judge, which most children never load.
    from jevsim.simulator.profiles import Profile
    from jevsim.simulator.shapes import Drawn


class CassetteInfo(NamedTuple):
    path: Path
    location: Path
    request_paths: set[str]


class BlockInfo(NamedTuple):
    """What a child copies from a block once, because it reads it for every request."""

    options: Options
    confines_children: bool
    mode: Mode
    offline: bool
    is_guard: bool
    is_simulating: bool
    cassette: CassetteInfo | None


class SimulatorInfo(NamedTuple):
    """What the header of a run says of the simulated judge."""

    seed: int
    profile: "Profile"
    notes: list[str]


class BlockService:
    """The parent's end of a child's calls to one block."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._backend = block.backend

    # The block and its log

    def info(self) -> BlockInfo:
        backend = self._backend
        cassette = None
        if stored := backend.cassette:
            cassette = CassetteInfo(stored.path, stored.location, set(stored.paths))
        return BlockInfo(
            options=self._block.options,
            confines_children=self._block.confines_children,
            mode=backend.mode,
            offline=backend.offline,
            is_guard=backend.is_guard,
            is_simulating=backend.simulation is not None,
            cassette=cassette,
        )

    def fail_for(self, error: JevsimError) -> None:
        self._block.fail_for(error)

    def count_let_through(self) -> None:
        self._block.count_let_through()

    def sent_requests(self) -> list[SentRequest]:
        return self._block.log.read()

    def request_counts(self) -> Counter[str]:
        return self._block.log.counts()

    # The backend

    def look_up_verbatim(self, request: Request, *, redact: bool) -> Reply | None:
        if request.caller is not None:
            # Its reply may have a turn, which only `Parent.look_up` can lend to the child.
            return None
        return self._backend.look_up_verbatim(request, redact=redact)

    def keep(self, request: Request, reply: Reply) -> Reply:
        return self._backend.keep(request, reply)

    def check_storable(self) -> None:
        self._backend.check_storable()

    def watch(self, request: Request, origin: Origin, key: str | None) -> None:
        if self._backend.watch:
            self._backend.watch(request, origin, key)

    def caution(self, message: str) -> None:
        self._backend.caution(message)

    def warnings(self) -> list[str]:
        return self._backend.warnings()

    def recorded(self) -> int:
        return self._backend.recorded

    def unrecorded(self) -> int:
        return self._backend.unrecorded

    def served_keys(self) -> list[str]:
        return list(self._backend.served)

    def times_served(self, key: str) -> int:
        return self._backend.served[key]

    def set_times_served(self, key: str, times: int) -> None:
        self._backend.served[key] = times

    def error_for_misses(self, requests: Sequence[Request], count: int | None) -> MissError:
        return self._backend.misses.error_for(requests, count)

    def error_for_latest_miss(self, request: Request) -> MissError:
        return self._backend.misses.error_for_latest(request)

    def error_for_all_misses(self) -> MissError | None:
        return self._backend.misses.error_for_all()

    # The timeline, which forgets a call once it is over

    def poll_turn(
        self, number: int, part: int, process: int, *, is_idle: bool
    ) -> tuple[Verdict, bool]:
        """Return the verdict on a part of a reply, and whether its call is then over."""
        timeline = self._backend.timeline
        if not (timeline and (call := timeline.lent.get(number))):
            return "go", True
        if is_idle:
            timeline.heard_from(process, call.caller)
        return call.poll(part, is_loop_idle=is_idle), call.is_over

    def stop_turn(self, number: int, part: int, *, gave_up: bool) -> None:
        if self._backend.timeline and (call := self._backend.timeline.lent.get(number)):
            call.stop(part, gave_up=gave_up)

    def leave_turn(self, number: int) -> None:
        if self._backend.timeline and (call := self._backend.timeline.lent.get(number)):
            call.leave()

    # The cassette

    def stored_count(self, key: str) -> int:
        return self._cassette.count(key)

    def stored_answer(self, key: str, occurrence: int) -> Exchange:
        return self._cassette.whole(self._cassette.answer(key, occurrence))

    def stored_failure(self, key: str) -> Exchange | None:
        return self._cassette.failure(key)

    def stored_exchanges(self) -> list[tuple[int, Exchange]]:
        return list(self._cassette.exchanges())

    # The simulation

    def simulator_info(self) -> SimulatorInfo:
        judge = self._simulation.judge
        return SimulatorInfo(judge.seed, judge.profile, judge.notes)

    def simulate(self, queries: Sequence[Query]) -> "list[Drawn]":
        return self._simulation.judge.answer(queries)

    def pin(self, question: str, answer: PinnedAnswer | None, truth: Option | None) -> None:
        self._simulation.judge.pins.add(question, answer, truth)

    def script(
        self, reply: Any, tool_calls: ToolCalls | None, when: str | None, status: int | None
    ) -> None:
        self._simulation.scripts.add(reply, tool_calls, when, status)

    def script_tool(self, name: str, reply: Reply) -> None:
        self._simulation.tool_scripts.add(name, reply)

    def has_scripts(self) -> bool:
        return bool(self._simulation.scripts)

    def next_scripted_reason(self, prompt: str) -> str | None:
        return self._simulation.scripts.next_reason(prompt)

    @property
    def _cassette(self) -> Cassette:
        assert self._backend.cassette is not None
        return self._backend.cassette

    @property
    def _simulation(self) -> Simulation:
        assert self._backend.simulation is not None
        return self._backend.simulation
