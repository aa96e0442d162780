"""Hooks that tell a thread or a pool's job which blocks started it. A task knows by its context."""

from collections.abc import Callable, Iterator
from typing import Any

from jevsim.record.intercept import strays

__tracebackhide__ = True

MODULES = ("threading", "concurrent.futures.thread")


def targets(name: str, module: Any) -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    # A test may have put a fake in place of a class.
    if name == "threading" and hasattr(module.Thread, "start"):
        yield module.Thread, "start", _start
    if name == "concurrent.futures.thread" and hasattr(module.ThreadPoolExecutor, "submit"):
        yield module.ThreadPoolExecutor, "submit", _submit


def _start(original: Callable[..., Any]) -> Callable[..., Any]:
    def start(thread: Any) -> Any:
        if (origins := strays.origins()) and thread.ident is None:
            thread.run = _once_as(origins, thread.run, is_finite=not thread.daemon)
            if not thread.daemon:
                strays.finite_work.add(thread)
        return original(thread)

    return start


def _submit(original: Callable[..., Any]) -> Callable[..., Any]:
    def submit(pool: Any, job: Any, /, *args: Any, **options: Any) -> Any:
        origins = strays.origins()
        # A job for another interpreter is pickled.
        if not origins or type(pool).__name__ == "InterpreterPoolExecutor":
            return original(pool, job, *args, **options)
        # A job belongs to whoever submits it, so the worker that this may start belongs to nobody.
        with strays.started_by(()):
            future = original(pool, _once_as(origins, job, is_finite=True), *args, **options)
        strays.finite_work.add(future)
        return future

    return submit


def _once_as(
    origins: tuple[strays.Origin, ...], work: Callable[..., Any], *, is_finite: bool
) -> Callable[..., Any]:
    """Wrap work to run as these blocks', and to let go of them and of itself when it has."""
    pending = [(origins, work)]

    def run(*args: Any, **options: Any) -> Any:
        origins, work = pending.pop()
        with strays.started_by(origins, is_finite=is_finite):
            return work(*args, **options)

    return run
