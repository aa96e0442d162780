"""What a simulated LLM says: a test's script, or else the least that the request asks for."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from jevsim.errors import InputError
from jevsim.simulator.schemas import minimal_instance
from jevsim.text import clip

UNSCRIPTED = "This reply is simulated: jevsim wrote it without reading the prompt."

ToolCalls = Mapping[str, Any] | Sequence[tuple[str, Any]]


class ToolUse(NamedTuple):
    name: str
    # A JSON object, encoded.
    arguments: str


class Tool(NamedTuple):
    name: str
    schema: Any


class Prompt(NamedTuple):
    """A chat request, apart from any provider's format."""

    text: str
    # The tools of which the reply has to call one.
    forced: Sequence[Tool] = ()
    schema: Any = None
    wants_json: bool = False


class Said(NamedTuple):
    """A reply, apart from any provider's format."""

    text: str = ""
    calls: tuple[ToolUse, ...] = ()


@dataclass
class _Sequence:
    replies: list[Said] = field(default_factory=list)
    served: int = 0


class Scripts:
    """Replies with the same condition are served in order, and the last one from then on."""

    def __init__(self) -> None:
        self._sequences: dict[str, _Sequence] = {}
        self._lock = threading.Lock()

    def add(self, reply: Any, tool_calls: ToolCalls | None, when: str | None) -> None:
        if reply is None and not tool_calls:
            raise InputError("a script says nothing. Give it a reply or tool_calls=.")
        if not isinstance(when, str | None):
            raise InputError(f"when= takes text from the prompt, not {clip(repr(when))}.")
        text = reply if isinstance(reply, str) else "" if reply is None else _encode(reply)
        said = Said(text, _tool_calls(tool_calls or ()))
        with self._lock:
            self._sequences.setdefault(when or "", _Sequence()).replies.append(said)

    def next_for(self, prompt: str) -> Said | None:
        """Of several conditions the one met latest in the prompt wins, as a conversation grows."""
        with self._lock:
            met = [when for when in self._sequences if when in prompt]
            if not met:
                return None
            when = max(
                met, key=lambda text: (bool(text), prompt.rfind(text) + len(text), len(text))
            )
            sequence = self._sequences[when]
            sequence.served += 1
            return sequence.replies[min(sequence.served, len(sequence.replies)) - 1]

    def unused(self) -> list[str]:
        return [
            clip(said.text or ", ".join(call.name for call in said.calls))
            for sequence in self._sequences.values()
            for said in sequence.replies[sequence.served :]
        ]


def unscripted(prompt: Prompt) -> Said:
    """A call of the tool that is forced, an instance of the schema asked for, or plain text."""
    if prompt.forced:
        name, schema = prompt.forced[0]
        arguments = minimal_instance(schema or {"type": "object"})
        return Said(calls=(ToolUse(name, _encode(arguments)),))
    if prompt.schema is not None:
        return Said(_encode(minimal_instance(prompt.schema)))
    return Said('{"simulated":true}' if prompt.wants_json else UNSCRIPTED)


def _tool_calls(calls: ToolCalls) -> tuple[ToolUse, ...]:
    made = []
    for call in calls.items() if isinstance(calls, Mapping) else calls:
        match call:
            case (str(name), Mapping() as arguments):
                made.append(ToolUse(name, _encode(dict(arguments))))
            case _:
                raise InputError(
                    f"{clip(repr(call))} is no tool call. Give tool_calls={{name: arguments}}, or "
                    "a list of (name, arguments) pairs, the arguments being a dict."
                )
    return tuple(made)


def _encode(value: Any) -> str:
    try:
        return msgspec.json.encode(value).decode()
    except TypeError as error:
        raise InputError(f"a scripted reply must be text or fit in JSON. {error}.") from None
