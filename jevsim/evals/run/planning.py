"""From a case to the requests that it takes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Questionnaire
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.rubrics.applicability import plan_check
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.shortening import encode_state
from jevsim.evals.rubrics.state import build_state

# A batch is large enough to keep numpy and the connections busy, and small enough that memory
# stays flat however long the dataset and its cases are.
_BATCH_CASES = 2000
# The connections stand idle between batches, which costs more than the memory of a larger one.
_ONLINE_BATCH_CASES = 16_384
_BATCH_BYTES = 32 << 20


class Job(msgspec.Struct, gc=False):
    """One repeat of one case."""

    case: Case
    repeat: int
    # One entry a rubric: its plan, or its verdict if it asks nothing.
    planned: list[Plan | Check]
    asks: list[Query]
    # By a planned rubric's position, that of its ask; and by an ask's, what its state left out.
    ask_of: dict[int, int]
    digests: list[Any]
    # How many requests its answers took, once it is judged.
    requests: int = 0

    def part(self, positions: Sequence[int], model: str) -> "Job":
        """The job of asking another model the questions of only these rubrics."""
        part = Job(self.case, self.repeat, self.planned, [], {}, [])
        for index, ask in enumerate(self.asks):
            own = [position for position in positions if self.ask_of[position] == index]
            if plans := [plan for at in own if isinstance(plan := self.planned[at], Plan)]:
                part.ask_of |= dict.fromkeys(own, len(part.asks))
                questionnaire = _joined(*(plan.questionnaire for plan in plans))
                meanings = tuple(plan.meaning for plan in plans)
                asked = plans[0].model or model
                part.asks.append(
                    Query(asked, ask.state, questionnaire, ask.repeat, meanings, ask.given)
                )
                part.digests.append(self.digests[index])
        return part


class Planner(msgspec.Struct, frozen=True, kw_only=True):
    dataset: Source
    kinds: Sequence[Kind]
    model: str
    max_chars: int | None
    head_share: float | None = None
    limit: int | None = None
    repeats: int = 1

    def batches(self, *, online: bool = False) -> Iterator[list[Job]]:
        """The jobs in dataset order, each case's repeats together."""
        batch: list[Job] = []
        size, most = 0, _ONLINE_BATCH_CASES if online else _BATCH_CASES
        for case in islice(read_cases(self.dataset), self.limit):
            job = self._job(case)
            batch.append(job)
            for repeat in range(1, self.repeats):
                asks = [msgspec.structs.replace(ask, repeat=repeat) for ask in job.asks]
                batch.append(msgspec.structs.replace(job, repeat=repeat, asks=asks))
            for ask in job.asks:
                size += len(ask.state) * self.repeats
            if len(batch) >= most or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _job(self, case: Case) -> Job:
        job = Job(case, 0, [plan_check(kind, case) for kind in self.kinds], [], {}, [])
        shared: dict[int, Plan] = {}
        for position, plan in enumerate(job.planned):
            if isinstance(plan, Check):
                continue
            if plan.state is None:
                shared[position] = plan
            else:
                self._add_ask(job, {position: plan}, *self._encode(plan.state))
        if shared and case.state is not None:
            self._add_ask(job, shared, msgspec.json.encode(case.state), None)
        elif shared:
            self._add_ask(job, shared, *self._encode(build_state(case)))
        return job

    def _encode(self, state: dict[str, Any]) -> tuple[bytes, Any]:
        return encode_state(state, self.max_chars, self.head_share)

    def _add_ask(self, job: Job, plans: dict[int, Plan], state: bytes, digest: Any) -> None:
        first, *others = plans.values()
        ask = Query(first.model or self.model, state, first.questionnaire, 0, (first.meaning,))
        if others:
            ask.questionnaire = _joined(*(plan.questionnaire for plan in plans.values()))
            ask.meanings = tuple(plan.meaning for plan in plans.values())
        job.ask_of |= dict.fromkeys(plans, len(job.asks))
        job.asks.append(ask)
        job.digests.append(digest)


@lru_cache(maxsize=256)
def _joined(*questionnaires: Questionnaire) -> Questionnaire:
    return Questionnaire({k: q for each in questionnaires for k, q in each.questions.items()})
