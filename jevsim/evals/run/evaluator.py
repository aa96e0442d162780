"""Judging a batch of jobs: asking the judge, deciding each check, escalating and explaining."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from jevsim.core.secrets import Scrubber
from jevsim.core.text import clip, plural
from jevsim.evals.cases.cases import Case
from jevsim.evals.judges.judge import (
    AND,
    SIMULATED_INFO,
    JudgeResult,
    ask_judge,
    combined,
    names_of,
)
from jevsim.evals.rubrics.checks import Check
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.run.fixtures import Fixtures
from jevsim.evals.run.format import CaseResult
from jevsim.evals.run.groups import EqualInputs
from jevsim.evals.run.jobs import Job
from jevsim.evals.run.judges import RunJudges, Stage, escalates
from jevsim.evals.run.scalings import Scaling
from jevsim.evals.run.truth import Truth, mark_truth
from jevsim.record.backends.backend import Backend

_MAX_ERRORS_KEPT = 5
_OVERRULED = "its `systemOneModel` was not asked, as the judge of this run is not Jev."


class Evaluator:
    """Turns batches of jobs into results, and keeps only what the end of a run reports."""

    def __init__(
        self,
        backend: Backend,
        judges: RunJudges,
        concurrency: int,
        kinds: Sequence[Kind],
        truth: Truth | None = None,
        fixtures: Fixtures | None = None,
    ) -> None:
        self._backend = backend
        self._judges = judges
        self._judge = judges.first.judge
        self._concurrency = concurrency
        self._kinds = kinds
        self._truth = truth
        self._fixtures = fixtures
        self._inputs = EqualInputs()
        self.scrubber = Scrubber(backend.redactor.secrets)
        # The ids of the cases with a miss, in dataset order.
        self.missed: dict[str, None] = {}
        # The first few cases that ended in an error other than a miss, with the error.
        self.first_errors: list[tuple[str, str]] = []
        self.first_reason_error: str | None = None
        # When the last of the replies was recorded, which is the time that the run gives.
        self.newest_recording = ""
        # By rubric and doubt, how many cases raised it, and the first that did.
        self._doubts: dict[tuple[str, str], tuple[int, str]] = {}

    def warnings(self) -> list[str]:
        """What may make the checks so far mean something other than the user thinks."""
        return [
            *(f"rubric {clip(kind.id)!r}: {note}" for kind in self._kinds for note in kind.notes),
            *(
                f"rubric {clip(rubric)!r}, in {plural(count, 'case')} such as {clip(case_id)!r}: "
                f"{doubt}"
                for (rubric, doubt), (count, case_id) in self._doubts.items()
            ),
        ]

    def evaluate(self, jobs: list[Job], progress: Callable[[int], None] | None) -> list[CaseResult]:
        """Judge a batch, and return one result for each job."""
        if self._truth:
            for job in jobs:
                for query in job.queries:
                    self._truth.attach_labels(query, job.case.id)
        queries = [query for job in jobs for query in job.queries]
        answers = iter(ask_judge(self._judge, self._backend, queries, self._concurrency, progress))
        results = [self._result(job, answers) for job in jobs]
        if self._judges.second:
            self._escalate(self._judges.second, jobs, results)
        for job, result in zip(jobs, results, strict=True):
            if result.error and job.case.id not in self.missed:
                self.first_errors.append((job.case.id, result.error))
        del self.first_errors[_MAX_ERRORS_KEPT:]
        for position, kind in enumerate(self._kinds):
            if kind.explains:
                self._explain(position, jobs, results)
        if self.scrubber.secrets:
            for job, result in zip(jobs, results, strict=True):
                if self.scrubber.finds(msgspec.json.encode(job.case)):
                    _hide_pieces(result, self.scrubber)
        return results

    def _result(self, job: Job, answers: Iterator[JudgeResult]) -> CaseResult:
        """Decide a job's checks from the next answers."""
        case = job.case
        replies = self._replies(job, answers)
        scalings = self._judges.first.scalings
        result = CaseResult(
            case_id=case.id,
            repeat=job.repeat,
            fingerprint=case.fingerprint(),
            grouped_with=self._inputs.earlier(case),
            checks=[],
            request=replies[0].info if len(replies) == 1 else combined(r.info for r in replies),
            metadata=case.metadata,
        )
        for position, planned in enumerate(job.planned):
            if isinstance(planned, Plan):
                kind = self._kinds[position]
                if not job.repeat:
                    self._note_doubts(kind, case, planned)
                planned = _check(kind, planned, job, job.query_of[position], replies, scalings)
            if planned.status == "error":
                result.error = result.error or planned.reason
            result.checks.append(planned)
        if result.request and AND in (result.request.model or ""):
            _name_models(result, job, replies)
        return result

    def _replies(self, job: Job, answers: Iterator[JudgeResult]) -> list[JudgeResult]:
        """Take a job's answers, noting its misses and applying any fixtures."""
        replies = [next(answers) for _ in job.queries]
        for query, reply in zip(job.queries, replies, strict=True):
            job.requests += reply.requests
            if reply.miss:
                self.missed[job.case.id] = None
            elif reply.recorded_at:
                self.newest_recording = max(self.newest_recording, reply.recorded_at)
            elif self._fixtures and reply.truth:
                self._fixtures.apply(job.case.id, query, reply)
        return replies

    def _escalate(self, second: Stage, jobs: list[Job], results: list[CaseResult]) -> None:
        """Put the second judge's verdicts in the place of those that the first is unsure of."""
        judges = self._judges
        parts = []
        for job, result in zip(jobs, results, strict=True):
            judges.first.charge(result.request)
            unsure = [at for at in job.query_of if escalates(result.checks[at], judges.threshold)]
            parts.append(job.part(unsure, second.judge.model))
        queries = [query for part in parts for query in part.queries]
        answers = iter(ask_judge(second.judge, self._backend, queries, self._concurrency))
        for job, part, result in zip(jobs, parts, results, strict=True):
            if not (replies := self._replies(part, answers)):
                continue
            for position in job.query_of:
                check = result.checks[position]
                if result.request and not check.model:
                    check.model = result.request.model
            for position, index in part.query_of.items():
                kind = self._kinds[position]
                plan = part.planned[position]
                assert isinstance(plan, Plan)
                check = _check(kind, plan, part, index, replies, second.scalings)
                check.escalated = True
                result.checks[position] = check
                if check.status == "error":
                    result.error = result.error or check.reason
            _name_models(result, part, replies)
            info = combined(reply.info for reply in replies)
            second.charge(info)
            result.request = combined([result.request, info])
            job.requests += part.requests
            judges.escalated += len(part.query_of)

    def _note_doubts(self, kind: Kind, case: Case, plan: Plan) -> None:
        """Count the warnings that this check gives cause for."""
        pinned = self._fixtures and self._fixtures.doubt(kind, case, plan)
        overruled = _OVERRULED if plan.model and not self._judge.uses_query_model else None
        for doubt in (kind.doubt(case), pinned, overruled):
            if doubt:
                count, first = self._doubts.get((kind.id, doubt), (0, case.id))
                self._doubts[kind.id, doubt] = count + 1, first

    def _explain(self, position: int, jobs: list[Job], results: list[CaseResult]) -> None:
        """Have an LLM write the reasons for one rubric's checks.

        No LLM is paid to explain a simulated answer, and a simulated reason marks its case as
        simulated.
        """
        by_backend: defaultdict[Backend | None, list[tuple[Plan, CaseResult]]] = defaultdict(list)
        for job, result in zip(jobs, results, strict=True):
            plan = job.planned[position]
            check = result.checks[position]
            if isinstance(plan, Check) or check.status == "error":
                continue
            if check.digest:
                shortened = msgspec.json.decode(job.queries[job.query_of[position]].state)
                plan = msgspec.structs.replace(plan, state=shortened)
            simulated = result.request is SIMULATED_INFO
            by_backend[None if simulated else self._backend].append((plan, result))
        for backend, group in by_backend.items():
            decided = [(plan, result.checks[position]) for plan, result in group]
            kind = self._kinds[position]
            reasons = kind.explain(backend, decided, self._concurrency, self._judges.budget)
            for (_, result), reason in zip(group, reasons, strict=True):
                self.first_reason_error = self.first_reason_error or reason.error
                if reason.missed:
                    self.missed[result.case_id] = None
                elif reason.simulated:
                    result.request = SIMULATED_INFO
                elif reason.text and kind.reason_llm:
                    self._judges.reasons.charge(kind.reason_llm, reason.usage)


