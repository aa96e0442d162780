"""The parent's side: it listens while a block is open, and answers its children's calls."""

import itertools
import secrets
import threading
from collections.abc import Callable, Mapping
from subprocess import Popen
from typing import Any, NamedTuple

from msgspec.structs import replace

from jevsim.core.text import clip
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import UNWRITTEN, Miss
from jevsim.record.backends.order.timeline import Call
from jevsim.record.backends.recorder import Forward
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.block_service import BlockService
from jevsim.record.intercept.children.channel import BlockEndedError, ChannelServer
from jevsim.record.intercept.children.config import ChildConfig, with_config
from jevsim.record.intercept.children.servers import ChildServer
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.server.command import environment_for
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.credentials import PLACEHOLDER_KEY

_ADDRESSES = [name for one in PROVIDERS.values() if one.is_redirected for name in one.url_variables]


class Forwarded(NamedTuple):
    """Tells a child to send its request live, and to hand in the reply under this number."""

    number: int
    stores: bool
    # The number of its turn, if it has one.
    turn: int | None


class Parent:
    """This process, as the one that answers its children.

    A child belongs to the block that started it and, once that has ended, to the open ones. So the
    ports and the key stay the same from block to block, for a pool or a server that lasts.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        # Opening and closing wait for threads that need the other lock.
        self._changing = threading.RLock()
        self._key = secrets.token_bytes(32)
        self._port = 0
        self._channel: ChannelServer | None = None
        self._servers: list[ChildServer] = []
        self._withheld: list[dict[str, str]] = []
        self._numbers = itertools.count()
        # The live requests whose replies the children have yet to hand in.
        self._forwards: dict[int, tuple[Block, Forward]] = {}

    def child_config(self, blocks: list[Block]) -> ChildConfig:
        """Start listening, and return what a child that these blocks start must be told."""
        self.block_opened()
        # The strictest, for when no block is open.
        mode = max((block.backend.mode for block in blocks), key=lambda mode: mode != "live")
        confined = any(block.confined for block in blocks)
        number = blocks[0].number if len(blocks) == 1 else None
        return ChildConfig(self._port, self._key, number, mode, confined)

    def environment(
        self, config: ChildConfig, environ: Mapping[str, str], process: Popen[Any] | None = None
    ) -> dict[str, str]:
        """Return the environment of a child in any language, whose clients then call our server.

        A Python child takes those changes back when it joins.
        """
        addresses = {name: environ[name] for name in _ADDRESSES if name in environ}
        with self._changing:
            if not (blocks := self._blocks_for(config.block)):
                raise BlockEndedError
            server = self._server(config.block, addresses)
            served = environment_for(server.url, environ, blocks[0].backend, blocks[0].hosts)
            served |= dict.fromkeys(addresses.keys() - served.keys(), server.url)
            changed = {name: value for name, value in served.items() if environ.get(name) != value}
            keys = {name: environ[name] for name in environ if changed.get(name) == PLACEHOLDER_KEY}
            if keys not in self._withheld:
                self._withheld.append(keys)
            if process:
                server.processes.add(process)
        redirected = {
            name: (environ.get(name), value) for name, value in changed.items() if name not in keys
        }
        withheld = self._withheld.index(keys)
        return with_config(served, replace(config, redirected=redirected, withheld=withheld))

    def block_opened(self) -> None:
        """Listen again for the children that have outlasted an earlier block."""
        with self._changing, self.lock:
            if self._channel is None:
                self._channel = ChannelServer(self._port, self._key, self, self.lock)
                self._port = self._channel.port
            for server in self._servers:
                if server.is_needed:
                    server.open()

    def block_closed(self, block: Block) -> None:
        """Close what no open block needs, and warn of replies that were not handed in."""
        with self._changing:
            others = {other.number for other in list(OPEN_BLOCKS.by_backend.values())}
            for server in list(self._servers):
                is_over = server.number not in others and not server.is_needed
                if is_over or not others or server.serving is block:
                    server.close()
                if is_over:
                    self._servers.remove(server)
                elif others:
                    server.open()
            if self._channel and not others:
                channel, self._channel = self._channel, None
                channel.close()
        for number, (owner, forward) in list(self._forwards.items()):
            if owner is block:
                self._forwards.pop(number, None)
                block.cautions.append(
                    f"a child process had not stored the reply to {forward.request.method} "
                    f"{clip(forward.request.endpoint, 200)} when the block ended, so it may not "
                    "replay. Wait for the child, and have it read or close its streams."
                )

    def disown(self) -> None:
        """Close a forked child's copies of the sockets, since it is no parent yet."""
        if self._channel:
            self._channel.disown()
        for server in self._servers:
            if server.listener:
                server.listener.socket.close()

    # What children call, through the channel

    def block_numbers(self, number: int | None) -> list[int]:
        """Return the blocks that now answer a child which was started in this one."""
        return [block.number for block in self._blocks_for(number)]

    def grandchild_environment(
        self, config: ChildConfig, environ: Mapping[str, str]
    ) -> dict[str, str]:
        """Return the `environment` of a process that a child is starting."""
        # The channel may be closing, in which case this thread is being waited for.
        while not self._changing.acquire(timeout=0.05):
            if self._channel is None:
                raise BlockEndedError
        try:
            return self.environment(config, environ)
        finally:
            self._changing.release()

    def withheld_keys(self, number: int) -> dict[str, str]:
        """Return the API keys that were taken out of a child's environment."""
        return self._withheld[number]

    def look_up(
        self,
        number: int,
        request: Request,
        process: int,
        *,
        fresh: bool,
        write: bool,
    ) -> Reply | Miss | Forwarded | None:
        """Look a request up in a block. None stands for `UNWRITTEN`, which is known by identity."""
        block = self._block(number)
        timeline = block.backend.timeline
        if timeline and request.caller is not None:
            timeline.heard_from(process, request.caller)
        outcome = block.backend.look_up(request, fresh=fresh, write=write)
        if outcome is UNWRITTEN:
            return None
        if isinstance(outcome, Miss):
            return outcome
        turn = None
        if timeline and isinstance(outcome.turn, Call):
            turn = timeline.lend(outcome.turn, process)
        if isinstance(outcome, Reply):
            return replace(outcome, turn=turn)
        forwarded = Forwarded(next(self._numbers), outcome.stores, turn)
        if outcome.stores:
            self._forwards[forwarded.number] = block, outcome
        return forwarded

    def keep(self, number: int, forwarded: Forwarded, request: Request, reply: Reply) -> Reply:
        """Take the reply to a request that a child has sent, even while its block is closing."""
        if found := self._forwards.pop(forwarded.number, None):
            _, forward = found
            return forward.keep(request, reply)
        return self._block(number).backend.keep(request, reply)

    def call_block(
        self,
        number: int,
        method: Callable[..., object],
        args: tuple[object, ...],
        kwargs: Mapping[str, object],
    ) -> object:
        """Run a method of a block's `BlockService`. `BlockClient.call` checks its types."""
        return method(BlockService(self._block(number)), *args, **kwargs)

    def _server(self, number: int | None, addresses: dict[str, str]) -> ChildServer:
        """Return the open server for a block's children that had these addresses."""
        for server in self._servers:
            if server.number == number and server.addresses == addresses:
                break
        else:
            server = ChildServer(number, addresses, self._blocks_for)
            self._servers.append(server)
        with self.lock:
            server.open()
        return server

    def _blocks_for(self, number: int | None) -> list[Block]:
        blocks = list(OPEN_BLOCKS.by_backend.values())
        return [
            block for block in blocks if block.number == number
        ] or OPEN_BLOCKS.for_outside_threads()

    def _block(self, number: int) -> Block:
        for block in self._blocks_for(number):
            if block.number == number:
                return block
        raise BlockEndedError
