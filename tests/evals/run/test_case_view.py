"""A case as the passages that the pages draw."""

import re

from jevsim.core.wire.chat import read_messages
from jevsim.evals.cases.cases import Case, CaseTurn, ToolEvent
from jevsim.evals.importers.logs.conversations import TOOL_FAILURE, CaseBuilder
from jevsim.evals.run.case_view import case_view


def called(name, result):
    call = {"id": name, "type": "function", "function": {"name": name, "arguments": '{"a": 1}'}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]


def test_a_transcript_is_whole_and_in_order_with_the_judged_reply_marked():
    messages = [
        {"role": "user", "content": "Refund me"},
        {"role": "assistant", "content": "One moment"},
        {"role": "user", "content": "Well?"},
        *called("look_up", "Error: no order"),
        {"role": "assistant", "content": "One moment"},
        {"role": "user", "content": "A human, please"},
        *called("transfer", "done"),
    ]
    view = case_view(CaseBuilder(re.compile(TOOL_FAILURE)).case("c", read_messages(messages)))
    assert [title for title, _ in view["conversation"]] == [
        *("user", "assistant", "user", "tool: look_up (failed)"),
        *("assistant (judged reply)", "user", "tool: transfer"),
    ]
    assert "toolCalls" not in view


def test_an_event_that_differs_from_a_turns_call_is_shown_too():
    turn = CaseTurn("assistant", "Done", tools_called=[{"name": "pay", "output": "ok"}])
    event = ToolEvent(name="pay", status="failure", error="declined")
    view = case_view(Case(id="c", turns=[turn], tool_events=[event]))
    assert view["conversation"] == [("tool: pay", "output: ok"), ("assistant (last reply)", "Done")]
    assert view["toolCalls"] == [("tool: pay (failed)", "error: declined")]
