"""A reply in each provider's wire format, whole or as server-sent events.

No format has token counts, except for the zeros that Anthropic's clients demand.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.simulator.service.llm import Said

Json = dict[str, Any]
_MOST_CHOICES = 128


class Format(NamedTuple):
    """`whole` takes what is said, a stem for ids and the request. `events` splits its result."""

    whole: Callable[[Said, str, Json], Json]
    events: Callable[[Json], bytes]
    # The fields without which the provider refuses a request.
    required: tuple[str, ...]


def _words(text: str) -> list[str]:
    return re.findall(r"\S+\s*|\s+", text)


def _named_events(events: Iterable[Json]) -> bytes:
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (event["type"].encode(), msgspec.json.encode(event))
        for event in events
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
        deltas += [{"content": word} for word in _words(message["content"] or "")]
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


def _response(said: Said, stem: str, request: Json) -> Json:
    output: list[Json] = []
    if said.text:
        part = {"type": "output_text", "text": said.text, "annotations": [], "logprobs": []}
        output.append({"id": f"msg_{stem}", "type": "message", "role": "assistant"})
        output[0]["content"] = [part]
    for index, call in enumerate(said.calls):
        ids = {"id": f"fc_{stem}_{index}", "call_id": f"call_{stem}_{index}"}
        output.append(ids | {"type": "function_call"} | call._asdict())
    return {
        "id": f"resp_{stem}",
        "object": "response",
        "created_at": 0,
        "model": SIMULATED_MODEL,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": [item | {"status": "completed"} for item in output],
        "parallel_tool_calls": request.get("parallel_tool_calls", True),
        "tool_choice": request.get("tool_choice", "auto"),
        "tools": request.get("tools", []),
        "usage": None,
    }


def _response_events(whole: Json) -> bytes:
    begun = whole | {"status": "in_progress", "output": []}
    steps: list[tuple[str, Json]] = [
        (name, {"response": begun}) for name in ("created", "in_progress")
    ]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index}
        empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
        steps.append(
            ("output_item.added", place | {"item": item | empty | {"status": "in_progress"}})
        )
        steps += _item_steps(item, place | {"item_id": item["id"]})
        steps.append(("output_item.done", place | {"item": item}))
    steps.append(("completed", {"response": whole}))
    return _named_events(
        {"type": f"response.{name}", "sequence_number": number} | fields
        for number, (name, fields) in enumerate(steps)
    )


def _item_steps(item: Json, place: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield "function_call_arguments.delta", place | {"delta": item["arguments"]}
        call = {"name": item["name"], "arguments": item["arguments"]}
        yield "function_call_arguments.done", place | call
        return
    [part] = item["content"]
    place = place | {"content_index": 0}
    yield "content_part.added", place | {"part": part | {"text": ""}}
    for word in _words(part["text"]):
        yield "output_text.delta", place | {"delta": word, "logprobs": []}
    yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "content_part.done", place | {"part": part}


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
            deltas = [{"type": "text_delta", "text": word} for word in _words(block["text"])]
        else:
            opened = block | {"input": {}}
            arguments = msgspec.json.encode(block["input"]).decode()
            deltas = [{"type": "input_json_delta", "partial_json": arguments}]
        events.append({"type": "content_block_start", "index": index, "content_block": opened})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}})
    return _named_events([*events, {"type": "message_stop"}])


FORMATS = {
    "/v1/chat/completions": Format(_chat, _chat_events, ("model", "messages")),
    "/v1/responses": Format(_response, _response_events, ()),
    "/v1/messages": Format(_message, _message_events, ("model", "messages", "max_tokens")),
}
