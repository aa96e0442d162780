"""Ids for cases that have none.

An id is a digest of what the case asks, and not of the answer or of the row's place. So labels
survive a sort, and two versions of an application have the same ids.
"""

from collections import Counter
from collections.abc import Iterable

_DIGITS = 12


class CaseIds:
    """Makes the ids of one file's cases."""

    def __init__(self) -> None:
        self._names: Counter[str] = Counter()
        self._copies: Counter[str] = Counter()

    def count_names(self, names: Iterable[str]) -> None:
        """Learn the names of all the cases, before any that has a name gets its id."""
        self._names.update(names)

    def new(self, digest: str, name: str = "") -> str:
        """Return a case's name if no other has it, and otherwise an id made of its digest.

        Cases that ask the same are numbered in their order, from the second on.
        """
        if name and self._names[name] == 1:
            return name
        stem = f"{name or 'case'}-{digest[:_DIGITS]}"
        self._copies[stem] += 1
        return stem if self._copies[stem] == 1 else f"{stem}-{self._copies[stem]}"
