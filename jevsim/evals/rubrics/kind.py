"""What every rubric kind implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast

import msgspec

from jevsim.core.spelling import convert, fields_of, fold
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Meaning
from jevsim.core.wire.questions import Questionnaire
from jevsim.evals.cases.cases import Case
from jevsim.evals.judges.budget import Budget
from jevsim.evals.rubrics.checks import Check, Status, Thresholds
from jevsim.evals.rubrics.format import Evidence, Outcomes, Rubric
from jevsim.evals.rubrics.state import shows
from jevsim.record.backends.backend import Backend

if TYPE_CHECKING:
    from jevsim.evals.metrics.reasons import Reason

P = TypeVar("P")

# jeval takes each of these on any kind, and passes over those that the kind has no use for.
_JEVAL_PARAMS = {
    "action",
    "claim",
    "granularity",
    "groundin",
    "maxsentences",
    "readers",
    "successwhen",
    "toolname",
    "uncoveredis",
    "valuekinds",
}


class Plan(msgspec.Struct, gc=False):
    """What a rubric asks about one case. Where that never varies, one plan serves all cases."""

    questionnaire: Questionnaire
    meaning: Meaning
    # The state of a request of the rubric's own. Without it the questions join the case's request.
    state: dict[str, Any] | None = None
    # The model of that request, if not the run's.
    model: str | None = None
    # Whatever `decide` needs again, such as the sentences.
    notes: Any = None


class Kind(ABC):
    """The base class of the rubric kinds. An instance is one rubric, ready to judge cases.

    The constructor raises `ValueError` for a rubric that is wrong. The wording of questions is part
    of users' request keys: changing it voids their cassettes.
    """

    # The evidence without which a case goes to review unasked.
    needs: ClassVar[tuple[Evidence, ...]] = ()
    # Whether `explain` has work to do, for which the runner then keeps the plans.
    explains = False
    # The name of the LLM that does so.
    reason_llm: str | None = None
    # Whether the plan's topics are the check's parts, which labels name `<rubric>#s1` and so on.
    by_sentence = False
    # Whose rule splits those sentences, where the rubric says.
    split: str | None = None
    # The fields of the state that the questions name.
    reads: tuple[str, ...] = ()

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        self.rubric = rubric
        self.id = rubric.id
        self.thresholds = thresholds
        # Warnings about the rubric itself.
        self.notes: list[str] = []

    @abstractmethod
    def plan(self, case: Case) -> Plan | Check:
        """Return the questions to ask about a case, or the check if it takes no question."""

    @abstractmethod
    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        """Return the check, given a valid answer to each planned question. It sends nothing."""

    def explain(
        self,
        backend: Backend | None,
        decided: Sequence[tuple[Plan, Check]],
        concurrency: int,
        budget: Budget | None,
    ) -> Sequence["Reason"]:
        """Rewrite the reasons of a batch of checks: by an LLM or, with no backend, simulated."""
        raise NotImplementedError

    def doubt(self, case: Case) -> str | None:
        """Return a warning if the questions name a field that the judge is not shown."""
        if not (missing := [field for field in self.reads if not shows(case, field)]):
            return None
        names = " and ".join(f"`{field}`" for field in missing)
        return f"the question names {names}, which the judge is not shown. {self.remedy(case)}"

    def remedy(self, case: Case) -> str:
        """Say how to mend what `doubt` warns of."""
        if case.state is None:
            return "Give the case a response."
        return "A case's own `state` replaces all else: add that to it, or take `state` out."

    def params(self, cls: type[P]) -> P:
        """Read the rubric's `params` as `cls`. One that belongs to another kind gets a note."""
        unused = _JEVAL_PARAMS - fields_of(cast(type, cls)).keys()
        own = {}
        for name, value in self.rubric.params.items():
            if fold(name) in unused:
                self.notes.append(f"`params.{name}` has no effect on the kind {self.rubric.kind}.")
            else:
                own[name] = value
        return convert(own, cls, "params")

    def verdict(self, case: Case, status: Status, reason: str) -> Check:
        """Make a check that took no question."""
        return Check(
            case_id=case.id,
            rubric_id=self.id,
            status=status,
            reason=reason,
            question_keys=[],
            thresholds=self.thresholds,
        )

    def answered(
        self, case: Case, plan: Plan, answers: Mapping[str, Answer], status: Status, reason: str
    ) -> Check:
        """Make a check that keeps the answers to its plan's questions."""
        keys = list(plan.questionnaire.questions)
        return Check(
            case_id=case.id,
            rubric_id=self.id,
            status=status,
            reason=reason,
            question_keys=keys,
            answers={key: answers[key] for key in keys},
            thresholds=self.thresholds,
        )

    def with_criterion(self, instructions: str) -> str:
        """Append the rubric's criterion, if it has one, to a question's instructions."""
        criterion = (self.rubric.criterion or "").strip()
        return f"{instructions}\nCriterion: {criterion}" if criterion else instructions

    def described(self, acceptable: str, unacceptable: str, insufficient: str) -> tuple[str, ...]:
        """Describe the three options by the rubric's own `outcomes`, or else by these defaults."""
        own = self.rubric.outcomes or Outcomes()
        return (
            own.acceptable or acceptable,
            own.unacceptable or unacceptable,
            own.insufficient or insufficient,
        )
