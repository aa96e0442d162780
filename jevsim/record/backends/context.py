"""Which backend the running code is inside."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from jevsim.core.errors import JevsimError
from jevsim.record.backends.backend import Backend

SEVERAL_BLOCKS = (
    "several jevsim.use blocks are open and this thread belongs to none of them. "
    "Start it with contextvars.copy_context().run, or open a block inside it."
)

_current: ContextVar[Backend | None] = ContextVar("jevsim_backend", default=None)
_open: list[Backend] = []
_unhooked = ContextVar("jevsim_unhooked", default=False)
is_unhooked = _unhooked.get
# In a child process, the backends of its parent's blocks.
inherited: Callable[[], list[Backend]] = list


@contextmanager
def unhooked() -> Iterator[None]:
    """For sending a request that a backend has forwarded, which no door may catch again."""
    token = _unhooked.set(True)
    try:
        yield
    finally:
        _unhooked.reset(token)


@contextmanager
def activate(backend: Backend) -> Iterator[Backend]:
    token = _current.set(backend)
    _open.append(backend)
    try:
        yield backend
    finally:
        # A fork may have forgotten it.
        with suppress(ValueError):
            _open.remove(backend)
        # An async fixture may end in another context than it began in.
        with suppress(ValueError):
            _current.reset(token)


def forget_open() -> None:
    _open.clear()


def innermost() -> Backend | None:
    """The backend that this thread or task entered last, which may since have been left."""
    return _current.get()


def current() -> Backend | None:
    """The innermost block's backend. A worker thread has none, so it takes the only open one."""
    backend = _current.get()
    if backend in _open:
        return backend
    blocks = [other for other in _open if not other.is_guard] or _open[-1:] or inherited()
    if len(blocks) > 1:
        raise JevsimError(SEVERAL_BLOCKS)
    return blocks[0] if blocks else None
