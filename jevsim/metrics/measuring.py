"""Taking a batch of test cases through the seam: Jev's answers first, then the reasons."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from jevsim.errors import InputError
from jevsim.harness import context
from jevsim.harness.judging import Judged, judge
from jevsim.harness.seam import Harness
from jevsim.metrics.models import TypeSafeModel, forget_services
from jevsim.metrics.reasons import Answered, Reason, simulated_reason, write_reasons
from jevsim.metrics.results import MetricData
from jevsim.metrics.scoring import Scorer
from jevsim.metrics.state import StateBuilder
from jevsim.simulator.script import Ask
from jevsim.stats.tolerance import reaches
from jevsim.text import printable

CONCURRENCY = 4
_EXPLAINED_MISSES = 3
# A lock for each request that an event loop has under way.
_under_way: WeakValueDictionary[object, Any] = WeakValueDictionary()


class Prepared(NamedTuple):
    state: dict[str, Any]
    ask: Ask


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """A metric's settings at one moment, checked. It keeps nothing of what it measures."""

    blank: MetricData
    conversational: bool
    states: StateBuilder
    scorer: Scorer
    jev: TypeSafeModel
    # The name or object of the LLM, or None for no reasons.
    llm: Any
    concurrent: bool

    def check_kind(self, test_case: Any) -> None:
        if not hasattr(test_case, "turns" if self.conversational else "actual_output"):
            wanted = "a ConversationalTestCase" if self.conversational else "an LLMTestCase"
            raise InputError(f"{self.blank.name} needs {wanted}, not {type(test_case).__name__}.")

    def prepare(self, test_case: Any) -> Prepared:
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
        return Prepared(state, Ask(self.jev.name, encoded, self.scorer.questionnaire))

    def measure(self, jobs: Sequence[Prepared], concurrency: int = CONCURRENCY) -> list[MetricData]:
        """Raises for a miss of Jev's answers. A missed reason is left to fail the block."""
        harness = context.current() or Harness("live", concurrency=concurrency)
        width = concurrency if self.concurrent else 1
        service = self.jev.service()
        judged = [
            reply
            for batch in _batches([job.ask for job in jobs], harness, width)
            for reply in judge(harness, batch, service)
        ]
        if any(reply.error for reply in judged):
            forget_services()
        if misses := [reply.miss.request for reply in judged if reply.miss]:
            raise harness.miss_error(misses[:_EXPLAINED_MISSES], len(misses))
        results = [self._score(reply) for reply in judged]
        if self.llm is not None:
            self._explain(harness, width, list(zip(jobs, judged, results, strict=True)))
        return results

    async def a_measure(self, job: Prepared) -> MetricData:
        """Equal requests take turns at a cassette, so that each task replays its own answer."""
        import asyncio

        harness, ask = context.current(), job.ask
        key = asyncio.get_running_loop(), ask.model, ask.state, ask.questionnaire.canonical
        taped = harness is not None and harness.cassette is not None
        async with _under_way.setdefault(key, asyncio.Lock()) if taped else nullcontext():
            return (await asyncio.to_thread(self.measure, [job]))[0]

    def failure(self, error: str) -> MetricData:
        return replace(self.blank, error=error, success=False)

    def _score(self, reply: Judged) -> MetricData:
        problems = (f"no valid answer to {key}: {why}" for key, why in reply.problems.items())
        if error := reply.error or next(problems, None):
            return self.failure(error)
        assert reply.info is not None
        score, breakdown = self.scorer.score(reply.answers)
        threshold, usage = self.blank.threshold, reply.info.usage
        return replace(
            self.blank,
            score=score,
            success=None if threshold is None else reaches(score, threshold),
            score_breakdown=breakdown,
            simulated=reply.info.simulated,
            evaluation_model=reply.info.model,
            evaluation_cost=self.jev.cost_of(reply.info),
            input_tokens=usage.input_tokens if usage else None,
            output_tokens=usage.output_tokens if usage else None,
        )

    def _explain(
        self, harness: Harness, width: int, measured: list[tuple[Prepared, Judged, MetricData]]
    ) -> None:
        # Simulated answers have no cause in the text, so an LLM could only invent one.
        real = [
            Answered(job.state, self.scorer, reply.answers)
            for job, reply, data in measured
            if data.score is not None and not data.simulated
        ]
        reasons = (
            reason
            for batch in _batches(real, harness, width)
            for reason in write_reasons(harness, self.llm, batch)
        )
        for _, _, data in measured:
            if data.score_breakdown is None:
                continue
            reason = Reason() if data.simulated else next(reasons)
            data.reason_error = reason.error
            if not reason.error:
                data.reason = reason.text or simulated_reason(data.score_breakdown)


def warn_of_missing_reasons(results: Sequence[MetricData]) -> None:
    for error in dict.fromkeys(data.reason_error for data in results if data.reason_error):
        message = f"jevsim: no reason was written: {error}. include_reason=False asks for none."
        warnings.warn(printable(message), stacklevel=3)


def _batches(items: list[Any], harness: Harness, width: int) -> Iterator[list[Any]]:
    """One batch, unless fewer requests may be in flight than the harness would send at once."""
    narrow = width < harness.concurrency and harness.mode in ("live", "record")
    size = width if narrow else len(items) or 1
    return (items[start : start + size] for start in range(0, len(items), size))
