"""Dealing each open tab a check that no other tab has.

Several processes may serve one queue, so the claims are in a hidden file beside it. That file is
there only while a check is open.
"""

import os
import socket
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from jevsim.core.locks import locked
from jevsim.evals.cases.reviews import person
from jevsim.evals.labelling.queues import RowKey

# A tab renews its claim every few seconds, but a browser wakes a hidden one only once a minute.
LEASE_S = 150


class _Claim(msgspec.Struct, frozen=True):
    """The check that one tab has open, and the process that serves the tab."""

    key: RowKey
    reviewer: str
    until: float
    host: str
    pid: int

    def is_live(self) -> bool:
        if self.until < time.time():
            return False
        # On Windows, signal 0 is no harmless question.
        if self.host != socket.gethostname() or os.name != "posix":
            return True
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return False
        except PermissionError:  # It is another user's.
            pass
        return True


class Dealer:
    """Keeps the claims of all the tabs that are open on one queue."""

    def __init__(self, queue: Path) -> None:
        queue = queue.resolve()
        self._path = queue.with_name(f".{queue.name}.open")
        self._served: set[str] = set()

    def deal(
        self, tab: str, reviewer: str, waiting: list[RowKey], second_opinion: bool
    ) -> RowKey | None:
        """Claim a waiting check for a tab: the one that it has already, or the first free one."""
        with self._claims() as claims:
            own = claims.pop(tab, None)
            rivals: Iterable[_Claim] = claims.values()
            if second_opinion:
                # Here a check is meant to get two people's labels.
                rivals = [claim for claim in rivals if claim.reviewer == person(reviewer)]
            taken = {claim.key for claim in rivals}
            free = [key for key in waiting if key not in taken]
            if not free:
                return None
            key = own.key if own and own.key in free else free[0]
            claims[tab] = self._claim(tab, reviewer, key)
            return key

    def hold(self, tab: str, reviewer: str, key: RowKey | None) -> None:
        """Make or renew a tab's claim on a check. With no check, end its claim."""
        with self._claims() as claims:
            claims.pop(tab, None)
            if key:
                claims[tab] = self._claim(tab, reviewer, key)

    def release_all(self) -> None:
        """End the claims of the tabs that this dealer has served."""
        with self._claims() as claims:
            for tab in self._served:
                claims.pop(tab, None)

    def _claim(self, tab: str, reviewer: str, key: RowKey) -> _Claim:
        self._served.add(tab)
        until = time.time() + LEASE_S
        return _Claim(key, person(reviewer), until, socket.gethostname(), os.getpid())

    @contextmanager
    def _claims(self) -> Iterator[dict[str, _Claim]]:
        """Give the live claims by tab, and store them as the block leaves them."""
        with locked(self._path):
            try:
                stored = msgspec.json.decode(self._path.read_bytes(), type=dict[str, _Claim])
            except (OSError, ValueError):
                # Nothing is lost with the file, as each tab soon renews its claim.
                stored = {}
            claims = {tab: claim for tab, claim in stored.items() if claim.is_live()}
            yield claims
            # It may be another user's, which we can delete but not write.
            self._path.unlink(missing_ok=True)
            if claims:
                self._path.write_bytes(msgspec.json.encode(claims))
