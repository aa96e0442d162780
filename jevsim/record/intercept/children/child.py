"""A Python child's side: finding the parent's blocks that this process belongs to."""

from collections.abc import Mapping

from msgspec.structs import replace

from jevsim.record.backends import context
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.order.callers import open_rosters
from jevsim.record.backends.order.timeline import open_timelines
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.children.channel import BlockEndedError, ChannelClient
from jevsim.record.intercept.children.config import ChildConfig, with_config
from jevsim.record.intercept.children.parent import Parent
from jevsim.record.intercept.children.remote import EndedBlock, RemoteBlock
from jevsim.record.intercept.children.remote_parts import BlockClient, RemoteLog, RemoteSimulation
from jevsim.record.intercept.children.remote_turns import RemoteTurns
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS


class Child:
    """This process, as the child of one that has a block open."""

    def __init__(self, config: ChildConfig) -> None:
        self.config = replace(config, redirected={}, withheld=None)
        self.parent = ChannelClient[Parent](config.port, config.key)
        self._blocks: dict[int, Block] = {}
        self.turns = RemoteTurns(config.caller)
        self._ended: list[Block] = [] if config.mode == "live" else [EndedBlock(config.mode)]

    def blocks(self) -> list[Block]:
        """Ask the parent which blocks apply now, since a pool or a server may outlast its own."""
        try:
            numbers = self.parent.call(Parent.block_numbers, self.config.block)
            blocks = {number: self._block(number) for number in numbers}
        except BlockEndedError:
            return self._ended
        self._blocks = blocks
        return list(blocks.values()) or self._ended

    def backends(self) -> list[Backend]:
        return [block.backend for block in self.blocks()]

    def environment(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return the environment for a process that this child starts in turn."""
        try:
            return self.parent.call(Parent.grandchild_environment, self.config, environ)
        except BlockEndedError:
            return with_config(environ, self.config)

    def _block(self, number: int) -> Block:
        if known := self._blocks.get(number):
            return known
        return RemoteBlock(
            BlockClient(self.parent, number), self.turns, confined=self.config.confined
        )


def this_child() -> Child | None:
    """Return this process as a child, or None if no block started it."""
    child = OPEN_BLOCKS.as_child
    return child if isinstance(child, Child) else None


def become_child(config: ChildConfig) -> Child:
    """Send the calls that belong to none of this process's own blocks to the parent."""
    child = Child(config)
    OPEN_BLOCKS.as_child = child
    # A fork has copies of the parent's.
    open_timelines.clear()
    open_rosters[:] = [child.turns.roster]
    context.inherited = child.backends
    return child


def join_after_fork(config: ChildConfig) -> None:
    """Replace a forked child's copies of the open blocks with the parent's own.

    The copies share the parent's files, and their locks may be held for ever.
    """
    copies = list(OPEN_BLOCKS.by_backend.values())
    OPEN_BLOCKS.by_backend.clear()
    context.forget_open()
    child = become_child(config)
    for block in copies:
        block.disown()
        client = BlockClient(child.parent, block.number)
        simulation = RemoteSimulation(client) if block.backend.simulation else None
        # The code that forked still holds the controls, so they are changed in place.
        remote = Controls(block.options.mode, RemoteLog(client), simulation)
        vars(block.controls).update(vars(remote))
