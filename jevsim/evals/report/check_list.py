"""The list of checks that a page holds as JSON, and that its script filters and draws.

A text is given by its place in `texts`, since policies, sources and reasons repeat.
"""

from typing import Literal

import msgspec

# How a verdict stands to its label. One that leaves a pass or a fail open is "undecided".
Agreement = Literal["right", "wrong", "undecided"]


class _Entry(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    pass


class ListedPart(_Entry, kw_only=True):
    """A sentence or a value of the response."""

    id: str
    text: int | None = None
    start: int | None = None
    status: str
    fail: float | None = None
    label: str | None = None
    note: int | None = None


class ListedVerdict(_Entry, kw_only=True):
    """What one judge said of one check."""

    status: str
    agreement: Agreement | None = None
    # The option that it picked, if it was asked one question that has no verdict or has a label.
    pick: str | None = None
    confidence: float | None = None
    fail: float | None = None
    pass_: float | None = msgspec.field(default=None, name="pass")
    score: float | None = None
    reason: int | None = None
    # The fields below are left out of a page that has no room for them.
    answers: dict[str, dict[str, float]] | None = None
    parts: list[ListedPart] | None = None


class ListedCheck(_Entry, kw_only=True):
    """One check, with a verdict for each judge. `case` and `rubric` are places in their lists."""

    case: int
    rubric: int
    repeat: int = 0
    label: str | None = None
    answer: str | None = None
    note: int | None = None
    verdicts: list[ListedVerdict]


class ListedCase(_Entry, kw_only=True):
    id: str
    metadata: dict[str, str] = {}
    # By section, each passage's title and text.
    view: dict[str, list[tuple[str, int]]] | None = None


class ListedRubric(_Entry, kw_only=True):
    id: str
    wording: list[tuple[str, str]] = []


class CheckList(msgspec.Struct, kw_only=True, rename="camel"):
    """Every check of a page, those that are most worth reading first."""

    checks: list[ListedCheck]
    cases: list[ListedCase]
    rubrics: list[ListedRubric]
    texts: list[str]
    # By its name, the places of the checks that a cell of a table or a bin of a chart counts.
    selections: dict[str, list[int]]
    # Sentences on what the page holds and what it leaves out.
    notices: list[str]
    # Whether the cases were looked for and not found.
    lacks_dataset: bool
    # How many checks have a verdict that contradicts the labels.
    disagreements: int
