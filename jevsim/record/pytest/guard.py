"""The block of code that has no marker, in a suite that is offline as a whole."""

from collections.abc import Callable
from pathlib import Path

from jevsim.core.errors import JevsimError
from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.backends.refusing import RefusingBackend
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import PASS_THROUGH, Block
from jevsim.record.intercept.tools import NoTools
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import find_route

__tracebackhide__ = True


class Guard(Block):
    """A block that refuses every model call, except to the hosts that the suite allows."""

    confines_children = True

    def __init__(self, options: Options, remedy: str, cause: str = "jevsim_offline") -> None:
        self._cause = cause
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
        return RefusingBackend("replay", self._refusal)

    def _refusal(self, name: str) -> JevsimError:
        error = JevsimError(f"{self._cause} is set, so {name} was not sent. {self._remedy}")
        self.fail_for(error)
        return error
