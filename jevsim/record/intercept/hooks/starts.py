"""Hooks in the ways to start a task, a thread or a job, which name it, and in time-outs.

They do nothing unless a block with a cassette is open.
"""

import builtins
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from functools import partial, reduce
from types import ModuleType
from typing import Any
from weakref import WeakSet

from jevsim.record.backends import context
from jevsim.record.backends.order import callers
from jevsim.record.backends.order.activity import joining, note_loop, unstarted_jobs
from jevsim.record.backends.order.callers import TASK, THREAD, Caller, open_rosters
from jevsim.record.backends.order.sleeps import Sleeper
from jevsim.record.backends.order.timeline import Timeline, Timer, open_timelines
from jevsim.record.backends.order.turns import HEAD, POLL_S, is_loop_idle
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

__tracebackhide__ = True

Hook = Callable[[Callable[..., Any]], Callable[..., Any]]

# What asyncio, anyio and aiohttp have an event loop call when a time-out runs out.
_TIMEOUT_CALLBACKS = {
    "Timeout._on_timeout",
    "_release_waiter",
    "as_completed.<locals>._on_timeout",
    "_AsCompletedIterator._handle_timeout",
    "CancelScope._timeout",
    "TimeoutHandle.__call__",
}
_SLEEP_CALLBACK = "_set_result_unless_cancelled"
# How often a time-out that has to wait for other events looks again.
_POSTPONED_S = 0.003


def _label(function: Any) -> str:
    """Return the name of the function that is to be run, through the wrappers that hide it."""
    while isinstance(function, partial):
        # `asyncio.to_thread` submits the `run` of a context.
        is_runner = getattr(function.func, "__name__", "") == "run" and function.args
        function = function.args[0] if is_runner else function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _create_task(original: Callable[..., Any]) -> Callable[..., Any]:
    def create_task(loop: Any, coro: Any, **options: Any) -> Any:
        given = options.get("context")
        if open_rosters:
            note_loop(loop)
        # The task of `asyncio.run` only carries on its caller's work.
        if not open_rosters or (given is not None and not loop.is_running()):
            return original(loop, coro, **options)
        caller = callers.start(_label(coro), TASK)
        if given is not None and given.get(callers.in_context) is callers.in_context.get():
            try:
                given.run(callers.in_context.set, caller)
            except RuntimeError:
                # It is the running context itself, which the two tasks will share.
                return original(loop, coro, **options)
        # A finalizer may start a task in the middle of another `ContextVar.set`, and Python 3.11
        # crashes if the running context changes then. So the task inherits from a copy.
        inherited = copy_context()
        inherited.run(callers.in_context.set, caller)
        return inherited.run(original, loop, coro, **options)

    return create_task


def _set_in_order(original: Callable[..., Any]) -> Callable[..., Any]:
    """Make `asyncio.as_completed` start its coroutines in the order given.

    It puts them in a set first, whose order follows their addresses in memory.
    """

    def make_set(items: Iterable[Any] = ()) -> Any:
        asker = sys._getframe(1).f_code.co_qualname
        if asker in ("as_completed", "_AsCompletedIterator.__init__"):
            return dict.fromkeys(items)
        return builtins.set(items)

    return make_set


