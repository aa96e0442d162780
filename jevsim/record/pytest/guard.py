"""The block of code that has no marker, in a suite that is offline as a whole."""

from collections.abc import Callable
from pathlib import Path

from jevsim.core.errors import JevsimError
from jevsim.core.text import clip, printable
from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import PASS_THROUGH, Block
from jevsim.record.intercept.tools import NoTools
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import find_route

__tracebackhide__ = True


class Guard(Block):
    """A block that refuses every model call, except to the hosts that the suite allows."""

    confines_children = True

    def __init__(self, options: Options, remedy: str) -> None:
        self._remedy = remedy
        super().__init__(options)
        self.tools = NoTools(self.options, self.hosts, self.backend)

    def stands_in_for(self, provider: Provider) -> bool:
        """Supply no placeholder keys, so a test that skips for lack of a key still does."""
        return False

    def answer(self, request: HttpRequest) -> Reply | Forward:
        if not self.hosts.names(request.host):
            return super().answer(request)
        if find_route(request):
            self.count_let_through()
        return PASS_THROUGH

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return _RefusingBackend(self._remedy, self.fail_for)


class _RefusingBackend(Backend):
    """A backend that answers nothing, and reports each request to `on_error`."""

    mode = "replay"
    offline = True
    is_guard = True

    def __init__(self, remedy: str, on_error: Callable[[JevsimError], None]) -> None:
        self._remedy = remedy
        self._on_error = on_error
        super().__init__(Redactor())

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Reply:
        name = printable(f"{request.method} {clip(request.endpoint, 200)}")
        error = JevsimError(f"jevsim_offline is set, so {name} was not sent. {self._remedy}")
        self._on_error(error)
        raise error
