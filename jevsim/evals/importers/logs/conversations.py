"""A conversation as a case: its last reply to judge, with what led to it, and all of its turns."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from jevsim.core.text import plural
from jevsim.core.wire.chat import Invocation, LoggedMessage, as_text, decoded
from jevsim.evals.cases.cases import Case, CaseTurn, Message, ToolEvent

TOOL_FAILURE = "^Error"


class CaseBuilder:
    """Makes cases of conversations, and counts what they leave out.

    A tool call failed if `failure` is found in its result.
    """

    def __init__(self, failure: re.Pattern[str]) -> None:
        self._failure = failure
        # Tool calls with no result, those after the judged reply, and images, sounds or files.
        self._unanswered = self._late = self._media = 0

    def case(self, case_id: str, messages: Sequence[LoggedMessage]) -> Case | None:
        """Make the case that judges the last reply. Return None if the assistant never replies."""
        last = max((i for i, message in enumerate(messages) if message.is_reply), default=None)
        if last is None:
            return None
        before = messages[:last]
        events: dict[int, ToolEvent] = {}
        own = []
        for index, called, call in answered_calls(messages):
            events[index] = self._event(f"t{len(events) + 1}", call, messages[index])
            # A later call can't make a claim true, or be the source of a value.
            if called <= last:
                own.append(events[index])
        self._unanswered += max(sum(len(m.calls) for m in messages) - len(events), 0)
        self._late += len(events) - len(own)
        self._media += sum(message.media for message in messages)
        return Case(
            id=case_id,
            input=next((m.text for m in reversed(before) if m.role == "user"), None),
            output=messages[last].text,
            messages=_history(before, events) or None,
            policy="\n\n".join(m.text for m in before if m.role == "system") or None,
            tool_events=own,
            turns=_turns(messages, events),
        )

    def notes(self) -> list[str]:
        notes = []
        if self._unanswered:
            notes.append(f"Left out {plural(self._unanswered, 'tool call')} with no result.")
        if self._late:
            notes.append(
                f"Left {plural(self._late, 'tool call')} made after the judged reply out of "
                "`toolEvents`. Only `turns` has such calls."
            )
        if self._media:
            media = plural(self._media, "image, sound or file", "images, sounds or files")
            notes.append(f"Left out {media}. The judge sees only text.")
        return notes

    def _event(self, id_: str, call: Invocation, result: LoggedMessage) -> ToolEvent:
        failed = result.failed or self._failure.search(result.text) is not None
        return ToolEvent(
            id=id_,
            name=call.name,
            status="failure" if failed else "success",
            input=None if call.arguments is None else decoded(as_text(call.arguments)),
            output=None if failed else decoded(result.text),
            error=result.text if failed else None,
        )


def opening(messages: Sequence[LoggedMessage]) -> str:
    """Return a digest of a conversation up to its first reply, which its later turns all share."""
    digest = sha256()
    asked = False
    for message in messages:
        if message.role == "user" or message.is_reply:
            digest.update(message.text.encode() + b"\0")
        # A greeting opens many conversations.
        if asked and message.is_reply:
            break
        asked = asked or message.role == "user"
    return digest.hexdigest()[:16]


def answered_calls(messages: Sequence[LoggedMessage]) -> Iterator[tuple[int, int, Invocation]]:
    """Yield the place of each tool result, the place of the call that it answers, and that call."""
    # Some logs use one call id several times, and some give their results none. A result then
    # answers the oldest open call, except one that was abandoned when the user spoke again.
    by_id = any(message.call_id for message in messages)
    waiting: dict[str | None, deque[tuple[int, Invocation]]] = {}
    since_user: set[str | None] = set()
    for index, message in enumerate(messages):
        if message.role == "user":
            since_user.clear()
        for call in message.calls:
            key = call.id if by_id else None
            if key not in since_user:
                since_user.add(key)
                waiting[key] = deque()
            waiting[key].append((index, call))
        if message.role == "tool":
            calls = waiting.get(message.call_id)
            if calls:
                called, call = calls.popleft()
                yield index, called, call
            else:
                yield index, index, Invocation(message.name or "tool")


def _history(messages: Sequence[LoggedMessage], events: dict[int, ToolEvent]) -> list[Message]:
    """Return the messages as a case holds them, with tool results pointing to their events."""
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


def _turns(messages: Sequence[LoggedMessage], events: dict[int, ToolEvent]) -> list[CaseTurn]:
    """Return the user's and the assistant's turns. Tool calls go with the reply after them."""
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