class Job:
    """A function that runs as a caller of its own, in this process or in a worker."""

    def __init__(self, function: Callable[..., Any], caller: Caller, name: str | None) -> None:
        self._function = function
        self._caller = caller
        self._name = name
        self._unstarted: WeakSet[object] | None = None

    def queue_in(self, pool: object) -> None:
        """Count this as a thread pool's unstarted job, until it is called or dropped."""
        self._unstarted = unstarted_jobs.setdefault(pool, WeakSet())
        self._unstarted.add(self)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        if self._unstarted is not None:
            self._unstarted.discard(self)
        with callers.running_as(self._caller):
            return self._function(*args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _job_in_worker, (self._function, self._name)


def _job_in_worker(function: Callable[..., Any], name: str | None) -> Callable[..., Any]:
    return function if name is None else Job(function, callers.named(name), name)


def name_in_block(caller: Caller) -> str | None:
    """Return a caller's name in the block that the running code is in, if that names callers."""
    blocks = OPEN_BLOCKS.own()
    roster = blocks[0].backend.roster if blocks else next(iter(open_rosters), None)
    return roster.place(caller).name if roster else None


def _thread_start(original: Callable[..., Any]) -> Callable[..., Any]:
    def start(thread: Any) -> None:
        target = getattr(thread, "_target", None)
        home = getattr(target or type(thread), "__module__", None) or ""
        # A pool starts its workers as it needs them, so only their jobs have names.
        is_worker = home.startswith(("concurrent.futures.", "anyio."))
        if open_rosters and not is_worker and thread.ident is None:
            caller = callers.start(_label(target or type(thread)), THREAD)
            thread.run = partial(_run_thread, thread, vars(thread).get("run"), thread.run, caller)
        original(thread)
        callers.watch([thread])

    return start


def _run_thread(thread: Any, own: Any, run: Callable[[], Any], caller: Caller) -> Any:
    """Run a thread as its caller, with its `run` as it was before."""
    vars(thread).pop("run", None)
    if own:
        thread.run = own
    with callers.running_as(caller):
        return run()


def _thread_submit(original: Callable[..., Any]) -> Callable[..., Any]:
    def submit(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        # A job for another interpreter is pickled, and can't be followed there.
        if open_rosters and type(pool).__name__ != "InterpreterPoolExecutor":
            function = Job(function, callers.start(_label(function), THREAD), None)
            function.queue_in(pool)
            callers.watch(tuple(getattr(pool, "_threads", ())))
        return original(pool, function, *args, **options)

    return submit


def _process_submit(original: Callable[..., Any]) -> Callable[..., Any]:
    def submit(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        if not (open_rosters and OPEN_BLOCKS.is_inside()):
            return original(pool, function, *args, **options)
        caller = callers.start(_label(function), THREAD)
        name = name_in_block(caller)
        future = original(pool, Job(function, caller, name), *args, **options)
        if name and (timeline := _timeline()):
            timeline.job_started(name, caller)
            future.add_done_callback(lambda _: timeline.job_ended(name))
        return future

    return submit


def _pool_job(function: Any, label: str, parent: Caller | None = None) -> Job:
    caller = callers.start(label, THREAD, parent)
    return Job(function, caller, name_in_block(caller) if OPEN_BLOCKS.is_inside() else None)


def _apply_async(original: Callable[..., Any]) -> Callable[..., Any]:
    def apply_async(pool: Any, func: Any, *args: Any, **options: Any) -> Any:
        return original(
            pool, _pool_job(func, _label(func)) if open_rosters else func, *args, **options
        )

    return apply_async


def _map_jobs(original: Callable[..., Any]) -> Callable[..., Any]:
    """Name the jobs of a `multiprocessing` pool's map, which a thread of the pool hands out."""

    def generate(pool: Any, *args: Any) -> Any:
        jobs = original(pool, *args)
        if not open_rosters:
            return jobs
        parent = callers.start("map", TASK)
        return (
            (result, index, _pool_job(function, "job", parent), *rest)
            for result, index, function, *rest in jobs
        )

    return generate


def _timeline() -> Timeline | None:
    """Return the timeline of the running code's block, or else the latest."""
    backend = context.innermost()
    if backend and backend.timeline in open_timelines:
        return backend.timeline
    return next(reversed(open_timelines), None)


def _timeline_for(seconds: float | None) -> Timeline | None:
    """Return the timeline for a wait of the program's. Those of a live call are not its own."""
    if not (open_timelines and seconds and seconds > 0) or context.is_unhooked():
        return None
    return _timeline() if callers.current().is_replayed else None


def _call_at(original: Callable[..., Any]) -> Callable[..., Any]:
    def call_at(loop: Any, when: float, callback: Any, *args: Any, **options: Any) -> Any:
        if _ends_wait(callback):
            schedule = partial(original, loop, when, **options)
            return _schedule_end(loop, when - loop.time(), schedule, callback, args)
        return original(loop, when, callback, *args, **options)

    return call_at


def _call_later(original: Callable[..., Any]) -> Callable[..., Any]:
    def call_later(loop: Any, delay: float, callback: Any, *args: Any, **options: Any) -> Any:
        if _ends_wait(callback):
            schedule = partial(original, loop, delay, **options)
            return _schedule_end(loop, delay, schedule, callback, args)
        return original(loop, delay, callback, *args, **options)

    return call_later


def _ends_wait(callback: Any) -> bool:
    name = getattr(callback, "__qualname__", None)
    return name == _SLEEP_CALLBACK or name in _TIMEOUT_CALLBACKS


def _schedule_end(
    loop: Any, seconds: float, schedule: Callable[..., Any], callback: Any, args: tuple[Any, ...]
) -> Any:
    """Schedule the end of a sleep or a time-out, of which the timeline is to know."""
    if (timeline := _timeline_for(seconds)) is None:
        return schedule(callback, *args)
    note_loop(loop)
    end = partial(callback, *args)
    if callback.__qualname__ == _SLEEP_CALLBACK:
        return _schedule_waking(loop, timeline, seconds, schedule, end)
    return _schedule_timeout(loop, Timer(timeline, seconds), schedule, end)


def _schedule_waking(
    loop: Any,
    timeline: Timeline,
    seconds: float,
    schedule: Callable[..., Any],
    end: Callable[[], None],
) -> Any:
    def wake() -> None:
        end()
        timeline.woke(sleeper)

    handle = schedule(wake)
    sleep = timeline.roster.place(callers.current()).name, round(seconds * 1000, 1)
    sleeper = Sleeper(
        sleep, threading.current_thread(), lambda: handle.cancelled() or not loop.is_running()
    )
    timeline.sleeps.begin(sleeper)
    return handle


def _schedule_timeout(
    loop: Any, timer: Timer, schedule: Callable[..., Any], end: Callable[[], None]
) -> Any:
    def run_out(rounds: int) -> None:
        if handle.cancelled():
            timer.leave()
            return
        is_idle = is_loop_idle(loop, rounds)
        verdict = timer.poll(HEAD, is_loop_idle=is_idle)
        if verdict == "go":
            end()
        elif verdict == "wait":
            loop.call_later(_POSTPONED_S, run_out, 0)
        elif is_idle:
            loop.call_later(POLL_S, run_out, 0)
        else:
            loop.call_soon(run_out, rounds + 1)

    handle = schedule(run_out, 0)
    return handle


def _wait_in_turn(wait: Callable[[float | None], bool], timeout: float | None) -> bool:
    """Call a function that waits for something. It times out only in its turn."""
    if not (timeout and (timeline := _timeline_for(timeout))):
        return wait(timeout)
    timer = Timer(timeline, timeout)
    try:
        has_come = wait(timeout)
        while not has_come and timer.poll(HEAD, blocks=True) != "go":
            has_come = wait(_POSTPONED_S)
        return has_come
    finally:
        timer.leave()


def _future_result(original: Callable[..., Any]) -> Callable[..., Any]:
    def result(future: Any, timeout: float | None = None) -> Any:
        if not (timeout and open_timelines):
            return original(future, timeout)

        def wait(seconds: float | None) -> bool:
            with future._condition:
                return bool(future._condition.wait_for(future.done, seconds))

        if not _wait_in_turn(wait, timeout):
            raise TimeoutError
        return original(future, 0)

    return result


def _thread_join(original: Callable[..., Any]) -> Callable[..., Any]:
    def join(thread: Any, timeout: float | None = None) -> None:
        def wait(seconds: float | None) -> bool:
            with joining(thread):
                original(thread, seconds)
            return not thread.is_alive()

        if open_rosters:
            _wait_in_turn(wait, timeout)
        else:
            original(thread, timeout)

    return join


class _EventInTurn(threading.Event):
    def wait(self, timeout: float | None = None) -> bool:
        return _wait_in_turn(super().wait, timeout)


def _futures_waiter(original: Callable[..., Any]) -> Callable[..., Any]:
    """Put the time-outs of `concurrent.futures.wait` and `as_completed` on the timeline."""

    def init(waiter: Any) -> None:
        original(waiter)
        if open_timelines:
            waiter.event = _EventInTurn()

    return init


_HOOKS: dict[str, dict[str, Hook]] = {
    "threading": {"Thread.start": _thread_start, "Thread.join": _thread_join},
    "asyncio.base_events": {
        "BaseEventLoop.create_task": _create_task,
        "BaseEventLoop.call_at": _call_at,
        # This has the exact length of a sleep, which `call_at` could only measure by the clock.
        "BaseEventLoop.call_later": _call_later,
    },
    "asyncio.tasks": {"set": _set_in_order},
    # Its `call_at` goes through `call_later`.
    "uvloop": {"Loop.create_task": _create_task, "Loop.call_later": _call_later},
    "concurrent.futures._base": {
        "Future.result": _future_result,
        "_Waiter.__init__": _futures_waiter,
    },
    "concurrent.futures.thread": {"ThreadPoolExecutor.submit": _thread_submit},
    "concurrent.futures.process": {"ProcessPoolExecutor.submit": _process_submit},
    "multiprocessing.pool": {
        "Pool.apply_async": _apply_async,
        "Pool._guarded_task_generation": _map_jobs,
    },
    "loky.process_executor": {"ProcessPoolExecutor.submit": _process_submit},
    "joblib.externals.loky.process_executor": {"ProcessPoolExecutor.submit": _process_submit},
}
MODULES = tuple(_HOOKS)


def targets(name: str, module: ModuleType) -> Iterator[tuple[Any, str, Hook]]:
    """Yield each function of a module to replace: its owner, its name and its hook."""
    for dotted, hook in _HOOKS.get(name, {}).items():
        *owners, last = dotted.split(".")
        owner = reduce(getattr, owners, module)
        # A test may have put a fake in place of a class.
        if owner is module or hasattr(owner, last):
            yield owner, last, hook
