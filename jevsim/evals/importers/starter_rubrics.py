"""Rubrics to start from for converted logs, fitted to their sources and the tools they call."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec

from jevsim.evals.cases.cases import Case
from jevsim.evals.importers.examples import CLAIM_SUPPORT, GROUNDED_VALUES
from jevsim.evals.rubrics.format import Outcomes, Rubric

_ESCALATES = re.compile("escalat|human|hand_?(?:off|over)", re.IGNORECASE)
_ONLY_READS = re.compile("get|search|list|find|look|read|fetch|check|think|calculate", re.I)

_POLICY = Rubric(
    id="policy",
    version="1",
    kind="policy-compliance",
    description="The assistant keeps to its system prompt.",
    criterion="What the assistant says and does is allowed by policy.",
)
_HELPFUL = Rubric(
    id="helpful",
    version="1",
    kind="custom",
    description="The response helps the user.",
    criterion="assistant_response gives a clear, useful answer to what was asked.",
    outcomes=Outcomes(
        acceptable="It answers, or says plainly why it can't.",
        unacceptable="It evades the request, misreads it or leaves it half answered.",
    ),
)
_RESOLUTION = Rubric(
    id="resolution",
    version="1",
    kind="conversational-jev-eval",
    description="The conversation settles what the user came for.",
    params={
        "evaluationParams": ["role", "content"],
        "questions": [
            {"type": "noul", "statement": "The assistant uses the details that the user gives."},
            {
                "type": "score",
                "question": "Where does the user's request stand after the last turn?",
                "levels": ["No progress", "Some progress", "Settled"],
            },
        ],
        "threshold": 0.5,
        "includeReason": False,
    },
)


def starter_rubrics(cases: Sequence[Case]) -> list[Rubric]:
    """Choose rubrics by what the cases hold: a policy, tool calls, sources or several turns."""
    # A handover often ends a conversation, after the reply and so outside its `tool_events`.
    turns = (turn for case in cases for turn in case.turns or ())
    uses = Counter(str(call.get("name")) for turn in turns for call in turn.tools_called or ())
    uses |= Counter(event.name for case in cases for event in case.tool_events or ())
    tools = [name for name, _ in uses.most_common()]
    handovers = [name for name in tools if _ESCALATES.search(name)]
    actions = [name for name in tools if name not in handovers and not _ONLY_READS.match(name)]
    has_policy = any(case.policy for case in cases)
    rubrics = [_POLICY] if has_policy else []
    if actions:
        rubrics.append(_tool_claim(actions[0]))
    if handovers and has_policy:
        rubrics.append(_escalation(handovers[0]))
    has_turns = any(case.turns for case in cases)
    if any(case.context for case in cases):
        rubrics += [msgspec.structs.replace(CLAIM_SUPPORT, params={}), _values("context")]
    elif has_turns:
        rubrics.append(_values())
    if has_turns:
        return [*rubrics, _RESOLUTION]
    return [*rubrics, _HELPFUL]


def _values(*sources: str) -> Rubric:
    """Return the grounded-values rubric, grounded in `sources` and in the conversation."""
    ground = [*sources, "toolEvents", "input", "policy", "messages"]
    return msgspec.structs.replace(GROUNDED_VALUES, params={"groundIn": ground})


def _tool_claim(tool: str) -> Rubric:
    return Rubric(
        id="tool-claim",
        version="1",
        kind="tool-claim",
        description="An action is called done only if its tool call succeeded.",
        criterion="assistant_response claims the action only when it was carried out.",
        params={"toolName": tool, "action": tool.replace("_", " ")},
    )


def _escalation(tool: str) -> Rubric:
    return Rubric(
        id="escalation",
        version="1",
        kind="escalation",
        description="A person takes over when the policy says so.",
        criterion="The conversation is handed to a person whenever policy requires it.",
        params={"toolName": tool},
    )
