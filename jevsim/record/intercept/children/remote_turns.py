"""A child's calls take their turns on the timeline of the parent's block."""

import os
import threading
from contextlib import suppress

from jevsim.record.backends.order.activity import Activity
from jevsim.record.backends.order.callers import Roster
from jevsim.record.backends.order.turns import Turn, Verdict
from jevsim.record.intercept.children.block_service import BlockService
from jevsim.record.intercept.children.channel import BlockEndedError
from jevsim.record.intercept.children.remote_parts import BlockClient


class RemoteTurns:
    """The callers of a child process, of whom one at a time asks the parent for a turn."""

    def __init__(self, name: str) -> None:
        self.roster = Roster(name)
        self.activity = Activity(self.roster.threads)
        self.lock = threading.Lock()


class RemoteTurn(Turn):
    """A turn that the parent holds under a number. Nothing wakes it, so it asks often."""

    _poll_s = 0.001
    _nap_s = 0.005

    def __init__(self, turns: RemoteTurns, block: BlockClient, number: int) -> None:
        self._turns = turns
        self._block = block
        self._number = number

    def poll(self, part: int, *, is_loop_idle: bool = True, blocks: bool = False) -> Verdict:
        turns = self._turns
        # A thread that waited for the lock would look as if it were at work.
        if not turns.lock.acquire(blocking=False):
            return "next"
        try:
            is_idle = is_loop_idle and turns.activity.is_idle()
            verdict, self.is_over = self._block.call(
                BlockService.poll_turn, self._number, part, os.getpid(), is_idle=is_idle
            )
            if verdict == "go":
                turns.activity.restart()
            return verdict
        except BlockEndedError:
            return "go"
        finally:
            turns.lock.release()

    def stop(self, part: int, *, gave_up: bool) -> None:
        with suppress(BlockEndedError):
            self._block.call(BlockService.stop_turn, self._number, part, gave_up=gave_up)

    def leave(self) -> None:
        if not self.is_over:
            self.is_over = True
            with suppress(BlockEndedError):
                self._block.call(BlockService.leave_turn, self._number)
