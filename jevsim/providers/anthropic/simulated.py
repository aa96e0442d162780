"""Simulated messages. They have the token counts that Anthropic's clients demand: zeros."""

import msgspec

from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.providers.chat import ChatFormat, dig, forced_tools, named_events, text_in, words
from jevsim.providers.provider import Json
from jevsim.simulator.chat import Prompt, Said


def _read(body: Json) -> Prompt:
    choice, tools = body.get("tool_choice"), body.get("tools")
    return Prompt(
        text_in(body, "system", "messages"),
        forced_tools(
            tools, "input_schema", dig(choice, "name"), any_one=dig(choice, "type") == "any"
        ),
        dig(dig(body, "output_config", "format") or body.get("output_format"), "schema"),
    )


def _message(said: Said, stem: str, request: Json) -> Json:
    blocks: list[Json] = [{"type": "text", "text": said.text}] if said.text else []
    for index, (name, arguments) in enumerate(said.calls):
        call = {"name": name, "input": msgspec.json.decode(arguments)}
        blocks.append({"type": "tool_use", "id": f"toolu_{stem}_{index}"} | call)
    return {
        "id": f"msg_{stem}",
        "type": "message",
        "role": "assistant",
        "model": SIMULATED_MODEL,
        "content": blocks,
        "stop_reason": "tool_use" if said.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _message_events(whole: Json) -> bytes:
    begun: Json = whole | {"content": [], "stop_reason": None}
    events: list[Json] = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            opened = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in words(block["text"])]
        else:
            opened = block | {"input": {}}
            arguments = msgspec.json.encode(block["input"]).decode()
            deltas = [{"type": "input_json_delta", "partial_json": arguments}]
        events.append({"type": "content_block_start", "index": index, "content_block": opened})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}})
    return named_events([*events, {"type": "message_stop"}])


MESSAGES = ChatFormat(_read, _message, _message_events, ("model", "messages", "max_tokens"))
