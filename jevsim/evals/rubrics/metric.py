"""The kinds `jev-eval` and `conversational-jev-eval`: the metrics, applied to a dataset."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from jevsim.core.documents import StrictStruct
from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.tolerance import reaches
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Meaning, Sides
from jevsim.evals.cases.cases import Case, CaseTurn
from jevsim.evals.judges.budget import Budget
from jevsim.evals.metrics.cases import MultiTurnParams, SingleTurnParams
from jevsim.evals.metrics.llm import llm_name
from jevsim.evals.metrics.questions import MetricQuestion, Noul, Score, adopt_question
from jevsim.evals.metrics.reasons import (
    DEFAULT_LLM,
    SIMULATED_REASON,
    Reason,
    ReasonInput,
    simulated_reason,
    write_reasons,
)
from jevsim.evals.metrics.scoring import Scorer, format_score, settle_threshold
from jevsim.evals.metrics.state import MissingTestCaseParamsError, StateBuilder
from jevsim.evals.rubrics.checks import Check, Status, Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.record.backends.backend import Backend

_SPELLINGS = {fold(param.value): param.value for param in (*SingleTurnParams, *MultiTurnParams)}
_SPELLINGS["output"] = "actual_output"
_NEVER_SENT = ("metadata", "tags")
_IN_A_DATASET = {"actual_output", *Case.__struct_fields__}
_FIELDS_OF_TYPE = {
    "noul": ("statement", "true", "false"),
    "score": ("question", "levels"),
    "choice": ("question", "options"),
}


class _QuestionParams(StrictStruct):
    type: Literal["noul", "score", "choice"]
    statement: str | None = None
    question: str | None = None
    levels: list[str] = []
    options: dict[str, float | None] = {}
    true: Any = None
    false: Any = None
    weight: float = 1.0


class _MetricParams(StrictStruct):
    name: str | None = None
    evaluation_params: list[str] = []
    questions: list[_QuestionParams] = []
    threshold: float = 0.5
    strict_mode: bool = False
    include_reason: bool = True
    model: str = DEFAULT_LLM
    system_one_model: str | None = None


class MetricKind(Kind):
    """Scores each case as a metric would, in a request of the rubric's own.

    A subclass finds the metric's parts, and hands them to `_set_up`.
    """

    conversational = False

    def _set_up(
        self,
        states: StateBuilder,
        scorer: Scorer,
        threshold: float | None,
        model: str | None,
        llm: Any,
    ) -> None:
        """`model` is Jev's, if not the run's. `llm` writes the reasons, and is None for none."""
        self._states = states
        self._scorer = scorer
        self._threshold = threshold
        self._keys = list(scorer.questions)
        topic = tuple((key, _sides(question)) for key, question in scorer.questions.items())
        self._meaning = Meaning(self.id, (topic,))
        self._model = model
        self._llm = llm
        self._endings: dict[Status, str] = {
            "pass": f" reaches the threshold of {threshold}.",
            "fail": f" is below the threshold of {threshold}.",
            "skipped": " has no threshold to meet.",
        }
        self.explains = llm is not None
        self.reason_llm = llm_name(llm) if self.explains else None

    def plan(self, case: Case) -> Plan | Check:
        if not self._fits(case):
            return self.verdict(case, "skipped", "The metric is for the other kind of test case.")
        try:
            state = self._state(case)
        except MissingTestCaseParamsError as error:
            return self.verdict(case, "review", f"Not judged: {error}")
        return Plan(self._scorer.questionnaire, self._meaning, state, self._model)

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        score, breakdown = self._scorer.score(answers)
        status: Status = "skipped"
        if self._threshold is not None:
            status = "pass" if reaches(score, self._threshold) else "fail"
        return Check(
            case_id=case.id,
            rubric_id=self.id,
            status=status,
            reason=f"The score {format_score(score, self._threshold)}{self._endings[status]}",
            question_keys=self._keys,
            answers=dict(answers),
            score=score,
            breakdown=breakdown,
        )

    def explain(
        self,
        backend: Backend | None,
        decided: Sequence[tuple[Plan, Check]],
        concurrency: int,
        budget: Budget | None,
    ) -> Sequence[Reason]:
        reasons = [SIMULATED_REASON] * len(decided)
        if backend:
            batch = [
                ReasonInput(plan.state or {}, self._scorer, check.answers or {})
                for plan, check in decided
            ]
            reasons = write_reasons(backend, self._llm, batch, concurrency, budget)
        for (_, check), reason in zip(decided, reasons, strict=True):
            if reason.error:
                check.reason = f"{check.reason} No reason was written: {reason.error}."
            else:
                check.reason = reason.text or simulated_reason(check.breakdown or [])
                check.reason_model = None if reason.simulated else llm_name(self._llm)
        return reasons

    def _fits(self, case: Case) -> bool:
        """Whether the metric is for this kind of case. A dataset's case can be read as either."""
        return True

    def _state(self, case: Case) -> dict[str, Any]:
        turns = None
        if self.conversational:
            turns = case.turns or _turns_of(case)
            if not turns:
                raise MissingTestCaseParamsError("the case has no `turns`.")
        return self._states.build(case, turns, _field)


