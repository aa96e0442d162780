"""Work that outlives its block: the threads, pool jobs and tasks that a block has started.

Each holds the block's `Origin` in its context. While any block is open, that one answers them, as a
worker may serve block after block. While none is, their model calls and tools are refused.
"""

import os
import sys
import weakref
from collections.abc import Callable, Iterator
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

    def __init__(self, options: Options) -> None:
        self.options = options
        self.test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]

    @cached_property
    def ended_block(self) -> Block:
        return _EndedBlock(self.options, self.test)


# The blocks that the running code was started in, or has entered, with the innermost last.
_origins: ContextVar[tuple[Origin, ...]] = ContextVar("jevsim_origins", default=())
origins = _origins.get
# An origin is here for as long as the context of any thread, job or task holds it.
_held: weakref.WeakSet[Origin] = weakref.WeakSet()
# The blocks' work that will end by itself, as threads and futures, for a test run to wait for.
finite_work: weakref.WeakSet[object] = weakref.WeakSet()
# Who is told of each refusal: the last of these, or else standard error.
reporters: list[Callable[[JevsimError], None]] = []


@contextmanager
def inside(block: Block) -> Iterator[None]:
    """Mark the work that the running code starts as this block's."""
    origin = Origin(block.options)
    if block.options.mode != "live":
        _held.add(origin)
    _origins.set((*origins(), origin))
    try:
        yield
    finally:
        # Blocks may end in another order than they began in, so a token would not do.
        _origins.set(tuple(other for other in origins() if other is not origin))


@contextmanager
def started_by(given: tuple[Origin, ...]) -> Iterator[None]:
    """Run code as work that these blocks have started."""
    token = _origins.set(given)
    try:
        yield
    finally:
        _origins.reset(token)


def may_remain() -> bool:
    """Whether any work that a block has started may still be running, or waiting to."""
    return bool(_held)


def ended_blocks() -> list[Block]:
    """Return the block that refuses the running code's calls while no other is open, if any."""
    return [origin.ended_block for origin in origins()[-1:] if origin in _held]


def ended_backends() -> list[Backend]:
    return [block.backend for block in ended_blocks()]


class _EndedBlock(Block):
    """Refuses what its block would have answered, and lets all other traffic pass."""

    def __init__(self, ended: Options, test: str) -> None:
        self._place = printable(test) or f"a {ended.mode} block"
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
            "not sent. Wait for that work inside the block, or open another around the call."
        )
        self.fail_for(error)
        return error
