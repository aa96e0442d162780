"""A child's stand-ins for the parts of a block whose state must stay in the parent.

Each overrides the methods that a child uses, and holds none of its base class's state. To use
another method from a child, add it here and to `BlockService`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

from jevsim.core.errors import JevsimError, MissError
from jevsim.core.wire.messages import Reply, Request
from jevsim.core.wire.queries import Query
from jevsim.record.backends.misses import Misses
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.children.block_service import BlockService, CassetteInfo
from jevsim.record.intercept.children.channel import ChannelClient
from jevsim.record.intercept.children.parent import Parent
from jevsim.record.intercept.request_log import RequestLog, SentRequest
from jevsim.simulator.pins import Option, PinnedAnswer, Pins
from jevsim.simulator.scripts import Scripts, ToolCalls
from jevsim.simulator.simulation import Simulation
from jevsim.simulator.tool_scripts import ToolScripts

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator
    from jevsim.simulator.profiles import Profile
    from jevsim.simulator.shapes import Drawn

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

__tracebackhide__ = True


class BlockClient:
    """Calls the methods of one block's `BlockService` in the parent."""

    def __init__(self, parent: ChannelClient[Parent], number: int) -> None:
        self.parent = parent
        self.number = number

    def call(
        self,
        method: Callable[Concatenate[BlockService, Arguments], Result],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        result = self.parent.call(Parent.call_block, self.number, method, args, kwargs)
        return cast(Result, result)


class RemoteLog(RequestLog):
    def __init__(self, block: BlockClient) -> None:
        self._block = block

    def counts(self) -> Counter[str]:
        return self._block.call(BlockService.request_counts)

    def read(self) -> list[SentRequest]:
        return self._block.call(BlockService.sent_requests)


class RemoteCassette(Cassette):
    def __init__(self, block: BlockClient, info: CassetteInfo) -> None:
        self._block = block
        self.path = info.path
        self.location = info.location
        self.paths = info.request_paths

    def count(self, key: str) -> int:
        return self._block.call(BlockService.stored_count, key)

    def answer(self, key: str, occurrence: int) -> Exchange:
        return self._block.call(BlockService.stored_answer, key, occurrence)

    def failure(self, key: str) -> Exchange | None:
        return self._block.call(BlockService.stored_failure, key)

    def exchanges(self) -> Iterator[tuple[int, Exchange]]:
        return iter(self._block.call(BlockService.stored_exchanges))

    def close(self) -> None:
        """Do nothing, since only the parent has the file open."""


class RemoteMisses(Misses):
    def __init__(self, block: BlockClient) -> None:
        self._block = block

    def error_for(
        self,
        requests: Sequence[Request],
        count: int | None = None,
        among: Iterable[tuple[int, Exchange]] | None = None,
    ) -> MissError:
        return self._block.call(BlockService.error_for_misses, requests, count)

    def error_for_latest(self, request: Request) -> MissError:
        return self._block.call(BlockService.error_for_latest_miss, request)

    def error_for_all(self) -> MissError | None:
        return self._block.call(BlockService.error_for_all_misses)


class RemoteServed(MutableMapping[str, int]):
    """How often the parent's backend has answered each key."""

    def __init__(self, block: BlockClient) -> None:
        self._block = block

    def __getitem__(self, key: str) -> int:
        return self._block.call(BlockService.times_served, key)

    def __setitem__(self, key: str, times: int) -> None:
        self._block.call(BlockService.set_times_served, key, times)

    def __delitem__(self, key: str) -> None:
        raise TypeError("an answer that was served can't be taken back")

    def __iter__(self) -> Iterator[str]:
        return iter(self._block.call(BlockService.served_keys))

    def __len__(self) -> int:
        return len(self._block.call(BlockService.served_keys))


class RemoteSimulation(Simulation):
    def __init__(self, block: BlockClient) -> None:
        self._block = block
        self.judge = cast("Simulator", _RemoteSimulator(block))
        self.scripts = _RemoteScripts(block)
        self.tool_scripts = _RemoteToolScripts(block)
        self.on_error = self._fail_block

    def _fail_block(self, error: JevsimError) -> None:
        self._block.call(BlockService.fail_for, error)


class _RemoteSimulator:
    """Stands in for `Simulator` without deriving from it, since that class loads numpy."""

    # Only a run's own simulator has a second judge or fixed rates, never a block's.
    second = None

    def __init__(self, block: BlockClient) -> None:
        self._block = block
        self.pins = _RemotePins(block)
        self.rates: dict[str, object] = {}

    @property
    def seed(self) -> int:
        return self._block.call(BlockService.simulator_info).seed

    @property
    def profile(self) -> "Profile":
        return self._block.call(BlockService.simulator_info).profile

    @property
    def notes(self) -> list[str]:
        return self._block.call(BlockService.simulator_info).notes

    def answer(self, queries: Sequence[Query]) -> "list[Drawn]":
        return self._block.call(BlockService.simulate, queries)


class _RemotePins(Pins):
    def __init__(self, block: BlockClient) -> None:
        self._block = block

    def add(self, name: str, answer: PinnedAnswer | None, truth: Option | None) -> None:
        self._block.call(BlockService.pin, name, answer, truth)


class _RemoteToolScripts(ToolScripts):
    def __init__(self, block: BlockClient) -> None:
        self._block = block

    def add(self, name: str, reply: Reply) -> None:
        self._block.call(BlockService.script_tool, name, reply)


class _RemoteScripts(Scripts):
    def __init__(self, block: BlockClient) -> None:
        self._block = block

    def __bool__(self) -> bool:
        return self._block.call(BlockService.has_scripts)

    def add(
        self, reply: Any, tool_calls: ToolCalls | None, when: str | None, status: int | None = None
    ) -> None:
        self._block.call(BlockService.script, reply, tool_calls, when, status)

    def next_reason(self, prompt: str) -> str | None:
        return self._block.call(BlockService.next_scripted_reason, prompt)
