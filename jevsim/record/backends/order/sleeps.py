"""The sleeps of a program's tasks, which may be racing its calls.

A sleep is never changed, and needs no turn. A reply that came after one had ended waits for it in
replay, if it is being slept again. So a pause before a retry, which a replay lacks, delays nothing.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

Sleep = tuple[str, float]
"""Who sleeps, and for how many milliseconds."""


class Sleeper(NamedTuple):
    """A sleep that has begun."""

    sleep: Sleep
    thread: threading.Thread
    # Tells whether it was cancelled, or its event loop closed.
    is_abandoned: Callable[[], bool]


class Sleeps:
    """Each caller's sleep that is under way, and the tick at which its last one ended."""

    def __init__(self) -> None:
        self._sleepers: dict[str, Sleeper] = {}
        self._ended_at: dict[str, int] = {}

    def begin(self, sleeper: Sleeper) -> None:
        caller, _ = sleeper.sleep
        self._sleepers[caller] = sleeper

    def end(self, sleeper: Sleeper, tick: int) -> int:
        """End a sleep, and return the tick at which its caller's previous one ended, or else 0."""
        caller, _ = sleeper.sleep
        if self._sleepers.get(caller) is sleeper:
            del self._sleepers[caller]
        previous = self._ended_at.get(caller, 0)
        self._ended_at[caller] = tick
        return previous

    def find(self, sleep: Sleep) -> Sleeper | None:
        """Return the sleeper of this sleep, if it is under way."""
        caller, _ = sleep
        sleeper = self._sleepers.get(caller)
        if sleeper and sleeper.sleep == sleep and not sleeper.is_abandoned():
            return sleeper
        return None
