"""The gates of `jevsim run --ci`. They look at required rubrics only."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jevsim.evals.figures.format import EXIT_CODES, Estimate, Estimates, Outcome
from jevsim.evals.figures.gates import GateResult, apply_limits, overall_outcome
from jevsim.evals.figures.table import REQUIRED_CHECKS, gates_of
from jevsim.evals.run.config import Gates
from jevsim.evals.run.format import RubricInfo

_SETTINGS = [rule.setting for rule in gates_of("run")]


class UnmetGate(NamedTuple):
    """A gate that a run does not pass."""

    # Its key in the config's `ci` table.
    setting: str
    message: str
    outcome: Outcome = "incomplete"


def check_gates(
    gates: Gates,
    rubrics: Iterable[RubricInfo],
    counts: Mapping[str, Mapping[str, int]],
    *,
    simulated: bool = False,
    mixed: str | None = None,
) -> list[UnmetGate]:
    """Return the gates that these counts, by rubric id and status, do not pass."""
    total: Counter[str] = Counter()
    critical = 0
    for rubric in rubrics:
        if rubric.required and rubric.id in counts:
            total.update(counts[rubric.id])
            if rubric.severity == "critical":
                critical += counts[rubric.id].get("fail", 0)
    estimates = _estimates(total, critical)
    measured = [figure for figure in REQUIRED_CHECKS if figure.key in estimates]
    limits = {setting: getattr(gates, setting) for setting in _SETTINGS}
    results = apply_limits(measured, estimates, limits)
    unmet = [_describe(result) for result in results if not result.gate.passed]
    if total and total["skipped"] == total.total():
        message = "no required check applied, so the coverage is n/a"
        unmet.append(UnmetGate("minDecidedCoverage", message))
    if not counts and not gates.allow_empty_dataset:
        unmet.append(UnmetGate("allowEmptyDataset", "the dataset has no cases"))
    if total["error"] and not gates.allow_errors:
        unmet.append(UnmetGate("allowErrors", f"checks that ended in an error: {total['error']:,}"))
    if total["skipped"] and not gates.allow_skipped_required:
        unmet.append(UnmetGate("allowSkippedRequired", f"skipped checks: {total['skipped']:,}"))
    if simulated and not gates.allow_simulated:
        unmet.append(UnmetGate("allowSimulated", "the run is simulated"))
    if mixed and not gates.allow_mixed_models:
        unmet.append(UnmetGate("allowMixedModels", mixed))
    return unmet


def exit_code(unmet: Sequence[UnmetGate]) -> int:
    """Return the exit code of a run that does not pass these gates."""
    # Simulated failures are no finding, unless the config says that simulation counts.
    trusted = all(gate.setting != "allowSimulated" for gate in unmet)
    return EXIT_CODES[overall_outcome([gate.outcome for gate in unmet], trusted=trusted)]


def _estimates(total: Counter[str], critical: int) -> Estimates:
    """Count the figures. They describe this run alone, and so have no interval."""
    applied = total.total() - total["skipped"]
    estimates = {
        "failures": Estimate(total["fail"], None, None, applied),
        "criticalFailures": Estimate(critical, None, None, applied),
    }
    if applied:
        shares = {"reviewRate": total["review"], "decidedShare": total["pass"] + total["fail"]}
        for key, count in shares.items():
            estimates[key] = Estimate(count / applied, None, None, applied, count)
    return estimates


def _describe(result: GateResult) -> UnmetGate:
    gate, rule, estimate = result
    side = "under" if gate.bound == "least" else "over"
    if estimate.count is None:
        found = f"{gate.value:,}, {side} the limit of {gate.limit:,}"
    else:
        found = f"{estimate.count:,} of {estimate.total:,}, {side} the limit of {gate.limit:g}"
    return UnmetGate(rule.config_key, f"{gate.name}: {found}", result.outcome)
