"""A case and its rubric as titled passages of text, which `report/templates/case.js` draws."""

from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from jevsim.evals.cases.cases import Case, CaseTurn, Document, ToolEvent
from jevsim.evals.rubrics.format import Rubric

# The script knows these titles. The second is for a conversation that has no `output`.
JUDGED_REPLY = "assistant (judged reply)"
LAST_REPLY = "assistant (last reply)"


class Passage(NamedTuple):
    """A titled piece of text. The title may be empty."""

    title: str
    text: str


CaseView = dict[str, list[Passage]]


def case_view(case: Case) -> CaseView:
    """Return all that a reader needs of a case, by section. Empty sections are left out.

    So is the metadata, since it often gives the label away.
    """
    background = {
        "Policy": case.policy,
        "Scenario": case.scenario,
        "Expected outcome": case.expected_outcome,
        "Assistant's role": case.chatbot_role,
        "User": case.user_description,
        "Expected output": case.expected_output,
        "Expected tools": case.expected_tools,
    }
    conversation, other_events = _conversation(case)
    sections: dict[str, Iterable[Passage]] = {
        "input": _fields({"": case.input}),
        "output": [Passage("empty", "")] if case.output == "" else _fields({"": case.output}),
        "state": _fields(case.state if isinstance(case.state, dict) else {"": case.state}),
        "conversation": conversation,
        "sources": _sources(case.sources()),
        "toolCalls": [*map(_event, other_events), *map(_call, case.tools_called or ())],
        "background": _fields(background),
    }
    return {name: passages for name, found in sections.items() if (passages := list(found))}


def rubric_view(rubric: Rubric) -> list[Passage]:
    """Return the wording that tells a reader what a rubric asks."""
    wording: dict[str, Any] = {"": rubric.description, "Criterion": rubric.criterion}
    if rubric.outcomes:
        wording["Pass"] = rubric.outcomes.acceptable
        wording["Fail"] = rubric.outcomes.unacceptable
        wording["Unsure"] = rubric.outcomes.insufficient
    if rubric.question:
        wording["Question"] = rubric.question.get("instructions")
        wording["Answers"] = _listed(rubric.question.get("criteria"))
    params = {name.lower().replace("_", ""): value for name, value in rubric.params.items()}
    for number, question in enumerate(params.get("questions") or (), 1):
        asked = question.get("statement") or question.get("question")
        answers = _listed(question.get("levels") or question.get("options"))
        wording[f"Question {number}"] = f"{asked}\n{answers}"
    named = {"passwhen": "Passes when", "claim": "Claim", "toolname": "Tool", "action": "Action"}
    wording |= {title: _listed(params.get(name)) for name, title in named.items()}
    return list(_fields(wording))


def _conversation(case: Case) -> tuple[list[Passage], list[ToolEvent]]:
    """Return a case's whole transcript, and the tool events that have no place in it."""
    events = case.tool_events or []
    by_id = {event.id: event for event in events if event.id}
    passages = []
    placed = set()
    for message in case.messages or ():
        if event := by_id.get(message.tool_event_id or ""):
            passages.append(_event(event))
            placed.add(id(event))
        # Such a tool message only points to its event.
        if message.content and not (event and message.role == "tool"):
            title = f"{message.role}: {message.name}" if message.name else message.role
            passages.append(Passage(title, message.content))

    # An imported transcript comes in both shapes, for rubrics of either kind. Its turns repeat the
    # messages and the events, and then go on past the judged reply.
    turns = case.turns or []
    repeated = _repeated_turns(case)
    judged = _judged_turn(case, repeated)
    unmatched = list(events)
    for place, turn in enumerate(turns):
        # What a turn looked up and called comes before what it then said.
        passages += _sources(turn.retrieval_context or (), "retrieved")
        for call in turn.tools_called or ():
            event = _take_event(unmatched, call)
            if event is None:
                passages.append(_call(call))
            elif id(event) not in placed:
                passages.append(_event(event))
                placed.add(id(event))
        for calls in (turn.mcp_tools_called, turn.mcp_resources_called, turn.mcp_prompts_called):
            passages += map(_call, calls or ())
        if turn.content and place == judged:
            title = LAST_REPLY if case.output is None else JUDGED_REPLY
            passages.append(Passage(title, turn.content))
        elif turn.content and place >= repeated:
            passages.append(Passage(turn.role, turn.content))
    return passages, [event for event in events if id(event) not in placed]


def _repeated_turns(case: Case) -> int:
    """Count the opening turns that only repeat the case's messages."""
    if not case.messages:
        return 0
    # Looking in an iterator uses it up, so each message stands for one turn, in order.
    said = (message.content for message in case.messages)

    def is_repeat(turn: CaseTurn) -> bool:
        return not turn.content or turn.content in said

    return len(list(takewhile(is_repeat, case.turns or ())))


def _judged_turn(case: Case, start: int) -> int | None:
    """Find the turn that holds the judged reply, from `start` on."""
    for place, turn in reversed(list(enumerate(case.turns or ()))[start:]):
        if turn.role == "assistant" and case.output in (None, turn.content):
            return place
    return None


def _take_event(events: list[ToolEvent], call: dict[str, Any]) -> ToolEvent | None:
    """Remove and return the first event that is the same as a turn's call."""
    for place, event in enumerate(events):
        if (
            call.get("name") == event.name
            and call.get("output") == (event.error or event.output)
            and call.get("input_parameters", event.input) == event.input
        ):
            return events.pop(place)
    return None


def _event(event: ToolEvent) -> Passage:
    name = f"{event.name} (failed)" if event.status == "failure" else event.name
    return _call({"name": name, "input": event.input, "output": event.output, "error": event.error})


def _call(call: dict[str, Any]) -> Passage:
    details = {key: value for key, value in call.items() if key != "name" and value is not None}
    return Passage(f"tool: {_plain(call.get('name'))}", _listed(details))


def _sources(sources: Iterable[Document | str], noun: str = "source") -> Iterator[Passage]:
    for number, source in enumerate(sources, 1):
        if isinstance(source, str):
            yield Passage(f"{noun} {number}", source)
        else:
            yield Passage(source.title or source.id or f"{noun} {number}", source.content)


def _fields(fields: dict[str, Any]) -> Iterator[Passage]:
    return (Passage(name, text) for name, value in fields.items() if (text := _plain(value)))


def _listed(value: Any) -> str:
    """Write a dict as a line for each key, and a list as one line."""
    if isinstance(value, dict):
        lines = (key if item is None else f"{key}: {_plain(item)}" for key, item in value.items())
        return "\n".join(lines)
    if isinstance(value, list):
        return " / ".join(map(_plain, value))
    return _plain(value)


def _plain(value: Any) -> str:
    """Write text as it is, a list of texts as paragraphs, and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if value and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(value)
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
