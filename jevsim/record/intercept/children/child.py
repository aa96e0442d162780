"""A Python child's side: joining the block that started it."""

import os
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from jevsim.record.backends import context
from jevsim.record.backends.backend import Backend
from jevsim.record.intercept import hooks
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.channel import BlockEndedError, Link
from jevsim.record.intercept.children.remote import EndedBlock, Proxy, RemoteBlock, RemoteSimulation
from jevsim.record.intercept.children.tickets import (
    VARIABLE,
    Ticket,
    decode_ticket,
    undo_redirection,
    with_ticket,
)
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.intercept.use import supply_keys
from jevsim.record.providers.credentials import PLACEHOLDER_KEY


class Child:
    def __init__(self, ticket: Ticket) -> None:
        self.ticket = replace(ticket, redirected={}, withheld=None)
        self.link = Link(ticket.port, ticket.key)
        self._blocks: dict[int, Block] = {}
        self._ended: list[Block] = [] if ticket.mode == "live" else [EndedBlock(ticket.mode)]

    def blocks(self) -> list[Block]:
        """Asked anew each time, since a pool or a server may outlast its block."""
        try:
            numbers = self.link("blocks", self.ticket.block)
            known = self._blocks
            self._blocks = blocks = {n: known.get(n) or self._new_block(n) for n in numbers}
        except BlockEndedError:
            return self._ended
        return list(blocks.values()) or self._ended

    def backends(self) -> list[Backend]:
        return [block.backend for block in self.blocks()]

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        ticket = replace(self.ticket, confined=False)
        try:
            return self.link("environment", ticket, environ)  # type: ignore[no-any-return]
        except BlockEndedError:
            return with_ticket(environ, ticket)

    def _new_block(self, number: int) -> Block:
        return RemoteBlock(self.link, number, confined=self.ticket.confined)


def join(encoded: str) -> None:
    """For a new interpreter. Its hooks see every request, so it needs no server."""
    ticket = decode_ticket(encoded)
    child = _become(ticket)
    hooks.install()
    undo_redirection(os.environ, ticket)
    if VARIABLE in os.environ:
        # What it starts by means that we don't see can then still join.
        os.environ[VARIABLE] = child.ticket.encode()
    with suppress(BlockEndedError):
        keys = {} if ticket.withheld is None else child.link("keys", ticket.withheld)
        os.environ.update({n: v for n, v in keys.items() if os.environ.get(n) == PLACEHOLDER_KEY})
        for block in child.blocks():
            supply_keys(block)


def join_after_fork(ticket: Ticket) -> None:
    """The copies of the parent's blocks share its files, and their locks may be held for ever."""
    copies = list(OPEN_BLOCKS.by_backend.values())
    OPEN_BLOCKS.by_backend.clear()
    context.forget_open()
    link = _become(ticket).link
    for block in copies:
        block.disown()
        # The code that forked still holds the controls.
        simulation = RemoteSimulation(link, block.number, "backend", "simulation")
        steered = simulation if block.backend.simulation else None
        remote = Controls(block.options.mode, Proxy(link, block.number, "log"), steered)  # type: ignore[arg-type]
        vars(block.controls).update(vars(remote))


def _become(ticket: Ticket) -> Child:
    child = OPEN_BLOCKS.as_child = Child(ticket)
    context.inherited = child.backends
    return child
