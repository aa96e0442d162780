"""The replies and errors that a test has written for a simulated model."""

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


class ScriptedError(NamedTuple):
    """An error reply, with a body of its own or else a message to put in the provider's shape."""

    status: int
    message: str
    body: bytes | None


class _Script(NamedTuple):
    completion: Completion
    # Whether the text is a value's JSON.
    is_value: bool
    error: ScriptedError | None = None


@dataclass
class _Sequence:
    """The scripts that share a condition, and how far they have been served."""

    scripts: list[_Script] = field(default_factory=list)
    served: int = 0
    # The place after the last one that was a metric's reason.
    explained: int = 0

    def upcoming(self) -> _Script:
        return self.scripts[min(self.served, len(self.scripts) - 1)]


class Scripts:
    """A test's scripted replies, each with an optional condition on the prompt.

    Replies with the same condition are served in order, and the last one from then on.
    """

    def __init__(self) -> None:
        self._sequences: dict[str, _Sequence] = {}
        self._not_offered: dict[str, str] = {}
        self.has_errors = False
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._sequences)

    def add(
        self, reply: Any, tool_calls: ToolCalls | None, when: str | None, status: int | None = None
    ) -> None:
        if reply is None and not tool_calls and status is None:
            raise InputError("a script says nothing. Give it a reply, tool_calls= or status=.")
        if not isinstance(when, str | None):
            raise InputError(f"when= takes text from the prompt, not {clip(repr(when))}.")
        if status is None:
            is_value = not isinstance(reply, str | None)
            text = _encode(reply) if is_value else reply
            script = _Script(Completion(text, _tool_calls(tool_calls or ())), is_value)
        elif tool_calls:
            raise InputError("an error calls no tool. Give status= or tool_calls=, not both.")
        else:
            script = _Script(Completion(f"HTTP {status}"), False, _error(status, reply))
        with self._lock:
            sequence = self._sequences.setdefault(when or "", _Sequence())
            sequence.scripts.append(script)
            self.has_errors |= script.error is not None

    def next_error(self, prompt: str) -> ScriptedError | None:
        """Serve the next script that a prompt meets, if that is an error."""
        with self._lock:
            if not (met := self._met_by(prompt)):
                return None
            error = met[0].upcoming().error
            if error:
                met[0].served += 1
            return error

    def next_for(self, prompt: Prompt) -> Completion | None:
        """Serve the next script that a prompt meets, as a tool call if the prompt forces one."""
        with self._lock:
            if not (met := self._met_by(prompt.text)):
                return None
            sequence = met[0]
            completion, is_value, _ = sequence.upcoming()
            sequence.served += 1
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
                if place >= len(sequence.scripts):
                    continue
                completion, _, error = sequence.scripts[place]
                if not (completion.calls or error):
                    sequence.explained = place + 1
                    return completion.text
        return None

    def unused(self) -> list[str]:
        """List the start of each reply that was never served."""
        return [
            clip(completion.text or ", ".join(call.name for call in completion.calls))
            for sequence in self._sequences.values()
            for completion, *_ in sequence.scripts[max(sequence.served, sequence.explained) :]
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


def _error(status: int, reply: Any) -> ScriptedError:
    if type(status) is not int or not 400 <= status <= 599:
        raise InputError(f"status= takes an error's, from 400 to 599, not {clip(repr(status))}.")
    if isinstance(reply, str | None):
        return ScriptedError(status, reply or f"Scripted HTTP {status}.", None)
    return ScriptedError(status, "", reply if isinstance(reply, bytes) else _encode(reply).encode())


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
