"""Chat messages in one shape, whichever API, framework or tracer wrote them.

They all have a role and parts, which are text, tool calls or results, and differ in the names.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import msgspec

from jevsim.core.spelling import fold
from jevsim.core.text import clip
from jevsim.core.wire.limits import too_deep

Speaker = Literal["system", "user", "assistant", "tool"]

ROLES: dict[str, Speaker] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "customer", "client", "visitor", "guest", "caller"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "chatbot", "gpt"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}

# The types of parts, folded.
_TEXTS = {"", "text", "inputtext", "outputtext", "refusal"}
_THOUGHTS = {"reasoning", "thinking", "redactedthinking", "itemreference", "mcplisttools"}
_CALLS = ("tooluse", "toolcall", "functioncall")
_RESULTS = ("toolresult", "callresponse", "calloutput", "functionresponse")
_MEDIA = ("image", "imageurl", "audio", "video", "file", "document", "blob", "uri")
# Where a request or a response keeps its messages.
_HOLDERS = ("messages", "input", "contents", "output", "choices", "candidates", "generations")
_WRAPPERS = ("message", "messagecontent", "toolcall", "data", "kwargs")


class MessageError(ValueError):
    """A message that can't be read. The caller knows where it stands."""


class Invocation(NamedTuple):
    """A call of a tool, as a message states it."""

    name: str
    arguments: Any = None
    id: str | None = None


@dataclass(slots=True)
class LoggedMessage:
    """One message of a conversation: words, calls of tools, or a tool's result."""

    role: Speaker
    text: str = ""
    calls: list[Invocation] = field(default_factory=list)
    # A tool's result has its call's id, the tool's name, and whether the call failed.
    call_id: str | None = None
    name: str | None = None
    failed: bool = False
    # How many images, sounds and files came with it.
    media: int = 0

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and bool(self.text.strip())


def decoded(value: Any) -> Any:
    """Decode a string that holds JSON, so that a rubric's `successWhen` can look into it."""
    # The margin leaves room for the levels of the case around it.
    if not isinstance(value, str) or too_deep(b"[" * 8 + value.encode() + b"]" * 8):
        return value
    try:
        return msgspec.json.decode(value)
    except msgspec.MsgspecError:
        return value


def as_text(value: Any) -> str:
    """Return text as it is, nothing as an empty text, and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()


def read_payload(value: Any, role: Speaker) -> list[LoggedMessage]:
    """Read a step's input or output: an API's body, messages, or else the words of `role`."""
    data = decoded(value)
    if items := _items(data):
        given = _fields(data) if isinstance(data, dict) else {}
        # A response repeats its request's instructions.
        system = _first(given, "system", "instructions") if role == "user" else None
        opening = [{"role": "system", "content": system}] if system else []
        return read_messages(opening + items, role)
    if not isinstance(data, str | dict | list | None):
        data = value
    leaves = list(_leaves(data))
    # A traced function's one argument, or {"answer": "..."}.
    text = leaves[0] if len(leaves) == 1 and isinstance(leaves[0], str) else as_text(data)
    return [LoggedMessage(role, text)] if leaves else []


def read_messages(items: list[Any], role: Speaker = "assistant") -> list[LoggedMessage]:
    """Read a list of messages. A text part that stands outside any message is given to `role`."""
    messages: list[LoggedMessage] = []
    for item in items:
        if not isinstance(item, dict):
            raise MessageError("each message must be an object with `role` and `content`.")
        message = _fields(item)
        if "role" not in message and _is_part(message):
            speaker = role if _type(message) in _TEXTS else "assistant"
            if not messages or messages[-1].role != speaker:
                messages.append(LoggedMessage(speaker))
            _add_part(messages, message, speaker)
        elif not _is_tool_definition(message):
            messages += _message(message)
    return messages


def read_result(value: Any) -> LoggedMessage:
    """Read what a tool returned, which a framework may have wrapped in a message."""
    data = decoded(value)
    if isinstance(data, dict) and "toolcallid" in (message := _fields(data)):
        return _result(message)
    return LoggedMessage("tool", as_text(data if isinstance(data, str) else value))


def _fields(item: dict[str, Any]) -> dict[str, Any]:
    """Return an object's fields by their folded names, from inside any wrapper."""
    fields = {fold(key): value for key, value in item.items() if value is not None}
    if "role" not in fields and (who := _speaker(fields)):
        return {"role": who, "content": _first(fields, "text", "message", "value", "body")} | fields
    if "role" not in fields:
        for name in _WRAPPERS:
            if isinstance(inner := fields.get(name), dict):
                return fields | _fields(inner)
        # Gemini and Bedrock have no `type`, but a key that says it.
        for name in ("functioncall", "functionresponse", "tooluse", "toolresult", "content"):
            if isinstance(inner := fields.get(name), dict) and "type" not in fields:
                return {"type": name} | _fields(inner)
    return fields


