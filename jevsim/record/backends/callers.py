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
    """Chooses among a tool's recorded answers by the model call that came before each.

    The backend holds its lock while it calls `choose`.
    """

    def __init__(self) -> None:
        # The context holds this in place of `self`, which it would otherwise keep alive.
        self._mark = object()
        # By key, the occurrences not yet served, in order, each with the call that it follows.
        self._left: dict[str, dict[int, str | None]] = {}
        # The same occurrences, by their key and the call that they follow.
        self._after: defaultdict[tuple[str, str | None], deque[int]] = defaultdict(deque)
        self._out_of_step: set[str] = set()

    def note_model_call(self, key: str) -> None:
        """Remember a model call as the latest of the running thread or task."""
        _last_call.set((self._mark, key))

    def follows(self, key: str) -> str | None:
        """Return the model call that a new line with this key is to name.

        Once an answer has been chosen by order alone, the later ones must be too, and name none.
        """
        return None if key in self._out_of_step else self._last()

    def choose(self, cassette: Cassette, key: str) -> int:
        """Take the first answer left that followed the same call, or else the first left."""
        if key not in self._left:
            lines = {n: cassette.answer(key, n).follows for n in range(cassette.count(key))}
            self._left[key] = lines
            for occurrence, follows in lines.items():
                self._after[key, follows].append(occurrence)
        left = self._left[key]
        last = self._last()
        if not (last and self._after.get((key, last))):
            self._out_of_step.add(key)
            last = next(iter(left.values()))
        occurrence = self._after[key, last].popleft()
        del left[occurrence]
        return occurrence

    def _last(self) -> str | None:
        last = _last_call.get()
        return last[1] if last and last[0] is self._mark else None
