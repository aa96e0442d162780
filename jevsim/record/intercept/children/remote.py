"""A parent's block as its Python child sees it."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.util import Finalize
from pathlib import Path
from typing import cast

from jevsim.core.errors import JevsimError
from jevsim.core.modes import Mode
from jevsim.core.wire.messages import Origin, Reply, Request
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.block_service import BlockInfo, BlockService
from jevsim.record.intercept.children.channel import BlockEndedError
from jevsim.record.intercept.children.parent import Forwarded, Parent
from jevsim.record.intercept.children.remote_parts import (
    BlockClient,
    RemoteCassette,
    RemoteMisses,
    RemoteServed,
    RemoteSimulation,
)
from jevsim.record.intercept.children.remote_turns import RemoteTurn, RemoteTurns
from jevsim.record.intercept.tools import NoTools

__tracebackhide__ = True

# In place of a key, for a request that the parent has seen and only a watcher here has not.
_LOGGED = "logged"


class RemoteBackend(Backend):
    """A backend that asks the parent's.

    The child sends a live request itself, through its own client, and hands in the reply.
    """

    def __init__(
        self, block: BlockClient, info: BlockInfo, options: Options, turns: RemoteTurns
    ) -> None:
        # The state that `Backend.__init__` sets up is in the parent.
        self._block = block
        self._options = options
        self._turns = turns
        self.mode = info.mode
        self.offline = info.offline
        self.is_guard = info.is_guard
        if info.cassette:
            self.cassette = RemoteCassette(block, info.cassette)
        if info.is_simulating:
            self.simulation = RemoteSimulation(block)
        self.misses = RemoteMisses(block)
        self.served = cast(dict[str, int], RemoteServed(block))
        self.hits = 0
        self.unfinished = set()
        self.watch = self._log
        # It has to clean an error's text even when the parent is gone.
        self.redactor = Redactor(options.secrets, options.redact, tuple(options.volatile))  # type: ignore[arg-type]

    @property
    def recorded(self) -> int:  # type: ignore[override]
        return self._block.call(BlockService.recorded)

    @property
    def unrecorded(self) -> int:  # type: ignore[override]
        return self._block.call(BlockService.unrecorded)

    def keep_order(self) -> None:
        if self.cassette:
            self.roster = self._turns.roster

    def look_up(
        self, request: Request, *, fresh: bool = False, write: bool = True
    ) -> Reply | Miss | Forward:
        answer = self._block.parent.call(
            Parent.look_up,
            self._block.number,
            request,
            os.getpid(),
            fresh=fresh,
            write=write,
        )
        if isinstance(answer, Miss):
            self._show(request, "miss", _LOGGED)
            return answer
        if isinstance(answer, Forwarded):
            self._show(request, "live", _LOGGED)
            keep = partial(self._keep_forwarded, answer)
            forward = Forward(request, keep, self.unfinished, stores=answer.stores)
            if answer.turn:
                forward.turn = RemoteTurn(self._turns, self._block, answer.turn)
            return forward
        reply = answer or UNWRITTEN
        if reply.turn:
            reply.turn = RemoteTurn(self._turns, self._block, reply.turn)
        self._show(request, "simulated" if reply.simulated else "cassette", _LOGGED)
        return reply

    def look_up_verbatim(self, request: Request, *, redact: bool = True) -> Reply | None:
        return self._block.call(BlockService.look_up_verbatim, request, redact=redact)

    def keep(self, request: Request, reply: Reply) -> Reply:
        return self._block.call(BlockService.keep, request, reply)

    def check_storable(self) -> None:
        self._block.call(BlockService.check_storable)

    def caution(self, message: str) -> None:
        self._block.call(BlockService.caution, message)

    def warnings(self) -> list[str]:
        return self._block.call(BlockService.warnings)

    def _log(self, request: Request, origin: Origin, key: str | None) -> None:
        if key != _LOGGED:
            self._block.call(BlockService.watch, request, origin, key)

    def _keep_forwarded(self, forwarded: Forwarded, request: Request, reply: Reply) -> Reply:
        try:
            return self._block.parent.call(
                Parent.keep, self._block.number, forwarded, request, reply
            )
        except BlockEndedError:
            return self._keep_without_parent(request, reply)

    def _keep_without_parent(self, request: Request, reply: Reply) -> Reply:
        """Write a reply to the cassette from this process, since it has been paid for."""
        location = self.cassette.location if self.cassette else Path()
        with open_backend(self._options, open_cassette=lambda _: Cassette(location)) as backend:
            key = backend.redactor.request(request).key()
            if backend.cassette and (count := backend.cassette.count(key)):
                last = backend.cassette.answer(key, count - 1).as_reply()
                # The parent may have died between storing it and saying so.
                if reply.latency_ms and last.latency_ms == reply.latency_ms:
                    return self.redactor.reply(request, reply)
            return backend.keep(request, reply)


class RemoteBlock(Block):
    """A block of the parent's, which answers the hooks of this process."""

    def __init__(self, block: BlockClient, turns: RemoteTurns, *, confined: bool) -> None:
        self._turns = turns
        self._client = block
        self._info = block.call(BlockService.info)
        options = self._info.options
        super().__init__(options, confined=confined or self._info.confines_children)
        self.number = block.number
        # The parent looks a request up whole, in one call.
        self._may_guess = False
        if self.backend.is_guard:
            self.tools = NoTools(options, self.hosts, self.backend)
        if options.mode == "record":
            # Unlike `atexit`, this also runs in a worker of multiprocessing.
            Finalize(None, self.finish_streams, exitpriority=0)

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return RemoteBackend(self._client, self._info, options, self._turns)

    def _watch(self) -> None:
        """Log nothing here, since the parent's log has the requests."""

    def fail_for(self, error: JevsimError) -> None:
        with suppress(BlockEndedError):
            self._client.call(BlockService.fail_for, error)

    def count_let_through(self) -> None:
        self._client.call(BlockService.count_let_through)


class EndedBlock(Block):
    """The block that a child has while its parent has none open. It refuses every model call."""

    def __init__(self, mode: Mode) -> None:
        super().__init__(Options(mode=mode))

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return _Refusing(options.mode)


class _Refusing(Backend):
    offline = False

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        super().__init__(Redactor())

    def look_up(self, request: Request, *, fresh: bool = False, write: bool = True) -> Reply:
        raise BlockEndedError
