"""The results of measuring, under deepeval's names."""

from dataclasses import dataclass, field
from typing import Any

from jevsim.evals.metrics.scoring import Breakdown

# deepeval's results have these whatever the kind of test case.
_OF_EITHER_KIND = ("input", "actual_output", "expected_output", "retrieval_context", "turns")


@dataclass(kw_only=True)
class MetricData:
    """One metric on one test case. `success` is None where there is no threshold.

    Cost and tokens are those of the judge's requests, and None if it was simulated.
    """

    name: str
    threshold: float | None
    strict_mode: bool
    flaky: bool
    score: float | None = None
    success: bool | None = None
    reason: str | None = None
    # Why no reason was written, though one was asked for.
    reason_error: str | None = None
    score_breakdown: Breakdown | None = None
    error: str | None = None
    simulated: bool = False
    # The model that answered.
    evaluation_model: str | None = None
    evaluation_cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@dataclass(kw_only=True)
class TestResult:
    """The results of all metrics on one test case."""

    __test__ = False

    name: str
    index: int
    conversational: bool
    test_case: Any = field(repr=False)
    metrics_data: list[MetricData]

    @property
    def success(self) -> bool | None:
        """Whether all verdicts are passes, or None if there is none. Flaky metrics give none."""
        verdicts = [data.success for data in self.metrics_data if not data.flaky]
        if False in verdicts:
            return False
        if True in verdicts:
            return True
        return None

    def __getattr__(self, name: str) -> Any:
        """The case's own fields, such as `input` and `turns`, which deepeval copies here."""
        if name.startswith("_") or name == "test_case":
            raise AttributeError(name)
        if name in _OF_EITHER_KIND:
            return getattr(self.test_case, name, None)
        return getattr(self.test_case, name)


@dataclass(kw_only=True)
class MetricSummary:
    """One metric over all test cases."""

    name: str
    passed: int = 0
    failed: int = 0
    errors: int = 0
    # Cases that lack a listed field, under `skip_on_missing_params`.
    skipped: int = 0
    scores: list[float] = field(default_factory=list, repr=False)

    def add(self, data: MetricData) -> None:
        if data.score is None:
            self.errors += 1
            return
        self.scores.append(data.score)
        if data.success is True:
            self.passed += 1
        elif data.success is False:
            self.failed += 1

    @property
    def mean_score(self) -> float | None:
        return sum(self.scores) / len(self.scores) if self.scores else None

    @property
    def pass_rate(self) -> tuple[float, float, float] | None:
        """The share of verdicts that are passes, and the ends of its 95% Wilson interval."""
        from jevsim.evals.stats.intervals import score_interval

        verdicts = self.passed + self.failed
        return score_interval(self.passed / verdicts, verdicts) if verdicts else None


@dataclass(kw_only=True)
class Evaluation:
    """What `evaluate` found: a result for each test case and a summary of each metric."""

    test_results: list[TestResult]
    # One for each metric, in the order given.
    summaries: list[MetricSummary]
    identifier: str | None = None
    hyperparameters: dict[str, Any] | None = None

    @property
    def simulated(self) -> bool:
        return any(data.simulated for data in self._all_data())

    @property
    def evaluation_cost(self) -> float | None:
        """The cost of the answered requests in US dollars, or None if any went unmeasured."""
        costs = [data.evaluation_cost for data in self._all_data() if data.score is not None]
        return sum(filter(None, costs)) if costs and None not in costs else None

    def _all_data(self) -> list[MetricData]:
        return [data for result in self.test_results for data in result.metrics_data]
