"""How a benchmark stores what it measured of a metric's score."""

import msgspec

from jevsim.evals.figures.format import Estimate, Estimates, Section


class ScorePoint(Section):
    """What one threshold would decide. A score below it fails, unless low is good."""

    threshold: float
    estimates: Estimates


class ScoreThreshold(Section, kw_only=True):
    """A threshold with its figures on this run, wherever it was picked, or why there is none."""

    threshold: float | None = None
    reason: str | None = None
    estimates: Estimates = {}
    # The figures on the run that it was picked on, if that was another.
    tuning_estimates: Estimates | None = None
    # If it is certified: its true accuracy is at least this, with 95% confidence.
    lower_bound: float | None = None


class QuestionFigures(Section):
    """One of a metric's questions, taken alone."""

    question: str
    weight: float
    estimates: Estimates


class WeightAdvice(Section, kw_only=True):
    """A weight for each question, or why the present ones should stay."""

    suggested: list[float] | None = None
    reason: str | None = None
    # Both are of the run that the weights were fitted on.
    current_auroc: float | None = None
    cross_validated_auroc: float | None = None
    # What the suggested weights reach on this run, if they were fitted on another.
    held_out_auroc: Estimate | None = None


class MetricFigures(Section, kw_only=True):
    """One metric's scores against labels of pass and fail, all repeats pooled."""

    sample: int
    # How many of those are labelled fail.
    failures: int
    # The labelled checks that have no score, such as those of a case that lacks a field.
    unscored: int
    # The labelled checks that have a score and no verdict, as the metric has no threshold.
    without_verdict: int
    estimates: Estimates
    points: list[ScorePoint]
    target_accuracy: float | None
    suggestion: ScoreThreshold
    certified: ScoreThreshold | None
    questions: list[QuestionFigures]
    weights: WeightAdvice | None
    # Set where it is a score above the threshold that fails.
    low_is_good: bool | msgspec.UnsetType = msgspec.UNSET
