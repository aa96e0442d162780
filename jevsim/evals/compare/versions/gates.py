"""The gate on a regression, which holds each required rubric's interval."""

from dataclasses import replace

from jevsim.core.text import clip, plural
from jevsim.core.tolerance import reaches
from jevsim.evals.compare.versions.format import RubricVersions, VersionComparison
from jevsim.evals.figures.format import Verdict
from jevsim.evals.figures.gates import SIMULATED, GateResult, apply_limits, verdict_of
from jevsim.evals.figures.table import VERSIONS

_GATED = VERSIONS["failureRateDifference"]


def gate_versions(
    comparison: VersionComparison, *, min_labels: int, allow_simulated: bool, allow_unlabelled: bool
) -> Verdict:
    """Hold a comparison to its `max_regression`. One with problems is incomplete without that."""
    obstacles = list(comparison.problems)
    limit = comparison.max_regression
    if limit is None:
        return verdict_of([], obstacles)
    results = []
    for rubric_id, rubric in gated_rubrics(comparison).items():
        name = clip(rubric_id)
        if is_within_at_worst(rubric, limit) and rubric.basis == "judge":
            results += _hold(rubric, "worstDifference", limit, f"{name} at worst")
        elif rubric.basis == "judge":
            results += _hold(rubric, "judgedDifference", limit, f"{name} by the judge alone")
            if not allow_unlabelled:
                obstacles.append(
                    f"{name} has no labels, and a judge may favour one version's style. Label a "
                    "queue from `jevsim sample A B`, or add --allow-unlabelled to take its word"
                )
        else:
            results += _hold(rubric, _GATED.key, limit, name)
            fewest = min(rubric.label_counts)
            if fewest < min(min_labels, rubric.changed_count):
                obstacles.append(
                    f"{name} rests on {plural(fewest, 'label')} of one version, and a gate needs "
                    f"{min_labels:,}. Label more, or lower that floor with --min-labels"
                )
    if not results:
        obstacles.append("no required rubric gives a verdict, so there is no failure rate to hold")
    if comparison.simulated and not allow_simulated:
        obstacles.append(SIMULATED)
    return verdict_of(results, obstacles)


def gated_rubrics(comparison: VersionComparison) -> dict[str, RubricVersions]:
    return {name: x for name, x in comparison.versions.items() if x.required and x.basis != "none"}


def is_within_at_worst(rubric: RubricVersions, limit: float) -> bool:
    """Tell whether so few outputs changed that no label could take B beyond the limit."""
    highest = rubric.estimates["worstDifference"].high
    return highest is not None and reaches(limit, highest)


def _hold(rubric: RubricVersions, key: str, limit: float, subject: str) -> list[GateResult]:
    """Hold one of a rubric's figures by the rule of the true difference."""
    assert _GATED.gate
    figure = replace(VERSIONS[key], gate=_GATED.gate)
    return apply_limits([figure], rubric.estimates, {_GATED.gate.setting: limit}, subject)
