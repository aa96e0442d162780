"""Counting the records that a conversion leaves out, by cause."""

from collections import defaultdict

from jevsim.core.text import clip, plural

SIMULATED = "with a simulated reply, which no model wrote"


class UnusableError(Exception):
    """A record to leave out. The error's text is the cause."""


class LeftOut:
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._names: dict[str, list[str]] = defaultdict(list)

    def add(self, cause: str, name: str) -> None:
        """`cause` follows the noun, as in "with no reply". `name` lets the user find the record."""
        self._names[cause].append(name)

    def __contains__(self, cause: str) -> bool:
        return cause in self._names

    def notes(self) -> list[str]:
        return [
            f"Left out {plural(len(names), self._noun)} {cause}: "
            f"{', '.join(clip(name) for name in names[:3])}"
            f"{f' and {len(names) - 3:,} more' if len(names) > 3 else ''}."
            for cause, names in self._names.items()
        ]
