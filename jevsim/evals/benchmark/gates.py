"""Gates for CI. What was not measured never passes one."""

from typing import Literal, NamedTuple

from jevsim.core.errors import GATE_FAILED, INCOMPLETE
from jevsim.core.text import plural
from jevsim.core.tolerance import reaches
from jevsim.evals.benchmark.cautions import fitted_to_itself
from jevsim.evals.benchmark.format import Benchmark, Estimate, Estimates, Gate, Verdict
from jevsim.evals.run.format import StoredRun, mixed_models

EXIT_CODES = {"passed": 0, "failed": GATE_FAILED, "incomplete": INCOMPLETE}
SIMULATED = "the answers are simulated; add --allow-simulated to gate on them"
_SKIPPED = "labelled pass or fail that the judge skipped; add --max-review-rate to allow some"

Bound = Literal["least", "most"]


class Limits(NamedTuple):
    min_precision: float | None = None
    min_recall: float | None = None
    min_accuracy: float | None = None
    max_review_rate: float | None = None
    max_ece: float | None = None


# For each limit in turn: what it is called, its estimate, and which way it bounds that.
_FIGURES: tuple[tuple[str, str, Bound], ...] = (
    ("precision", "precision", "least"),
    ("recall", "recall", "least"),
    ("accuracy", "accuracy", "least"),
    ("review and skip rate", "onBinary", "most"),
    ("ECE", "expectedCalibrationError", "most"),
)


def gate(name: str, bound: Bound, limit: float, estimate: Estimate) -> Gate:
    if (value := estimate.value) is None:
        return Gate(name, bound, limit, None, False, estimate.reason)
    passed = reaches(value, limit) if bound == "least" else reaches(limit, value)
    return Gate(name, bound, limit, value, passed)


def verdict(gates: list[Gate], obstacles: list[str]) -> Verdict:
    if obstacles or any(gate.value is None for gate in gates):
        return Verdict("incomplete", gates, obstacles)
    return Verdict("passed" if all(gate.passed for gate in gates) else "failed", gates, obstacles)


def absent_cases(run: StoredRun) -> int:
    """How many of its dataset's cases the run says nothing about."""
    if not (run.dataset and run.dataset.case_count):
        return 0
    return max(run.dataset.case_count - len({case.case_id for case in run.cases}), 0)


def gate_benchmark(
    benchmark: Benchmark, run: StoredRun, limits: Limits, *, allow_simulated: bool
) -> Verdict:
    """Hold the first level to every limit, and each question's answers to those that apply."""
    result = benchmark.result
    subjects: dict[str, Estimates] = {
        f" of {rubric_id}": answers.estimates for rubric_id, answers in result.answers.items()
    }
    level = next(iter(result.levels()), None)
    first = level or result
    statuses = first.failure_detection.estimates | first.abstention.estimates
    statuses |= first.calibration.estimates
    gates = []
    for limit, (name, key, bound) in zip(limits, _FIGURES, strict=True):
        if limit is not None:
            found = {suffix: figures[key] for suffix, figures in subjects.items() if key in figures}
            if level or not found:
                found = {"": statuses[key]} | found
            gates += [gate(name + suffix, bound, limit, value) for suffix, value in found.items()]
    levels = [x for x in (result, result.sentences) if x]
    unanswered = sum(answers.unanswered for answers in result.answers.values())
    unbounded = first.abstention.skipped if limits.max_review_rate is None else 0
    counts = (
        (sum(x.labels_without_prediction for x in levels), "label", "without a prediction"),
        (sum(x.execution_errors for x in levels), "labelled check", "with an error"),
        (unanswered, "answer label", "without an answer"),
        (absent_cases(run), "case", "of the dataset missing from the run"),
        (unbounded, "check", _SKIPPED),
    )
    obstacles = [f"{plural(count, noun)} {what}" for count, noun, what in counts if count]
    obstacles += [obstacle for x in levels for obstacle in x.obstacles]
    obstacles += filter(None, [mixed_models(run), fitted_to_itself(run)])
    return verdict(gates, obstacles + [SIMULATED] * (run.simulated and not allow_simulated))


def blind_spots(benchmark: Benchmark, limits: Limits) -> list[str]:
    """Where failures are rare, a judge can abstain on most of them within a small review rate."""
    if (limit := limits.min_recall) is None or not (levels := benchmark.result.levels()):
        return []
    detection, abstained = levels[0].failure_detection, levels[0].abstention.estimates
    caught, failures = detection.confusion.true_positive, abstained["onLabelledFail"]
    met = detection.recall is not None and reaches(detection.recall, limit)
    if met and levels[0].weighted and (lost := failures.value):
        if reaches((detection.recall or 0) * (1 - lost), limit):
            return []
        return [
            "recall meets its limit on decided checks only. The judge abstained on about "
            f"{lost:.0%} of the failures."
        ]
    if not (met and failures.count) or reaches(caught / failures.total, limit):
        return []
    return [
        f"recall meets its limit on decided checks only. The judge abstained on "
        f"{failures.count:,} of the {plural(failures.total, 'labelled failure')} and "
        f"caught {caught:,}."
    ]
