"""Reading a request's tools. Chat nests a tool's fields under its type, and Responses does not."""

from typing import Any

import msgspec

from jevsim.record.providers.chat import dig, each, forced_among, names_in, tools_in
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Tool, ToolUse


def offered_and_forced(body: Json) -> tuple[list[Tool], list[Tool]]:
    """Return the tools that the model may call, and those of which it must call one."""
    choice = body.get("tool_choice")
    tools = [] if choice == "none" else tools_in(_flat(body.get("tools")), _schema)
    if dig(choice, "type") != "allowed_tools":
        # Mistral says "any".
        any_one = choice in ("required", "any")
        return tools, forced_among(tools, names_in(_flat(choice)), any_one=any_one)
    allowed = dig(choice, "allowed_tools") or choice
    tools = forced_among(tools, names_in(_flat(dig(allowed, "tools"))), any_one=False)
    return tools, tools if dig(allowed, "mode") == "required" else []


def free_text(call: ToolUse) -> str | None:
    """Return the input of a custom tool's call, or None for a function's."""
    return msgspec.json.decode(call.arguments, type=str) if call.arguments[0] == '"' else None


def _flat(tools: Any) -> list[Json]:
    """List tools with their fields unnested."""
    flat: list[Json] = []
    for tool in each(tools):
        if not isinstance(tool, dict):
            continue
        inner = tool.get("function") or tool.get("custom")
        fields = tool | inner if isinstance(inner, dict) else tool
        # The functions of a namespace stand in for it.
        flat += _flat(fields.get("tools")) or [fields]
    return flat


def _schema(tool: Json) -> Any:
    """Return the schema of a tool's arguments. A custom tool's is that of a string."""
    if tool.get("type") != "custom":
        return tool.get("parameters")
    grammar = dig(tool, "format", "grammar") or tool.get("format")
    if dig(grammar, "syntax") == "regex":
        return {"type": "string", "pattern": f"^(?:{dig(grammar, 'definition')})$"}
    return {"type": "string", "format": dig(grammar, "syntax")}
