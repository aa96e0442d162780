"""Work that outlives its block: the threads, pool jobs and tasks that a block has started.

Each holds the block's `Origin` in its context. While no block is open, their model calls and tools
are refused. A later block answers them, as a worker may serve block after block. But one that goes
live does so only for what may be such a worker, and never for an offline block's.
"""

import os
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path

from jevsim.core.errors import JevsimError
from jevsim.core.text import printable
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.refusing import RefusingBackend
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block
from jevsim.record.providers.provider import Provider

__tracebackhide__ = True


class Origin:
    """What the work that a block has started knows of that block, which it must not keep alive."""

    def __init__(self, block: Block) -> None:
        self.options = block.options
        self.is_offline = block.backend.offline
        self.is_shared = block.shares_workers
        self.has_ended = False
        self.test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]

    @property
    def place(self) -> str:
        return printable(self.test) or f"a {self.options.mode} block"

    @cached_property
    def ended_block(self) -> Block:
        return _EndedBlock(self.options, self.place)


# The blocks that the running code was started in, or has entered, with the innermost last.
_origins: ContextVar[tuple[Origin, ...]] = ContextVar("jevsim_origins", default=())
origins = _origins.get
# Whether the running code is a job, or a thread that Python waits for, and so no lasting worker.
_is_finite = ContextVar("jevsim_is_finite", default=False)
# An origin is here for as long as the context of any thread, job or task holds it.
_held: weakref.WeakSet[Origin] = weakref.WeakSet()
# The blocks' work that will end by itself, as threads and futures, for a test run to wait for.
finite_work: weakref.WeakSet[object] = weakref.WeakSet()
# Who is told of each refusal: the last of these, or else standard error.
reporters: list[Callable[[JevsimError], None]] = []


@contextmanager
def inside(block: Block) -> Iterator[None]:
    """Mark the work that the running code starts as this block's."""
    origin = Origin(block)
    if block.options.mode != "live":
        _held.add(origin)
    _origins.set((*origins(), origin))
    try:
        yield
    finally:
        origin.has_ended = True
        # Blocks may end in another order than they began in, so a token would not do.
        _origins.set(tuple(other for other in origins() if other is not origin))


@contextmanager
def started_by(given: tuple[Origin, ...], *, is_finite: bool = False) -> Iterator[None]:
    """Run code as work that these blocks have started."""
    token = _origins.set(given)
    finite_token = _is_finite.set(is_finite)
    try:
        yield
    finally:
        _is_finite.reset(finite_token)
        _origins.reset(token)


def may_remain() -> bool:
    """Whether any work that a block has started may still be running, or waiting to."""
    return bool(_held)


def ended_blocks() -> list[Block]:
    """Return the block that refuses the running code's calls while no other is open, if any."""
    return [origin.ended_block for origin in origins()[-1:] if origin in _held]


def instead_of(later: Iterable[Backend | None]) -> list[Block]:
    """Return the block that refuses the running code's calls, unless these may answer them."""
    origin = _outlived()
    if origin is None or not (origin.is_offline or _is_finite.get()):
        return []
    goes_live = [not backend.offline for backend in later if backend]
    return [origin.ended_block] if all(goes_live) else []


def refusing_backends(later: list[Backend]) -> list[Backend]:
    """Do what `instead_of` does for a metric, which calls a backend. There may be no later one."""
    return [block.backend for block in (instead_of(later) if later else ended_blocks())]


def note_call(block: Block) -> None:
    """Have a recording warn if the call that it is answering comes from an earlier block's work."""
    if origin := _outlived():
        block.backend.caution(
            f"a thread or task that was started in {origin.place} made a call during this "
            "recording, which stored it. Unless it was working for this one, wait for it where it "
            "was started, and record afresh."
        )


def _outlived() -> Origin | None:
    """Return the block that started the running code, if it has ended and shares no workers."""
    for origin in origins()[-1:]:
        if origin.has_ended and origin in _held and not origin.is_shared:
            return origin
    return None


class _EndedBlock(Block):
    """Refuses what its block would have answered, and lets all other traffic pass."""

    def __init__(self, ended: Options, place: str) -> None:
        self._place = place
        options = Options(
            mode=ended.mode,
            record_hosts=ended.record_hosts,
            allow_hosts=ended.allow_hosts,
            ignore_routes=ended.ignore_routes,
            run_tools=ended.run_tools,
        )
        super().__init__(options, confined=False)

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return RefusingBackend(options.mode, self._refusal)

    def stands_in_for(self, provider: Provider) -> bool:
        return False

    def fail_for(self, error: JevsimError) -> None:
        """Report an error, since nobody may ever look at what a thread or a task has raised."""
        if reporters:
            reporters[-1](error)
        else:
            print(f"jevsim: {error}", file=sys.stderr)

    def _refusal(self, name: str) -> JevsimError:
        error = JevsimError(
            f"a thread or task that was started in {self._place} outlived it, so its {name} was "
            "not sent. Wait for that work inside the block, or open another around the call. "
            "Start a worker that serves many blocks outside them, or in a session's fixture."
        )
        self.fail_for(error)
        return error
