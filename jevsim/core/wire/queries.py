"""What a judge is asked, and what the simulator is told beside that request and never in it."""

from collections.abc import Mapping
from typing import Literal, get_args

import msgspec

from jevsim.core.wire.answers import Answer
from jevsim.core.wire.questions import Questionnaire

Expected = Literal["pass", "fail", "review", "skipped"]
SIDES: tuple[Expected, ...] = get_args(Expected)


class Sides(msgspec.Struct, frozen=True, cache_hash=True):
    """Which of a question's options is true under each label.

    Where a question is `graded`, the options part into these sides and the judge's accuracy is
    that of pass against fail. Otherwise the verdict rests on more than the answer, such as a
    tool's result: the sides may overlap, and without a label `weights` gives the options' shares.
    """

    passing: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    unsure: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    graded: bool = True
    weights: tuple[float, ...] | None = None

    def in_order(self) -> tuple[tuple[str, ...], ...]:
        """Return the options of each label, in the order of `SIDES`."""
        return self.passing, self.failing, self.unsure, self.skipped


BARE = Sides(graded=False)


Topic = tuple[tuple[str, Sides], ...]
"""The questions, by id, that share one hidden truth: two readers of a sentence, say."""


class Meaning(msgspec.Struct, frozen=True):
    """What one check's questions mean. A failing case fails on at least one topic."""

    rubric: str
    topics: tuple[Topic, ...]


class GivenLabels(msgspec.Struct, frozen=True):
    """The user's labels for one check: for the case, for each topic, or as the true option."""

    label: Expected | None = None
    topics: tuple[Expected | None, ...] = ()
    option: str | None = None


class Pin(msgspec.Struct, frozen=True):
    """What the user has fixed of a question: its whole answer, or only its true option."""

    answer: Answer | None = None
    truth: str | None = None


class Query(msgspec.Struct, gc=False):
    """One request to a judge. Only `model`, the encoded `state` and the questions are ever sent."""

    model: str
    state: bytes
    questionnaire: Questionnaire
    repeat: int = 0
    meanings: tuple[Meaning, ...] = ()
    # By rubric id.
    given: Mapping[str, GivenLabels] | None = None
    # By question id.
    pins: Mapping[str, Pin] | None = None
