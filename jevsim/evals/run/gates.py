"""The gates of `jevsim run --ci`. They look at required rubrics only."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from jevsim.core.errors import GATE_FAILED, INCOMPLETE
from jevsim.core.tolerance import reaches
from jevsim.evals.run.config import Gates
from jevsim.evals.run.format import RubricInfo


class Breach(NamedTuple):
    setting: str
    message: str


def check_gates(
    gates: Gates,
    rubrics: Iterable[RubricInfo],
    counts: Mapping[str, Mapping[str, int]],
    *,
    simulated: bool = False,
    mixed: str | None = None,
) -> list[Breach]:
    """The gates that these counts, by rubric id and status, do not pass."""
    total: Counter[str] = Counter()
    critical = 0
    for rubric in rubrics:
        if rubric.required and rubric.id in counts:
            total.update(counts[rubric.id])
            critical += counts[rubric.id].get("fail", 0) * (rubric.severity == "critical")
    limits = [
        ("maxFailures", "failed checks", total["fail"], gates.max_failures),
        ("maxCriticalFailures", "critical failures", critical, gates.max_critical_failures),
    ]
    breaches = [
        Breach(setting, f"{what}: {count:,}, over the limit of {most:,}")
        for setting, what, count, most in limits
        if count > most
    ]
    if total:
        breaches += _coverage_breaches(gates, total)
    elif not counts and not gates.allow_empty_dataset:
        breaches.append(Breach("allowEmptyDataset", "the dataset has no cases"))
    if total["error"] and not gates.allow_errors:
        breaches.append(Breach("allowErrors", f"checks that ended in an error: {total['error']:,}"))
    if total["skipped"] and not gates.allow_skipped_required:
        breaches.append(Breach("allowSkippedRequired", f"skipped checks: {total['skipped']:,}"))
    if simulated and not gates.allow_simulated:
        breaches.append(Breach("allowSimulated", "the run is simulated"))
    if mixed and not gates.allow_mixed_models:
        breaches.append(Breach("allowMixedModels", mixed))
    return breaches


def _coverage_breaches(gates: Gates, total: Counter[str]) -> list[Breach]:
    """Both rates are of the checks that applied, which is all but the skipped."""
    applied = total.total() - total["skipped"]
    if not applied:
        return [Breach("minDecidedCoverage", "no required check applied, so the coverage is n/a")]
    review, decided = total["review"], total["pass"] + total["fail"]
    breaches = []
    if not reaches(gates.max_review_rate, review / applied):
        message = (
            f"in review: {review:,} of {applied:,}, over the rate of {gates.max_review_rate:g}"
        )
        breaches.append(Breach("maxReviewRate", message))
    if not reaches(decided / applied, gates.min_decided_coverage):
        least = gates.min_decided_coverage
        message = f"decided: {decided:,} of {applied:,}, under the share of {least:g}"
        breaches.append(Breach("minDecidedCoverage", message))
    return breaches


def exit_code(breaches: Iterable[Breach]) -> int:
    settings = {breach.setting for breach in breaches}
    # Simulated failures are no finding, unless the config says that simulation counts.
    if settings & {"maxFailures", "maxCriticalFailures"} and "allowSimulated" not in settings:
        return GATE_FAILED
    return INCOMPLETE if settings else 0
