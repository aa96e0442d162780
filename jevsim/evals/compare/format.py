"""Comparisons: what changed from run A to run B, and to any further runs."""

from string import ascii_uppercase

from jevsim.evals.benchmark.format import Estimates, RunInfo, Section, Verdict
from jevsim.evals.run.format import Latency

# What the runs are called, in their order.
LETTERS = ascii_uppercase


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


class Entrant(Section):
    """One of the runs, as a whole. What was not measured is null."""

    # Its file's name, if it has one.
    name: str | None
    run: RunInfo
    estimated_usd: float | None
    latency_ms: Latency | None


class Standing(Section, kw_only=True):
    """One run's figures on some checks. Cost and time are each case's, split by its questions."""

    # With labels: accuracy, undecided, expectedCalibrationError and auroc. Beside run A:
    # agreement, and with labels difference, accuracyIfAgreed and errorCorrelation.
    estimates: Estimates
    p_value: float | None = None
    usd_per_thousand: float | None
    mean_ms: float | None


class Standings(Section):
    """The runs in their order, on one rubric or, where `rubric_id` is null, on all."""

    rubric_id: str | None
    compared: int
    runs: list[Standing]


class Comparison(Section, kw_only=True, omit_defaults=True):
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
    # flipRate, meanDrift (of the absolute change) and meanShift (towards failing).
    estimates: Estimates
    max_drift: float | None
    # Status in A -> status in B -> count.
    matrix: dict[str, dict[str, int]]
    flips: list[Flip]
    paired: Paired | None
    verdict: Verdict | None = None
    runs: list[Entrant] = []
    overall: Standings | None = None
    rubrics: list[Standings] = []
    # What changed from A to the third run, and so on, each of which is `b` there.
    others: list["Comparison"] = []
