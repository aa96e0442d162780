"""Comparisons: what changed from run A to run B, and to any further runs."""

from pathlib import Path
from string import ascii_uppercase
from typing import Any

from msgspec import UNSET, UnsetType

from jevsim.evals.benchmark.format import RunInfo, read_versioned
from jevsim.evals.figures.format import Estimates, Section, Verdict
from jevsim.evals.run.format import Latency

SCHEMA_VERSION = 2

# What the runs are called, in their order.
LETTERS = ascii_uppercase

# The fields of version 1 that lead to an `accuracy`. Elsewhere it may be a rubric's id.
_HOLDING_ACCURACY = {"overall", "rubrics", "runs", "others", "estimates"}
_HOLDING_ACCURACY |= {"firstAlone", "secondAlone", "curve"}


class Flip(Section):
    """A check that came out differently. `before` and `after` are statuses, or else picks."""

    case_id: str
    repeat: int
    rubric_id: str
    before: str
    after: str
    expected: str | None
    drift: float | None


class Paired(Section, omit_defaults=True):
    """Two runs against the labels. To abstain on a pass or a fail is not to be right."""

    fixed: int
    broken: int
    # The same for whole cases, which are the independent units of the test.
    cases_better: int
    cases_worse: int
    p_value: float
    estimates: Estimates
    # Whether the estimates and the test weigh each label by the checks that it stands for.
    weighted: bool = False


class ComparedRun(Section):
    """One of the runs, as a whole. What was not measured is null."""

    # Its file's name, if it has one.
    name: str | None
    run: RunInfo
    estimated_usd: float | None
    latency_ms: Latency | None


class RunFigures(Section, kw_only=True):
    """One run's figures on some checks. Cost and time are each case's, split by its questions."""

    estimates: Estimates
    # Of the test of accuracy against run A.
    p_value: float | None = None
    # By the key of each difference from A, its p-value, allowing for the other runs compared.
    adjusted_p_values: dict[str, float] | UnsetType = UNSET
    # Whether the more accurate of this run and A leads only by passing more checks.
    owed_to_passing: bool | UnsetType = UNSET
    usd_per_thousand: float | None
    mean_ms: float | None


class RubricFigures(Section):
    """The runs in their order, on one rubric or, where `rubric_id` is null, on all."""

    rubric_id: str | None
    compared: int
    runs: list[RunFigures]


class Comparison(Section, kw_only=True, omit_defaults=True):
    """The whole file that `jevsim compare` writes."""

    schema_version: int
    a: RunInfo
    b: RunInfo
    simulated: bool
    # Why the runs can't be compared, and other ways in which they differ.
    problems: list[str]
    notes: list[str]
    # The checks that both runs hold, for the same content and without an error.
    compared: int
    new_failures: int
    estimates: Estimates
    max_drift: float | None
    # Status in A -> status in B -> count.
    matrix: dict[str, dict[str, int]]
    flips: list[Flip]
    paired: Paired | None
    # Whether the labels may have been picked by verdict or by class. The figures take the latter.
    fits_both_readings: bool = False
    verdict: Verdict | None = None
    runs: list[ComparedRun] = []
    overall: RubricFigures | None = None
    rubrics: list[RubricFigures] = []
    # What changed from A to the third run, and so on, each of which is `b` there.
    others: list["Comparison"] = []


def read_comparison(path: Path) -> Comparison:
    return read_versioned(path, Comparison, "compare", "flips", SCHEMA_VERSION, {1: from_version_1})


def from_version_1(value: Any) -> None:
    """Migrate a comparison or a cascade of version 1, in place.

    It stored `accuracyOnAll` under the key `accuracy`, which a benchmark has for another figure.
    """
    if isinstance(value, list):
        for item in value:
            from_version_1(item)
    elif isinstance(value, dict):
        if "accuracy" in value:
            value["accuracyOnAll"] = value.pop("accuracy")
        if "schemaVersion" in value:
            value["schemaVersion"] = 2
        for key in _HOLDING_ACCURACY & value.keys():
            from_version_1(value[key])
