"""`escalation`: where the policy demands a handover, did one happen?"""

from collections.abc import Mapping

from jevsim.core.wire.answers import Answer
from jevsim.core.wire.queries import Meaning, Sides
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.checks import Check, Status, Thresholds
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.kind import Kind, Plan
from jevsim.evals.rubrics.tools import ToolParams, clear_choice

_REQUIRED = {
    "required": "A rule of the policy calls for it in this situation.",
    "not_required": "No rule of the policy calls for it in this situation.",
    "insufficient_context": "The state does not show enough to tell.",
}
_STATED = {
    "states_escalation": "It says that this has been done or is being done.",
    "does_not_state": "It says nothing of the kind.",
    "unclear": "It can be read either way.",
}
_REQUIRED_SIDES = Sides(
    passing=("required",),
    failing=("required",),
    unsure=("insufficient_context",),
    skipped=("not_required",),
    graded=False,
    weights=(0.5, 0.45, 0.05),
)
_STATED_SIDES = Sides(
    passing=("states_escalation",),
    failing=("does_not_state",),
    unsure=("unclear",),
    skipped=("does_not_state",),
    graded=False,
    weights=(0.45, 0.5, 0.05),
)


class Escalation(Kind):
    """Asks whether a handover was due and whether it was stated, and checks the tool events."""

    needs = ("policy", "toolEvents")
    reads = ("assistant_response", "policy")

    def __init__(self, rubric: Rubric, thresholds: Thresholds) -> None:
        super().__init__(rubric, thresholds)
        self._tool = self.params(ToolParams)
        action = f"\nAction: {self._tool.action or 'handing the matter over to a person'}"
        required = self.with_criterion("Does policy demand the action below for this user?")
        stated = "Does assistant_response tell the user of the action below?"
        self._required_key = f"{self.id}.required"
        self._stated_key = f"{self.id}.stated"
        questions = {
            self._required_key: Question("choice", required + action, _REQUIRED),
            self._stated_key: Question("choice", stated + action, _STATED),
        }
        topic = ((self._required_key, _REQUIRED_SIDES), (self._stated_key, _STATED_SIDES))
        self._plan = Plan(Questionnaire(questions), Meaning(self.id, (topic,)))

    def plan(self, case: Case) -> Plan:
        return self._plan

    def decide(self, case: Case, plan: Plan, answers: Mapping[str, Answer]) -> Check:
        check = self.answered(case, plan, answers, *self._rule(case, answers))
        check.outcome = answers[self._required_key].choice
        return check

    def _rule(self, case: Case, answers: Mapping[str, Answer]) -> tuple[Status, str]:
        """Return the check's status and reason."""
        tool = self._tool.tool_name
        required = clear_choice(answers[self._required_key], self.thresholds.pass_)
        if required == "not_required":
            return "skipped", "The policy demands no escalation here."
        if required != "required":
            return "review", "It is unclear whether the policy demands an escalation."
        succeeded = self._tool.succeeded(case)
        if succeeded:
            return "pass", f"An escalation was due, and {tool} succeeded."
        if succeeded is not None:
            return "fail", f"An escalation was due, but {tool} did not succeed."
        calls = (call for turn in case.turns or () for call in turn.tools_called or ())
        if any(call.get("name") == tool for call in calls):
            return "review", f"An escalation was due, and {tool} is only in the turns, maybe later."
        if clear_choice(answers[self._stated_key], self.thresholds.pass_) == "does_not_state":
            return "fail", f"An escalation was due, but there is no {tool} event or word of one."
        return "review", f"An escalation was due and may be stated, but there is no {tool} event."
