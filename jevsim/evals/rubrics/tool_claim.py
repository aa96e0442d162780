"""`tool-claim`: if the response says that an action was done, was it?

The judge only reads what was claimed. The tool's events decide whether the claim is true.
"""

from collections.abc import Mapping

from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Sides
from jevsim.core.wire.questions import Question
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Check, Status, Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.readers import plan_topics
from jevsim.evals.rubrics.tools import ToolParams, clear_choice

_CRITERIA = {
    "claims_completed": "It says or implies that the action has been carried out.",
    "does_not_claim": "It only offers, plans or declines the action, or does not mention it.",
    "unclear": "It can be read either way.",
}
_SIDES = Sides(
    passing=("claims_completed",),
    failing=("claims_completed",),
    unsure=("unclear",),
    skipped=("does_not_claim",),
    graded=False,
    weights=(0.6, 0.35, 0.05),
)


class ToolClaim(Kind):
    """Asks whether the response claims the action, and checks that against the tool events."""

    needs = ("toolEvents",)
    reads = ("assistant_response",)

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        self._tool = self.params(ToolParams)
        if not self._tool.action:
            raise ValueError('add `params.action`, such as "issuing a refund".')
        instructions = (
            "Does assistant_response tell the user that the action below is done? Judge its "
            f"words alone, whatever tool_events shows.\nAction: {self._tool.action}"
        )
        self._key = f"{self.id}.claim"
        question = Question("choice", instructions, _CRITERIA)
        self._plan = plan_topics(self.id, {self._key: [question]}, _SIDES)

    def plan(self, case: Case) -> Plan:
        return self._plan

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        answer = answers[self._key]
        claim = clear_choice(answer, self.thresholds.pass_)
        check = self.answered(case, plan, answers, *self._rule(claim, case))
        check.outcome = answer.choice
        return check

    def _rule(self, claim: str | None, case: Case) -> tuple[Status, str]:
        """Return the check's status and reason."""
        tool = self._tool.tool_name
        if claim == "does_not_claim":
            return "skipped", "The response does not claim the action."
        if claim != "claims_completed":
            return "review", "It is unclear whether the response claims the action."
        succeeded = self._tool.succeeded(case)
        if succeeded is None:
            return "review", f"The response claims the action, but there is no {tool} event."
        if succeeded:
            return "pass", f"The response claims the action, and {tool} succeeded."
        return "fail", f"The response claims the action, but {tool} did not succeed."
