"""Hooks in the ways to start a process, which put the child in the calling code's block.

The `children` package is imported only when a process starts, so a block with no child pays nothing
for it.
"""

import os
import threading
from collections.abc import Callable, Iterator
from functools import reduce
from types import ModuleType
from typing import Any

from jevsim.core.errors import JevsimError
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.fence import FENCE
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

__tracebackhide__ = True

Hook = Callable[[Callable[..., Any]], Callable[..., Any]]

_shells_lock = threading.Lock()
# For each `os.system` that is running, the variables that it has changed.
_shells: list[set[str]] = []


def child_environment(given: Any, process: Any = None) -> Any:
    """Return the environment to start a process with, in place of the `given` one."""
    from jevsim.record.intercept.children.starting import environment

    return environment(given, process)


def _popen(original: Callable[..., Any]) -> Callable[..., Any]:
    def execute_child(process: Any, *args: Any) -> Any:
        if OPEN_BLOCKS.is_inside():
            from jevsim.record.intercept.children.isolated import joining_command

            # The first argument of `Popen._execute_child` is the command, and the seventh is the
            # environment.
            args = (
                joining_command(args[0]),
                *args[1:6],
                child_environment(args[6], process),
                *args[7:],
            )
        return original(process, *args)

    return execute_child


def _with_env(original: Callable[..., Any]) -> Callable[..., Any]:
    def start(path: Any, argv: Any, env: Any, **options: Any) -> Any:
        env = child_environment(env) if OPEN_BLOCKS.is_inside() else env
        return original(path, argv, env, **options)

    return start


def _execv(original: Callable[..., Any]) -> Callable[..., Any]:
    def execv(*args: Any) -> Any:
        return _in_environment(original, *args) if _is_child() else original(*args)

    return execv


def _execve(original: Callable[..., Any]) -> Callable[..., Any]:
    def execve(path: Any, argv: Any, env: Any) -> Any:
        return original(path, argv, child_environment(env) if _is_child() else env)

    return execve


def _is_child() -> bool:
    """Whether only a parent's blocks apply here.

    A process that replaces itself ends its own blocks, but stays in its parent's.
    """
    return OPEN_BLOCKS.as_child is not None and not OPEN_BLOCKS.by_backend


def _system(original: Callable[..., Any]) -> Callable[..., Any]:
    def system(command: Any) -> Any:
        return _in_environment(original, command) if OPEN_BLOCKS.is_inside() else original(command)

    return system


def _in_environment(call: Callable[..., Any], *args: Any) -> Any:
    """Call a function that takes no environment, with a child's variables set meanwhile.

    They are set with `putenv`, so `os.environ` does not show them to other threads.
    """
    wanted = child_environment(None) or {}
    names = {name for name, value in wanted.items() if os.environ.get(name) != value}
    with _shells_lock:
        _shells.append(names)
        for name in names:
            os.putenv(name, wanted[name])
    try:
        return call(*args)
    finally:
        with _shells_lock:
            _shells.remove(names)
            for name in names.difference(*_shells):
                FENCE.restore(name)


def _preparation(original: Callable[..., Any]) -> Callable[..., Any]:
    """Make a spawned worker join through the data that it is sent as it starts.

    Its environment is of no use, since a fork server outlasts blocks and fixes that of its workers.
    """

    def get_preparation_data(*args: Any, **options: Any) -> Any:
        data = original(*args, **options)
        if OPEN_BLOCKS.is_inside():
            from jevsim.record.intercept.children.starting import JoinOnUnpickle, child_config

            if config := child_config():
                data["jevsim"] = JoinOnUnpickle(config)
        return data

    return get_preparation_data


def _spawn(original: Callable[..., Any]) -> Callable[..., Any]:
    """Keep the fence from a fork server, which would pass it on to workers outside any block.

    A worker that is in a block puts up its own as it joins.
    """

    def spawnv_passfds(*args: Any) -> Any:
        with FENCE.lifted():
            return original(*args)

    return spawnv_passfds


def _process_start(original: Callable[..., Any]) -> Callable[..., Any]:
    """Mark each worker with the number of the block that starts it."""

    def start(process: Any) -> Any:
        blocks = OPEN_BLOCKS.own()
        if OPEN_BLOCKS.is_inside():
            process._jevsim_block = blocks[0].number if len(blocks) == 1 else None
        return original(process)

    return start


def _submission(original: Callable[..., Any]) -> Callable[..., Any]:
    """Fail the block if it gives a pool work that its workers would do outside the block."""

    def submit(pool: Any, /, *args: Any, **options: Any) -> Any:
        blocks = OPEN_BLOCKS.own()
        if (
            len(blocks) == 1
            and blocks[0].backend.mode != "live"
            and _has_outside_workers(pool, blocks[0])
        ):
            error = JevsimError(
                "this pool's workers were started outside this block, where their model calls "
                "would go live, so they were given no work. Start the pool inside the block."
            )
            blocks[0].fail_for(error)
            raise error
        return original(pool, *args, **options)

    return submit


def _has_outside_workers(pool: Any, block: Block) -> bool:
    workers = getattr(pool, "_pool", None) or (getattr(pool, "_processes", None) or {}).values()
    others = {other.number for other in list(OPEN_BLOCKS.by_backend.values()) if other is not block}
    return any(
        not hasattr(worker, "_jevsim_block") or worker._jevsim_block in others
        for worker in list(workers)
        if not isinstance(worker, threading.Thread)
    )


_LOKY = ("loky", "joblib.externals.loky")
_HOOKS: dict[str, dict[str, Hook]] = {
    "os": {
        "system": _system,
        "posix_spawn": _with_env,
        "posix_spawnp": _with_env,
        "execv": _execv,
        "execve": _execve,
    },
    "subprocess": {"Popen._execute_child": _popen},
    "multiprocessing.spawn": {"get_preparation_data": _preparation},
    "multiprocessing.util": {"spawnv_passfds": _spawn},
    "multiprocessing.process": {"BaseProcess.start": _process_start},
    "multiprocessing.pool": {"Pool._check_running": _submission},
    "concurrent.futures.process": {"ProcessPoolExecutor.submit": _submission},
    **{f"{home}.backend.spawn": {"get_preparation_data": _preparation} for home in _LOKY},
    **{f"{home}.process_executor": {"ProcessPoolExecutor.submit": _submission} for home in _LOKY},
}
MODULES = tuple(_HOOKS)


def targets(name: str, module: ModuleType) -> Iterator[tuple[Any, str, Hook]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    for dotted, hook in _HOOKS.get(name, {}).items():
        *owners, last = dotted.split(".")
        # A system may lack a function, and a test may have put a fake in place of a class.
        if hasattr(owner := reduce(getattr, owners, module), last):
            yield owner, last, hook


def _before_fork() -> None:
    if OPEN_BLOCKS.is_inside():
        from jevsim.record.intercept.children.starting import before_fork

        before_fork()


def _renew_lock() -> None:
    """Replace the lock in a forked child, since another thread may have held it at the fork."""
    global _shells_lock
    _shells_lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_renew_lock)
