"""The misses of one use of a mode, which fail it even if the calling code catches them."""

import threading
from collections.abc import Sequence

from jevsim.cassette.misses import explain_misses
from jevsim.cassette.store import Cassette
from jevsim.errors import MissError
from jevsim.protocol.messages import Request
from jevsim.text import plural

_KEPT = 3


class Misses:
    """Explaining a miss reads the whole cassette, so only the first `most_explained` are."""

    def __init__(self, cassette: Cassette | None, volatile: tuple[str, ...] = ()) -> None:
        self.count = 0
        self.remedy = 'Record it with the mode "record".'
        self.most_explained: float = 5
        self._cassette = cassette
        self._volatile = volatile
        self._first: list[Request] = []
        self._lock = threading.Lock()

    def add(self, request: Request) -> None:
        with self._lock:
            self.count += 1
            if len(self._first) < _KEPT:
                self._first.append(request)

    def clear(self) -> None:
        self.count, self._first = 0, []

    def error_for(self, requests: Sequence[Request], count: int | None = None) -> MissError:
        """The message for these redacted requests, or for `count`, of which they are the first."""
        assert self._cassette is not None
        total, shown = plural(count or len(requests), "request"), requests[:_KEPT]
        lines = [f"{total} not in the cassette {self._cassette.path}."]
        for request, why in zip(
            shown, explain_misses(self._cassette, shown, self._volatile), strict=True
        ):
            lines.append(f"{request.method} {request.path}: {why}")
        return MissError("\n".join([*dict.fromkeys(lines), self.remedy]))

    def error_for_latest(self, request: Request) -> MissError:
        if self.count <= self.most_explained:
            return self.error_for([request])
        assert self._cassette is not None
        return MissError(
            f"{request.method} {request.path} is not in the cassette {self._cassette.path}, "
            f"like the earlier misses.\n{self.remedy}"
        )

    def error_for_all(self) -> MissError | None:
        return self.error_for(self._first, self.count) if self.count else None
