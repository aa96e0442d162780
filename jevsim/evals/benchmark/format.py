"""Benchmarks: a run measured against labels. The field names are jeval's, plus our own.

A rate is a plain number, or null where its denominator is zero. The `estimates` beside it hold,
under the same name, its counts, its 95% interval, or the reason why it is null.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document
from jevsim.core.text import clip
from jevsim.evals.benchmark.metrics_format import MetricFigures
from jevsim.evals.figures.format import Estimate, Estimates, Section, Verdict
from jevsim.evals.judges.usage import TotalUsage
from jevsim.evals.rubrics.checks import Part
from jevsim.evals.run.format import Latency

SCHEMA_VERSION = 1
# The edition of the statistical methods. A published folder is checked by the one that made it.
# The first knew no groups of cases, and picked thresholds without regard to always passing.
METHOD = 2


S = TypeVar("S", bound=Section)


class Confusion(Section):
    """The decided checks by label and verdict. Fail is positive."""

    true_positive: int
    false_positive: int
    false_negative: int
    true_negative: int


class FailureDetection(Section):
    """How well the judge finds failures, on checks labelled pass or fail that it decided."""

    decided: int
    confusion: Confusion
    precision: float | None
    recall: float | None
    f1: float | None
    accuracy: float | None
    estimates: Estimates


class Abstention(Section):
    """How often the judge gave no verdict on the checks that are labelled pass or fail."""

    review: int
    skipped: int
    error: int
    review_on_labelled_fail: int
    review_on_labelled_pass: int
    review_rate_on_binary: float | None
    estimates: Estimates


class Undecidable(Section):
    """How the judge treats checks labelled review or skipped. To agree is to say either."""

    agree: int
    predicted_decided: int
    error: int
    agreement_rate: float | None
    estimates: Estimates


class Point(Section):
    """What one threshold would decide."""

    threshold: float
    decided: int
    decided_share: float | None
    accuracy: float | None
    fail_precision: float | None
    # Over all the labelled failures on the curve, the undecided too.
    fail_recall: float | None
    estimates: Estimates


class Suggestion(Section, kw_only=True):
    """A threshold, and its share and accuracy on this run, wherever it was picked."""

    target_accuracy: float
    threshold: float | None = None
    decided_share: float | None = None
    accuracy: float | None = None
    reason: str | None = None
    estimates: Estimates = {}
    # The accuracy on the run that it was picked on, if that was another.
    tuning_accuracy: Estimate | None = None


class Certificate(Suggestion, kw_only=True):
    """A threshold whose true accuracy is at least `lower_bound`, with 95% confidence."""

    lower_bound: float | None = None
    # With no threshold: roughly how many labels in all would give one.
    labels_needed: int | None = None


class Automation(Section):
    """The figures at each threshold, and the thresholds that were picked from them."""

    sample: int
    points: list[Point]
    suggestion: Suggestion | None = None
    certified: Certificate | None = None
    # Why setting a threshold in the config might not give the curve's decisions.
    caveats: list[str] = []


class Bin(Section):
    """The checks whose fail probability lies in one range."""

    range: tuple[float, float]
    count: int
    mean_predicted: float | None
    observed_fail_rate: float | None
    estimates: Estimates


class Calibration(Section, kw_only=True):
    """How well the fail probabilities match the rate at which checks truly fail."""

    computed: bool
    reason: str | None = None
    sample: int
    expected_calibration_error: float | None = None
    # What a perfectly calibrated judge would show on this sample, on average.
    ece_if_calibrated: float | None = None
    # jeval bins the probability of `contradicted` alone. Null where that changes nothing.
    jeval_ece: float | None = None
    brier: float | None = None
    bins: list[Bin] = []
    # Rubric id -> why its checks carry no probability.
    excluded: dict[str, str] = {}
    estimates: Estimates = {}


class Slice(Section):
    """The figures of the checks that have one value of a field."""

    field: str
    value: str
    sample_count: int
    estimates: Estimates


class Disagreement(Section):
    """A check on which the judge contradicts the label."""

    case_id: str
    repeat: int
    rubric_id: str
    expected: str
    predicted: str
    # The probability that the judge gave to what it predicted.
    probability: float | None
    reason: str | None = None
    note: str | None = None
    # The sentences or values that the judge or the labels fail.
    parts: list[Part] = []


class CorrectedRate(Section):
    """The failure rate of a rubric's unlabelled checks, corrected for the judge's errors."""

    failure_rate: float | None
    judged_failure_rate: float | None
    sensitivity: float | None
    specificity: float | None
    estimates: Estimates


PickedBy = Literal["verdict", "class"]
# "all": every check is labelled. "either": by verdict or by class, and nobody has said which.
Basis = Literal["all", "inclusion", "random", "verdict", "class", "either"]


class Population(Section, kw_only=True):
    """The failure rate of all the checks that a rubric applies to, each counted once."""

    # How the labelled checks are taken to have been chosen.
    basis: Basis
    check_count: int
    label_count: int
    unsure_count: int
    # The rows of a queue that were left blank above later labels, if there are any.
    passed_over: int | msgspec.UnsetType = msgspec.UNSET
    failure_rate: float | None
    judged_failure_rate: float
    estimates: Estimates


class Readings(Section):
    """Precision, recall, f1, accuracy and failureRate, under two ways of picking the labels."""

    used: PickedBy
    class_ruled_out: bool
    by_verdict: Estimates
    by_class: Estimates


class Level(Section, kw_only=True, omit_defaults=True):
    """The figures for whole checks, or for their sentences. Each repeat counts as a check."""

    level: Literal["case", "sentence"]
    sample_count: int
    # The cases behind `sample_count`, which the intervals treat as the independent units.
    case_count: int
    # Set where some of those cases share a group. Then the groups are the independent units.
    group_count: int | None = None
    labels_without_prediction: int
    predictions_without_label: int
    # How many of those were skipped, as where a rubric does not apply. Older files lack it.
    skipped_without_label: int | msgspec.UnsetType = msgspec.UNSET
    binary_label_count: int
    undecidable_label_count: int
    label_sources: dict[str, int]
    execution_errors: int
    matrix: dict[str, dict[str, int]]
    failure_detection: FailureDetection
    abstention: Abstention
    undecidable: Undecidable
    automation: Automation
    calibration: Calibration
    auroc: float | None
    # The share of checks whose status differs between repeats 0 and 1.
    flip_rate: float | None
    estimates: Estimates
    corrected: dict[str, CorrectedRate]
    population: dict[str, Population] = {}
    # Whether rates weigh each label by the checks that it stands for. Counts never do.
    weighted: bool = False
    readings: dict[str, Readings] = {}
    # What the figures assume of the labels and the data contradict. No gate passes with one.
    obstacles: list[str] = []
    slices: list[Slice]
    disagreements: list[Disagreement]

    def all_estimates(self) -> Estimates:
        """Gather the level's estimates from its sections."""
        sections = (self.failure_detection, self.abstention, self.undecidable, self.calibration)
        return self.estimates | {
            key: estimate for section in sections for key, estimate in section.estimates.items()
        }


