"""Giving each of the callers who send equal requests the answer that they got when recording."""

import re
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from jevsim.record.backends.order.callers import MAIN, THREAD, case_of
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.store import Cassette


class Line(NamedTuple):
    """A recording of a request. Its `occurrence` is its number among the good ones, if it is."""

    exchange: Exchange
    occurrence: int | None

    @property
    def caller(self) -> str:
        timing = self.exchange.timing
        return timing.caller if timing else MAIN

    @property
    def is_failure(self) -> bool:
        timing = self.exchange.timing
        return self.exchange.failed and not (timing and timing.gave_up)


class Occurrences:
    """The recordings of one request that have not been served, by who asked.

    A name only breaks a tie. If the program's callers have other names today, the recordings go by
    the model call before each, and then by order where that is the same on every run.
    """

    def __init__(self, cassette: Cassette, key: str, *, asks_again: bool) -> None:
        lines = [Line(cassette.answer(key, n), n) for n in range(cassette.count(key))]
        lines += [Line(exchange, None) for exchange in cassette.setbacks(key)]
        self._timings = cassette.timings
        # Whether a caller whose line is a failure gets none, and so goes live.
        self._asks_again = asks_again
        self._by_caller: dict[str, deque[Line]] = {}
        # Lines that were added to earlier ones say which repeat of their caller's they answer.
        self._added: dict[tuple[str, int], Line] = {}
        self._failed: dict[str, Line] = {}
        # By case, its first line, whether or not that has been served.
        self._first_of_case: dict[str, Line] = {}
        for line in sorted(lines, key=self._when_asked):
            self._first_of_case.setdefault(case_of(line.caller), line)
            timing = line.exchange.timing
            if timing and timing.repeat is not None:
                self._added[line.caller, timing.repeat] = line
            else:
                self._by_caller.setdefault(line.caller, deque()).append(line)

    def has_answers(self) -> bool:
        return any(line.occurrence is not None for line in self._lines())

    def choose(self, caller: str, repeat: int, follows: str | None) -> Line | None:
        """Choose for a caller who has had `repeat` answers, and whose last model call is given.

        Returns None if no line is left, or if nothing says which of several is theirs.
        """
        line = self._likeliest(caller, repeat, follows)
        if line and line.is_failure and self._asks_again:
            self.take(line, caller)
            del self._failed[caller]
            return None
        return line

    def _likeliest(self, caller: str, repeat: int, follows: str | None) -> Line | None:
        if line := self._added.get((caller, repeat)) or self._failed.get(caller):
            return line
        own = self._by_caller[caller][0] if caller in self._by_caller else None
        if own and (own.exchange.follows == follows or own.exchange.timing is None):
            return own
        firsts = _open_to(caller, (queue[0] for queue in self._by_caller.values()))
        firsts = firsts or _open_to(caller, self._added.values())
        alike = [line for line in firsts if follows and line.exchange.follows == follows]
        if own and not alike:
            return own
        return self._among(alike or firsts, caller)

    def with_number(self, occurrence: int, caller: str) -> Line | None:
        lines = _open_to(caller, self._lines())
        return next((line for line in lines if line.occurrence == occurrence), None)

    def of_another_case(self, caller: str, *, is_tool: bool) -> Exchange | None:
        """Return an answer for a case that recorded none, and leave it for the case that did.

        An application may set itself up during whichever case comes first. A tool's result may
        depend on more than its arguments, so it is shared only if every case got the same.
        """
        case = case_of(caller)
        if case == MAIN or case in self._first_of_case:
            return None
        lines = self._first_of_case.values()
        answers = [line.exchange for line in lines if line.occurrence is not None]
        if not answers or (is_tool and len({x.as_reply().content for x in answers}) > 1):
            return None
        return answers[0]

    def take(self, line: Line, caller: str) -> None:
        """Serve a line. A failure stays, to answer its caller's retries too."""
        if line.is_failure and self._failed.get(caller) is line:
            return
        timing = line.exchange.timing
        if timing and timing.repeat is not None:
            del self._added[line.caller, timing.repeat]
        else:
            queue = self._by_caller[line.caller]
            queue.remove(line)
            if not queue:
                del self._by_caller[line.caller]
        if line.is_failure:
            self._failed[caller] = line

    def _among(self, lines: list[Line], caller: str) -> Line | None:
        """Choose among other callers' next lines."""
        if not lines:
            return None
        # A line with no timing may be from an earlier release, when any caller could have made it.
        if unnamed := [line for line in lines if line.exchange.timing is None]:
            return unnamed[0]
        if all(line.exchange.response == lines[0].exchange.response for line in lines):
            return min(lines, key=self._when_asked)
        if THREAD not in caller:
            # One thread asks in the same order every time.
            return min(lines, key=lambda line: (_threads(line.caller), self._when_asked(line)))
        placed = [line for line in lines if _threads(line.caller) == _threads(caller)]
        return min(placed, key=self._when_asked, default=None)

    def _lines(self) -> list[Line]:
        queued = (line for queue in self._by_caller.values() for line in queue)
        return [*queued, *self._added.values()]

    def _when_asked(self, line: Line) -> tuple[int, int]:
        timing = line.exchange.timing
        return (self._timings.rank(timing.recording), timing.asked) if timing else (-1, 0)


def _open_to(caller: str, lines: Iterable[Line]) -> list[Line]:
    """Return the lines that a caller may take. One case never takes another's."""
    case = case_of(caller)
    return [line for line in lines if case == MAIN or case_of(line.caller) in (case, MAIN)]


def _threads(caller: str) -> list[int]:
    """Return the numbers of the threads in a name, which a function's renaming leaves alone."""
    return [int(number) for number in re.findall(rf"{THREAD}(\d+)", caller)]
