"""Taking a batch of test cases through a backend: the answers first, then the reasons."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, printable
from jevsim.core.tolerance import reaches
from jevsim.core.wire.queries import Query
from jevsim.evals.judges.judge import AND, REASKING, Judge, JudgeResult, ask_judge, names_of
from jevsim.evals.metrics.models import OtherModel, TypeSafeModel, forget_judges
from jevsim.evals.metrics.reasons import (
    SIMULATED_REASON,
    ReasonInput,
    scripted_reason,
    simulated_reason,
    write_reasons,
)
from jevsim.evals.metrics.results import MetricData
from jevsim.evals.metrics.scoring import Scorer
from jevsim.evals.metrics.state import StateBuilder
from jevsim.record.backends import context
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options

CONCURRENCY = 4
# A lock for each request that an event loop has under way.
_under_way: WeakValueDictionary[object, Any] = WeakValueDictionary()


class PreparedCase(NamedTuple):
    """What the judge is shown of a test case, and the query that holds it."""

    state: dict[str, Any]
    query: Query


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """Scores test cases with a checked copy of a metric's settings.

    It keeps nothing of what it measures, so it can be used from several threads.
    """

    # The metric's name and threshold, with no score. Each result starts as a copy of it.
    blank: MetricData
    conversational: bool
    states: StateBuilder
    scorer: Scorer
    model: TypeSafeModel | OtherModel
    # The name or object of the LLM, or None for no reasons.
    llm: Any
    concurrent: bool

    def check_kind(self, test_case: Any) -> None:
        if not hasattr(test_case, "turns" if self.conversational else "actual_output"):
            wanted = "a ConversationalTestCase" if self.conversational else "an LLMTestCase"
            raise InputError(f"{self.blank.name} needs {wanted}, not {type(test_case).__name__}.")

    def prepare(self, test_case: Any) -> PreparedCase:
        """Build the query for a test case, or raise `InputError` if it can't be judged."""
        self.check_kind(test_case)
        if getattr(test_case, "multimodal", False):
            raise InputError(f"{self.blank.name} judges text only. Take the images out.")
        turns = test_case.turns if self.conversational else None
        if self.conversational and not turns:
            raise InputError("a conversation needs `turns`: a list of at least one Turn.")
        state = self.states.build(test_case, turns, lambda case, name: getattr(case, name, None))
        try:
            encoded = msgspec.json.encode(state)
        except (UnicodeEncodeError, TypeError) as error:
            raise InputError(f"the test case can't be sent as JSON: {error}.") from None
        return PreparedCase(state, Query(self.model.name, encoded, self.scorer.questionnaire))

    def measure(
        self, jobs: Sequence[PreparedCase], concurrency: int = CONCURRENCY
    ) -> list[MetricData]:
        """Ask the judge about each case, score its answers, and add the reasons.

        A miss of the judge's answers is raised here. A missed reason is left to fail the block.
        """
        backend = context.current() or open_backend(Options(mode="live"))
        if not self.concurrent:
            concurrency = 1
        judge = self.model.judge()
        replies = ask_judge(judge, backend, [job.query for job in jobs], concurrency)
        for warning in self._warnings(judge, replies):
            warnings.warn(printable(f"jevsim: {warning}"), stacklevel=3)
        if any(reply.error for reply in replies):
            forget_judges()
        if misses := [reply.miss.request for reply in replies if reply.miss]:
            raise backend.misses.error_for(misses)
        results = [self._score(reply) for reply in replies]
        if self.llm is not None:
            self._explain(backend, concurrency, list(zip(jobs, replies, results, strict=True)))
        return results

    async def a_measure(self, job: PreparedCase) -> MetricData:
        """Measure one case in a worker thread.

        Equal requests take turns at a cassette, so that each task replays its own answer.
        """
        import asyncio

        backend = context.current()
        turn: AbstractAsyncContextManager[Any] = nullcontext()
        if backend is not None and backend.cassette is not None:
            query = job.query
            key = (
                asyncio.get_running_loop(),
                query.model,
                query.state,
                query.questionnaire.canonical,
            )
            turn = _under_way.setdefault(key, asyncio.Lock())
        async with turn:
            (data,) = await asyncio.to_thread(self.measure, [job])
        return data

    def failure(self, error: str) -> MetricData:
        """Return the result of a case that got no score."""
        return replace(self.blank, error=error, success=False)

    def _warnings(self, judge: Judge, replies: list[JudgeResult]) -> list[str]:
        if isinstance(self.model, OtherModel):
            return judge.warnings()
        # Jev's judge outlives its block, so only these answers count.
        real = (one.info.model for one in replies if one.info and not one.info.simulated)
        models = names_of(real)
        if AND not in models:
            return []
        return [
            f"{self.blank.name} was answered by {clip(models, 200)}, so its scores describe no "
            f"one judge. {REASKING}"
        ]

    def _score(self, reply: JudgeResult) -> MetricData:
        problems = (f"no valid answer to {key}: {why}" for key, why in reply.problems.items())
        if error := reply.error or next(problems, None):
            return self.failure(error)
        assert reply.info is not None
        score, breakdown = self.scorer.score(reply.answers)
        threshold = self.blank.threshold
        usage = reply.info.usage
        return replace(
            self.blank,
            score=score,
            success=None if threshold is None else reaches(score, threshold),
            score_breakdown=breakdown,
            simulated=reply.info.simulated,
            evaluation_model=reply.info.model,
            evaluation_cost=self.model.cost_of(reply.info),
            input_tokens=usage.input_tokens if usage else None,
            output_tokens=usage.output_tokens if usage else None,
        )

    def _explain(
        self,
        backend: Backend,
        concurrency: int,
        measured: list[tuple[PreparedCase, JudgeResult, MetricData]],
    ) -> None:
        """Fill in the `reason` or `reason_error` of each result that has a score."""
        # Simulated answers have no cause in the text, so an LLM could only invent one.
        real = [
            ReasonInput(job.state, self.scorer, reply.answers)
            for job, reply, data in measured
            if data.score is not None and not data.simulated
        ]
        reasons = iter(write_reasons(backend, self.llm, real, concurrency))
        for job, reply, data in measured:
            if data.score_breakdown is None:
                continue
            reason = SIMULATED_REASON if data.simulated else next(reasons)
            if reason == SIMULATED_REASON and backend.simulation:
                answered = ReasonInput(job.state, self.scorer, reply.answers)
                reason = scripted_reason(backend.simulation, answered)
            data.reason_error = reason.error
            if not reason.error:
                data.reason = reason.text or simulated_reason(data.score_breakdown)


def warn_of_missing_reasons(results: Sequence[MetricData]) -> None:
    """Warn once for each distinct error that kept a reason from being written."""
    for error in dict.fromkeys(data.reason_error for data in results if data.reason_error):
        message = f"jevsim: no reason was written: {error}. include_reason=False asks for none."
        warnings.warn(printable(message), stacklevel=3)
