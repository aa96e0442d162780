"""The misses of one use of a mode, which fail it even if the calling code catches them."""

import threading
from collections.abc import Callable, Iterable, Sequence

from jevsim.core.errors import MissError
from jevsim.core.text import plural
from jevsim.core.wire.messages import Request
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.misses import explain_misses
from jevsim.record.cassette.nearest import Shortlist
from jevsim.record.cassette.store import Cassette

_KEPT = 3
_MOST_SEARCHES = 5


class Misses:
    """Counts a backend's misses, and makes the errors that explain them.

    Explaining a miss reads the whole cassette, so only the first few are explained. With
    `explains_all` set, the others are explained from an index of the cassette's words.
    """

    def __init__(self, cassette: Cassette | None, volatile: tuple[str, ...] = ()) -> None:
        self.count = 0
        self.remedy = 'Record it with the mode "record".'
        self.hint: Callable[[Sequence[Request]], str | None] | None = None
        self.explains_all = False
        # By key, why a request missed although the cassette has it.
        self.reasons: dict[str, str] = {}
        self._cassette = cassette
        self._volatile = volatile
        self._first: list[Request] = []
        self._searches = 0
        self._shortlist: Shortlist | None = None
        self._lock = threading.Lock()
        # One explanation at a time leaves a server's own thread its share of the interpreter.
        self._explaining = threading.Lock()

    def add(self, request: Request) -> None:
        with self._lock:
            self.count += 1
            if len(self._first) < _KEPT:
                self._first.append(request)

    def clear(self) -> None:
        self.count = 0
        self._first = []
        self._searches = 0

    def error_for(
        self,
        requests: Sequence[Request],
        count: int | None = None,
        among: Iterable[tuple[int, Exchange]] | None = None,
    ) -> MissError:
        """Make the error for these redacted requests, which may be the first of `count`."""
        assert self._cassette is not None
        total = plural(count or len(requests), "request")
        shown = requests[:_KEPT]
        lines = [f"{total} not in the cassette {self._cassette.path}."]
        reasons = explain_misses(self._cassette, shown, self._volatile, among)
        for request, why in zip(shown, reasons, strict=True):
            lines.append(f"{request.method} {request.path}: {self.reasons.get(request.key(), why)}")
        if self.hint and (hint := self.hint(shown)):
            lines.append(hint)
        return MissError("\n".join([*dict.fromkeys(lines), self.remedy]))

    def error_for_latest(self, request: Request) -> MissError:
        """Make the error that the caller of a request gets as soon as it misses."""
        assert self._cassette is not None
        with self._explaining:
            self._searches += 1
            if self._searches <= _MOST_SEARCHES:
                return self.error_for([request])
            if self.explains_all:
                self._shortlist = self._shortlist or Shortlist(self._cassette)
                return self.error_for([request], among=self._shortlist.candidates(request))
        return MissError(
            f"{request.method} {request.path} is not in the cassette {self._cassette.path}, "
            f"like the earlier misses.\n{self.remedy}"
        )

    def error_for_all(self) -> MissError | None:
        """Make the error that ends a block with misses, or return None if it had none."""
        return self.error_for(self._first, self.count) if self.count else None
