"""The order of events in one stored recording, and how far a replay has come through it."""

import time
from collections.abc import Iterable

from jevsim.core.wire.messages import Timeout, Timing


class Recording:
    """The events that one block recorded, by their ticks.

    `rank` is its place among the recordings of its cassette.
    """

    def __init__(self, rank: int, timings: Iterable[Timing], timeouts: Iterable[Timeout]) -> None:
        self.rank = rank
        # False once the program is seen to differ. Then nothing waits for an event to come.
        self.in_step = True
        self.progressed_at = time.monotonic()
        self._looked_at = self.progressed_at
        self._timeouts = {timeout.tick: timeout for timeout in timeouts}
        self.timeouts_by_owner = {
            (timeout.caller, timeout.number): timeout for timeout in self._timeouts.values()
        }
        ticks = set(self._timeouts)
        for timing in timings:
            ticks.add(timing.asked)
            ticks.update(tick for tick, _ in timing.steps)
        self._to_come = sorted(ticks, reverse=True)
        self._happened: set[int] = set()

    def note(self, ticks: Iterable[int]) -> None:
        """Count these events as having happened."""
        self._happened.update(ticks)
        self.progressed_at = time.monotonic()
        while self._to_come and self._to_come[-1] in self._happened:
            self._to_come.pop()

    def waited(self, since: float, longest_gap_s: float) -> float:
        """Return for how many seconds no event has happened, counting from `since` at the earliest.

        Only so much of the time between two looks counts, since the program was held up for the
        rest, by blocking code or by a busy machine.
        """
        now = time.monotonic()
        start = max(since, self.progressed_at)
        held_up = now - max(start, self._looked_at) - longest_gap_s
        self._looked_at = now
        if held_up > 0:
            self.progressed_at = start = start + held_up
        return now - start

    @property
    def is_under_way(self) -> bool:
        return self.in_step and bool(self._to_come)

    def is_due(self, tick: int) -> bool:
        """Tell whether there is no earlier event to wait for."""
        return not self.is_under_way or self._to_come[-1] >= tick

    def next_timeout(self) -> Timeout | None:
        """Return the next event, if it is a time-out."""
        return self._timeouts.get(self._to_come[-1]) if self._to_come else None

    def timeouts_before(self, tick: float) -> list[Timeout]:
        """Return the time-outs that have yet to run out before an event."""
        return [
            timeout
            for timeout in self._timeouts.values()
            if timeout.tick < tick and timeout.tick not in self._happened
        ]
