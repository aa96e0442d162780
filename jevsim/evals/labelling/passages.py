"""A case and its rubric as text that reads well in a cell and can be taken apart again.

A cell holds passages. Each but the first starts with its title on a line, as `[[ user ]]`.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec

from jevsim.evals.cases.cases import Case, Document, ToolEvent
from jevsim.evals.cases.cells import storable
from jevsim.evals.rubrics.format import Rubric

_TITLE = re.compile(r"^\[\[ (.*) \]\]$", re.M)
# A line of the text itself that looks like a title is indented by one more space.
_LOOKALIKE = re.compile(r"^(?= *\[\[ .* \]\]$)", re.M)
_INDENT = re.compile(r"^ (?= *\[\[ .* \]\]$)", re.M)


class Passage(NamedTuple):
    """A titled piece of a cell's text. The title may be empty."""

    title: str
    text: str


def join_passages(passages: Iterable[Passage]) -> str:
    """Write passages as the text of one cell."""
    blocks = []
    for title, text in passages:
        body = _LOOKALIKE.sub(" ", storable(text).strip())
        if title:
            blocks.append(f"[[ {' '.join(storable(title).split())} ]]\n{body}".rstrip())
        elif body:
            blocks.append(body)
    return "\n\n".join(blocks)


def split_passages(cell: str) -> list[Passage]:
    """Read back the passages that `join_passages` wrote."""
    parts = ["", *_TITLE.split(cell.replace("\r\n", "\n"))]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    found = (Passage(title, _INDENT.sub("", text).strip()) for title, text in pairs)
    return [passage for passage in found if passage.title or passage.text]


def case_cells(case: Case) -> dict[str, str]:
    """Return the cells that show a case to a reviewer, by column.

    Metadata is left out, since it often gives the label away.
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
    columns: dict[str, Iterable[Passage]] = {
        "input": [Passage("", case.input or "")],
        "output": [Passage("empty" if case.output == "" else "", case.output or "")],
        "state": _fields(case.state if isinstance(case.state, dict) else {"": case.state}),
        "conversation": _conversation(case),
        "sources": _sources([*(case.context or ()), *(case.retrieval_context or ())]),
        "toolCalls": _tool_calls(case),
        "background": _fields(background),
    }
    return {name: text for name, found in columns.items() if (text := join_passages(found))}


def rubric_cell(rubric: Rubric) -> str:
    """Return the text that tells a reviewer what a rubric asks."""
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
    return join_passages(_fields(wording))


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


def _fields(fields: dict[str, Any]) -> Iterator[Passage]:
    return (Passage(name, text) for name, value in fields.items() if (text := _plain(value)))


def _sources(sources: Iterable[Document | str], noun: str = "source") -> Iterator[Passage]:
    for number, source in enumerate(sources, 1):
        if isinstance(source, str):
            yield Passage(f"{noun} {number}", source)
        else:
            yield Passage(source.title or source.id or f"{noun} {number}", source.content)


def _conversation(case: Case) -> Iterator[Passage]:
    """Yield a case's messages and turns in order, each with its tool calls and sources."""
    events = {event.id: event for event in case.tool_events or () if event.id}
    for message in case.messages or ():
        if event := events.get(message.tool_event_id or ""):
            yield _event(event)
        # Such a tool message only points to its event.
        if message.content and not (event and message.role == "tool"):
            title = f"{message.role}: {message.name}" if message.name else message.role
            yield Passage(title, message.content)
    # An imported transcript comes in both shapes, for rubrics of either kind.
    turns = case.turns or []
    # The number of opening turns that only repeat the messages.
    repeated = 0
    if case.messages:
        shown = {"", *(message.content for message in case.messages)}
        repeated = len(list(takewhile(lambda turn: turn.content in shown, turns)))
    for place, turn in enumerate(turns):
        # What a turn looked up and called comes before what it then said.
        yield from _sources(turn.retrieval_context or (), "retrieved")
        tools = None if repeated and case.tool_events else turn.tools_called
        mcp = turn.mcp_tools_called, turn.mcp_resources_called, turn.mcp_prompts_called
        for calls in (tools, *mcp):
            yield from map(_call, calls or ())
        if turn.content and place >= repeated:
            yield Passage(turn.role, turn.content)


def _tool_calls(case: Case) -> Iterator[Passage]:
    """Yield the tool calls that have no place in the conversation."""
    placed = {message.tool_event_id for message in case.messages or () if message.tool_event_id}
    yield from (_event(event) for event in case.tool_events or () if event.id not in placed)
    yield from map(_call, case.tools_called or ())


def _event(event: ToolEvent) -> Passage:
    name = f"{event.name} (failed)" if event.status == "failure" else event.name
    return _call({"name": name, "input": event.input, "output": event.output, "error": event.error})


def _call(call: dict[str, Any]) -> Passage:
    details = {key: value for key, value in call.items() if key != "name" and value is not None}
    return Passage(f"tool: {_plain(call.get('name'))}", _listed(details))
