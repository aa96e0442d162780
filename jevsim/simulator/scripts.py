"""The replies that a test has written for a simulated LLM."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.simulator.chat import Completion, Prompt, Tool, ToolUse, encoded
from jevsim.simulator.schemas import fits

ToolCalls = Mapping[str, Any] | Sequence[tuple[str, Any]]


class _Script(NamedTuple):
    completion: Completion
    # Whether the text is a value's JSON.
    is_value: bool


@dataclass
class _Sequence:
    """The scripts that share a condition, and how far they have been served."""

    scripts: list[_Script] = field(default_factory=list)
    served: int = 0
    # The place after the last one that was a metric's reason.
    explained: int = 0


class Scripts:
    """A test's scripted replies, each with an optional condition on the prompt.

    Replies with the same condition are served in order, and the last one from then on.
    """

    def __init__(self) -> None:
        self._sequences: dict[str, _Sequence] = {}
        self._not_offered: dict[str, str] = {}
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._sequences)

    def add(self, reply: Any, tool_calls: ToolCalls | None, when: str | None) -> None:
        if reply is None and not tool_calls:
            raise InputError("a script says nothing. Give it a reply or tool_calls=.")
        if not isinstance(when, str | None):
            raise InputError(f"when= takes text from the prompt, not {clip(repr(when))}.")
        is_value = not isinstance(reply, str | None)
        completion = Completion(
            _encode(reply) if is_value else reply, _tool_calls(tool_calls or ())
        )
        with self._lock:
            sequence = self._sequences.setdefault(when or "", _Sequence())
            sequence.scripts.append(_Script(completion, is_value))

    def next_for(self, prompt: Prompt) -> Completion | None:
        """Serve the next script that a prompt meets, as a tool call if the prompt forces one."""
        with self._lock:
            if not (met := self._met_by(prompt.text)):
                return None
            sequence = met[0]
            sequence.served += 1
            completion, is_value = sequence.scripts[min(sequence.served, len(sequence.scripts)) - 1]
        if completion.calls:
            self._check_calls(completion.calls, prompt.offered)
            return completion
        assert completion.text is not None
        tools = [tool for tool in prompt.forced if not tool.takes_text]
        if tools and is_value:
            return Completion(calls=(_best_call(tools, msgspec.json.decode(completion.text)),))
        if prompt.forced and not tools:
            return Completion(calls=(ToolUse(prompt.forced[0].name, encoded(completion.text)),))
        return completion

    def next_reason(self, prompt: str) -> str | None:
        """Return a scripted text that the application has not had, as a metric's reason.

        The text is still there for the application.
        """
        with self._lock:
            for sequence in self._met_by(prompt):
                place = min(sequence.explained, len(sequence.scripts) - 1)
                place = max(place, sequence.served)
                if place < len(sequence.scripts) and not sequence.scripts[place].completion.calls:
                    sequence.explained = place + 1
                    return sequence.scripts[place].completion.text
        return None

    def unused(self) -> list[str]:
        """List the start of each reply that was never served."""
        return [
            clip(completion.text or ", ".join(call.name for call in completion.calls))
            for sequence in self._sequences.values()
            for completion, _ in sequence.scripts[max(sequence.served, sequence.explained) :]
        ]

    def complaints(self) -> list[str]:
        """Describe the replies that were never served, and the calls of tools not offered."""
        unused = (f"the scripted reply {start!r} was never served." for start in self.unused())
        return [*unused, *self._not_offered.values()]

    def _met_by(self, prompt: str) -> list[_Sequence]:
        """List the sequences whose condition is in a prompt.

        The one that is met latest in the prompt comes first, because a conversation grows at its
        end.
        """
        met = [when for when in self._sequences if when in prompt]
        met.sort(key=lambda text: (bool(text), prompt.rfind(text) + len(text), len(text)))
        return [self._sequences[when] for when in reversed(met)]

    def _check_calls(self, calls: Sequence[ToolUse], offered: Sequence[Tool]) -> None:
        """Refuse arguments of the wrong kind, and note the calls of tools that weren't offered.

        A model may well invent a tool, so a test may script that. But it is mostly a typo.
        """
        tools = {tool.name: tool for tool in offered}
        for name, arguments in calls:
            if arguments.startswith('"') != (name in tools and tools[name].takes_text):
                raise InputError(
                    f"the script's call of {clip(name)!r} has the wrong kind of arguments. Give "
                    "text to a custom tool that the request offers, and a dict to any other."
                )
            if name not in tools:
                hint = suggest(name, tools) if tools else "It offered none."
                self._not_offered[name] = (
                    f"a script called the tool {clip(name)!r}, which the request did not offer. "
                    + hint
                )


def _best_call(tools: Sequence[Tool], value: Any) -> ToolUse:
    """Turn a scripted value into a call of the tool that it suits best.

    The call need not be valid, since a test may want a bad output. Frameworks put their output tool
    last, and wrap a list or a number in its only field.
    """
    calls: list[tuple[tuple[bool, int], str, Any]] = []
    for name, schema in reversed(tools):
        fields = schema.get("properties") if isinstance(schema, dict) else None
        fields = fields if isinstance(fields, dict) else {}
        if isinstance(value, dict):
            known = len(value.keys() & fields.keys())
            suits = known == len(value) and fits(value, schema or {})
            calls.append(((suits, known), name, value))
        if len(fields) == 1:
            wrapped = dict.fromkeys(fields, value)
            calls.append(((fits(wrapped, schema), 0), name, wrapped))
    if not calls:
        raise InputError(
            f"the scripted value {clip(encoded(value))} can't be the arguments of the tool "
            f"{clip(tools[-1].name)!r}, which the request forces. Script a dict."
        )
    _, name, arguments = max(calls, key=lambda call: call[0])
    return ToolUse(name, encoded(arguments))


def _tool_calls(calls: ToolCalls) -> tuple[ToolUse, ...]:
    made = []
    listed = calls.items() if isinstance(calls, Mapping) else calls
    for call in listed:
        if isinstance(call, Mapping) and call.keys() == {"name", "arguments"}:
            call = call["name"], call["arguments"]
        match call:
            case (str(name), given) if (arguments := _encode(given))[0] in '{"':
                made.append(ToolUse(name, arguments))
            case _:
                raise InputError(
                    f"{clip(repr(call))} is no tool call. Give tool_calls={{name: arguments}}, or "
                    "a list of (name, arguments) pairs, the arguments being a dict."
                )
    return tuple(made)


def _encode(value: Any) -> str:
    try:
        return msgspec.json.encode(value, enc_hook=_plain).decode()
    except TypeError as error:
        raise InputError(f"a scripted reply must be text or fit in JSON. {error}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump") and not isinstance(value, type):
        # By the names in its schema, which are those that it is read back by.
        return value.model_dump(mode="json", by_alias=True)
    raise TypeError(f"A {type(value).__name__} does not")