class JevEvalKind(MetricKind):
    """The rubric whose `params` describe a `JevEval`."""

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        if rubric.thresholds:
            raise ValueError("a metric has no `thresholds`. Set `params.threshold` instead.")
        params = self.params(_MetricParams)
        names = [_SPELLINGS.get(fold(name), name) for name in params.evaluation_params]
        states = StateBuilder(names, conversational=self.conversational)
        check_dataset_fields(states, conversational=self.conversational)
        questions = [_question(index, given) for index, given in enumerate(params.questions)]
        scorer = Scorer(questions, strict=params.strict_mode)
        # Reading the params takes a null for an absent key, but here it means a score alone.
        score_only = any(fold(k) == "threshold" and v is None for k, v in rubric.params.items())
        threshold = settle_threshold(
            None if score_only else params.threshold, strict=params.strict_mode
        )
        llm = llm_name(params.model)
        self._set_up(
            states,
            scorer,
            threshold,
            params.system_one_model,
            llm if params.include_reason else None,
        )


class ConversationalJevEvalKind(JevEvalKind):
    """The rubric whose `params` describe a `ConversationalJevEval`."""

    conversational = True


def check_dataset_fields(states: StateBuilder, *, conversational: bool) -> None:
    """Raise `ValueError` if a metric lists a field that a dataset can't show to a judge."""
    for name in states.names:
        if name in _NEVER_SENT:
            raise ValueError(
                f"a dataset's {name} may hold labels, so no judge is shown any. "
                f"Take {name!r} out of `params.evaluationParams`."
            )
        if not conversational and name not in _IN_A_DATASET:
            raise ValueError(
                f"a dataset's cases have no {name!r}. Take it out of `params.evaluationParams`."
            )


def _question(index: int, given: _QuestionParams) -> MetricQuestion:
    """Build a metric's question from its entry in `params.questions`."""
    place = f"`params.questions[{index}]`"
    own = _FIELDS_OF_TYPE[given.type]
    for names in _FIELDS_OF_TYPE.values():
        for name in names:
            if name not in own and getattr(given, name):
                listed = ", ".join(f"`{field}`" for field in own)
                raise ValueError(f"{place}: a {given.type} has no `{name}`. It takes {listed}.")
    try:
        return adopt_question(given)
    except InputError as error:
        raise ValueError(f"{place}: {error}") from None


def _sides(question: MetricQuestion) -> Sides:
    """Sort a question's answers into sides, for the simulator.

    Only the best answers pass and only the worst fail, whatever the weights and threshold.
    """
    if isinstance(question, Noul):
        return Sides(("true",), ("false",))
    if isinstance(question, Score):
        worst, *middle, best = question.to_wire().options()
        return Sides((best,), (worst,), tuple(middle))
    credits = question.credits
    most, least = max(credits.values()), min(credits.values())
    uncredited = tuple(name for name in question.options if name not in credits)
    if most == least:
        # The one way to the other verdict is to drop out and leave it to the other questions.
        credited = tuple(credits)
        return Sides(credited, uncredited) if most > 0.5 else Sides(uncredited, credited)
    return Sides(
        tuple(name for name, credit in credits.items() if credit == most),
        tuple(name for name, credit in credits.items() if credit == least),
        tuple(name for name, credit in credits.items() if least < credit < most),
        uncredited,
    )


def _field(case: Case, name: str) -> Any:
    """Read a dataset's case as if it were a deepeval test case."""
    if name == "actual_output":
        return case.output
    if name == "context" and case.context:
        return [item if isinstance(item, str) else item.content for item in case.context]
    return getattr(case, name)


def _turns_of(case: Case) -> list[CaseTurn]:
    """Make turns of a case's messages, then of its input and output unless they are there."""
    turns = [
        CaseTurn(message.role, message.content)
        for message in case.messages or ()
        if message.role == "user" or message.role == "assistant"
    ]
    if case.output is None:
        return turns
    reply = next((turn for turn in reversed(turns) if turn.role == "assistant"), None)
    if reply is None or reply.content != case.output:
        if case.input is not None and turns[-1:] != [CaseTurn("user", case.input)]:
            turns.append(CaseTurn("user", case.input))
        reply = CaseTurn("assistant", case.output)
        turns.append(reply)
    reply.retrieval_context = case.retrieval_context
    reply.tools_called = case.tools_called
    return turns
