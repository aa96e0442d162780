"""The file that `jevsim compare` writes for two versions of an application."""

from pathlib import Path
from typing import Literal

from jevsim.evals.benchmark.format import RunInfo, Slice, read_versioned
from jevsim.evals.figures.format import Estimate, Estimates, Section, Verdict

SCHEMA_VERSION = 1


class Judged(Section):
    """How the judge's verdicts changed, with the p-value of McNemar's exact two-sided test."""

    mended: int
    broken: int
    p: float


class JudgedOutput(Section):
    """What one version said in one case."""

    status: str
    expected: str | None
    # Shortened if it is long, and null if the dataset was not found.
    text: str | None


class BrokenCase(Section):
    """A case that fails in B and not in A, by the judge or by its labels."""

    case_id: str
    input: str | None
    a: JudgedOutput
    b: JudgedOutput


class Forecast(Section):
    """About what it would take to settle the question, if the estimate holds."""

    # Half of the width that the interval would then have.
    margin: float
    more_labels: int
    more_inputs: int


class RubricVersions(Section, kw_only=True):
    """Both versions under one rubric."""

    # What `difference` is: the true one, or the judge's own. "none" where no verdict is given.
    basis: Literal["labels", "judge", "none"]
    # B's failure rate minus A's. In `estimates` it has the key of its basis.
    difference: Estimate
    judged: Judged
    required: bool
    pair_count: int
    changed_count: int
    # How many of the changed outputs of A, and of B, have a label that counts.
    label_counts: tuple[int, int]
    # How many of them the judge fails in A, and in B.
    failed_counts: tuple[int, int]
    estimates: Estimates
    slices: list[Slice]
    # Set where labels leave the question open.
    needed: Forecast | None = None
    # The ids of the cases that the judge's verdicts count, and the first broken cases in full.
    mended_ids: list[str]
    broken_ids: list[str]
    broken_cases: list[BrokenCase]


class VersionComparison(Section, kw_only=True):
    """The whole file."""

    schema_version: int = SCHEMA_VERSION
    a: RunInfo
    b: RunInfo
    # The runs' file names, where they have any.
    names: tuple[str | None, str | None]
    simulated: bool
    # Why the versions can't be compared in full, and what else a reader should know.
    problems: list[str]
    notes: list[str]
    max_regression: float | None
    versions: dict[str, RubricVersions]
    verdict: Verdict | None = None


def read_versions(path: Path) -> VersionComparison:
    return read_versioned(path, VersionComparison, "compare", "versions", SCHEMA_VERSION)
