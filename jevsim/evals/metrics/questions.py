"""A metric's questions, and the value from 0 to 1 that each makes of Jev's answer.

Each class has the same four methods. `to_wire` gives the question as Jev is asked it, `value`
scores an answer, `is_best` says whether an answer passes in strict mode, and `named` gives an
answer's probabilities under the names that the user wrote.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.tolerance import reaches
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.limits import MAX_LEVELS, MAX_OPTIONS
from jevsim.core.wire.questions import Question

# A Choice drops out once its options without credit hold this much.
_DROP_OUT_MASS = 0.5


@dataclass(frozen=True)
class Noul:
    """A statement. Its value is the probability that it is true.

    `true` and `false` may describe to Jev what counts as either.
    """

    statement: str
    weight: float = field(default=1.0, kw_only=True)
    true: Any = field(default=None, kw_only=True)
    false: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        _check_basics(self, self.statement, "statement")

    def to_wire(self) -> Question:
        criteria = None
        if self.true is not None or self.false is not None:
            criteria = {"true": self.true, "false": self.false}
        return Question("noul", self.statement, criteria)

    def value(self, answer: Answer) -> float:
        return answer.probabilities["true"]

    def is_best(self, answer: Answer) -> bool:
        return answer.probabilities["true"] >= 0.5

    def named(self, answer: Answer) -> dict[str, float]:
        return {"true": answer.probabilities["true"], "false": answer.probabilities["false"]}


@dataclass(frozen=True)
class Score:
    """A question with ordered levels, worst first. Its value is the expected level, as 0 to 1."""

    question: str
    levels: Sequence[str] = ()
    weight: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        _check_basics(self, self.question, "question")
        if not isinstance(self.levels, list | tuple):
            raise _problem(self, "needs a list for `levels`, worst first")
        if not 2 <= len(self.levels) <= MAX_LEVELS:
            raise _problem(self, f"needs 2 to {MAX_LEVELS} levels, and has {len(self.levels)}")
        if not all(map(_is_text, self.levels)):
            raise _problem(self, "has a level that is blank or not text. Describe each level")
        if len(set(self.levels)) < len(self.levels):
            raise _problem(self, "has the same level twice. Make each one different")

    def to_wire(self) -> Question:
        return Question("score", self.question, list(self.levels))

    def value(self, answer: Answer) -> float:
        # Jev works out `score` before it rounds the probabilities, so it is the finer figure.
        assert answer.score is not None
        return min(answer.score / (len(self.levels) - 1), 1.0)

    def is_best(self, answer: Answer) -> bool:
        return answer.choice == str(len(self.levels) - 1)

    def named(self, answer: Answer) -> dict[str, float]:
        return dict(zip(self.levels, answer.probabilities.values(), strict=False))


@dataclass(frozen=True)
class Choice:
    """A question whose options each earn a credit from 0 to 1. Its value is the expected credit.

    An option with the credit None means that the question does not apply.
    """

    question: str
    options: Mapping[str, float | None] = field(default_factory=dict)
    weight: float = field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        _check_basics(self, self.question, "question")
        if not isinstance(self.options, Mapping):
            raise _problem(self, 'needs `options` with credits, as in {"yes": 1, "no": 0}')
        if not 2 <= len(self.options) <= MAX_OPTIONS:
            raise _problem(self, f"needs 2 to {MAX_OPTIONS} options, and has {len(self.options)}")
        for name, credit in self.options.items():
            if not _is_text(name):
                raise _problem(self, "has an option whose name is blank or not text")
            if credit is not None and not (isinstance(credit, Real) and 0 <= credit <= 1):
                raise _problem(
                    self,
                    f"gives {clip(name)!r} the credit {credit!r}. A credit is from 0 to 1, or "
                    "None where the question does not apply",
                )
        if not self.credits:
            raise _problem(self, "has None for every credit, so it can never apply. Credit one")

    @cached_property
    def credits(self) -> dict[str, float]:
        return {name: float(credit) for name, credit in self.options.items() if credit is not None}

    def to_wire(self) -> Question:
        return Question("choice", self.question, dict.fromkeys(self.options))

    def value(self, answer: Answer) -> float | None:
        """Return the expected credit, or None if the question does not apply."""
        credits = self.credits
        earned = credited = uncredited = 0.0
        for name, probability in answer.probabilities.items():
            if name in credits:
                earned += probability * credits[name]
                credited += probability
            else:
                uncredited += probability
        if not credited or reaches(uncredited, _DROP_OUT_MASS):
            return None
        return earned / credited

    def is_best(self, answer: Answer) -> bool:
        likeliest = max(self.credits, key=answer.probabilities.__getitem__)
        return self.credits[likeliest] == 1

    def named(self, answer: Answer) -> dict[str, float]:
        return dict(answer.probabilities)


MetricQuestion = Noul | Score | Choice


def adopt_question(question: Any) -> MetricQuestion:
    """Return our question for one of ours, or for any object with its fields and a `type`."""
    if isinstance(question, Noul | Score | Choice):
        return question
    match getattr(question, "type", None):
        case "noul" if hasattr(question, "statement"):
            return Noul(
                question.statement, weight=question.weight, true=question.true, false=question.false
            )
        case "score" if hasattr(question, "levels"):
            return Score(question.question, question.levels, weight=question.weight)
        case "choice" if hasattr(question, "options"):
            return Choice(question.question, question.options, weight=question.weight)
    raise InputError(f"a question must be a Noul, Score or Choice, not {clip(repr(question))}.")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _check_basics(question: MetricQuestion, text: object, name: str) -> None:
    if not _is_text(text):
        raise InputError(f"a {type(question).__name__} needs some text as its `{name}`.")
    if not (isinstance(question.weight, Real) and 0 < question.weight < math.inf):
        raise _problem(question, f"has the weight {question.weight!r}. Use a number above 0")


def _problem(question: MetricQuestion, problem: str) -> InputError:
    text = question.statement if isinstance(question, Noul) else question.question
    return InputError(f"the {type(question).__name__} {clip(text, 50)!r} {problem}.")
