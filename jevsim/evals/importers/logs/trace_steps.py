"""A step of a trace, and what the steps of tools and retrievers add to a conversation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from jevsim.core.wire.chat import (
    Invocation,
    LoggedMessage,
    as_text,
    decoded,
    read_payload,
    read_result,
)
from jevsim.evals.cases.cases import Document
from jevsim.evals.importers.logs.conversations import answered_calls

StepKind = Literal["model", "tool", "retriever", "aside", "other"]

# What tracers call them, in lower case.
STEP_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("llm", "generation", "chat", "text_completion", "generate_content"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("guardrail", "evaluator", "embedding", "embeddings"), "aside"),
}

_STARTS_AS_MESSAGES = re.compile(r'\s*(?:\[\s*\{\s*"|\{\s*"(?:messages|role|model|tools)")')


@dataclass(kw_only=True, eq=False)
class TraceStep:
    """A span or an observation. Its input and output are as they were logged."""

    trace: str
    id: str
    parent: str | None = None
    kind: StepKind = "other"
    name: str = ""
    start: float = 0
    system: Any = None
    input: Any = None
    output: Any = None
    # Part of the input or output is known to be missing.
    cut: bool = False
    error: str | None = None
    call_id: str | None = None
    # With `session` and `model`, where they are known.
    metadata: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def prompt(self) -> list[LoggedMessage]:
        messages = read_payload(self.input, "user")
        if self.system and not any(message.role == "system" for message in messages):
            return read_payload(self.system, "system") + messages
        return messages

    @cached_property
    def answer(self) -> list[LoggedMessage]:
        return read_payload(self.output, "assistant")

    @property
    def reply(self) -> str | None:
        return next((message.text for message in reversed(self.answer) if message.is_reply), None)

    @property
    def is_cut(self) -> bool:
        """Whether a size limit cut the messages off, which may show only as broken JSON."""
        return self.cut or any(
            isinstance(value, str) and _STARTS_AS_MESSAGES.match(value) and decoded(value) is value
            for value in (self.input, self.output)
        )


def unlisted_calls(
    tools: Sequence[TraceStep], prompt: Sequence[LoggedMessage]
) -> list[LoggedMessage]:
    """Return calls and results for the tools that ran but that `prompt` lacks.

    The results that it does have are marked as failed where their steps say so.
    """
    waiting: dict[str, list[TraceStep]] = defaultdict(list)
    for tool in tools:
        waiting[tool.name].append(tool)
    turn = max((i for i, message in enumerate(prompt) if message.role == "user"), default=0)
    listed = set()
    unmatched = []
    # From the end, since the prompt also has the calls of earlier traces.
    for index, _, call in reversed(list(answered_calls(prompt))):
        if ran := _take(waiting[call.name], call, -1, by_order=index > turn):
            listed.add(ran.id)
            prompt[index].failed |= _result(ran).failed
        elif index > turn:
            unmatched.append((prompt[index], call))
    # A span may go by its function's name, and not by the one that the model knows.
    rest = [tool for tool in tools if tool.id not in listed]
    for result, call in unmatched:
        if ran := next((tool for tool in reversed(rest) if _ran_call(tool, call, result)), None):
            rest.remove(ran)
            result.failed |= _result(ran).failed
    return [message for tool in rest for message in _exchange(tool)]


def later_results(
    tools: Sequence[TraceStep], answer: Sequence[LoggedMessage]
) -> list[LoggedMessage]:
    """Return the results of the calls that came with a reply, and then the later calls."""
    waiting = list(tools)
    results = []
    for call in answer[-1].calls:
        if tool := _take([t for t in waiting if t.name == call.name], call, 0, by_order=True):
            waiting.remove(tool)
            results.append(_result(tool))
            results[-1].call_id = call.id
    return results + [message for tool in waiting for message in _exchange(tool)]


def _take(same: list[TraceStep], call: Invocation, end: int, *, by_order: bool) -> TraceStep | None:
    """Remove and return the step that ran `call`, from among those of its tool."""
    arguments = decoded(call.arguments)
    fitting = [tool for tool in same if call.id and tool.call_id == call.id]
    if not fitting and by_order:
        # Calls made in parallel start in any order.
        fitting = [tool for tool in same if _arguments(tool) == arguments] or same
    if not fitting:
        return None
    tool = fitting[end]
    same.remove(tool)
    return tool


def _ran_call(tool: TraceStep, call: Invocation, result: LoggedMessage) -> bool:
    """Tell by its id, result or arguments whether this step ran the call."""
    if call.id and tool.call_id:
        return call.id == tool.call_id
    arguments = decoded(call.arguments)
    same_result = decoded(_result(tool).text) == decoded(result.text)
    return same_result or bool(arguments and arguments == _arguments(tool))


def _arguments(tool: TraceStep) -> Any:
    given = decoded(tool.input)
    if isinstance(given, dict) and given.keys() == {"args", "kwargs"} and not given["args"]:
        return given["kwargs"]
    return given


def _result(tool: TraceStep) -> LoggedMessage:
    result = read_result(tool.output)
    if tool.error is not None:
        result.text = result.text or tool.error
        result.failed = True
    return result


def _exchange(tool: TraceStep) -> list[LoggedMessage]:
    # Without an id it follows the prompt's way of pairing calls and results, whichever that is.
    result = _result(tool)
    result.call_id = None
    return [LoggedMessage("assistant", calls=[Invocation(tool.name, _arguments(tool))]), result]


def retrieved(found: Any) -> Iterator[Document]:
    """Yield the documents in a retriever's output."""
    if isinstance(found, dict) and isinstance(found.get("documents"), list):
        found = found["documents"]
    items = found if isinstance(found, list) else [found]
    for item in items:
        fields = item.get("document", item) if isinstance(item, dict) else None
        fields = fields if isinstance(fields, dict) else {}
        text = next((fields[k] for k in ("content", "page_content", "text") if k in fields), item)
        if text:
            yield Document(id=as_text(fields.get("id")) or None, content=as_text(text))
