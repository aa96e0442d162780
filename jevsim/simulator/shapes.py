"""What the simulated judge works from, and what it gives back."""

from typing import NamedTuple

import msgspec

from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Expected, Sides


class Shape(NamedTuple):
    """What questions must share to be answered together."""

    type: str
    options: tuple[str, ...]
    sides: Sides
    rubric: str | None
    # Whether the check has several topics, such as sentences.
    split: bool = False


class BaseRates(msgspec.Struct, omit_defaults=True):
    """The shares in a file of labels for one rubric, by label and by true option."""

    cases: dict[str, float] = {}
    sentences: dict[str, float] = {}
    answers: dict[str, float] = {}


class Drawn(msgspec.Struct, gc=False):
    """The answers to a `Query` and the truth behind them.

    A true option is None where the label has no option, as `review` has none in a noul.
    """

    answers: dict[str, Answer]
    options: dict[str, str | None]
    # By rubric id, the true side of each topic; none for a question that isn't graded.
    topics: dict[str, list[Expected | None]]
