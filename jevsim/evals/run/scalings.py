"""Recalibration: for each rubric, a map from a judge's probabilities to ones that hold."""

import math
from typing import Annotated

import msgspec

from jevsim.core.documents import StrictStruct
from jevsim.core.wire.answers import make_answer
from jevsim.evals.rubrics.checks import Check, Scores, Thresholds

# Added to each probability, so that a judge that says 0 or 1 has finite log-odds.
FLOOR = 1e-4
MOST_SLOPE = 100.0


class Scaling(StrictStruct):
    """Platt scaling: the log-odds of failing become `slope` times what they were, plus `shift`.

    The method is from Platt (1999). A question with no pass rule has each log-probability
    multiplied by `slope`.
    """

    slope: Annotated[float, msgspec.Meta(ge=0, le=MOST_SLOPE)]
    shift: Annotated[float, msgspec.Meta(ge=-1000, le=1000)] = 0.0

    def apply(self, check: Check, default: Thresholds | None = None) -> None:
        """Recalibrate a check. Its fields are replaced and never changed, as answers are shared."""
        thresholds = check.thresholds or default or Thresholds()
        if check.scores and follows_scores(check, thresholds):
            before = check.scores
            failing = 0.5 + math.tanh((self.slope * log_odds(before) + self.shift) / 2) / 2
            # What the judge put on neither side stays there.
            sided = before.acceptable + before.unacceptable
            check.scores = Scores(round(sided * (1 - failing), 6), round(sided * failing, 6))
            check.status = thresholds.status(check.scores)
            check.reason = (
                f"Recalibrated to a chance of {check.scores.unacceptable:.2f} that it fails, from "
                f"{before.unacceptable:.2f}. Before that: {check.reason or 'no reason was given.'}"
            )
        elif is_ungraded(check):
            [(key, answer)] = (check.answers or {}).items()
            shares = answer.probabilities
            top = max(shares.values()) + FLOOR
            weights = [((share + FLOOR) / top) ** self.slope for share in shares.values()]
            scaled = [round(weight / sum(weights), 6) for weight in weights]
            check.answers = {key: make_answer(answer.type or "choice", tuple(shares), scaled)}


def log_odds(scores: Scores) -> float:
    """The log-odds that a check fails."""
    return math.log((max(scores.unacceptable, 0) + FLOOR) / (max(scores.acceptable, 0) + FLOOR))


def follows_scores(check: Check, thresholds: Thresholds) -> bool:
    """Whether a check's status comes from its scores.

    It does not where a rule overruled the judge, as a tool's result can.
    """
    return check.scores is not None and thresholds.status(check.scores) == check.status


def is_ungraded(check: Check) -> bool:
    """Whether a check is one question's answer, with no rule for passing."""
    answers = list((check.answers or {}).values())
    is_bare = check.status == "skipped" and check.scores is None and check.score is None
    return is_bare and len(answers) == 1 and bool(answers[0].probabilities)
