"""What a process that is about to start is given, by the blocks that the starting code is in."""

import os
import runpy
import threading
from collections.abc import Mapping
from subprocess import Popen
from typing import Any

from msgspec.structs import replace

from jevsim.record.intercept.children.channel import BlockEndedError
from jevsim.record.intercept.children.child import join_after_fork
from jevsim.record.intercept.children.parent import Parent
from jevsim.record.intercept.children.tickets import (
    STARTUP,
    VARIABLE,
    Ticket,
    decode_ticket,
    undo_redirection,
)
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

_parent = Parent()
# The ticket of the fork that a thread is making.
_forking = threading.local()


def ticket(*, forking: bool = False) -> Ticket | None:
    if blocks := OPEN_BLOCKS.own():
        OPEN_BLOCKS.as_parent = _parent
        return _parent.ticket(blocks, forking=forking)
    if (child := OPEN_BLOCKS.as_child) is None:
        return None
    return child.ticket if forking else replace(child.ticket, confined=False)


def environment(given: Mapping[Any, Any] | None, process: Popen[Any] | None = None) -> Any:
    """One that has been through here before, as `subprocess` may call `os`, comes out the same."""
    if (own := ticket()) is None:
        return given
    pairs = (os.environ if given is None else given).items()
    environ = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    if VARIABLE in environ:
        earlier = decode_ticket(environ[VARIABLE])
        if earlier.withheld is not None and earlier.key == own.key:
            return environ
        undo_redirection(environ, earlier)
    if (child := OPEN_BLOCKS.as_child) and own.key == child.ticket.key:
        return child.environment(environ)
    try:
        return _parent.environment(own, environ, process)
    except BlockEndedError:
        return given


class Joining:
    """Unpickling this makes a worker join. Its path may not lead to jevsim yet."""

    def __init__(self, given: Ticket) -> None:
        self._names = {"ticket": given.encode(), "is_worker": True}

    def __reduce__(self) -> tuple[Any, ...]:
        return runpy.run_path, (str(STARTUP / "jevsim_join.py"), self._names)


def before_fork() -> None:
    given = ticket(forking=True)
    _parent.lock.acquire()
    _forking.ticket = given


def after_fork_in_parent() -> None:
    if hasattr(_forking, "ticket"):
        del _forking.ticket
        _parent.lock.release()


def after_fork_in_child() -> None:
    global _parent
    _parent.disown()
    _parent, OPEN_BLOCKS.as_parent = Parent(), None
    if OPEN_BLOCKS.as_child:
        OPEN_BLOCKS.as_child.link.disown()
    given = vars(_forking).pop("ticket", None)
    if given or OPEN_BLOCKS.by_backend:
        # Python ignores an error before a fork. With no port, the child's model calls are refused.
        join_after_fork(given or Ticket(0, b"", None, "replay"))
