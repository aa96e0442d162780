"""A case and its rubric as text that reads well in a cell and can be taken apart again.

A cell holds passages. Each but the first starts with its title on a line, as `[[ user ]]`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from jevsim.formats.cases import Case, Document
from jevsim.formats.cells import storable
from jevsim.formats.rubrics import Rubric

_TITLE = re.compile(r"^\[\[ (.*) \]\]$", re.M)
# A line of the text itself that looks like a title is indented by one more space.
_LOOKALIKE = re.compile(r"^(?= *\[\[ .* \]\]$)", re.M)
_INDENT = re.compile(r"^ (?= *\[\[ .* \]\]$)", re.M)


class Passage(NamedTuple):
    title: str
    text: str


def join_passages(passages: Iterable[Passage]) -> str:
    blocks = []
    for title, text in passages:
        body = _LOOKALIKE.sub(" ", storable(text).strip())
        if title:
            blocks.append(f"[[ {' '.join(storable(title).split())} ]]\n{body}".rstrip())
        elif body:
            blocks.append(body)
    return "\n\n".join(blocks)


def split_passages(cell: str) -> list[Passage]:
    parts = ["", *_TITLE.split(cell.replace("\r\n", "\n"))]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    found = (Passage(title, _INDENT.sub("", text).strip()) for title, text in pairs)
    return [passage for passage in found if passage.title or passage.text]


def case_cells(case: Case) -> dict[str, str]:
    """What a reviewer needs. Metadata is left out, since it often gives the label away."""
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
    wording: dict[str, Any] = {"": rubric.description, "Criterion": rubric.criterion}
    if rubric.outcomes:
        wording["Pass"] = rubric.outcomes.acceptable
        wording["Fail"] = rubric.outcomes.unacceptable
        wording["Can't tell"] = rubric.outcomes.insufficient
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
    if isinstance(value, dict):
        return "\n".join(k if v is None else f"{k}: {_plain(v)}" for k, v in value.items())
    return " / ".join(map(_plain, value)) if isinstance(value, list) else _plain(value)


def _plain(value: Any) -> str:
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
    for message in case.messages or ():
        title = f"{message.role}: {message.name}" if message.name else message.role
        if message.content:
            yield Passage(title, message.content)
    for turn in case.turns or ():
        # What a turn looked up and called comes before what it then said.
        yield from _sources(turn.retrieval_context or (), "retrieved")
        used = turn.tools_called, turn.mcp_tools_called
        for calls in (*used, turn.mcp_resources_called, turn.mcp_prompts_called):
            yield from map(_call, calls or ())
        if turn.content:
            yield Passage(turn.role, turn.content)


def _tool_calls(case: Case) -> Iterator[Passage]:
    for event in case.tool_events or ():
        name = event.name + (" (failed)" if event.status == "failure" else "")
        details = {"input": event.input, "output": event.output, "error": event.error}
        yield _call({"name": name, **details})
    yield from map(_call, case.tools_called or ())


def _call(call: dict[str, Any]) -> Passage:
    details = {key: value for key, value in call.items() if key != "name" and value is not None}
    return Passage(f"tool: {_plain(call.get('name'))}", _listed(details))
