"""Sending fewer requests at once while a service answers 429."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Turn(NamedTuple):
    """The state of a throttle when it let a request go."""

    # How often the limit had been cut.
    cuts: int
    # How many requests were under way, this one included.
    in_flight: int


class Throttle:
    """A limit on the requests that are under way at once.

    As in TCP, the limit halves at a refusal, and grows by one for each round of successes.
    """

    def __init__(self) -> None:
        self._limit = math.inf
        self._busy = 0
        self._cuts = 0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self) -> Iterator[Turn]:
        """Wait until the limit allows another request, and hold its place meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: self._busy + 1 <= self._limit)
            self._busy += 1
            turn = Turn(self._cuts, self._busy)
        try:
            yield turn
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify(2)

    def note(self, turn: Turn, *, limited: bool) -> bool:
        """Take in a reply. Returns whether it was a 429 that fewer requests might have avoided."""
        with self._changed:
            if not limited:
                self._limit += 1 / self._limit
                return False
            # Requests that left together are refused together, which is one piece of news.
            if turn.cuts == self._cuts:
                self._cuts += 1
                self._limit = max(1, min(self._limit, self._busy) / 2)
            return max(turn.in_flight, self._busy) > 1
