"""Which harness the running code is inside."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from jevsim.errors import JevsimError
from jevsim.harness.seam import Harness

SEVERAL_BLOCKS = (
    "several jevsim.use blocks are open and this thread belongs to none of them. "
    "Start it with contextvars.copy_context().run, or open a block inside it."
)

_current: ContextVar[Harness | None] = ContextVar("jevsim_harness", default=None)
_open: list[Harness] = []


@contextmanager
def activate(harness: Harness) -> Iterator[Harness]:
    token = _current.set(harness)
    _open.append(harness)
    try:
        yield harness
    finally:
        _open.remove(harness)
        # An async fixture may end in another context than it began in.
        with suppress(ValueError):
            _current.reset(token)


def innermost() -> Harness | None:
    """The harness that this thread or task entered last, which may since have been left."""
    return _current.get()


def current() -> Harness | None:
    """The innermost block's harness. A worker thread has none, so it takes the only open one."""
    harness = _current.get()
    if harness in _open:
        return harness
    blocks = list(_open)
    if len(blocks) > 1:
        raise JevsimError(SEVERAL_BLOCKS)
    return blocks[0] if blocks else None
