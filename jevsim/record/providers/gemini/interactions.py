"""Gemini's Interactions API, where a conversation is a list of steps: reading and simulating it."""

from collections import defaultdict
from typing import Any

import msgspec

from jevsim.core.wire.chat import decoded
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    forced_among,
    named_events,
    names_in,
    text_in,
    tools_in,
    words,
)
from jevsim.record.providers.provider import Json
from jevsim.record.providers.transcript import Reader, Transcript, conversation, usage_in
from jevsim.simulator.chat import Completion, Prompt

# The event that ends a stream, as it is named today and as the API first named it.
LAST_EVENTS = ("interaction.completed", "interaction.complete")

_ROLES = {"user_input": "user", "model_output": "assistant"}
_WORDS_AND_FILES = ("text", "image", "audio", "video", "document")
_TIME = "1970-01-01T00:00:00Z"
_NO_TOKENS = dict.fromkeys(
    (
        "total_input_tokens",
        "total_cached_tokens",
        "total_output_tokens",
        "total_thought_tokens",
        "total_tool_use_tokens",
        "total_tokens",
    ),
    0,
)


def _messages(steps: Any, role: str) -> list[Json]:
    """Turn steps into messages, without Google's own tools. Loose content is given to `role`."""
    messages: list[Json] = []
    for step in each(steps):
        if isinstance(step, str):
            step = {"type": "text", "text": step}
        kind = step.get("type")
        if kind in _ROLES:
            messages.append({"role": _ROLES[kind], "content": step.get("content")})
        elif kind in _WORDS_AND_FILES:
            messages.append({"role": role, "content": [step]})
        elif kind == "function_result":
            messages.append(step | {"role": "tool"})
        elif kind == "function_call" or "role" in step:
            messages.append(step)
    return messages


def _transcript(asked: Json, body: Json) -> Transcript:
    said = _messages(body.get("steps") or body.get("outputs"), "assistant")
    return Transcript(
        prompt=conversation(asked.get("system_instruction"), _messages(asked.get("input"), "user")),
        reply=conversation(None, [message for message in said if message.get("role") != "user"]),
        model=body.get("model") or asked.get("model") or asked.get("agent"),
        finish_reason=None if body.get("status") == "in_progress" else body.get("status"),
        usage=usage_in(body.get("usage"), "total_input_tokens", "total_output_tokens"),
        id=body.get("id"),
        continues=asked.get("previous_interaction_id"),
        failed=body.get("status") == "failed",
    )


def _join(events: list[Json]) -> Json:
    whole: Json = {}
    steps: dict[int, Json] = {}
    deltas: defaultdict[int, list[Json]] = defaultdict(list)
    for event in events:
        match event:
            case {"interaction": interaction}:
                whole |= interaction
            case {"event_type": "step.start", "index": index, "step": step}:
                steps[index] = dict(step)
            case {"event_type": "step.delta", "index": index, "delta": delta}:
                deltas[index].append(delta)
    for index, step in steps.items():
        if step["type"] == "model_output":
            pieces = each(step, "content") + deltas[index]
            text = {"type": "text", "text": "".join(each(pieces, "text"))}
            files = [piece for piece in pieces if piece.get("type") != "text"]
            step["content"] = [text, *(f for f in files if f.get("type") in _WORDS_AND_FILES)]
        elif step["type"] == "function_call" and deltas[index]:
            step["arguments"] = decoded("".join(each(deltas[index], "arguments")))
    return whole | {"steps": whole.get("steps") or list(steps.values())}


def _prompt(body: Json) -> Prompt:
    choice = dig(body, "generation_config", "tool_choice")
    mode = dig(choice, "allowed_tools", "mode") or choice
    functions = [tool for tool in each(body, "tools") if dig(tool, "type") == "function"]
    tools = tools_in(functions, lambda tool: tool.get("parameters"))
    allowed = each(choice, "allowed_tools", "tools")
    offered = [] if mode == "none" else forced_among(tools, allowed, any_one=True)
    steps = each(body, "input")
    called = names_in([step for step in steps if dig(step, "type") == "function_call"])
    if not called and each(steps, "call_id"):
        # Results without their calls, which the server keeps. The first call is of the first tool.
        called = names_in(steps) or [tool.name for tool in offered[:1]]
    formats = each(body, "response_format")
    # The API first took a bare schema as the format.
    bare = [one for one in formats if dig(one, "type") in ("object", "array")]
    return Prompt(
        text_in(body, "system_instruction", "input"),
        offered if mode == "any" else [],
        next(iter(each(formats, "schema") + bare), None),
        "application/json" in [body.get("response_mime_type"), *each(formats, "mime_type")],
        offered,
        called,
    )


def _interaction(turn: Completion, stem: str, request: Json) -> Json:
    steps: list[Json] = []
    if turn.text is not None:
        steps.append({"type": "model_output", "content": [{"type": "text", "text": turn.text}]})
    for index, (name, arguments) in enumerate(turn.calls):
        call = {"name": name, "arguments": msgspec.json.decode(arguments)}
        steps.append({"type": "function_call", "id": f"call_{stem}_{index}"} | call)
    return {
        "id": f"v1_{stem}",
        "object": "interaction",
        "model": SIMULATED_MODEL,
        "status": "requires_action" if turn.calls else "completed",
        "created": _TIME,
        "updated": _TIME,
        "steps": steps,
        "usage": _NO_TOKENS,
    }


def _events(whole: Json) -> bytes:
    ended = {name: whole[name] for name in whole if name != "steps"}
    begun = {name: whole[name] for name in ("id", "object", "model")} | {"status": "in_progress"}
    events: list[Json] = [{"event_type": "interaction.created", "interaction": begun}]
    for index, step in enumerate(whole["steps"]):
        if step["type"] == "model_output":
            opened = {"type": "model_output"}
            deltas = [{"type": "text", "text": word} for word in words(step["content"][0]["text"])]
        else:
            opened = step | {"arguments": {}}
            arguments = msgspec.json.encode(step["arguments"]).decode()
            deltas = [{"type": "arguments_delta", "arguments": arguments}]
        events.append({"event_type": "step.start", "index": index, "step": opened})
        events += [{"event_type": "step.delta", "index": index, "delta": d} for d in deltas]
        events.append({"event_type": "step.stop", "index": index})
    events.append({"event_type": "interaction.completed", "interaction": ended})
    return named_events(events, "event_type") + b"event: done\ndata: [DONE]\n\n"


INTERACTION = Reader(_transcript, _join)
INTERACT = ChatFormat(_prompt, _interaction, _events, ("input",))
