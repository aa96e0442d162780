"""The misses of one use of a mode, which fail it even if the calling code catches them."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from jevsim.core.errors import MissError
from jevsim.core.text import plural
from jevsim.core.wire.messages import Request
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.misses import (
    Explanation,
    explain_misses,
    rekey_command,
    volatile_setting,
)
from jevsim.record.cassette.nearest import Shortlist
from jevsim.record.cassette.store import Cassette

_KEPT = 10
_MOST_CAUSES = 3
_MOST_SEARCHES = 5
_UNANSWERED = "a recorded request has no answer left for its caller"


class Cause(NamedTuple):
    """What a group of misses has in common, and what would mend them."""

    what: str
    remedy: str


class Misses:
    """Counts a backend's misses, and makes the errors that explain them.

    Explaining a miss reads the whole cassette, so only the first few are explained. With
    `explains_all` set, the others are explained from an index of the cassette's words.
    """

    def __init__(
        self,
        cassette: Cassette | None,
        volatile: tuple[str, ...] = (),
        served: Mapping[str, int] | None = None,
    ) -> None:
        self.count = 0
        # How often an SDK has sent a request again because it missed. `count` leaves those out.
        self.retries = 0
        self.remedy = 'Record it with the mode "record".'
        # How to keep an old answer for a changed request, where that can be done.
        self.accepting: str | None = None
        self.hint: Callable[[Sequence[Request]], str | None] | None = None
        self.explains_all = False
        # By key, why a request missed although the cassette has it.
        self.reasons: dict[str, str] = {}
        self._cassette = cassette
        self._volatile = volatile
        self._served = served
        self._first: list[Request] = []
        # By key, the explanations so far, without their details. They outlast `clear`.
        self._explained: dict[str, Explanation] = {}
        self._missed: set[str] = set()
        self._searches = 0
        self._shortlist: Shortlist | None = None
        self._lock = threading.Lock()
        # One explanation at a time leaves a server's own thread its share of the interpreter.
        self._explaining = threading.Lock()

    def add(self, request: Request) -> None:
        headers = request.target.headers if request.target else {}
        is_retry = headers.get("x-stainless-retry-count", "0") != "0"
        with self._lock:
            if is_retry and request.key() in self._missed:
                self.retries += 1
                return
            self._missed.add(request.key())
            self.count += 1
            if len(self._first) < _KEPT:
                self._first.append(request)

    def clear(self) -> None:
        self.count = 0
        self._first = []
        self._missed = set()
        self._searches = 0

    def error_for(
        self,
        requests: Sequence[Request],
        count: int | None = None,
        among: Iterable[tuple[int, Exchange]] | None = None,
    ) -> MissError:
        """Make the error for these redacted requests, which may be the first of `count`."""
        assert self._cassette is not None
        missed = count or len(requests)
        total = plural(missed, "request")
        shown = requests[:_KEPT]
        lines = [f"{total} not in the cassette {self._cassette.path}."]
        groups: defaultdict[object, list[tuple[Request, Explanation]]] = defaultdict(list)
        explained = explain_misses(self._cassette, shown, self._volatile, among, self._served)
        for request, found in zip(shown, explained, strict=True):
            if reason := self.reasons.get(request.key()):
                found = Explanation(reason, _UNANSWERED)
            brief = self._explained[request.key()] = found._replace(detail="")
            groups[brief].append((request, found))
        for (request, found), *alike in list(groups.values())[:_MOST_CAUSES]:
            lines.append(f"{request.method} {request.path}: {found.detail}")
            if alike:
                among_first = f" of the first {len(shown)}" if len(shown) < missed else ""
                lines.append(f"{len(alike) + 1}{among_first} have this cause: {found.cause}.")
        if len(groups) > _MOST_CAUSES:
            lines.append(f"And {plural(len(groups) - _MOST_CAUSES, 'other cause')}.")
        if self.hint and (hint := self.hint(shown)):
            lines.append(hint)
        unmended = [group[0][1] for group in groups.values() if group[0][1].volatile is None]
        if unmended:
            lines.append(self._remedy(any(found.is_acceptable for found in unmended)))
        return MissError("\n".join(lines))

    def causes(self, cassette: str) -> dict[Cause, int]:
        """Count the explained requests by cause. A remedy calls the cassette by the given name."""
        counts: Counter[Cause] = Counter()
        for found, count in Counter(list(self._explained.values())).items():
            remedy = self._remedy(found.is_acceptable)
            if found.volatile is not None:
                steps = []
                if found.volatile != self._volatile:
                    steps.append(f"set {volatile_setting(found.volatile)}")
                if found.needs_rekey:
                    steps.append(f"run: {rekey_command(cassette, found.volatile)}")
                remedy = f"To match them, {' and '.join(steps)}"
            counts[Cause(found.cause, remedy)] += count
        return dict(counts.most_common())

    def _remedy(self, is_acceptable: bool) -> str:
        if is_acceptable and self.accepting:
            return f"{self.accepting}\n{self.remedy}"
        return self.remedy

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
