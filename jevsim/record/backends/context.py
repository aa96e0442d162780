"""Which backend the running code is inside, and who that code is to it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from msgspec.structs import replace

from jevsim.core.errors import JevsimError
from jevsim.core.wire.messages import Request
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
# In a thread or task that has outlived its block, the backend that refuses its calls, unless the
# open ones that are given may answer them.
refusing: Callable[[list[Backend]], list[Backend]] = lambda _: []  # noqa: E731


@contextmanager
def unhooked() -> Iterator[None]:
    """Let requests pass every hook, so that one which a backend forwarded isn't caught again."""
    token = _unhooked.set(True)
    try:
        yield
    finally:
        _unhooked.reset(token)


@contextmanager
def activate(backend: Backend) -> Iterator[Backend]:
    """Make a backend the one that answers the running code's requests."""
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
    """Forget every open backend, as a forked child must."""
    _open.clear()


def innermost() -> Backend | None:
    """Return the backend that this thread or task entered last, which may since have been left."""
    return _current.get()


def current() -> Backend | None:
    """Return the backend of the innermost block that is open.

    A worker thread is in no block of its own, so it takes the only open one. Raises if there are
    several.
    """
    backend = _current.get()
    if backend in _open:
        return backend
    blocks = [other for other in _open if not other.is_guard]
    if not blocks:
        # The latest guard, or else the blocks of the parent process.
        blocks = _open[-1:] or inherited()
    blocks = refusing(blocks) or blocks
    if len(blocks) > 1:
        raise JevsimError(SEVERAL_BLOCKS)
    return blocks[0] if blocks else None


def with_caller(backend: Backend, request: Request) -> Request:
    """Name the task or thread that is sending a request, if the backend keeps their order.

    Its reply then has a turn to wait for, so the caller must have no other request under way.
    """
    if backend.roster is None or (caller := backend.roster.asking()) is None:
        return request
    if backend.timeline:
        backend.timeline.heard_from(None, caller)
    return replace(request, caller=caller)
