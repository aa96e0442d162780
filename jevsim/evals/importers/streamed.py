"""A streamed reply put back together, as the body that a plain request would have got."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

Json = dict[str, Any]
Assembler = Callable[[list[Json]], Json | None]
"""None if the stream stops before the reply's end."""


def stream_events(content: bytes) -> Iterator[Json]:
    data: list[bytes] = []
    for line in [*content.splitlines(), b""]:
        if line.startswith(b"data:"):
            data.append(line[5:].strip())
        elif not line and data:
            if data != [b"[DONE]"]:
                yield msgspec.json.decode(b"\n".join(data), type=Json)
            data = []


def chat_completion(events: list[Json]) -> Json | None:
    texts, finished = [], False
    calls: dict[Any, Json] = {}
    for choice in (choice for event in events for choice in event.get("choices") or ()):
        if choice.get("index"):
            continue
        delta = choice.get("delta") or {}
        finished = finished or bool(choice.get("finish_reason"))
        text = delta.get("content") or delta.get("refusal") or ""
        # Mistral streams a list of parts while it thinks.
        texts += [text] if isinstance(text, str) else [part.get("text", "") for part in text]
        for piece in delta.get("tool_calls") or ():
            call = calls.setdefault(piece.get("index", piece.get("id")), {"arguments": ""})
            function = piece.get("function") or piece.get("custom") or {}
            call["id"] = call.get("id") or piece.get("id")
            call["name"] = call.get("name") or function.get("name")
            call["arguments"] += function.get("arguments") or function.get("input") or ""
    message = {"role": "assistant", "content": "".join(texts), "tool_calls": list(calls.values())}
    model = next((event["model"] for event in events if event.get("model")), None)
    return {"model": model, "choices": [{"message": message}]} if finished else None


def response(events: list[Json]) -> Json | None:
    ends = ("response.completed", "response.incomplete")
    whole: Json | None = next((e["response"] for e in events if e.get("type") in ends), None)
    done = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    # Some gateways leave the output out of the last event.
    return whole and whole | {"output": whole.get("output") or done}


def anthropic_message(events: list[Json]) -> Json | None:
    message: Json = {}
    blocks: dict[int, Json] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    for event in events:
        if event.get("type") == "message_start":
            message = event["message"]
        elif event.get("type") == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event.get("type") == "content_block_delta":
            for name, field in (("text", "text"), ("partial_json", "input")):
                if piece := event["delta"].get(name):
                    pieces.setdefault((event["index"], field), []).append(piece)
    for (index, field), texts in pieces.items():
        blocks[index][field] = "".join(texts)
    finished = any(event.get("type") in ("message_delta", "message_stop") for event in events)
    return message | {"role": "assistant", "content": list(blocks.values())} if finished else None
