"""Simulated chat completions, whole or as server-sent events."""

import msgspec

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import ChatFormat, dig, each, names_in, text_in, words
from jevsim.record.providers.openai.tools import free_text, offered_and_forced
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Completion, Prompt, ToolUse

_MOST_CHOICES = 128


def _read(body: Json) -> Prompt:
    wanted = body.get("response_format")
    offered, forced = offered_and_forced(body)
    calls = each(body, "messages", "tool_calls")
    return Prompt(
        text_in(body, "messages"),
        forced,
        dig(dig(wanted, "json_schema") or wanted, "schema"),
        dig(wanted, "type") == "json_object",
        offered,
        names_in([dig(call, "function") or dig(call, "custom") for call in calls]),
    )


def _call(call: ToolUse) -> Json:
    if (text := free_text(call)) is None:
        return {"type": "function", "function": call._asdict()}
    return {"type": "custom", "custom": {"name": call.name, "input": text}}


def _chat(turn: Completion, stem: str, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": turn.text, "refusal": None}
    if turn.calls:
        message["tool_calls"] = [
            {"id": f"call_{stem}_{index}"} | _call(call) for index, call in enumerate(turn.calls)
        ]
    finish = "tool_calls" if turn.calls else "stop"
    count = request["n"] if request.get("n") in range(1, _MOST_CHOICES + 1) else 1
    counted = not request.get("stream") or dig(request, "stream_options", "include_usage")
    whole: Json = {
        "id": f"chatcmpl-{stem}",
        "object": "chat.completion",
        "created": 0,
        "model": SIMULATED_MODEL,
        "choices": [
            {"index": index, "message": message, "logprobs": None, "finish_reason": finish}
            for index in range(int(count))
        ],
    }
    if turn.zeros and counted:
        whole["usage"] = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    return whole


def _chat_events(whole: Json) -> bytes:
    chunks = []
    head = {name: whole[name] for name in whole if name != "usage"}
    head["object"] = "chat.completion.chunk"
    for choice in whole["choices"]:
        message = choice["message"]
        opening = None if message["content"] is None else ""
        deltas: list[Json] = [{"role": "assistant", "content": opening}]
        deltas += [{"content": word} for word in words(message["content"] or "")]
        for index, call in enumerate(message.get("tool_calls", ())):
            kind = call["type"]
            field = "arguments" if kind == "function" else "input"
            opened = call | {"index": index, kind: call[kind] | {field: ""}}
            filled = {"index": index, kind: {field: call[kind][field]}}
            deltas += [{"tool_calls": [opened]}, {"tool_calls": [filled]}]
        for delta in (*deltas, {}):
            finish = None if delta else choice["finish_reason"]
            piece = {"index": choice["index"], "delta": delta, "finish_reason": finish}
            chunks.append(head | {"choices": [piece]})
    if "usage" in whole:
        chunks.append(head | {"choices": [], "usage": whole["usage"]})
    lines = map(msgspec.json.encode, chunks)
    return b"".join(b"data: %b\n\n" % line for line in (*lines, b"[DONE]"))


CHAT = ChatFormat(_read, _chat, _chat_events, ("model", "messages"))
