"""A check, which is one rubric's verdict on one case, as a run stores it."""

from typing import Any, Literal

import msgspec

from jevsim.core.tolerance import reaches
from jevsim.core.wire.answers import Answer

Status = Literal["pass", "fail", "review", "skipped", "error"]
STATUSES: tuple[Status, ...] = ("pass", "fail", "review", "skipped", "error")
Severity = Literal["critical", "major", "minor"]
# A case's id and a rubric's.
CheckId = tuple[str, str]


class Scores(msgspec.Struct, gc=False):
    """The probability mass on the pass side and on the fail side."""

    acceptable: float
    unacceptable: float


class Thresholds(msgspec.Struct, frozen=True, gc=False):
    """The mass that each side needs to decide a check. If neither has it, it goes to review."""

    pass_: float = msgspec.field(default=0.75, name="pass")
    fail: float = 0.5

    def status(self, scores: Scores) -> Status:
        if reaches(scores.unacceptable, self.fail):
            return "fail"
        return "pass" if reaches(scores.acceptable, self.pass_) else "review"


class Part(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """A sentence or a value of the response. Offsets count characters."""

    id: str
    text: str = ""
    start: int | None = None
    end: int | None = None
    status: Status
    question_key: str | None = None
    scores: Scores | None = None
    truth: Status | None = None


class Check(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """One rubric's verdict on one case."""

    case_id: str | None = None
    rubric_id: str
    status: Status
    outcome: str | None = None
    reason: str | None = None
    # The model that answered, where several had a part in the case.
    model: str | None = None
    # Whether a cascade's first judge was unsure, so that this is the second's verdict.
    escalated: bool = False
    # The LLM that was asked for the reason, if one wrote it.
    reason_model: str | None = None
    question_keys: list[str] | None = None
    answers: dict[str, Answer] | None = None
    scores: Scores | None = None
    thresholds: Thresholds | None = None
    parts: list[Part] | None = None
    # A metric's weighted score, which is no probability, and how it came about.
    score: float | None = None
    breakdown: list[dict[str, Any]] | None = None
    # What was left out of an over-long state.
    digest: Any = None
    # The status, and a `question` rubric's option, that the simulator held to be true. They let
    # a benchmark notice labels that the simulator never saw.
    truth: Status | None = None
    true_answer: str | None = None
    # Fields of an imported check that we don't read.
    extra: dict[str, Any] | None = None


def confidence_of(check: Check) -> float | None:
    """The probability of the likelier side or pick; among several answers, of the least sure."""
    if check.scores:
        return max(check.scores.acceptable, check.scores.unacceptable)
    confidences = []
    for answer in (check.answers or {}).values():
        if answer.probabilities:
            confidences.append(max(answer.probabilities.values()))
        elif answer.noul is not None:
            confidences.append(max(answer.noul, 1 - answer.noul))
        elif answer.p is not None:
            confidences.append(answer.p)
    return min(confidences, default=None)
