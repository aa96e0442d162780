"""Transcripts in OpenAI's chat format, such as tau-bench's."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Literal

import msgspec

from jevsim.errors import InputError
from jevsim.formats.cases import Case, CaseTurn, Message, ToolEvent
from jevsim.formats.documents import fit
from jevsim.formats.records import json_records, parse_object
from jevsim.importers.chat_rubrics import starter_rubrics
from jevsim.importers.examples import Converted, Example
from jevsim.importers.ids import Ids
from jevsim.protocol.limits import too_deep
from jevsim.text import plural


class _Function(msgspec.Struct):
    name: str
    arguments: Any = None


class _Call(msgspec.Struct):
    function: _Function
    id: str | None = None


class _ChatMessage(msgspec.Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Any = None
    name: str | None = None
    tool_calls: list[_Call] = []
    tool_call_id: str | None = None
    refusal: str | None = None

    @property
    def has_tool_blocks(self) -> bool:
        parts = self.content if isinstance(self.content, list) else ()
        return any(isinstance(p, dict) and p.get("type") == "tool_use" for p in parts)

    @property
    def text(self) -> str:
        content = self.content
        if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
            return "\n".join(
                str(p[key]) for p in content for key in ("text", "refusal") if key in p
            )
        if content is None or isinstance(content, str):
            return content or self.refusal or ""
        return msgspec.json.encode(content).decode()


class _Transcript(msgspec.Struct):
    messages: list[_ChatMessage]
    id: str | None = None
    task_id: str | None = None
    task: Any = None

    aliases: ClassVar = {"traj": "messages", "conversation": "messages"}


def convert_chat(path: Path, failure: re.Pattern[str]) -> Converted:
    """One case a transcript. A tool call failed if `failure` is found in its result."""
    examples, ids, number, unanswered = [], Ids(path), 0, 0
    for number, (line, raw) in enumerate(json_records(path), 1):
        record = parse_object(raw, path, line)
        transcript = fit(record, _Transcript, raw, path, line)
        if any(message.has_tool_blocks for message in transcript.messages):
            raise InputError(
                "tool calls are given as content blocks, as in Anthropic's format. Use OpenAI's: "
                "`tool_calls`, and messages with the role `tool`.",
                path,
                line,
            )
        case = _case(transcript.id or f"chat-{number}", transcript.messages, failure)
        if case is None:
            continue
        ids.claim(f"the id {case.id!r}", line)
        calls = sum(len(message.tool_calls) for message in transcript.messages)
        unanswered += max(calls - len(case.tool_events or ()), 0)
        case.metadata = _metadata(record)
        task = transcript.task if isinstance(transcript.task, str) else "chat"
        source = transcript.task_id or _task_id(case.metadata) or case.id
        examples.append(Example(case=case, source=source, task=task))
    if not examples:
        raise InputError("the file holds no transcript in which the assistant replies.", path)
    rubrics = starter_rubrics([example.case for example in examples])
    converted = Converted(examples=examples, rubrics={"rubrics": rubrics})
    if dropped := number - len(examples):
        converted.notes.append(f"Left out {plural(dropped, 'transcript')} with no reply.")
    if unanswered:
        converted.notes.append(f"Left out {plural(unanswered, 'tool call')} with no result.")
    return converted


def _metadata(record: dict[str, Any]) -> dict[str, Any]:
    given = record.get("metadata")
    plain = {k: v for k, v in record.items() if k != "id" and isinstance(v, str | int | float)}
    return plain | (given if isinstance(given, dict) else {})


def _task_id(metadata: dict[str, Any]) -> str | None:
    given = metadata.get("task_id")
    return None if given is None else str(given)


def _case(case_id: str, messages: list[_ChatMessage], failure: re.Pattern[str]) -> Case | None:
    replies = [i for i, m in enumerate(messages) if m.role == "assistant" and m.text.strip()]
    if not replies:
        return None
    before = messages[: replies[-1]]
    events = _tool_events(messages, failure)
    policy = "\n\n".join(m.text for m in messages if m.role in ("system", "developer"))
    return Case(
        id=case_id,
        input=next((m.text for m in reversed(before) if m.role == "user"), None),
        output=messages[replies[-1]].text,
        messages=_history(before, events) or None,
        policy=policy or None,
        tool_events=list(events.values()),
        turns=_turns(messages, events),
    )


def _tool_events(messages: list[_ChatMessage], failure: re.Pattern[str]) -> dict[int, ToolEvent]:
    """An event for each result, by its place among the messages."""
    events: dict[int, ToolEvent] = {}
    for index, function in _answered_calls(messages):
        message = messages[index]
        failed = failure.search(message.text) is not None
        events[index] = ToolEvent(
            id=f"t{len(events) + 1}",
            name=function.name,
            status="failure" if failed else "success",
            input=_decoded(function.arguments),
            output=None if failed else _decoded(message.text),
            error=message.text if failed else None,
        )
    return events


def _answered_calls(messages: list[_ChatMessage]) -> Iterator[tuple[int, _Function]]:
    """The place of each result, and the call that it answers."""
    # Some logs use one call id several times, and some give their results none. A result then
    # answers the oldest open call, except one that was abandoned when the user spoke again.
    by_id = any(message.tool_call_id for message in messages)
    waiting: dict[str | None, deque[_Function]] = {}
    since_user: set[str | None] = set()
    for index, message in enumerate(messages):
        if message.role == "user":
            since_user.clear()
        for call in message.tool_calls:
            key = (call.id or None) if by_id else None
            if key not in since_user:
                since_user.add(key)
                waiting[key] = deque()
            waiting[key].append(call.function)
        if message.role == "tool":
            calls = waiting.get(message.tool_call_id or None)
            yield index, calls.popleft() if calls else _Function(message.name or "tool")


def _decoded(value: Any) -> Any:
    """JSON inside a string becomes data, so that a rubric's `successWhen` can look into it."""
    # The margin leaves room for the levels of the case around it.
    if not isinstance(value, str) or too_deep(b"[" * 8 + value.encode() + b"]" * 8):
        return value
    try:
        return msgspec.json.decode(value)
    except msgspec.MsgspecError:
        return value


def _history(messages: list[_ChatMessage], events: dict[int, ToolEvent]) -> list[Message]:
    history = []
    for index, message in enumerate(messages):
        id_ = f"m{index + 1}"
        if event := events.get(index):
            # The result is in the event. Repeating it would nearly double each request.
            content = f"See tool event {event.id}."
            history.append(
                Message(
                    id=id_, role="tool", content=content, name=event.name, tool_event_id=event.id
                )
            )
        elif (message.role == "user" or message.role == "assistant") and message.text:
            history.append(Message(id=id_, role=message.role, content=message.text))
    return history


def _turns(messages: list[_ChatMessage], events: dict[int, ToolEvent]) -> list[CaseTurn]:
    """The user's and the assistant's turns. Tool calls go with the reply that follows them."""
    turns = []
    calls: list[dict[str, Any]] = []
    for index, message in enumerate(messages):
        if event := events.get(index):
            arguments = {"input_parameters": event.input} if isinstance(event.input, dict) else {}
            calls.append({"name": event.name, **arguments, "output": event.error or event.output})
        elif message.role == "assistant" and message.text:
            turns.append(CaseTurn("assistant", message.text, tools_called=calls or None))
            calls = []
        elif message.role == "user":
            turns.append(CaseTurn("user", message.text))
    if calls:
        turns.append(CaseTurn("assistant", "", tools_called=calls))
    return turns
