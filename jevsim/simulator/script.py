"""What a caller tells the simulator beside a request, and never in it."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from jevsim.formats.labels import Expected
from jevsim.protocol.answers import Answer
from jevsim.protocol.questions import Questionnaire

SIDES: tuple[Expected, ...] = ("pass", "fail", "review", "skipped")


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
        """The options of each of `SIDES`."""
        return self.passing, self.failing, self.unsure, self.skipped


BARE = Sides(graded=False)


class Shape(NamedTuple):
    """What questions must share to be answered together."""

    type: str
    options: tuple[str, ...]
    sides: Sides
    rubric: str | None
    # Whether the check has several topics, such as sentences.
    split: bool = False


Topic = tuple[tuple[str, Sides], ...]
"""The questions, by id, that share one hidden truth: two readers of a sentence, say."""


class Script(msgspec.Struct, frozen=True):
    """What one check's questions mean. A failing case fails on at least one topic."""

    rubric: str
    topics: tuple[Topic, ...]


class Given(msgspec.Struct, frozen=True):
    """The user's labels for one check: for the case, for each topic, or as the true option."""

    label: Expected | None = None
    topics: tuple[Expected | None, ...] = ()
    option: str | None = None


class BaseRates(msgspec.Struct, omit_defaults=True):
    """The shares in a file of labels for one rubric, by label and by true option."""

    cases: dict[str, float] = {}
    sentences: dict[str, float] = {}
    answers: dict[str, float] = {}


class Pin(msgspec.Struct, frozen=True):
    """Fixes a question's answer, or only its true option."""

    answer: Answer | None = None
    truth: str | None = None


class Ask(msgspec.Struct, gc=False):
    """One Jev request. Only `model`, the encoded `state` and the questions are ever sent."""

    model: str
    state: bytes
    questionnaire: Questionnaire
    repeat: int = 0
    scripts: tuple[Script, ...] = ()
    # By rubric id.
    given: Mapping[str, Given] | None = None
    # By question id.
    pins: Mapping[str, Pin] | None = None


class Simulated(msgspec.Struct, gc=False):
    """The answers to an `Ask` and the truth behind them.

    A true option is None where the label has no option, as `review` has none in a noul.
    """

    answers: dict[str, Answer]
    options: dict[str, str | None]
    # By rubric id, the true side of each topic; none for a question that isn't graded.
    topics: dict[str, list[Expected | None]]