class ConfidenceBin(Section):
    """The answers whose pick has a probability in one range."""

    range: tuple[float, float]
    count: int
    mean_confidence: float | None
    accuracy: float | None
    estimates: Estimates


class Coverage(Section):
    """The answers whose pick has at least this probability."""

    confidence: float
    coverage: float | None
    accuracy: float | None
    estimates: Estimates


class ClassFigures(Section):
    """How well the judge finds one option of a choice. The counts are not weighted."""

    labelled: int
    picked: int
    precision: float | None
    recall: float | None
    estimates: Estimates


class Answers(Section, kw_only=True):
    """One question's answers against `answer` labels, all repeats pooled."""

    type: str | None
    sample: int
    case_count: int
    # Labelled checks that hold no single answer, such as errors.
    unanswered: int
    accuracy: float | None = None
    expected_calibration_error: float | None = None
    ece_if_calibrated: float | None = None
    # Summed over the options, so for a noul it is twice the one-term form.
    brier: float | None = None
    # The ranked probability score for a score question, else `brier`.
    loss: float | None = None
    # 1 - loss / the loss of always answering the base rates. `decision_score` is 100 times it.
    skill: float | None = None
    decision_score: float | None = None
    auroc: float | None = None
    # The share of cases whose pick differs between repeats 0 and 1, and between any two.
    flip_rate: float | None = None
    any_flip_rate: float | None = None
    estimates: Estimates = {}
    # Label -> pick -> count, without the zeros.
    matrix: dict[str, dict[str, int]] = {}
    options: list[str] = []
    # For a score: the name of each of `options`, if the run has them.
    levels: list[str] = []
    # For a score: how many ratings lie between two levels, as means over raters do.
    averaged: int = 0
    # For a choice: each option that is labelled or picked.
    classes: dict[str, ClassFigures] = {}
    bins: list[ConfidenceBin] = []
    by_confidence: list[Coverage] = []
    slices: list[Slice] = []
    disagreements: list[Disagreement] = []


class Result(Level, kw_only=True):
    """The figures of the case level or, if only sentences are labelled, of the sentence level."""

    # The sentence level, where both are labelled.
    sentences: Level | None
    answers: dict[str, Answers]
    # By rubric, for those that give a metric's score.
    metrics: dict[str, MetricFigures] = {}
    latency_ms: Latency | None
    usage: TotalUsage | None
    cost: dict[str, Any] | None
    simulated: bool
    mode: str
    model: str | None

    def levels(self) -> list[Level]:
        """Return the levels that have `expected` labels."""
        return [
            level
            for level in (self, self.sentences)
            if level and level.binary_label_count + level.undecidable_label_count
        ]


class RunInfo(Section):
    """Which run a result is about, and who answered it."""

    run_id: str | None
    mode: str
    simulated: bool
    model: str | None


class Benchmark(Section, kw_only=True):
    """The whole file that `jevsim benchmark` writes."""

    schema_version: int = SCHEMA_VERSION
    generated_at: str | None
    run: RunInfo
    labels_path: str
    tuned_on: RunInfo | None = None
    warnings: list[str] = []
    verdict: Verdict | None = None
    result: Result


def read_benchmark(path: Path) -> Benchmark:
    return read_versioned(path, Benchmark, "benchmark", "result", SCHEMA_VERSION)


def read_versioned(
    path: Path,
    cls: type[S],
    command: str,
    key: str,
    version: int,
    migrations: dict[int, Callable[[dict[str, Any]], None]] | None = None,
) -> S:
    """Read what a command wrote, which is known by one of its keys, as the current `version`.

    Each of the `migrations` turns a document of its version into one of the next, in place.
    """
    noun = cls.__name__.lower()
    data = read_document(path)
    value = parse_json(data, path)
    if not isinstance(value, dict) or not {"schemaVersion", key} <= value.keys():
        raise InputError(
            f"this is not a jevsim {noun}. Make one with `jevsim {command} --out`.", path
        )
    for old_version, migrate in sorted((migrations or {}).items()):
        if value["schemaVersion"] == old_version:
            migrate(value)
            value["schemaVersion"] = old_version + 1
    if value["schemaVersion"] != version:
        raise InputError(
            f"the {noun} has schemaVersion {clip(str(value['schemaVersion']))}, and this "
            f"jevsim reads {version}. Upgrade jevsim.",
            path,
        )
    return fit(value, cls, data, path)
