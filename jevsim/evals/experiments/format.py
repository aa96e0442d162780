"""The results of experiments. All are simulated, and each rate is over trials."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import UNSET, UnsetType

from jevsim.core.documents import parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.text import clip
from jevsim.evals.figures.format import Estimate, Section
from jevsim.evals.rubrics.checks import Scores, Status

SCHEMA_VERSION = 1


class JudgeInfo(Section):
    """A profile as it was used. Where `fitted`, its table gave the answers."""

    profile: str | None
    source: str | None
    fitted: bool
    # Those that the profile or a flag set, by their names in a profile file.
    traits: dict[str, float]


class _Result(Section, kw_only=True, tag_field="experiment"):
    schema_version: int = SCHEMA_VERSION
    simulated: bool = True
    seed: int
    trials: int
    judge: JudgeInfo
    notes: list[str]


class TruePoint(Section):
    """What a threshold does on endless cases."""

    threshold: float
    decided_share: float
    accuracy: float | None
    # Of all the failures, the share that it catches. Earlier files lack it.
    recall: float | UnsetType = UNSET


class SizePoint(Section):
    """What samples of one size achieved over the trials."""

    size: int
    # The mean width of the 95% interval at the threshold 0.5, over the trials that have one.
    accuracy_width: float | None
    recall_width: float | None
    certified: Estimate
    # What the certified thresholds truly decide, on average.
    decided_share: float | None


class LabelsNeeded(_Result, kw_only=True, tag="labels-needed"):
    """The result of `labels_needed`."""

    target_accuracy: float
    base_rate: float
    truth: list[TruePoint]
    points: list[SizePoint]
    # The least of the sizes that certified a threshold in 80% of trials.
    labels_needed: int | None


class Transfer(Section):
    """How the thresholds of one way of picking fared."""

    method: Literal["suggested", "certified"]
    # Of all trials: a threshold is picked, and one is picked that truly misses the target.
    picked: Estimate
    misses: Estimate
    # Of the trials that picked one: the target is met on endless cases, and on one fresh sample.
    holds: Estimate
    holds_on_fresh: Estimate
    # Means over the trials that picked one.
    tuning_accuracy: float | None
    true_accuracy: float | None
    decided_share: float | None
    # How many trials picked each of the thresholds in `truth`.
    picks: list[int]


class ThresholdTransfer(_Result, kw_only=True, tag="threshold-transfer"):
    """The result of `threshold_transfer`."""

    target_accuracy: float
    base_rate: float
    tuning_size: int
    fresh_size: int
    truth: list[TruePoint]
    suggested: Transfer
    certified: Transfer


class PowerPoint(Section):
    """How often samples of one size detected the difference."""

    size: int
    detected: Estimate


class Power(_Result, kw_only=True, tag="power"):
    """The result of `detection_power`."""

    base_rate: float
    # None where the second judge is the first with its accuracy moved.
    against: JudgeInfo | None
    accuracy: float
    other_accuracy: float
    overlap: float
    points: list[PowerPoint]
    # The least of the sizes that detected the difference in 80% of trials.
    labels_needed: int | None


class RegressionPoint(Section):
    """What so many inputs and labels achieved over the trials."""

    inputs: int
    # Of both versions together. Fewer are used where fewer outputs changed.
    labels: int
    # How often the interval showed that B is worse.
    caught: Estimate
    # The mean width of the 95% interval.
    width: float


class RegressionPower(_Result, kw_only=True, tag="regression"):
    """The result of `regression_power`."""

    base_rate: float
    regression: float
    unchanged: float
    points: list[RegressionPoint]
    # Of the points that caught it in 80% of trials, the one with the fewest labels.
    needed: RegressionPoint | None


class EdgeCheck(Section):
    """A check that flipped in some trial, and how often it did."""

    case_id: str
    repeat: int
    rubric_id: str
    status: Status
    scores: Scores | None
    flips: Estimate
    # The status that it most often flips to.
    flips_to: Status


class RerunGate(Section):
    """The settings of `ci` that the run breaches, and how often a rerun's outcome would differ."""

    breaches: list[str]
    flips: Estimate


class Flakiness(_Result, kw_only=True, tag="flakiness"):
    """The result of `flakiness`."""

    run_id: str | None
    run_simulated: bool
    # By rubric id.
    jitter: dict[str, float]
    check_count: int
    # Checks that rest on answers but could not be decided again, and so never flip here.
    held_fixed: int
    any_flip: Estimate
    mean_flips: float
    # The number of trials with 0, 1, 2 and so on flipped checks.
    flip_counts: list[int]
    gate: RerunGate
    # Every check that flipped in some trial, the likeliest first.
    edge: list[EdgeCheck]


Experiment = LabelsNeeded | ThresholdTransfer | Power | RegressionPower | Flakiness


def read_experiment(path: Path) -> Experiment:
    """Read a file that `jevsim experiment --out` wrote."""
    value = parse_json(read_document(path), path)
    if not isinstance(value, dict) or "experiment" not in value:
        raise InputError("this is no experiment. Make one with `jevsim experiment`.", path)
    if (version := value.get("schemaVersion")) != SCHEMA_VERSION:
        raise InputError(
            f"the experiment has schemaVersion {clip(str(version))}, and this jevsim reads "
            f"{SCHEMA_VERSION}. Upgrade jevsim.",
            path,
        )
    try:
        result: Experiment = msgspec.convert(value, Experiment)
    except msgspec.ValidationError as error:
        raise InputError(f"{error}. Run the experiment again.", path) from None
    return result
