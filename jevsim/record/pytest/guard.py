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
from jevsim.record.intercept.block import LEFT_ALONE, Block
from jevsim.record.intercept.tools import NoTools
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import find_route

__tracebackhide__ = True


class Guard(Block):
    confines_children = True

    def __init__(self, options: Options, remedy: str) -> None:
        self._remedy = remedy
        super().__init__(options)
        self.tools = NoTools(self.options, self.hosts, self.backend)

    def stands_in_for(self, provider: Provider) -> bool:
        """A test that skips itself for lack of a key goes on doing so."""
        return False

    def answer(self, target: HttpRequest) -> Reply | Forward:
        if not self.hosts.names(target.host):
            return super().answer(target)
        if find_route(target):
            self.count_let_through()
        return LEFT_ALONE

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return _Refusal(self._remedy, self.fail_for)


class _Refusal(Backend):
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
