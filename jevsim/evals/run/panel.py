"""Who judges a run: one judge, or a cascade of two. Each may be recalibrated."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from jevsim.core.tolerance import reaches
from jevsim.core.wire.queries import Query
from jevsim.evals.judges.catalogue import open_judge
from jevsim.evals.judges.costs import Forecast, cost_of, usd_of
from jevsim.evals.judges.judge import Judge, JudgeSettings
from jevsim.evals.judges.usage import RequestInfo, TotalUsage, Usage
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.run.config import CascadeSetting, Config, StageSetting
from jevsim.evals.run.options import RunOptions
from jevsim.evals.run.scalings import Scaling
from jevsim.record.backends.backend import Backend


@dataclass
class Stage:
    judge: Judge
    scalings: Mapping[str, Scaling]
    # In a cascade, where the run's own totals mix both judges. None once a cost is unknown.
    usd: float | None = field(default=0.0, init=False)

    def charge(self, info: RequestInfo | None) -> None:
        if info and self.usd is not None:
            usd = usd_of(info.usage or Usage(), self.judge.pricing(info.model or ""))
            self.usd = None if usd is None else self.usd + usd


class RunJudges:
    """The simulator stands in for one calibrated judge, so it takes no cascade or recalibration."""

    def __init__(self, config: Config, options: RunOptions, *, simulated: bool) -> None:
        self.second: Stage | None = None
        # A check whose confidence is below this goes to the second judge.
        self.threshold = 0.0
        self.escalated = 0
        self._notes: list[str] = []
        settings = JudgeSettings(
            pricing=config.pricing,
            max_usd=options.max_usd,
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
            judge = open_judge(chosen, settings, config.provider.model)
            self.first = Stage(judge, config.recalibration)
        if simulated and (self.second or self.first.scalings):
            self.first.scalings = {}
            self.second = None
            self._notes.append(
                "the simulator stood in as one judge, so nothing escalated or was recalibrated. "
                "To try a cascade for free, make a second simulated run with --beside."
            )

    def close(self) -> None:
        for stage in self._stages():
            stage.judge.close()

    def forecast(self, backend: Backend, queries: Callable[[], Iterable[Query]]) -> Forecast:
        forecast = self.first.judge.forecast(backend, queries())
        if self.second:
            judge = self.second.judge
            theirs = (msgspec.structs.replace(query, model=judge.model) for query in queries())
            forecast.if_all_escalate = judge.forecast(backend, theirs)
        return forecast

    def maker(self, model: str) -> str:
        return "cascade" if self.second else self.first.judge.maker(model)

    def describe(self) -> dict[str, Any]:
        """For the settings of a run that is over."""
        if self.second:
            return {"judge": msgspec.to_builtins(self._cascade), "escalated": self.escalated}
        description = self.first.judge.describe()
        if self.first.scalings:
            description["recalibration"] = msgspec.to_builtins(self.first.scalings)
        return description

    def mixed_models(self) -> dict[str, list[str]]:
        return {k: v for stage in self._stages() for k, v in stage.judge.mixed_models().items()}

    def warnings(self) -> list[str]:
        return self._notes + [text for stage in self._stages() for text in stage.judge.warnings()]

    def cost(self, usage: TotalUsage | None, model: str) -> dict[str, Any] | None:
        if not self.second:
            return cost_of(usage, self.first.judge.pricing(model))
        if usage is None or self.first.usd is None or self.second.usd is None:
            return None
        return {"estimatedUsd": round(self.first.usd + self.second.usd, 9)}

    def _stages(self) -> Iterator[Stage]:
        return filter(None, (self.first, self.second))


def _open_stage(stage: StageSetting, settings: JudgeSettings) -> Stage:
    judge = open_judge(stage.judge, replace(settings, pricing=stage.pricing))
    return Stage(judge, stage.recalibration)


def escalates(check: Check, threshold: float) -> bool:
    confidence = confidence_of(check)
    return confidence is not None and not reaches(confidence, threshold)


def confidence_of(check: Check) -> float | None:
    """The probability of the likelier side or pick; among several answers, of the least sure."""
    if check.scores:
        return max(check.scores.acceptable, check.scores.unacceptable)
    tops = []
    for answer in (check.answers or {}).values():
        if answer.probabilities:
            tops.append(max(answer.probabilities.values()))
        elif answer.noul is not None:
            tops.append(max(answer.noul, 1 - answer.noul))
    return min(tops, default=None)
