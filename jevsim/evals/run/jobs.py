"""Planning a dataset's jobs: for each case, the queries that its rubrics need."""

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
from jevsim.evals.run.outputs import Outputs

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
    queries: list[Query]
    # By the position of each rubric that has a plan, the position of its query.
    query_of: dict[int, int]
    # For each query, what was left out of its state to shorten it.
    digests: list[Any]
    # How many requests its answers took, once it is judged.
    requests: int = 0

    def part(self, positions: Sequence[int], model: str) -> "Job":
        """The job of asking another model the questions of only these rubrics."""
        part = Job(self.case, self.repeat, self.planned, [], {}, [])
        for index, query in enumerate(self.queries):
            own = [position for position in positions if self.query_of[position] == index]
            planned = [self.planned[position] for position in own]
            plans = [plan for plan in planned if isinstance(plan, Plan)]
            if plans:
                part.query_of |= dict.fromkeys(own, len(part.queries))
                questionnaire = _joined(*(plan.questionnaire for plan in plans))
                meanings = tuple(plan.meaning for plan in plans)
                chosen_model = plans[0].model or model
                part.queries.append(
                    Query(
                        chosen_model,
                        query.state,
                        questionnaire,
                        query.repeat,
                        meanings,
                        query.given,
                    )
                )
                part.digests.append(self.digests[index])
        return part


class JobPlanner(msgspec.Struct, frozen=True, kw_only=True):
    """Reads the dataset and makes a job of each repeat of each case."""

    dataset: Source
    kinds: Sequence[Kind]
    model: str
    max_chars: int | None
    head_share: float | None = None
    has_token_limit: bool = False
    limit: int | None = None
    repeats: int = 1
    # What an application made of the dataset's cases, which is judged in their place.
    outputs: Outputs | None = None
    # The rows of the dataset that were left out, named again at each reading.
    left_out: list[str] = []

    def cases(self) -> Iterator[Case]:
        if self.outputs:
            return iter(self.outputs.cases)
        return islice(read_cases(self.dataset, notes=self.left_out), self.limit)

    def batches(self, *, online: bool = False) -> Iterator[list[Job]]:
        """The jobs in dataset order, each case's repeats together."""
        batch: list[Job] = []
        size = 0
        most = _ONLINE_BATCH_CASES if online else _BATCH_CASES
        for case in self.cases():
            job = self._job(case)
            batch.append(job)
            for repeat in range(1, self.repeats):
                queries = [msgspec.structs.replace(query, repeat=repeat) for query in job.queries]
                batch.append(msgspec.structs.replace(job, repeat=repeat, queries=queries))
            for query in job.queries:
                size += len(query.state) * self.repeats
            if len(batch) >= most or size >= _BATCH_BYTES:
                yield batch
                batch = []
                size = 0
        if batch:
            yield batch

    def _job(self, case: Case) -> Job:
        """Plan a case. The rubrics that need no state of their own share one query."""
        if self.outputs and (error := self.outputs.errors.get(case.id)):
            errors: list[Plan | Check] = [kind.verdict(case, "error", error) for kind in self.kinds]
            return Job(case, 0, errors, [], {}, [])
        job = Job(case, 0, [plan_check(kind, case) for kind in self.kinds], [], {}, [])
        shared: dict[int, Plan] = {}
        for position, plan in enumerate(job.planned):
            if isinstance(plan, Check):
                continue
            if plan.state is None:
                shared[position] = plan
            else:
                self._add_query(job, {position: plan}, *self._encode(plan.state))
        if shared and case.state is not None:
            self._add_query(job, shared, msgspec.json.encode(case.state), None)
        elif shared:
            self._add_query(job, shared, *self._encode(build_state(case)))
        return job

    def _encode(self, state: dict[str, Any]) -> tuple[bytes, Any]:
        return encode_state(state, self.max_chars, self.head_share, by_tokens=self.has_token_limit)

    def _add_query(self, job: Job, plans: dict[int, Plan], state: bytes, digest: Any) -> None:
        first, *others = plans.values()
        query = Query(first.model or self.model, state, first.questionnaire, 0, (first.meaning,))
        if others:
            query.questionnaire = _joined(*(plan.questionnaire for plan in plans.values()))
            query.meanings = tuple(plan.meaning for plan in plans.values())
        job.query_of |= dict.fromkeys(plans, len(job.queries))
        job.queries.append(query)
        job.digests.append(digest)


@lru_cache(maxsize=256)
def _joined(*questionnaires: Questionnaire) -> Questionnaire:
    """One questionnaire with the questions of all of these."""
    return Questionnaire({k: q for each in questionnaires for k, q in each.questions.items()})
