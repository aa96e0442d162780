"""Counting the records that a conversion leaves out, by cause."""

from collections import defaultdict

from jevsim.core.text import clip, plural

SIMULATED = "with a simulated reply, which no model wrote"


class UnusableError(Exception):
    """A record to leave out. The error's text is the cause."""


class LeftOut:
    """Collects the records that a conversion leaves out, to report them by cause."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, cause: str, name: str) -> None:
        """Note one record, by a `name` with which the user can find it.

        `cause` follows the noun in the report, as in "with no reply".
        """
        self._names[cause].append(name)

    def __contains__(self, cause: str) -> bool:
        return cause in self._names

    def notes(self) -> list[str]:
        notes = []
        for cause, names in self._names.items():
            listed = ", ".join(clip(name) for name in names[:3])
            if len(names) > 3:
                listed += f" and {len(names) - 3:,} more"
            notes.append(f"Left out {plural(len(names), self._noun)} {cause}: {listed}.")
        return notes