def _speaker(fields: dict[str, Any]) -> str | None:
    """Find the role under the other names that support desks and ShareGPT have for it."""
    who = _first(fields, "speaker", "sender", "author", "from")
    return who if isinstance(who, str) and fold(who[:100]) in ROLES else None


def _first(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if name in fields), None)


def _name(fields: dict[str, Any], *names: str) -> str | None:
    return as_text(_first(fields, *names)) or None


def _type(fields: dict[str, Any]) -> str:
    return fold(as_text(fields.get("type"))[:100])


def _is_part(fields: dict[str, Any]) -> bool:
    kind = _type(fields)
    if not kind:
        return "text" in fields
    if kind in _TEXTS:
        return bool({"text", "content", "refusal"} & {*fields})
    return kind in _THOUGHTS or kind.endswith((*_CALLS, *_RESULTS, *_MEDIA, "call"))


def _is_message(item: Any) -> bool:
    fields = _fields(item) if isinstance(item, dict) else {}
    has_role = isinstance(fields.get("role"), str) or _type(fields) in ROLES
    if has_role and fields.keys() & {"content", "contents", "parts", "toolcalls", "refusal"}:
        return True
    return fold(as_text(fields.get("role"))) in ROLES or ("type" in fields and _is_part(fields))


def _is_tool_definition(message: dict[str, Any]) -> bool:
    """Whether a message only offers a tool, as those of Langfuse's LangChain handler do."""
    content = message.get("content")
    return (
        message.get("role") == "tool"
        and "toolcallid" not in message
        and isinstance(content, dict)
        and bool(content.keys() & {"function", "input_schema", "parameters"})
    )


def _items(data: Any) -> list[Any]:
    """Find the messages in `data`. There are none if it is something else."""
    if isinstance(data, list):
        if len(data) == 1 and isinstance(data[0], list):
            return _items(data[0])
        return data if any(map(_is_message, data)) and all(type(i) is dict for i in data) else []
    if not isinstance(data, dict):
        return []
    if _is_message(data):
        return [data]
    for name in _HOLDERS:
        held = data.get(name)
        if name == "input" and isinstance(held, str) and "model" in data:
            return [{"role": "user", "content": held}]
        if items := _items(held):
            # Further choices are other answers to the same prompt.
            return items[:1] if name in ("choices", "candidates", "generations") else items
    return []


def _leaves(data: Any) -> Iterator[Any]:
    if isinstance(data, dict | list):
        items = data.values() if isinstance(data, dict) else data
        for item in items:
            yield from _leaves(item)
    elif data is not None and data != "":
        yield data


