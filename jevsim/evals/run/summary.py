"""Adding up a run's cases as they stream past."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable

from jevsim.evals.judges.usage import TotalUsage
from jevsim.evals.rubrics.checks import STATUSES
from jevsim.evals.run.format import CaseResult, Latency, Summary


class Tally:
    """Adds up a run's summary, one case at a time.

    What was not measured stays null, and one simulated answer voids all measurements.
    """

    def __init__(self, *, simulated: bool = False) -> None:
        self.simulated = simulated
        self.models: set[str] = set()
        self._cases = 0
        self._errors = 0
        self._statuses: defaultdict[str, dict[str, int]] = defaultdict(_no_checks)
        self._latencies = array("d")
        self._usage: Counter[str] = Counter()

    def add(self, case: CaseResult, requests: int = 1) -> None:
        self._cases += 1
        self._errors += case.error is not None
        for check in case.checks:
            self._statuses[check.rubric_id][check.status] += 1
        if (request := case.request) is None:
            return
        self.simulated |= request.simulated
        if request.model:
            self.models.add(request.model)
        if request.latency_ms is not None:
            self._latencies.append(request.latency_ms)
        if request.usage:
            self._usage["requests"] += requests
            if request.usage.input_tokens is not None:
                self._usage["input_tokens"] += request.usage.input_tokens
            if request.usage.output_tokens is not None:
                self._usage["output_tokens"] += request.usage.output_tokens

    def summary(self) -> Summary:
        counts = {s: sum(rubric[s] for rubric in self._statuses.values()) for s in STATUSES}
        has_tokens = self._usage.keys() - {"requests"}
        return Summary(
            case_count=self._cases,
            case_errors=self._errors,
            check_count=sum(counts.values()),
            counts={str(status): count for status, count in counts.items()},
            per_rubric=dict(self._statuses),
            latency_ms=None if self.simulated else _latency(sorted(self._latencies)),
            usage=TotalUsage(**self._usage) if has_tokens and not self.simulated else None,
        )


def summarise(cases: Iterable[CaseResult], *, simulated: bool) -> Summary:
    tally = Tally(simulated=simulated)
    for case in cases:
        tally.add(case)
    return tally.summary()


def _no_checks() -> dict[str, int]:
    return dict.fromkeys(STATUSES, 0)


def _latency(ordered: list[float]) -> Latency | None:
    count = len(ordered)
    if not count:
        return None
    p50, p95 = (ordered[math.ceil(count * percent / 100) - 1] for percent in (50, 95))
    return Latency(count, round(math.fsum(ordered) / count, 1), p50, p95, ordered[-1])
