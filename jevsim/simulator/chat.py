"""A chat apart from any provider's format, and what a simulated LLM says without a script."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from jevsim.core.errors import JevsimError
from jevsim.simulator.schemas import minimal_instance

UNSCRIPTED = "This reply is simulated: jevsim wrote it without reading the prompt."

_BEFORE_A_SCHEMA = re.compile(r"(?i)schema[^{}\n]{0,40}:\s{0,40}(?:```\w{0,9}\s{0,40})?(?=\{)")
_ASKS_FOR_JSON = re.compile(r"(?i)\b(?:answer|output|provide|reply|respond|return)\b.{0,100}\bjson")


class ToolUse(NamedTuple):
    """A call of a tool in a simulated reply."""

    name: str
    # Encoded JSON: an object or, for a tool that takes free text, a string.
    arguments: str


class Tool(NamedTuple):
    """A tool that a request offers, with the JSON schema of its arguments."""

    name: str
    schema: Any

    @property
    def takes_text(self) -> bool:
        return isinstance(self.schema, dict) and self.schema.get("type") == "string"


class Prompt(NamedTuple):
    """What the simulator needs to know of a chat request, in no provider's format."""

    text: str
    # The tools of which the reply has to call one.
    forced: Sequence[Tool] = ()
    schema: Any = None
    wants_json: bool = False
    offered: Sequence[Tool] = ()
    # The names of the tools that the conversation has called so far, in order.
    called: Sequence[str] = ()
    # The text to say, where the request leaves a choice of a few.
    choice: str | None = None

    @property
    def cues_json(self) -> bool:
        """Whether the prompt ends by asking for JSON, as deepeval's prompts do."""
        return self.text.rstrip().endswith("JSON:")


class Completion(NamedTuple):
    """What a simulated LLM replies, in no provider's format: a text, calls of tools, or both."""

    text: str | None = None
    calls: tuple[ToolUse, ...] = ()


def unscripted(prompt: Prompt) -> Completion:
    """Make up a reply: a call of a forced tool, an instance of the schema, or plain text."""
    if prompt.forced:
        return _call(_next_tool(prompt.forced, prompt.called))
    if prompt.schema is not None:
        return Completion(encoded(minimal_instance(prompt.schema)))
    if prompt.offered and _is_told_to_call_a_tool(prompt.text):
        return _call(prompt.offered[-1])
    if prompt.cues_json and (example := _example_in(prompt.text)):
        return Completion(encoded(example))
    if instance := _instance_asked_for(prompt.text):
        return Completion(instance)
    if prompt.wants_json:
        return Completion('{"simulated":true}')
    return Completion(prompt.choice or UNSCRIPTED)


def encoded(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _next_tool(tools: Sequence[Tool], called: Sequence[str]) -> Tool:
    """Choose the first tool, then the last, where frameworks put the one that ends a run.

    If the run goes on after that, each of the others has a turn, with the last one in between.
    """
    names = {tool.name for tool in tools}
    called = [name for name in called if name in names]
    if not called:
        return tools[0]
    if called[-1] != tools[-1].name:
        return tools[-1]
    return next((tool for tool in reversed(tools) if tool.name not in called), tools[0])


def _call(tool: Tool) -> Completion:
    arguments = minimal_instance(tool.schema or {"type": "object"})
    return Completion(calls=(ToolUse(tool.name, encoded(arguments)),))


def _is_told_to_call_a_tool(text: str) -> bool:
    """Tell whether a framework has handed our sentence back, and asked for a tool call.

    That is what frameworks do where they can't force a tool. Some only object that it is no JSON.
    """
    _, ours, since = text.rpartition(UNSCRIPTED)
    demand = r"\b(?:tool call|call (?:a|the|one of your) tool|Invalid JSON)"
    return bool(ours and re.search(demand, since))


def _instance_asked_for(text: str) -> str | None:
    """Write an instance of the last JSON schema that a prompt asks the reply to follow.

    Frameworks put the schema in the prompt where they don't use an API's own structured output.
    """
    starts = [found.end() for found in _BEFORE_A_SCHEMA.finditer(text)]
    if not starts or not _ASKS_FOR_JSON.search(text):
        return None
    try:
        schema = json.JSONDecoder().raw_decode(text, starts[-1])[0]
        if schema.keys() & {"properties", "$ref", "items", "anyOf"}:
            return encoded(minimal_instance(schema))
    except (ValueError, RecursionError, JevsimError):
        # This is only a guess at what the prompt means, so it must not fail a test.
        pass
    return None


def _example_in(text: str) -> Any:
    """Return the prompt's last example of the JSON that it wants, without the example's prose."""
    _, heading, rest = text.rpartition("Example JSON")
    if not heading:
        return None
    rest = re.sub(r": <list\w*>", ': ["simulated"]', rest[rest.find("{") :])
    try:
        return _without_prose(json.JSONDecoder().raw_decode(rest)[0])
    except (ValueError, RecursionError):
        return None


def _without_prose(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_prose(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_prose(item) for item in value]
    return "simulated" if isinstance(value, str) and " " in value else value