def _message(message: dict[str, Any]) -> list[LoggedMessage]:
    """Read one message, which becomes several if it carries tools' results."""
    named = as_text(_first(message, "role", "type"))
    if (role := ROLES.get(fold(named[:100]))) is None:
        cause = f"`role` can't be {clip(named)!r}" if named else "a message has no `role`"
        raise MessageError(f"{cause}. Use one of: system, user, assistant, tool.")
    content = _first(message, "parts", "contents", "content", "text")
    parts = _parts(content, strict=role == "tool")
    if role == "tool" and not any(_type(part).endswith(_RESULTS) for part in parts or ()):
        return [_result(message)]
    listed = message.get("toolcalls") or []
    if not listed and message.get("functioncall"):
        listed = [message["functioncall"]]
    if not isinstance(listed, list) or not all(isinstance(call, dict) for call in listed):
        raise MessageError("`tool_calls` must be a list of objects.")
    messages = [LoggedMessage(role, "" if parts is not None else as_text(content))]
    for part in parts or ():
        # Some list each call among the parts as well.
        if not (listed and _type(part).endswith(_CALLS)):
            _add_part(messages, part, role)
    messages[-1].calls += [_invocation(_fields(call)) for call in listed]
    messages[-1].text = messages[-1].text or as_text(message.get("refusal"))
    return messages


def _parts(content: Any, *, strict: bool) -> list[dict[str, Any]] | None:
    """Return the parts of a message's content, or None if the content is text or data.

    A tool's data may have a `type` of its own, so under `strict` each part needs a known type.
    """
    if not isinstance(content, list) or not all(isinstance(part, dict) for part in content):
        return None
    parts = [_fields(part) for part in content]
    if strict:
        return parts if parts and all("type" in p and _is_part(p) for p in parts) else None
    return parts if all("type" in part or _is_part(part) for part in parts) else None


def _add_part(messages: list[LoggedMessage], part: dict[str, Any], role: Speaker) -> None:
    """Add a part to the last message, or start a new message for it."""
    kind = _type(part)
    if kind in _THOUGHTS or part.get("thought"):
        return
    if kind.endswith(_RESULTS):
        if messages[-1] == LoggedMessage(role):
            # The message only carries results.
            messages.pop()
        messages.append(_result(part))
        return
    if messages[-1].role != role:
        messages.append(LoggedMessage(role))
    last = messages[-1]
    if kind.endswith(_CALLS):
        last.calls.append(_invocation(part))
    elif kind.endswith("call"):
        # A tool that the API ran itself, such as a web search, is one item with its result.
        call = _invocation({"name": as_text(part["type"]).removesuffix("_call")} | part)
        last.calls.append(call)
        if "callid" not in part:
            messages.append(_result({"output": part.get("status")} | part))
    elif kind in _TEXTS or "text" in part:
        text = as_text(_first(part, "text", "content", "refusal"))
        last.text = f"{last.text}\n{text}" if last.text else text
    else:
        last.media += 1


def _invocation(call: dict[str, Any]) -> Invocation:
    inner = _first(call, "function", "custom")
    call = call | _fields(inner) if isinstance(inner, dict) else call
    if (name := _name(call, "name", "toolname")) is None:
        raise MessageError("a tool call has no `name`. Give it one.")
    arguments = _first(call, "arguments", "args", "input", "action", "queries", "code")
    return Invocation(name, arguments, _name(call, "callid", "toolcallid", "tooluseid", "id"))


def _result(fields: dict[str, Any]) -> LoggedMessage:
    names = "response", "result", "results", "error", "content", "contents", "parts", "output"
    content = _first(fields, *names)
    if parts := _parts(content, strict=True):
        content = "\n".join(as_text(_first(p, "text", "content")) for p in parts)
    # A message's own `id` is not its call's.
    own_id = () if "role" in fields or _type(fields) in ROLES else ("id",)
    return LoggedMessage(
        "tool",
        as_text(content),
        call_id=_name(fields, "callid", "toolcallid", "tooluseid", *own_id),
        name=_name(fields, "name", "toolname"),
        failed=bool(_first(fields, "iserror", "error"))
        or fields.get("status") in ("error", "failed"),
    )
