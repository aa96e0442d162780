"""A parent's block as its Python child sees it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from jevsim.core.errors import JevsimError
from jevsim.core.modes import Mode
from jevsim.core.wire.messages import Origin, Reply, Request
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss, Watch
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward, Unfinished
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.channel import BlockEndedError, Link
from jevsim.record.intercept.children.parent import Forwarded, Kept, Place
from jevsim.record.intercept.tools import NoTools
from jevsim.simulator.simulation import Simulation, caller_needs_zeros

__tracebackhide__ = True

# In place of a key, for a request that the parent has seen and only a watcher here has not.
_LOGGED = "logged"


class Proxy:
    """Any part of a block in the parent. Values are copied, and methods run there."""

    def __init__(self, link: Link, number: int, *place: str) -> None:
        self._link = link
        self._number = number
        self._place: Place = place

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        place = (*self._place, name)
        value = self._link("get", self._number, place)
        if isinstance(value, Kept):
            kind = RemoteSimulation if name == "simulation" else Proxy
            value = vars(self)[name] = kind(self._link, self._number, *place)
        return value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._link("call", self._number, self._place, args, kwargs)

    def __bool__(self) -> bool:
        """Of the parts, only the scripts can be empty."""
        return self._place[-1:] != ("scripts",) or self._special("__bool__")

    def __setitem__(self, key: object, value: object) -> None:
        self._special("__setitem__", key, value)

    def _special(self, name: str, *args: object) -> Any:
        return Proxy(self._link, self._number, *self._place, name)(*args)


class RemoteSimulation(Proxy):
    # It wraps the caller's code, so it runs here.
    answering = Simulation.answering


class RemoteBackend(Proxy):
    """The child sends a live request itself, through its own client, and hands in the reply."""

    def __init__(self, link: Link, number: int, options: Options) -> None:
        super().__init__(link, number, "backend")
        self._options = options
        self.unfinished: set[Unfinished] = set()
        self.watch: Watch = self._log
        # These never change, and are read for every request.
        vars(self).update(
            {n: getattr(self, n) for n in ("mode", "offline", "simulation", "is_guard")}
        )
        vars(self)["cassette"] = self.cassette
        self._location: Path | None = self.cassette and self.cassette.location
        # It has to clean an error's text even when the parent is gone.
        self.redactor = Redactor(options.secrets, options.redact, tuple(options.volatile))  # type: ignore[arg-type]

    def look_up(self, request: Request, **options: Any) -> Reply | Miss | Forward:
        outcome = self._link("look_up", self._number, request, options, caller_needs_zeros())
        origin: Origin = "miss"
        if isinstance(outcome, Forwarded):
            keep = partial(self._keep, outcome.number)
            origin, outcome = "live", Forward(request, keep, self.unfinished, stores=outcome.stores)
        elif not isinstance(outcome, Miss):
            outcome = outcome or UNWRITTEN
            origin = "simulated" if outcome.simulated else "cassette"
        self.watch(request, origin, _LOGGED)
        return outcome  # type: ignore[no-any-return]

    def _log(self, request: Request, origin: Origin, key: str | None) -> None:
        if key != _LOGGED:
            self._special("watch", request, origin, key)

    def _keep(self, forwarded: int, request: Request, reply: Reply) -> Reply:
        """The reply is paid for, so without a parent the child writes it down itself."""
        with suppress(BlockEndedError):
            return self._link("keep", self._number, forwarded, request, reply)  # type: ignore[no-any-return]
        location = self._location or Path()
        with open_backend(self._options, open_cassette=lambda _: Cassette(location)) as backend:
            key, cassette = backend.redactor.request(request).key(), backend.cassette
            if cassette and (count := cassette.count(key)):
                last, redacted = (
                    cassette.answer(key, count - 1),
                    self.redactor.reply(request, reply),
                )
                # The parent may have died between storing it and saying so.
                if reply.latency_ms and last.as_reply().latency_ms == reply.latency_ms:
                    return redacted
            return backend.keep(request, reply)


class RemoteBlock(Block):
    def __init__(self, link: Link, number: int, *, confined: bool) -> None:
        options, confines = link("options", number)
        self._there = Proxy(link, number)
        self._remote = partial(RemoteBackend, link, number)
        super().__init__(options, confined=confined or confines)
        self.number = number
        # The parent looks a request up whole, in one call.
        self._may_guess = False
        if self.backend.is_guard:
            self.tools = NoTools(options, self.hosts, self.backend)
        if options.mode == "record":
            # Unlike `atexit`, this also runs in a worker of multiprocessing.
            Finalize(None, self.finish_streams, exitpriority=0)

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Any:
        return self._remote(options)

    def _watch(self) -> None:
        """The parent's log has the requests."""

    def fail_for(self, error: JevsimError) -> None:
        with suppress(BlockEndedError):
            self._there.fail_for(error)

    def count_let_through(self) -> None:
        self._there.count_let_through()


class EndedBlock(Block):
    """What a child has while its parent has no block open: no model call goes out."""

    def __init__(self, mode: Mode) -> None:
        super().__init__(Options(mode=mode))

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return _Refusing(options.mode)


class _Refusing(Backend):
    offline = False

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        super().__init__(Redactor())

    def look_up(self, request: Request, **options: Any) -> Reply:
        raise BlockEndedError
