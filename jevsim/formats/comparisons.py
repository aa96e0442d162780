"""Comparisons: what changed from run A to run B."""

from jevsim.formats.benchmarks import Estimates, RunInfo, Section, Verdict

SCHEMA_VERSION = 1


class Flip(Section):
    """`before` and `after` are statuses, or a bare question's picks."""

    case_id: str
    repeat: int
    rubric_id: str
    before: str
    after: str
    expected: str | None
    drift: float | None


class Paired(Section, omit_defaults=True):
    """Over the labelled checks of both runs. To abstain on a pass or a fail is not to be right."""

    fixed: int
    broken: int
    # The same for whole cases, which are the independent units of the test.
    cases_better: int
    cases_worse: int
    p_value: float
    # accuracyA, accuracyB and difference.
    estimates: Estimates
    # Whether those and the test weigh each label by the checks that it stands for.
    weighted: bool = False


class Comparison(Section, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    a: RunInfo
    b: RunInfo
    simulated: bool
    # Why the runs can't be compared, and other ways in which they differ.
    problems: list[str]
    notes: list[str]
    # The checks that both runs hold, for the same content and without an error.
    compared: int
    new_failures: int
    # flipRate, meanDrift (of the absolute change) and meanShift (towards failing).
    estimates: Estimates
    max_drift: float | None
    # Status in A -> status in B -> count.
    matrix: dict[str, dict[str, int]]
    flips: list[Flip]
    paired: Paired | None
    verdict: Verdict | None = None
