"""Naming each task, thread, pool job and child process by how it was started.

`crew@1/ask#0` is the first task that ran `ask`, in the second thread or job that ran `crew`. Each
function is counted apart, so the tasks that a library starts for itself rename nobody.

Where a run calls an application, each name starts with its case's, as in `case:3f9a/ask#0`. Cases
are independent: each has its own answers and its own order, whichever others run beside it.
"""

import itertools
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from weakref import WeakKeyDictionary

# The name of the code that opened a block, and of whatever was started before that.
MAIN = ""
TASK = "#"
THREAD = "@"
_CASE = "case:"
_LONGEST_NAME = 300

_births = itertools.count(1)
open_rosters: list["Roster"] = []


class Caller:
    """One task, thread or job. A roster knows its name."""

    __slots__ = ("__weakref__", "born", "is_replayed", "threads")

    def __init__(self, born: int, threads: frozenset[threading.Thread], is_replayed: bool) -> None:
        self.born = born
        # The threads that started it and its ancestors, which may be waiting for its result.
        self.threads = threads
        # False inside a recorded function, whose code a replay does not run.
        self.is_replayed = is_replayed


class _ThreadCaller(threading.local):
    def __init__(self) -> None:
        self.caller = Caller(0, frozenset(), is_replayed=True)


in_context: ContextVar[Caller | None] = ContextVar("jevsim_caller", default=None)
_in_thread = _ThreadCaller()


def current() -> Caller:
    """Return the caller whose code is running.

    A job may run in a copy of its parent's context, and a task runs in its parent's thread. Of the
    context's caller and the thread's, the younger is therefore the right one.
    """
    of_thread = _in_thread.caller
    of_context = in_context.get()
    return of_context if of_context and of_context.born > of_thread.born else of_thread


def start(function: str, kind: str, parent: Caller | None = None) -> Caller:
    """Make the caller that is about to run a function, and name it in every open roster."""
    parent = parent or current()
    threads = parent.threads
    if (thread := threading.current_thread()) not in threads:
        threads |= {thread}
    caller = Caller(next(_births), threads, parent.is_replayed)
    for roster in list(open_rosters):
        roster.add(caller, parent, function + kind)
    return caller


def watch(threads: Iterable[threading.Thread]) -> None:
    """Add the threads that this one has given work to, to the rosters that have this one."""
    for roster in list(open_rosters):
        if threading.current_thread() in roster.threads:
            roster.threads.update(threads)


def named(name: str) -> Caller:
    """Make the caller for a job that another process has named."""
    caller = Caller(next(_births), frozenset(), is_replayed=True)
    for roster in list(open_rosters):
        roster.places[caller] = Place(name)
    return caller


def for_case(case_id: str) -> Caller:
    """Make the caller that runs an application on one case. Its name doesn't give the id away."""
    return named(_CASE + _digest(case_id))


def case_of(name: str) -> str:
    """Return the name of the case that a caller works on, or `MAIN` if it works on none."""
    return name.partition("/")[0] if name.startswith(_CASE) else MAIN


def _digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:16]


@contextmanager
def running_as(caller: Caller) -> Iterator[None]:
    """Run a thread's or a job's code as this caller."""
    before = _in_thread.caller
    _in_thread.caller = caller
    token = in_context.set(caller)
    try:
        yield
    finally:
        in_context.reset(token)
        _in_thread.caller = before


@contextmanager
def unreplayed() -> Iterator[None]:
    """Mark code that a replay won't run, so that its calls and tasks take nobody's place."""
    token = in_context.set(Caller(next(_births), frozenset(), is_replayed=False))
    try:
        yield
    finally:
        in_context.reset(token)


class Place:
    """A caller's name in one block, and the counts of what it has started there."""

    __slots__ = ("counts", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.counts: dict[str, int] = {}

    def count(self, label: str) -> int:
        """Return the number of the next thing with this label."""
        number = self.counts.get(label, 0)
        self.counts[label] = number + 1
        return number


class Roster:
    """The names that callers have in one block, which starts every count afresh."""

    def __init__(self, main: str = MAIN) -> None:
        self.places: WeakKeyDictionary[Caller, Place] = WeakKeyDictionary()
        # By name, the key of the last model call that a caller made, or its parent before it.
        self.last_calls: dict[str, str] = {}
        # The threads that may have a reply to deal with: the block's own, those that have asked,
        # and those that they give work to.
        self.threads: set[threading.Thread] = set()
        self._main = main

    def place(self, caller: Caller) -> Place:
        return self.places.get(caller) or self.places.setdefault(caller, Place(self._main))

    def add(self, caller: Caller, parent: Caller, label: str) -> None:
        above = self.place(parent)
        name = f"{above.name}/{label}{above.count(label)}".removeprefix("/")
        if len(name) > _LONGEST_NAME:
            # Each of a chain of tasks starts the next.
            name = f"{case_of(name)}/{_digest(name)}".removeprefix("/")
        self.places[caller] = Place(name)
        if last := self.last_calls.get(above.name):
            self.last_calls[name] = last

    def asking(self) -> str | None:
        """Return the name of the caller who is making a call, or None if a replay won't make it."""
        caller = current()
        if not caller.is_replayed:
            return None
        self.threads.add(threading.current_thread())
        self.threads.update(caller.threads)
        return self.place(caller).name
