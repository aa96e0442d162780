"""Simulated messages and token counts."""

from dataclasses import replace

import msgspec

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    forced_among,
    named_events,
    names_in,
    text_in,
    token_count,
    tools_in,
    words,
)
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Completion, Prompt


def _read(body: Json) -> Prompt:
    choice = body.get("tool_choice")
    tools = tools_in(body.get("tools"), lambda tool: tool.get("input_schema"))
    blocks = each(body, "messages", "content")
    return Prompt(
        text_in(body, "system", "messages"),
        forced_among(tools, names_in(choice), any_one=dig(choice, "type") == "any"),
        dig(dig(body, "output_config", "format") or body.get("output_format"), "schema"),
        offered=[] if dig(choice, "type") == "none" else tools,
        called=names_in([block for block in blocks if dig(block, "type") == "tool_use"]),
    )


def _message(turn: Completion, stem: str, request: Json) -> Json:
    blocks: list[Json] = [] if turn.text is None else [{"type": "text", "text": turn.text}]
    for index, (name, arguments) in enumerate(turn.calls):
        call = {"name": name, "input": msgspec.json.decode(arguments)}
        blocks.append({"type": "tool_use", "id": f"toolu_{stem}_{index}"} | call)
    return {
        "id": f"msg_{stem}",
        "type": "message",
        "role": "assistant",
        "model": SIMULATED_MODEL,
        "content": blocks,
        "stop_reason": "tool_use" if turn.calls else "end_turn",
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
COUNT_TOKENS = token_count({"input_tokens": 0})
# A cloud has the model in the path.
HOSTED_MESSAGES = replace(MESSAGES, required=("messages", "max_tokens"))
