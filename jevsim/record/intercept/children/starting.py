"""What a process that is about to start is given, by the blocks that the starting code is in."""

import os
import runpy
import threading
from collections.abc import Mapping
from subprocess import Popen
from typing import Any

from msgspec.structs import replace

from jevsim.core.environment import with_real_keys
from jevsim.record.backends.order import callers
from jevsim.record.intercept.children.channel import BlockEndedError
from jevsim.record.intercept.children.child import join_after_fork, this_child
from jevsim.record.intercept.children.config import (
    STARTUP,
    VARIABLE,
    ChildConfig,
    decode_config,
    undo_redirection,
)
from jevsim.record.intercept.children.parent import Parent
from jevsim.record.intercept.fence import FENCE
from jevsim.record.intercept.hooks.starts import name_in_block
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS

_parent = Parent()
# The config of the fork that a thread is making.
_forking = threading.local()


def child_config(label: str = "process") -> ChildConfig | None:
    """Return what a child that the calling code starts must be told, or None outside a block.

    The child is named as the next of the calling code's with this `label`.
    """
    if blocks := OPEN_BLOCKS.own():
        OPEN_BLOCKS.as_parent = _parent
        config = _parent.child_config(blocks)
    elif child := this_child():
        config = child.config
    else:
        return None
    return replace(config, caller=name_in_block(callers.start(label, callers.THREAD)) or "")


def environment(given: Mapping[Any, Any] | None, process: Popen[Any] | None = None) -> Any:
    """Return the environment to start a process with, in place of the `given` one.

    An environment that has been through here before comes out the same, as `subprocess` may call
    `os`.
    """
    if (own := child_config("program")) is None:
        return given
    pairs = (os.environ if given is None else given).items()
    environ = {os.fsdecode(name): os.fsdecode(value) for name, value in pairs}
    if VARIABLE in environ:
        earlier = decode_config(environ[VARIABLE])
        if earlier.withheld is not None and earlier.key == own.key:
            return environ
        undo_redirection(environ, earlier)
    # They are taken out again, and kept for a Python child to ask for.
    real = with_real_keys(environ)
    try:
        if (child := this_child()) and own.key == child.config.key:
            served = child.environment(real)
        else:
            served = _parent.environment(own, real, process)
    except BlockEndedError:
        return given
    config = decode_config(served[VARIABLE])
    if config.withheld is None:
        # No block is open to take them out.
        served |= {name: environ[name] for name in real if real[name] != environ[name]}
    proxy = FENCE.variables_for(OPEN_BLOCKS.own() or OPEN_BLOCKS.inherited())
    redirected = config.redirected | {name: (real.get(name), proxy[name]) for name in proxy}
    return (
        served
        | proxy
        | {VARIABLE: replace(config, redirected=redirected, caller=own.caller).encode()}
    )


class JoinOnUnpickle:
    """An object that makes a worker join the block when the worker unpickles it.

    It runs a script by its path, because the worker's `sys.path` may not lead to jevsim yet.
    """

    def __init__(self, given: ChildConfig) -> None:
        self._names = {"config": given.encode(), "is_worker": True}

    def __reduce__(self) -> tuple[Any, ...]:
        return runpy.run_path, (str(STARTUP / "jevsim_join.py"), self._names)


def before_fork() -> None:
    """Note the child's config, and keep the parent's sockets as they are until the fork is done."""
    given = child_config()
    _parent.lock.acquire()
    _forking.config = given


def _after_fork_in_parent() -> None:
    if hasattr(_forking, "config"):
        del _forking.config
        _parent.lock.release()


def _after_fork_in_child() -> None:
    global _parent
    _parent.disown()
    _parent = Parent()
    OPEN_BLOCKS.as_parent = None
    if child := this_child():
        child.parent.disown()
    given = vars(_forking).pop("config", None)
    if given or OPEN_BLOCKS.by_backend:
        # Python ignores an error before a fork. With no port, the child's model calls are refused.
        join_after_fork(given or ChildConfig(0, b"", None, "replay"))


# The first fork inside a block imports this module as it begins, which is in time for these.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
