"""Choosing among a tool's recorded answers when no line says who asked.

Earlier releases wrote such lines for agents that ran at once. Each names only the model call that
came before it in the same thread, task or worker.
"""

from collections import defaultdict, deque

from jevsim.record.cassette.store import Cassette


class Followers:
    """Chooses among a tool's recorded answers by the model call that came before each.

    The backend holds its lock while it calls `choose`.
    """

    def __init__(self) -> None:
        # By key, the occurrences not yet served, in order, each with the call that it follows.
        self._left: dict[str, dict[int, str | None]] = {}
        # The same occurrences, by their key and the call that they follow.
        self._after: defaultdict[tuple[str, str | None], deque[int]] = defaultdict(deque)
        # The keys that were chosen for by order alone. Their new lines must name no call.
        self.out_of_step: set[str] = set()

    def choose(self, cassette: Cassette, key: str, last: str | None) -> int:
        """Take the first answer left that followed the call `last`, or else the first left."""
        if key not in self._left:
            lines = {n: cassette.answer(key, n).follows for n in range(cassette.count(key))}
            self._left[key] = lines
            for occurrence, follows in lines.items():
                self._after[key, follows].append(occurrence)
        left = self._left[key]
        if not (last and self._after.get((key, last))):
            self.out_of_step.add(key)
            last = next(iter(left.values()))
        occurrence = self._after[key, last].popleft()
        del left[occurrence]
        return occurrence
