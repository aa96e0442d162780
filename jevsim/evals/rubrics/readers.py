"""Deciding between a pass side and a fail side from the answers of one reader or two.

A topic is one thing to decide, such as a response or a sentence. A reader is one wording of its
question. Two readers catch the answers that depend on the wording.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from jevsim.core.documents import StrictStruct
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Meaning, Sides, Topic
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Check, Scores, Status, Thresholds
from jevsim.evals.rubrics.kind import Kind, Plan

SECOND_READER = ".r2"


class ReaderParams(StrictStruct):
    """The `params` of the kinds that can put their question to a second reader."""

    readers: Literal[1, 2] = 1


class Reading(NamedTuple):
    """The verdict on one topic. `outcome` is the likeliest option."""

    status: Status
    outcome: str
    scores: Scores
    reason: str


def plan_topics(rubric: str, topics: Mapping[str, Sequence[Question]], sides: Sides) -> Plan:
    """Make a plan from each topic's question key and its one or two wordings."""
    questions: dict[str, Question] = {}
    meaning = []
    for key, wordings in topics.items():
        keyed = dict(zip((key, key + SECOND_READER), wordings, strict=False))
        questions |= keyed
        meaning.append(tuple((name, sides) for name in keyed))
    return Plan(Questionnaire(questions), Meaning(rubric, tuple(meaning)))


def read(topic: Topic, answers: Mapping[str, Answer], thresholds: Thresholds) -> Reading:
    """Decide one topic by its readers' mean, or send it to review if they lean apart."""
    first_key, sides = topic[0]
    first = answers[first_key]
    outcome = first.choice or ""
    probabilities = first.probabilities
    agreed = True
    if len(topic) > 1:
        second = answers[topic[1][0]].probabilities
        agreed = _leaning(probabilities, sides) == _leaning(second, sides)
        probabilities = {name: (p + second[name]) / 2 for name, p in probabilities.items()}
        outcome = max(probabilities, key=probabilities.__getitem__)
    scores = Scores(_mass(probabilities, sides.passing), _mass(probabilities, sides.failing))
    if not agreed:
        return Reading("review", outcome, scores, "The two readers disagree.")
    status = thresholds.status(scores)
    return Reading(status, outcome, scores, _reason(status, scores, thresholds))


def decide_topic(kind: Kind, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
    """Return the check of a plan that has a single topic."""
    reading = read(plan.meaning.topics[0], answers, kind.thresholds)
    check = kind.answered(case, plan, answers, reading.status, reading.reason)
    check.outcome = reading.outcome
    check.scores = reading.scores
    return check


def _mass(probabilities: Mapping[str, float], options: tuple[str, ...]) -> float:
    if len(options) == 1:
        return round(probabilities[options[0]], 10)
    # Rounded probabilities can sum to a little over 1.
    return min(round(sum([probabilities[option] for option in options], 0.0), 10), 1.0)


def _leaning(probabilities: Mapping[str, float], sides: Sides) -> int:
    """Return the index of the side with the most mass."""
    # The fail side is first, so that a tie leans to it as it does in a verdict.
    masses = [_mass(probabilities, side) for side in (sides.failing, sides.passing, sides.unsure)]
    return masses.index(max(masses))


def _reason(status: Status, scores: Scores, thresholds: Thresholds) -> str:
    if status == "fail":
        return f"The fail side has {scores.unacceptable:g}, which reaches {thresholds.fail:g}."
    if status == "pass":
        return f"The pass side has {scores.acceptable:g}, which reaches {thresholds.pass_:g}."
    return (
        f"The pass side has {scores.acceptable:g}, short of {thresholds.pass_:g}, and the fail "
        f"side {scores.unacceptable:g}, short of {thresholds.fail:g}."
    )
