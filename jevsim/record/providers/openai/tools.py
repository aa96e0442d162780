"""The tools of a request. Chat nests a tool's fields under its type, and Responses does not."""

from typing import Any

import msgspec

from jevsim.record.providers.chat import dig, each, forced_among, names_in, tools_in
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Tool, ToolUse


def offered_and_forced(body: Json) -> tuple[list[Tool], list[Tool]]:
    choice = body.get("tool_choice")
    tools = [] if choice == "none" else tools_in(_flat(body.get("tools")), _schema)
    if dig(choice, "type") != "allowed_tools":
        return tools, forced_among(tools, names_in(_flat(choice)), any_one=choice == "required")
    allowed = dig(choice, "allowed_tools") or choice
    tools = forced_among(tools, names_in(_flat(dig(allowed, "tools"))), any_one=False)
    return tools, tools if dig(allowed, "mode") == "required" else []


def free_text(call: ToolUse) -> str | None:
    """The input of a custom tool's call."""
    return msgspec.json.decode(call.arguments, type=str) if call.arguments[0] == '"' else None


def _flat(tools: Any) -> list[Json]:
    given = (tool for tool in each(tools) if isinstance(tool, dict))
    nested = ((tool, tool.get("function") or tool.get("custom")) for tool in given)
    flat = (tool | inner if isinstance(inner, dict) else tool for tool, inner in nested)
    # The functions of a namespace stand in for it.
    return [inner for tool in flat for inner in _flat(tool.get("tools")) or [tool]]


def _schema(tool: Json) -> Any:
    if tool.get("type") != "custom":
        return tool.get("parameters")
    grammar = dig(tool, "format", "grammar") or tool.get("format")
    if dig(grammar, "syntax") == "regex":
        return {"type": "string", "pattern": f"^(?:{dig(grammar, 'definition')})$"}
    return {"type": "string", "format": dig(grammar, "syntax")}
