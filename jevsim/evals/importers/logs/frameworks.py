"""Rewriting the spans of agent frameworks so that they follow the GenAI conventions."""

from typing import Any

from jevsim.core.wire.chat import as_text, decoded
from jevsim.evals.importers.logs.otlp import LoggedSpan

_OPERATION = "gen_ai.operation.name"
_PROMPT = "gen_ai.input.messages"
_ANSWER = "gen_ai.output.messages"
_VERCEL_TOOL_CALL = {
    "gen_ai.tool.name": "ai.toolCall.name",
    "gen_ai.tool.call.id": "ai.toolCall.id",
    "gen_ai.tool.call.arguments": "ai.toolCall.args",
    "gen_ai.tool.call.result": "ai.toolCall.result",
}
# What Pydantic AI tells the model of a typed output that it has accepted.
_ACCEPTED = "Final result processed."


def follow_conventions(span: LoggedSpan) -> None:
    """Rewrite a span of Strands, the Vercel AI SDK or Pydantic AI. Others stay as they are."""
    attributes = span.attributes
    if "strands-agents" in (
        attributes.get("gen_ai.system"),
        attributes.get("gen_ai.provider.name"),
    ):
        _rewrite_strands(span)
    elif "ai.operationId" in attributes:
        _rewrite_vercel(attributes)
    elif "model_request_parameters" in attributes:
        _rewrite_pydantic_ai(attributes)


def _objects(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a list, which may still be JSON text."""
    items = decoded(value)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _rewrite_strands(span: LoggedSpan) -> None:
    """Decode Strands' events, which hold Bedrock's content blocks as JSON text."""
    is_tool = span.attributes.get(_OPERATION) == "execute_tool"
    for name, body in span.events:
        if not isinstance(body, dict):
            continue
        if is_tool and name == "gen_ai.choice":
            span.attributes["gen_ai.tool.call.result"] = _result_text(body.get("message"))
        elif is_tool and name == "gen_ai.tool.message":
            span.attributes["gen_ai.tool.call.arguments"] = body.get("content")
        elif name == "gen_ai.choice":
            body["message"] = {"content": _blocks(body.get("message"))}
        elif "content" in body:
            body["content"] = _blocks(body["content"])
    if is_tool:
        span.events = []
        if span.attributes.get("gen_ai.tool.status") == "error":
            span.error = span.error or ""


def _blocks(content: Any) -> Any:
    """Give each block a type. Content that is plain text stays so."""
    blocks: list[dict[str, Any]] = []
    for block in _objects(content):
        if isinstance(result := block.get("toolResult"), dict):
            blocks.append({"toolResult": result | {"content": _result_text(result.get("content"))}})
        elif "text" in block or "toolUse" in block:
            blocks.append(block)
        elif "reasoningContent" not in block and "cachePoint" not in block:
            blocks.append({"type": "file"})
    if _objects(content):
        return blocks
    # The agent's own span ends each block of its reply with a line break.
    return content.removesuffix("\n") if isinstance(content, str) else content


def _result_text(content: Any) -> str:
    blocks = _objects(content)
    return "\n".join(as_text(block.get("text", block.get("json"))) for block in blocks)


def _rewrite_vercel(attributes: dict[str, Any]) -> None:
    """Copy the Vercel AI SDK's `ai.*` attributes to their conventional names."""
    operation = as_text(attributes["ai.operationId"])
    if operation == "ai.toolCall":
        attributes[_OPERATION] = "execute_tool"
        attributes |= {ours: attributes.get(theirs) for ours, theirs in _VERCEL_TOOL_CALL.items()}
    elif operation.endswith((".doGenerate", ".doStream")):
        attributes[_OPERATION] = "chat"
        attributes[_PROMPT] = _vercel_prompt(attributes.get("ai.prompt.messages"))
        calls = _objects(attributes.get("ai.response.toolCalls"))
        parts = [call | {"type": "tool-call"} for call in calls]
        if text := attributes.get("ai.response.text") or attributes.get("ai.response.object"):
            parts.insert(0, {"type": "text", "text": text})
        if parts:
            attributes[_ANSWER] = [{"role": "assistant", "parts": parts}]
    for ours, theirs in (("session.id", "sessionId"), ("user.id", "userId")):
        attributes.setdefault(ours, attributes.get(f"ai.telemetry.metadata.{theirs}"))


def _vercel_prompt(logged: Any) -> Any:
    """Take each tool's result out of the `{type, value}` that the SDK wraps it in."""
    messages = _objects(logged)
    for message in messages:
        content = message.get("content")
        for part in _objects(content) if isinstance(content, list) else ():
            output = part.get("output")
            if part.get("type") == "tool-result" and isinstance(output, dict):
                part["output"] = output.get("value", output.get("reason"))
                part["isError"] = as_text(output.get("type")).startswith(("error", "execution"))
    # Text that was cut off stays as it is, to be noticed later.
    return messages or logged


def _rewrite_pydantic_ai(attributes: dict[str, Any]) -> None:
    """Make a reply of each typed output, which the model gives as the call of an output tool."""
    parameters = decoded(attributes["model_request_parameters"])
    if not isinstance(parameters, dict):
        return
    names = [tool.get("name") for tool in _objects(parameters.get("output_tools"))]
    if names and (answers := _objects(attributes.get(_ANSWER))):
        attributes[_ANSWER] = [_as_reply(answer, "name", names) for answer in answers]
    prompt = _objects(attributes.get(_PROMPT))
    parts = (part for message in prompt for part in _objects(message.get("parts")))
    receipts = [part for part in parts if _ACCEPTED in (part.get("result"), part.get("response"))]
    if not receipts:
        return
    # An output that failed validation stays a call, since the user never saw it.
    accepted = [receipt.get("id") for receipt in receipts]
    for message in prompt:
        message["parts"] = [part for part in _objects(message.get("parts")) if part not in receipts]
    attributes[_PROMPT] = [_as_reply(m, "id", accepted) for m in prompt if m["parts"]]


def _as_reply(message: dict[str, Any], key: str, wanted: list[Any]) -> dict[str, Any]:
    """If a message has a tool call whose `key` is wanted, make the arguments its only text."""
    calls = [part for part in _objects(message.get("parts")) if part.get("type") == "tool_call"]
    outputs = [call for call in calls if call.get(key) in wanted]
    if not outputs:
        return message
    output = decoded(outputs[0].get("arguments"))
    values = list(output.values()) if isinstance(output, dict) else []
    if len(values) == 1 and isinstance(values[0], str):
        output = values[0]
    others = [call for call in calls if call not in outputs]
    return message | {"parts": [{"type": "text", "content": as_text(output)}, *others]}