def _check(
    kind: Kind,
    plan: Plan,
    job: Job,
    index: int,
    replies: list[JudgeResult],
    scalings: Mapping[str, Scaling],
) -> Check:
    """Decide one check from the reply to the job's query at `index`."""
    reply = replies[index]
    if error := reply.error or (reply.problems and _problem(plan, reply)):
        check = kind.verdict(job.case, "error", error)
        check.question_keys = list(plan.questionnaire.questions)
        return check
    check = kind.decide(job.case, plan, reply.answers)
    check.digest = job.digests[index]
    if reply.truth:
        mark_truth(check, kind, job.case, plan, job.queries[index], reply.truth)
    elif kind.id in scalings:
        scalings[kind.id].apply(check)
    return check


def _name_models(result: CaseResult, job: Job, replies: list[JudgeResult]) -> None:
    """Note in each check which model answered it, for a case that several models answered."""
    for position, index in job.query_of.items():
        check = result.checks[position]
        reply = replies[index]
        if reply.models:
            check.model = names_of(map(reply.models.get, check.question_keys or ())) or None
        elif reply.info:
            check.model = reply.info.model


def _hide_pieces(result: CaseResult, scrubber: Scrubber) -> None:
    """Remove pieces of secrets from a result's texts.

    A sentence, a value or a quotation may hold part of a secret, which a search for the whole would
    miss.
    """
    for check in result.checks:
        check.reason = scrubber.without_pieces(check.reason)
        for part in check.parts or ():
            part.text = scrubber.without_pieces(part.text)


def _problem(plan: Plan, reply: JudgeResult) -> str | None:
    """Why the first of a check's unanswered questions has no answer."""
    keys = (key for key in plan.questionnaire.questions if key in reply.problems)
    return next((f"no valid answer to {key}: {reply.problems[key]}" for key in keys), None)
