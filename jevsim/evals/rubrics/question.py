"""`question`: any Jev question, as on the wire."""

from collections.abc import Mapping
from typing import Any, Literal

from jevsim.core.documents import StrictStruct
from jevsim.core.spelling import convert
from jevsim.core.text import clip, suggest
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import BARE, Sides
from jevsim.core.wire.questions import Question
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.ratings import Rating, Scale, level_names
from jevsim.evals.rubrics.checks import Check, Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.readers import decide_topic, plan_topics


class _QuestionFields(StrictStruct):
    type: Literal["noul", "choice", "score"]
    instructions: Any = None
    criteria: Any = None


class _PassRuleParams(StrictStruct):
    pass_when: list[bool | int | str] | bool | int | str | None = None


class QuestionKind(Kind):
    """Asks the rubric's own question, and grades the answer if `passWhen` says how."""

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        if rubric.question is None:
            raise ValueError("add a `question`, with its `type`, `instructions` and `criteria`.")
        given = convert(rubric.question, _QuestionFields, "question")
        self.question = Question(given.type, given.instructions, given.criteria)
        if problem := self.question.problem():
            raise ValueError(f"{problem}.")
        self.options = self.question.options()
        self.scale = Scale(level_names(given.criteria)) if given.type == "score" else None
        self.sides = self._sides(self.params(_PassRuleParams).pass_when)
        self._plan = plan_topics(self.id, {self.id: [self.question]}, self.sides)

    def plan(self, case: Case) -> Plan:
        return self._plan

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        if self.sides.graded:
            return decide_topic(self, case, plan, answers)
        reason = "The answer is kept but not graded, as the rubric has no `passWhen`."
        check = self.answered(case, plan, answers, "skipped", reason)
        check.outcome = answers[self.id].choice
        return check

    def option_for(self, answer: Rating) -> str:
        """Return the option that a user means by true, 2, "billing" or a level's text."""
        # Of the levels "1" to "5", the text "4" names the fourth, though its option is "3".
        if self.scale and isinstance(answer, str) and answer in self.scale.names:
            return str(self.scale.names.index(answer))
        if option := Label("", "", answer=answer).option(self.options):
            return option
        if self.question.type == "score" and answer in self.question.criteria:
            return str(self.question.criteria.index(answer))
        raise ValueError(
            f"{clip(str(answer))!r} is not an answer to the question. "
            + suggest(str(answer), self.options)
        )

    def answer_for(self, option: str) -> Rating:
        """Return an option as a label spells it: a bool, a level's number or a name."""
        if self.question.type == "noul":
            return option == "true"
        return self.scale.spelling(int(option)) if self.scale else option

    def _sides(self, pass_when: list[bool | int | str] | bool | int | str | None) -> Sides:
        if pass_when is None:
            return BARE
        listed = pass_when if isinstance(pass_when, list) else [pass_when]
        passing = set(map(self.option_for, listed))
        if not 0 < len(passing) < len(self.options):
            raise ValueError("`params.passWhen` must list some of the answers, but not all.")
        return Sides(
            tuple(option for option in self.options if option in passing),
            tuple(option for option in self.options if option not in passing),
        )
