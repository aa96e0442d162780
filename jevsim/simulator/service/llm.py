"""What a simulated LLM says: a test's script, or else the least that the request asks for."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from jevsim.errors import InputError
from jevsim.simulator.service.pins import strings_in
from jevsim.simulator.service.schemas import minimal_instance
from jevsim.text import clip

UNSCRIPTED = "This reply is simulated: jevsim wrote it without reading the prompt."

ToolCalls = Mapping[str, Any] | Sequence[tuple[str, Any]]


class ToolCall(NamedTuple):
    name: str
    # A JSON object, encoded.
    arguments: str


class Said(NamedTuple):
    """A reply, apart from any provider's format."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()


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

    def next_for(self, body: dict[str, Any]) -> Said | None:
        """Of several conditions the one met latest in the prompt wins, as a conversation grows."""
        parts = [body.get(name) for name in ("system", "instructions", "messages", "input")]
        prompt = "\n".join(strings_in(parts))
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


def unscripted(body: dict[str, Any]) -> Said:
    """A call of the tool that is forced, an instance of the schema asked for, or plain text."""
    if tool := _forced_tool(body):
        schema = tool.get("parameters") or tool.get("input_schema") or {"type": "object"}
        return Said(calls=(ToolCall(str(tool.get("name")), _encode(minimal_instance(schema))),))
    formats = (
        _dig(body, "response_format", "json_schema"),
        _dig(body, "response_format"),
        _dig(body, "text", "format"),
        _dig(body, "output_config", "format"),
        _dig(body, "output_format"),
    )
    for wanted in formats:
        if (schema := _dig(wanted, "schema")) is not None:
            return Said(_encode(minimal_instance(schema)))
        if _dig(wanted, "type") == "json_object":
            return Said('{"simulated":true}')
    return Said(UNSCRIPTED)


def _forced_tool(body: dict[str, Any]) -> dict[str, Any] | None:
    choice, offered = body.get("tool_choice"), body.get("tools")
    name = _dig(choice, "function", "name") or _dig(choice, "name")
    if isinstance(offered, list) and (
        name or choice == "required" or _dig(choice, "type") == "any"
    ):
        for tool in offered:
            tool = _dig(tool, "function") or tool
            if _dig(tool, "name") and name in (None, tool["name"]):
                return dict(tool)
    return None


def _dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _tool_calls(calls: ToolCalls) -> tuple[ToolCall, ...]:
    made = []
    for call in calls.items() if isinstance(calls, Mapping) else calls:
        match call:
            case (str(name), Mapping() as arguments):
                made.append(ToolCall(name, _encode(dict(arguments))))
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
