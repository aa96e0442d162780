"""Simulated chat completions, whole or as server-sent events. They have no token counts."""

import msgspec

from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.providers.chat import ChatFormat, dig, forced_tools, text_in, words
from jevsim.providers.provider import Json
from jevsim.simulator.chat import Prompt, Said

_MOST_CHOICES = 128


def _read(body: Json) -> Prompt:
    choice, wanted = body.get("tool_choice"), body.get("response_format")
    name = dig(choice, "function", "name") or dig(choice, "name")
    return Prompt(
        text_in(body, "messages"),
        forced_tools(body.get("tools"), "parameters", name, any_one=choice == "required"),
        dig(dig(wanted, "json_schema") or wanted, "schema"),
        dig(wanted, "type") == "json_object",
    )


def _chat(said: Said, stem: str, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": said.text or None, "refusal": None}
    if said.calls:
        message["tool_calls"] = [
            {"id": f"call_{stem}_{index}", "type": "function", "function": call._asdict()}
            for index, call in enumerate(said.calls)
        ]
    finish = "tool_calls" if said.calls else "stop"
    count = request["n"] if request.get("n") in range(1, _MOST_CHOICES + 1) else 1
    return {
        "id": f"chatcmpl-{stem}",
        "object": "chat.completion",
        "created": 0,
        "model": SIMULATED_MODEL,
        "choices": [
            {"index": index, "message": message, "logprobs": None, "finish_reason": finish}
            for index in range(int(count))
        ],
    }


def _chat_events(whole: Json) -> bytes:
    lines = []
    for choice in whole["choices"]:
        message = choice["message"]
        deltas: list[Json] = [{"role": "assistant", "content": "" if message["content"] else None}]
        deltas += [{"content": word} for word in words(message["content"] or "")]
        for index, call in enumerate(message.get("tool_calls", ())):
            opened = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            filled = {"index": index, "function": {"arguments": call["function"]["arguments"]}}
            deltas += [{"tool_calls": [opened]}, {"tool_calls": [filled]}]
        for delta in (*deltas, {}):
            finish = None if delta else choice["finish_reason"]
            piece = {"index": choice["index"], "delta": delta, "finish_reason": finish}
            chunk = whole | {"object": "chat.completion.chunk", "choices": [piece]}
            lines.append(msgspec.json.encode(chunk))
    return b"".join(b"data: %b\n\n" % line for line in (*lines, b"[DONE]"))


CHAT = ChatFormat(_read, _chat, _chat_events, ("model", "messages"))
