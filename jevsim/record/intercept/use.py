"""`jevsim.use`: run unmodified code in a mode."""

import inspect
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

from jevsim.core.errors import InputError
from jevsim.core.settings import Settings
from jevsim.record.backends.context import activate
from jevsim.record.backends.order.timeline import open_timelines
from jevsim.record.intercept import hooks, strays
from jevsim.record.intercept.arguments import Arguments, takes
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.event_loop import off_the_loop
from jevsim.record.intercept.fence import FENCE
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

Function = TypeVar("Function", bound=Callable[..., Any])

_lock = threading.Lock()


@takes(Settings)
def use(mode: str, **settings: Any) -> "Use":
    """Answer the Jev and LLM requests of a `with` block, or of a function that this decorates.

    `mode` is "live", "record", "replay" or "simulated", and `cassette` is the file to record to or
    replay from. docs/reference.md lists every setting. They add to what the project's `jevsim.toml`
    says under `[redact]` and `[record]`.

    The offline modes let other traffic reach only this machine and `allow_hosts`. A miss or a
    blocked host fails the block even if the code in it catches the error.
    """
    return Use(Arguments("jevsim.use", {"mode": mode, **settings}))


class Use:
    """A context manager, sync or async, and a decorator. Each entry or call starts afresh."""

    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self._entered: tuple[Block, ExitStack] | None = None

    def __enter__(self) -> Controls:
        return self._enter(self._read_files())

    def _read_files(self) -> Block:
        """Make the block, which reads the project's file, the cassette and the profile."""
        return Block(self._arguments.options())

    def _enter(self, block: Block) -> Controls:
        if self._entered:
            raise InputError("this jevsim.use(...) is already open. Call it once for each block.")
        stack = ExitStack()
        stack.enter_context(opened(block))
        self._entered = block, stack
        return block.controls

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        __tracebackhide__ = True
        assert self._entered is not None
        (block, stack), self._entered = self._entered, None
        stack.close()
        block.raise_for_faults(error)
        block.warn_of_recording()
        if error is None:
            block.warn_of_idle_steering()

    async def __aenter__(self) -> Controls:
        return self._enter(await off_the_loop(self._read_files))

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        __tracebackhide__ = True
        assert self._entered is not None
        try:
            await self._entered[0].finish_async_streams()
        finally:
            self.__exit__(kind, error, trace)

    def __call__(self, function: Function) -> Function:
        kinds = (inspect.isclass, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(is_kind(function) for is_kind in kinds):
            raise InputError(
                "jevsim.use can't decorate a class or a generator, whose code runs after the call "
                "has returned. Put `with jevsim.use(...)` inside it."
            )

        def call(*args: Any, **kwargs: Any) -> Any:
            with Use(self._arguments):
                return function(*args, **kwargs)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            async with Use(self._arguments):
                return await function(*args, **kwargs)

        wrapper = call_async if inspect.iscoroutinefunction(function) else call
        return cast(Function, wraps(function)(wrapper))


@contextmanager
def opened(block: Block) -> Iterator[None]:
    """Send this context's HTTP traffic to a block."""
    try:
        with _lock:
            if not OPEN_BLOCKS.is_inside():
                hooks.forget_displaced()
            OPEN_BLOCKS.by_backend[block.backend] = block
            hooks.install()
            if block.backend.timeline:
                block.backend.timeline.open()
            FENCE.update(OPEN_BLOCKS.every())
            FENCE.supply_keys(block)
        if OPEN_BLOCKS.as_parent:
            OPEN_BLOCKS.as_parent.block_opened()
        with activate(block.backend), strays.inside(block):
            yield
            block.finish_streams()
    finally:
        with _lock:
            # A forked child has no copy of it.
            is_own = OPEN_BLOCKS.by_backend.pop(block.backend, None) is not None
            FENCE.update(OPEN_BLOCKS.every())
        if is_own and block.backend.cassette:
            block.backend.cassette.close()
        if OPEN_BLOCKS.as_parent:
            OPEN_BLOCKS.as_parent.block_closed(block)
        stop_following(block)


def follow_callers(block: Block) -> None:
    """Have a transport's block name the tasks and threads that start from now on."""
    timeline = block.backend.timeline
    if timeline and timeline not in open_timelines:
        with _lock:
            timeline.open()
            hooks.install_starts()


def stop_following(block: Block) -> None:
    """Stop naming a block's callers, and remove the hooks that nothing needs any more."""
    with _lock:
        if block.backend.timeline:
            block.backend.timeline.close()
        if not (OPEN_BLOCKS.is_inside() or strays.may_remain()):
            hooks.remove()


def _renew_lock() -> None:
    """Another thread may have held it at the fork."""
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
