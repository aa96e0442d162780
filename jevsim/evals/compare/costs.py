"""What each check took, in money and in time. A run measures both only by the case."""

from typing import Any, NamedTuple

import numpy as np

from jevsim.evals.benchmark.cautions import run_info
from jevsim.evals.benchmark.estimates import tidy
from jevsim.evals.compare.format import ComparedRun
from jevsim.evals.judges.usage import Usage
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.run.format import CaseResult, StoredRun
from jevsim.evals.run.summary import summarise
from jevsim.evals.stats.intervals import Flags, Floats, Ints, ratio


class CaseCosts(NamedTuple):
    """What each of a run's cases took. A column is None if it was not measured."""

    usd: Floats | None
    ms: Floats | None
    questions: Floats
    # Whether each question went in a request of its own, so that it costs the same asked alone.
    by_question: bool

    def shares(self, position: Ints, asked: Floats) -> Floats:
        """Return the share of each case that went on these checks, by the questions they asked."""
        total = np.bincount(position, asked, len(self.questions))
        return np.nan_to_num(ratio(total, self.questions))

    def spent(self, shares: Floats, checks: int) -> tuple[float | None, float | None]:
        """Return the dollars for 1,000 checks, and the milliseconds for one."""
        usd = None if self.usd is None else tidy(1000 * float(self.usd @ shares) / checks)
        ms = None if self.ms is None else round(float(self.ms @ shares) / checks, 3)
        return usd, ms


def questions_of(check: Check) -> int:
    """Count a check's questions. Another tool's run may keep none, and then it counts as one."""
    return len(check.answers or [None]) if check.question_keys is None else len(check.question_keys)


def compared_run(run: StoredRun, name: str | None) -> ComparedRun:
    """Describe a run as a whole, with its cost and latency."""
    if run.simulated:
        return ComparedRun(name, run_info(run), None, None)
    latency = (run.summary or summarise(run.cases, simulated=False)).latency_ms
    return ComparedRun(name, run_info(run), _amount(run.cost or {}, "estimatedUsd"), latency)


def case_costs(run: StoredRun) -> CaseCosts:
    """Split a run's cost among its cases by their tokens, or else by their questions."""
    questions = np.array([sum(map(questions_of, case.checks)) for case in run.cases], dtype=float)
    if run.simulated:
        return CaseCosts(None, None, questions, by_question=True)
    times = np.array([case.request and case.request.latency_ms for case in run.cases], dtype=float)
    usd = None
    cost = run.cost or {}
    if (total := _amount(cost, "estimatedUsd")) is not None:
        tokens = np.array([_priced(case, cost) for case in run.cases], dtype=float)
        weights = _filled(tokens, questions > 0)
        if weights is None or not weights.any():
            weights = questions
        usd = total * weights / (weights.sum() or 1)
    requests = run.summary and run.summary.usage and run.summary.usage.requests
    return CaseCosts(
        usd, _filled(times, questions > 0), questions, (requests or 0) >= questions.sum()
    )


def _filled(values: Floats, asked: Flags) -> Floats | None:
    """Give a case that was asked and not measured the mean of the others."""
    known = ~np.isnan(values)
    return np.where(known, values, asked * values[known].mean()) if known.any() else None


def _priced(case: CaseResult, cost: dict[str, Any]) -> float | None:
    """Weigh a case by the price of its tokens, or by its input tokens if no price is known."""
    usage = (case.request and case.request.usage) or Usage()
    if usage.input_tokens is None:
        return None
    if (price := _amount(cost, "inputPerMillionTokensUsd")) is None:
        return usage.input_tokens
    output = _amount(cost, "outputPerMillionTokensUsd") or 0
    return usage.input_tokens * price + (usage.output_tokens or 0) * output


def _amount(cost: dict[str, Any], name: str) -> float | None:
    value = cost.get(name)
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None
