"""Who judges a run: one judge, or a cascade of two. Each may be recalibrated."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from jevsim.core.tolerance import reaches
from jevsim.core.wire.queries import Query
from jevsim.evals.judges.budget import Budget
from jevsim.evals.judges.catalogue import open_judge, read_name
from jevsim.evals.judges.costs import Forecast, added_costs, cost_of, usd_of
from jevsim.evals.judges.judge import Judge, JudgeSettings
from jevsim.evals.judges.reason_costs import ReasonCosts
from jevsim.evals.judges.usage import RequestInfo, TotalUsage, Usage
from jevsim.evals.rubrics.checks import Check, confidence_of
from jevsim.evals.run.config import CascadeSetting, Config, StageSetting
from jevsim.evals.run.options import RunOptions
from jevsim.evals.run.scalings import Scaling
from jevsim.record.backends.backend import Backend


@dataclass
class Stage:
    """One judge of a run, with its recalibration by rubric."""

    judge: Judge
    scalings: Mapping[str, Scaling]
    # What it has cost in a cascade, whose totals mix both judges. None once a cost is unknown.
    usd: float | None = field(default=0.0, init=False)

    def charge(self, info: RequestInfo | None) -> None:
        """Add a request's cost to this judge's total."""
        if info:
            usd = usd_of(info.usage or Usage(), self.judge.pricing(info.model or ""))
            self.usd = added_costs(self.usd, usd)


class RunJudges:
    """The judge of a run and, in a cascade, the second judge.

    The simulator stands in for one calibrated judge, so a simulated run has no cascade or
    recalibration.
    """

    def __init__(self, config: Config, options: RunOptions, *, simulated: bool) -> None:
        self.second: Stage | None = None
        # A check whose confidence is below this goes to the second judge.
        self.threshold = 0.0
        self.escalated = 0
        self._notes: list[str] = []
        self.reasons = ReasonCosts(config.reason_pricing)
        self.budget: Budget | None = None
        if options.max_usd is not None:
            self.budget = Budget(options.max_usd, self.reasons)
        settings = JudgeSettings(
            pricing=config.pricing,
            budget=self.budget,
            concurrency=config.concurrency,
            timeout_s=config.timeout_ms / 1000,
            max_attempts=config.max_attempts,
            folder=options.config.parent if options.config else None,
        )
        chosen = options.judge if callable(options.judge) else config.judge
        if isinstance(chosen, CascadeSetting):
            self._cascade = chosen
            self.threshold = chosen.threshold
            self.first = _open_stage(chosen.first, settings)
            self.second = _open_stage(chosen.second, settings)
        else:
            if options.jev and not callable(chosen) and read_name(chosen or "jev")[0] == "jev":
                settings = options.jev.applied_to(settings)
            judge = open_judge(chosen, settings, config.provider.model)
            self.first = Stage(judge, config.recalibration)
        if simulated and (self.second or self.first.scalings):
            self.first.scalings = {}
            self.second = None
            self._notes.append(
                "the simulator stood in as one judge, so nothing escalated or was recalibrated. "
                "To try a cascade for free, make a second simulated run with --beside."
            )

    def check_keys(self) -> None:
        for stage in self._stages():
            stage.judge.check_key()

    def close(self) -> None:
        for stage in self._stages():
            stage.judge.close()

    def forecast(self, backend: Backend, queries: Callable[[], Iterable[Query]]) -> Forecast:
        """Forecast the first judge's requests, and the second's if every check escalates."""
        forecast = self.first.judge.forecast(backend, queries())
        if self.second:
            judge = self.second.judge
            escalated = (msgspec.structs.replace(query, model=judge.model) for query in queries())
            forecast.if_all_escalate = judge.forecast(backend, escalated)
        return forecast

    def has_token_limit(self) -> bool:
        return any(stage.judge.has_token_limit for stage in self._stages())

    def maker(self, model: str) -> str:
        return "cascade" if self.second else self.first.judge.maker(model)

    def describe(self) -> dict[str, Any]:
        """What a finished run's settings say of its judges."""
        if self.second:
            return {"judge": msgspec.to_builtins(self._cascade), "escalated": self.escalated}
        description = self.first.judge.describe()
        if self.first.scalings:
            description["recalibration"] = msgspec.to_builtins(self.first.scalings)
        return description

    def mixed_models(self) -> dict[str, list[str]]:
        mixed: dict[str, list[str]] = {}
        for stage in self._stages():
            mixed |= stage.judge.mixed_models()
        return mixed

    def warnings(self) -> list[str]:
        return self._notes + [text for stage in self._stages() for text in stage.judge.warnings()]

    def cost(self, usage: TotalUsage | None, model: str) -> dict[str, Any] | None:
        """The `cost` of the run's header, or None if the judge's is unknown."""
        cost = self._judges_cost(usage, model)
        if cost and (reasons := self.reasons.describe()):
            cost["reasons"] = reasons
        return cost

    def _judges_cost(self, usage: TotalUsage | None, model: str) -> dict[str, Any] | None:
        if not self.second:
            return cost_of(usage, self.first.judge.pricing(model))
        if usage is None or self.first.usd is None or self.second.usd is None:
            return None
        return {"estimatedUsd": round(self.first.usd + self.second.usd, 9)}

    def _stages(self) -> list[Stage]:
        return [self.first, self.second] if self.second else [self.first]


def _open_stage(stage: StageSetting, settings: JudgeSettings) -> Stage:
    judge = open_judge(stage.judge, replace(settings, pricing=stage.pricing))
    return Stage(judge, stage.recalibration)


def escalates(check: Check, threshold: float) -> bool:
    """Whether the first judge is so unsure of a check that it goes to the second."""
    confidence = confidence_of(check)
    return confidence is not None and not reaches(confidence, threshold)
