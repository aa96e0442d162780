"""The index of the lines that say who asked and when."""

from collections.abc import Iterable

from jevsim.core.wire.messages import Timeout, Timing
from jevsim.record.cassette.exchange import Exchange


class Timings:
    """A cassette's timings by recording, and the calls that ended without a good answer.

    A line is known by its position, which may be its offset or its number.
    """

    def __init__(self, lines: Iterable[tuple[int, Exchange]] = ()) -> None:
        # By key, the recording of its first line with a timing.
        self.first_recording: dict[str, str] = {}
        # By key and position, the calls that were given up, and failures that no retry followed.
        self.setbacks: dict[str, dict[int, Timing]] = {}
        self._failures: dict[tuple[str, str], int] = {}
        self._by_recording: dict[str, dict[int, Timing]] = {}
        self._timeouts: dict[str, list[Timeout]] = {}
        self._ranks: dict[str, int] = {}
        for position, exchange in lines:
            self.add(position, exchange)

    def add(self, position: int, exchange: Exchange) -> None:
        key = exchange.key
        timing = exchange.timing
        asker = key, timing.caller if timing else ""
        if (retried := self._failures.pop(asker, None)) is not None:
            del self._by_recording[self.setbacks[key].pop(retried).recording][retried]
        if timing is None:
            return
        self.first_recording.setdefault(key, timing.recording)
        self._ranks.setdefault(timing.recording, len(self._ranks))
        self._by_recording.setdefault(timing.recording, {})[position] = timing
        self._timeouts.setdefault(timing.recording, []).extend(timing.timeouts)
        if exchange.failed:
            self.setbacks.setdefault(key, {})[position] = timing
            if not timing.gave_up:
                self._failures[asker] = position

    def rank(self, recording: str) -> int:
        """Return how many recordings come before this one in the file."""
        return self._ranks.get(recording, len(self._ranks))

    def of_recording(self, recording: str) -> tuple[int, list[Timing], list[Timeout]]:
        """Return a recording's rank, the timings of its lines that replay, and its time-outs."""
        timings = list(self._by_recording.get(recording, {}).values())
        return self.rank(recording), timings, list(self._timeouts.get(recording, ()))
