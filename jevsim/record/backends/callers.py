"""Giving each of several agents the answer that its own call of a tool got.

Agents that run at once reach a tool in any order. If each got the next recorded answer, they could
swap answers, and their next prompts would miss. So a tool's line names the model call that came
before it in the same thread, task or worker.
"""

from collections import defaultdict, deque
from contextvars import ContextVar

from jevsim.record.cassette.store import Cassette

_last_call: ContextVar[tuple[object, str] | None] = ContextVar("jevsim_last_call", default=None)


class Callers:
    """Its backend's lock is held for `choose`."""

    def __init__(self) -> None:
        # In place of `self`, which a thread's context would keep alive.
        self._mark = object()
        # By key, the occurrences not yet served: in order with what each follows, and by that.
        self._left: dict[str, dict[int, str | None]] = {}
        self._after: defaultdict[tuple[str, str | None], deque[int]] = defaultdict(deque)
        self._out_of_step: set[str] = set()

    def note_model_call(self, key: str) -> None:
        _last_call.set((self._mark, key))

    def follows(self, key: str) -> str | None:
        """For a new line. Once an answer has gone by order, the later ones must do so too."""
        return None if key in self._out_of_step else self._last()

    def choose(self, cassette: Cassette, key: str) -> int:
        """The first answer left that followed the same call, or else the first that is left."""
        if key not in self._left:
            lines = {n: cassette.answer(key, n).follows for n in range(cassette.count(key))}
            self._left[key] = lines
            for occurrence, follows in lines.items():
                self._after[key, follows].append(occurrence)
        left, last = self._left[key], self._last()
        if not (last and self._after.get((key, last))):
            self._out_of_step.add(key)
            last = next(iter(left.values()))
        occurrence = self._after[key, last].popleft()
        del left[occurrence]
        return occurrence

    def _last(self) -> str | None:
        last = _last_call.get()
        return last[1] if last and last[0] is self._mark else None
