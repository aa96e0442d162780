"""Telling whether a program has dealt with its last reply, by whether all its threads now wait.

Before Python 3.13, reading another thread's `f_locals` can free old values, whose finalizers let
that thread move on, which crashes the interpreter. So the hooks note here what a thread waits for.
The one frame whose variables are read is that of `Condition.wait`, where nothing has a finalizer.
"""

import gc
import os
import sys
import threading
import time
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, ref

# A thread that stands still for this long is in a sleep, a lock or a read.
_STILL_S = 0.02
# Threads that don't come to rest for this long have other business.
_BUSY_S = 1.0

_parked: set[int] = set()
# By thread pool, the jobs that no worker has begun.
unstarted_jobs: WeakKeyDictionary[object, WeakSet[object]] = WeakKeyDictionary()
# By thread, the event loop that it last gave a task or a timer, and the thread that it is joining.
_loops: WeakKeyDictionary[threading.Thread, "ref[Any]"] = WeakKeyDictionary()
_joined: dict[int, threading.Thread] = {}
# Its `ready` is the queue of this thread's event loop, if that has just been seen empty.
_resting = threading.local()
# The threads that have turned the garbage collector off.
_pausing: set[int] = set()


@contextmanager
def parked() -> Iterator[None]:
    """Count this thread as waiting, while it is inside a call."""
    ident = threading.get_ident()
    was_parked = ident in _parked
    _parked.add(ident)
    try:
        yield
    finally:
        if not was_parked:
            _parked.discard(ident)


@contextmanager
def joining(thread: threading.Thread) -> Iterator[None]:
    """Count this thread as waiting for another to end."""
    _joined[threading.get_ident()] = thread
    try:
        yield
    finally:
        _joined.pop(threading.get_ident(), None)


def note_loop(loop: object) -> None:
    """Note the event loop that this thread runs."""
    _loops[threading.current_thread()] = ref(loop)


def note_rest(ready: Sized) -> None:
    """Note that this thread's event loop has nothing in its queue."""
    _resting.ready = ready


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Keep Python 3.11 from running finalizers while it is making another thread's frames."""
    if sys.version_info >= (3, 12) or not (gc.isenabled() or _pausing):
        yield
        return
    _pausing.add(threading.get_ident())
    gc.disable()
    try:
        yield
    finally:
        _pausing.discard(threading.get_ident())
        if not _pausing:
            gc.enable()


def _resume_collector() -> None:
    """Turn it on in a forked child, which lacks the threads that would."""
    if _pausing:
        _pausing.clear()
        gc.enable()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_resume_collector)


class Activity:
    """Watches a set of threads, which may grow meanwhile."""

    def __init__(self, threads: set[threading.Thread]) -> None:
        self._threads = threads
        # For each thread that may be working: where it was last seen, and since when.
        self._places: dict[threading.Thread, tuple[object, float]] = {}
        # Since when the threads have been looked at without all resting, and which were at work.
        self._busy_since = self._looked_at = 0.0
        self._busy: set[threading.Thread] = set()
        # Those that never rested, and are not waited for until they are handed a reply.
        self._restless: set[threading.Thread] = set()

    def is_idle(self) -> bool:
        """Tell whether every thread but this one is waiting for something."""
        now = time.monotonic()
        if not self._busy or now - self._looked_at > _BUSY_S:
            self._busy_since = now
        self._looked_at = now
        busy = self._busy_threads(now)
        self._busy |= busy
        if busy and now - self._busy_since < _BUSY_S:
            return False
        if busy:
            self._restless |= self._busy
        self._busy = set()
        # A thread's last act may have been to hand its result to this one's event loop.
        return not vars(_resting).pop("ready", None)

    def restart(self) -> None:
        """Forget what was seen of this thread, which has a reply to deal with."""
        thread = threading.current_thread()
        self._places.pop(thread, None)
        self._restless.discard(thread)

    def _busy_threads(self, now: float) -> set[threading.Thread]:
        others = self._threads - {threading.current_thread()}
        if not others:
            return set()
        frames = _other_frames()
        alive = set(threading.enumerate())
        busy = set()
        waiting = []
        for thread in others:
            if thread.ident not in frames or thread not in alive:
                self._threads.discard(thread)
                self._places.pop(thread, None)
            elif thread.ident in _parked or thread in self._restless:
                continue
            elif self._is_waiting(thread, frames, others, now):
                waiting.append((thread, thread.ident))
            else:
                busy.add(thread)
        # One of them may have moved on while this looked at another.
        later = _other_frames()
        return busy | {thread for thread, ident in waiting if later.get(ident) is not frames[ident]}

    def _is_waiting(
        self,
        thread: threading.Thread,
        frames: dict[int, FrameType],
        watched: set[threading.Thread],
        now: float,
    ) -> bool:
        """Tell whether a thread waits, and has not been woken.

        The standard library's waits show that. Any other is known by its standing still.
        """
        frame = frames[thread.ident or 0]
        function = frame.f_globals.get("__name__"), frame.f_code.co_name
        if joined := _joined.get(thread.ident or 0):
            if joined.ident == threading.get_ident():
                return True
            if joined not in threading.enumerate():
                return False
            self._threads.add(joined)
            return joined in watched
        if function == ("concurrent.futures.thread", "_worker"):
            return _awaits_job(thread)
        if frame.f_code is threading.Condition.wait.__code__:
            return _awaits_notice(frame)
        if function == ("selectors", "select"):
            loop = _loops.get(thread)
            return not (loop and getattr(loop(), "_ready", None))
        place = id(frame), frame.f_lasti
        seen, since = self._places.get(thread, (None, now))
        if seen != place:
            self._places[thread] = place, now
            return False
        return now - since >= _STILL_S and not _is_running(thread)


def _other_frames() -> dict[int, FrameType]:
    with _collector_paused():
        frames = sys._current_frames()
    # Holding this frame in its own variable would make a cycle.
    del frames[threading.get_ident()]
    return frames


def _awaits_job(worker: threading.Thread) -> bool:
    """Tell whether a pool's worker has nothing to do.

    From Python 3.13 a queue hands its item straight to a waiting worker, and so looks empty before
    that worker has woken.
    """
    # Its first argument is a weak reference to its pool, until it ends.
    arguments = getattr(worker, "_args", None)
    pool = arguments[0]() if arguments else None
    if pool is None or pool._shutdown or unstarted_jobs.get(pool):
        return False
    return bool(pool._work_queue.empty())


def _awaits_notice(frame: FrameType) -> bool:
    """Tell whether a thread in `Condition.wait` is yet to be woken.

    Every future, queue, event and semaphore waits there. So does `Thread.start`, but not for long.
    """
    with _collector_paused():
        outer = frame.f_back and frame.f_back.f_back
        variables = frame.f_locals
    if outer and outer.f_code.co_qualname == "Thread.start":
        return False
    return variables.get("waiter") in variables["self"]._waiters


def _is_running(thread: threading.Thread) -> bool:
    """Tell whether Linux has a thread waiting only for a processor or the disk."""
    try:
        # The kernel writes this file from memory, in one read.
        with Path(f"/proc/self/task/{thread.native_id}/stat").open("rb", buffering=0) as file:
            status = file.read(512)
    except OSError:
        return False
    return status.rpartition(b")")[2].split()[0] in (b"R", b"D")
