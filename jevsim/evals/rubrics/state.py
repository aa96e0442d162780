"""What the judge is shown of a case. Its metadata and expected results are never part of it."""

from typing import Any

from jevsim.evals.cases.cases import Case


def response_of(case: Case) -> str | None:
    """The text under judgement: the output, or else the assistant's last turn."""
    if case.output is not None:
        return case.output
    return next((t.content for t in reversed(case.turns or ()) if t.role == "assistant"), None)


def build_state(case: Case) -> dict[str, Any]:
    """Return the state that the judge is shown of a case.

    Users' criteria refer to these names, and their order is part of users' request keys.
    """
    user_input = case.input
    if case.output is None and not user_input:
        user_input = _prompt_of(case)
    state = {
        "user_input": user_input,
        "assistant_response": response_of(case),
        "policy": case.policy or None,
        "conversation": case.messages or case.turns or None,
        "reference_material": case.context or None,
        "tool_events": case.tool_events,
        "scenario": case.scenario,
        "expected_outcome": case.expected_outcome,
        "chatbot_role": case.chatbot_role,
    }
    return {name: value for name, value in state.items() if value is not None}


def shows(case: Case, field: str) -> bool:
    """Whether the judge is shown a field of this name."""
    if case.state is not None:
        return isinstance(case.state, dict) and field in case.state
    # A kind's `needs` see to the other fields.
    return field != "assistant_response" or response_of(case) is not None


def _prompt_of(case: Case) -> str | None:
    """What the user said before the assistant's last turn."""
    prompt = latest = None
    for turn in case.turns or ():
        if turn.role == "user":
            latest = turn.content
        else:
            prompt = latest
    return prompt
