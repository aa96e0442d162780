"""Holding figures to their limits, for `benchmark`, `compare` and `run --ci` alike.

What was not measured never passes a gate.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from jevsim.core.text import clip, plural
from jevsim.core.tolerance import reaches
from jevsim.evals.figures.figure import Figure, GateRule
from jevsim.evals.figures.format import Estimate, Estimates, Gate, Outcome, Verdict

# The limits that the user set, by each gate's `setting`.
Limits = Mapping[str, float]

# The fewest labels that a gated figure may rest on, unless the user sets another floor.
MIN_LABELS = 10
# How many rows of a queue a reviewer may have passed over, as a share of the labels, before a
# failure rate passes no gate. Such rows tend to be the hard ones.
_MOST_PASSED_OVER = 0.05

SIMULATED = "the answers are simulated; add --allow-simulated to gate on them"


class GateResult(NamedTuple):
    """A gate as it is stored, with the rule and the estimate that it came from."""

    gate: Gate
    rule: GateRule
    estimate: Estimate

    @property
    def outcome(self) -> Outcome:
        if self.gate.passed:
            return "passed"
        if not self.rule.holds_interval:
            return self.rule.if_missed
        mark = self.gate.limit if self.rule.fails_beyond is None else self.rule.fails_beyond
        may_meet = any(_meets(self.rule, end, mark) for end in _ends(self.estimate))
        return "incomplete" if may_meet or self.estimate.value is None else "failed"


def apply_limits(
    figures: Iterable[Figure], estimates: Estimates, limits: Limits, subject: str | None = None
) -> list[GateResult]:
    """Hold each figure that has a limit to it. `subject` names the rubric or run, if several."""
    results = []
    for figure in figures:
        rule = figure.gate
        if rule is None or rule.setting not in limits:
            continue
        estimate = estimates.get(figure.key)
        if estimate is None:
            estimate = Estimate(None, None, None, 0, reason="it was not measured")
        limit = limits[rule.setting]
        name = f"{rule.name} of {subject}" if subject else rule.name
        held = _ends(estimate) if rule.holds_interval else [estimate.value]
        passed = all(_meets(rule, value, limit) for value in held)
        gate = Gate(name, rule.bound, limit, estimate.value, passed, estimate.reason)
        if rule.holds_interval and estimate.low is not None and estimate.high is not None:
            gate.low, gate.high = estimate.low, estimate.high
        results.append(GateResult(gate, rule, estimate))
    return results


def verdict_of(results: Sequence[GateResult], obstacles: list[str]) -> Verdict:
    """Sum up the gates. An obstacle is a reason why their figures can't be trusted."""
    gates = [result.gate for result in results]
    trusted = not obstacles and all(gate.value is not None for gate in gates)
    outcome = overall_outcome([result.outcome for result in results], trusted=trusted)
    return Verdict(outcome, gates, obstacles)


def too_few_labels(results: Sequence[GateResult], floor: int, repeats: int) -> list[str]:
    """Object to each figure that rests on too few labels. The repeats of a check share one."""
    obstacles = []
    for gate, _, estimate in results:
        labels = -(-estimate.total // repeats)
        if gate.value is not None and labels < floor:
            obstacles.append(
                f"{gate.name} rests on {plural(labels, 'label')}, and a gate needs {floor:,}. "
                "Label more, or lower that floor with --min-labels"
            )
    return obstacles


def passed_over(rubric_id: str, blank_rows: int, labels: int) -> list[str]:
    """Object to a failure rate if many of its queue's rows were left blank above later labels."""
    if blank_rows <= _MOST_PASSED_OVER * labels:
        return []
    return [
        f"{clip(rubric_id)}: the queue has {plural(blank_rows, 'blank row')} above later labels, "
        "which may hide failures. Label those too, as `unsure` if they are hard"
    ]


def under_both_readings(by_class: Verdict, by_verdict: Verdict) -> Verdict:
    """Let gates pass only if they do so however the labels were picked."""
    if by_class.outcome != "passed" or by_verdict.outcome == "passed":
        return by_class
    unmet = [
        f"{gate.name} is {'n/a' if gate.value is None else format(gate.value, '.3g')}"
        for gate in by_verdict.gates
        if not gate.passed
    ]
    obstacle = (
        "the gates hold if the labels were balanced by true class, but if they were picked by the "
        f"judge's verdict, {' and '.join(unmet or by_verdict.obstacles)}. Say which with "
        "--picked-by"
    )
    return Verdict("incomplete", by_class.gates, [obstacle])


def overall_outcome(outcomes: Sequence[Outcome], *, trusted: bool) -> Outcome:
    """A failure outranks missing verdicts, unless the figures that show it can't be trusted."""
    if not trusted:
        return "incomplete"
    if "failed" in outcomes:
        return "failed"
    return "incomplete" if "incomplete" in outcomes else "passed"


def _ends(estimate: Estimate) -> list[float | None]:
    return [estimate.low, estimate.high]


def _meets(rule: GateRule, value: float | None, limit: float) -> bool:
    if value is None:
        return False
    return reaches(value, limit) if rule.bound == "least" else reaches(limit, value)
