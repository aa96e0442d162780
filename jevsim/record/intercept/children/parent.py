"""The parent's side: it listens while a block is open, and answers its children's calls."""

import itertools
import secrets
import threading
from collections.abc import Iterator, Mapping
from functools import reduce
from subprocess import Popen
from typing import Any, NamedTuple

from msgspec.structs import replace

from jevsim.core.text import clip
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.record.backends.misses import Misses
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.channel import BlockEndedError, Channel
from jevsim.record.intercept.children.entrances import Entrance
from jevsim.record.intercept.children.tickets import Ticket, with_ticket
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.request_log import RequestLog
from jevsim.record.intercept.server.command import environment_for
from jevsim.record.providers import PROVIDERS
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.simulator.scripts import Scripts
from jevsim.simulator.simulation import Simulation, zeros_wanted

_ADDRESSES = [name for provider in PROVIDERS.values() for name in provider.url_variables]
_STATEFUL = (Backend, Cassette, Misses, Redactor, RequestLog, Scripts, Simulation)
# A plain dict, and parts of the simulator, whose classes would load numpy.
_STATEFUL_NAMES = ("served", "judge", "pins")

Place = tuple[str, ...]
"""The names that lead from a block to one of its parts."""


class Kept(NamedTuple):
    """In place of a method, or of a part that has state, since that must stay in the parent."""


class Forwarded(NamedTuple):
    number: int
    stores: bool


class Parent:
    """A child belongs to the block that started it and, once that has ended, to the open ones.

    So the ports and the key stay the same from block to block, for a pool or a server that lasts.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        # Opening and closing wait for threads that need the other lock.
        self._changing = threading.RLock()
        self._key = secrets.token_bytes(32)
        self._port = 0
        self._channel: Channel | None = None
        self._entrances: list[Entrance] = []
        self._withheld: list[dict[str, str]] = []
        self._numbers = itertools.count()
        # The live requests whose replies the children have yet to hand in.
        self._forwards: dict[int, tuple[Block, Forward]] = {}

    def ticket(self, blocks: list[Block], *, forking: bool = False) -> Ticket:
        self.block_opened()
        # The strictest, for when no block is open.
        mode = max((block.backend.mode for block in blocks), key=lambda mode: mode != "live")
        confined = any(block.confines_children or (forking and block.confined) for block in blocks)
        number = blocks[0].number if len(blocks) == 1 else None
        return Ticket(self._port, self._key, number, mode, confined)

    def environment(
        self, ticket: Ticket, environ: Mapping[str, str], process: Popen[Any] | None = None
    ) -> dict[str, str]:
        """For a child in any language. A Python child takes back what points it at the server."""
        addresses = {name: environ[name] for name in _ADDRESSES if name in environ}
        with self._changing:
            if not (blocks := self._blocks_for(ticket.block)):
                raise BlockEndedError
            entrance = self._entrance(ticket.block, addresses)
            served = environment_for(entrance.url, environ, blocks[0].backend)
            served |= dict.fromkeys(addresses.keys() - served.keys(), entrance.url)
            changed = {name: value for name, value in served.items() if environ.get(name) != value}
            keys = {n: environ[n] for n in environ if changed.get(n) == PLACEHOLDER_KEY}
            if keys not in self._withheld:
                self._withheld.append(keys)
            if process:
                entrance.processes.add(process)
        redirected = {n: (environ.get(n), v) for n, v in changed.items() if n not in keys}
        withheld = self._withheld.index(keys)
        return with_ticket(served, replace(ticket, redirected=redirected, withheld=withheld))

    def block_opened(self) -> None:
        with self._changing, self.lock:
            if self._channel is None:
                self._channel = Channel(self._port, self._key, self._answer, self.lock)
                self._port = self._channel.port
            for entrance in self._entrances:
                if entrance.is_needed:
                    entrance.open()

    def block_closed(self, block: Block) -> None:
        with self._changing:
            others = {other.number for other in list(OPEN_BLOCKS.by_backend.values())}
            for entrance in list(self._entrances):
                is_over = entrance.number not in others and not entrance.is_needed
                if is_over or not others or entrance.serving is block:
                    entrance.close()
                if is_over:
                    self._entrances.remove(entrance)
                elif others:
                    entrance.open()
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
        """In a forked child, which is no parent yet."""
        if self._channel:
            self._channel.disown()
        for entrance in self._entrances:
            if entrance.listener:
                entrance.listener.socket.close()

    def _entrance(self, number: int | None, addresses: dict[str, str]) -> Entrance:
        found = (e for e in self._entrances if (e.number, e.addresses) == (number, addresses))
        if (entrance := next(found, None)) is None:
            self._entrances.append(entrance := Entrance(number, addresses, self._blocks_for))
        with self.lock:
            entrance.open()
        return entrance

    def _blocks_for(self, number: int | None) -> list[Block]:
        blocks = list(OPEN_BLOCKS.by_backend.values())
        return [block for block in blocks if block.number == number] or OPEN_BLOCKS.for_strays()

    def _block(self, number: int) -> Block:
        for block in self._blocks_for(number):
            if block.number == number:
                return block
        raise BlockEndedError

    def _answer(self, name: str, *arguments: Any) -> object:
        return getattr(self, f"_on_{name}")(*arguments)

    def _on_blocks(self, number: int | None) -> list[int]:
        return [block.number for block in self._blocks_for(number)]

    def _on_options(self, number: int) -> tuple[Options, bool]:
        block = self._block(number)
        return block.options, block.confines_children

    def _on_environment(self, ticket: Ticket, environ: dict[str, str]) -> dict[str, str]:
        # The channel may be closing, in which case its thread is being waited for.
        while not self._changing.acquire(timeout=0.05):
            if self._channel is None:
                raise BlockEndedError
        try:
            return self.environment(ticket, environ)
        finally:
            self._changing.release()

    def _on_keys(self, number: int) -> dict[str, str]:
        return self._withheld[number]

    def _on_get(self, number: int, place: Place) -> object:
        value: object = reduce(getattr, place, self._block(number))
        is_kept = isinstance(value, _STATEFUL) or place[-1] in _STATEFUL_NAMES
        return Kept() if is_kept or callable(value) else value

    def _on_call(
        self, number: int, place: Place, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> object:
        method: Any = reduce(getattr, place, self._block(number))
        result = method(*args, **kwargs)
        return (
            list(result) if isinstance(result, Iterator) else None if callable(result) else result
        )

    def _on_look_up(
        self, number: int, request: Request, options: dict[str, Any], zeros: bool
    ) -> Reply | Miss | Forwarded | None:
        block = self._block(number)
        zeros_wanted.set(zeros)
        outcome = block.backend.look_up(request, **options)
        if not isinstance(outcome, Forward):
            return None if outcome is UNWRITTEN else outcome
        forwarded = Forwarded(next(self._numbers), outcome.stores)
        if outcome.stores:
            self._forwards[forwarded.number] = block, outcome
        return forwarded

    def _on_keep(self, number: int, forwarded: int, request: Request, reply: Reply) -> Reply:
        if found := self._forwards.pop(forwarded, None):
            return found[1].keep(request, reply)
        return self._block(number).backend.keep(request, reply)
