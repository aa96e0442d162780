"""What a test or a fixture tells the end of the run, in the plain types that xdist can send."""

from pathlib import Path
from typing import TypedDict

# What a miss's remedy has in the place of the cassettes that it is for.
ANY_CASSETTE = "CASSETTE"


class CassetteUsage(TypedDict):
    """What one block did with its cassette."""

    # None for code that has no marker.
    cassette: str | None
    shared: bool
    # Whether it is a fixture's own.
    of_fixture: bool
    # False in the modes that have no use for the cassette.
    opened: bool
    # Whether it was recorded again from nothing, into its draft.
    afresh: bool
    # Whether the process that ran this test had left others out.
    narrowed: bool
    keys: list[str]
    # How many requests had each source, were recorded, or went live and could not be.
    counts: dict[str, int]
    warnings: list[str]
    # The cause of each group of its misses, and the remedy.
    misses: list[tuple[str, str]]


def draft_of(cassette: Path) -> Path:
    """The file in which a new recording grows, and from which an unfinished one resumes."""
    return cassette.with_name(f"{cassette.name}.new")
