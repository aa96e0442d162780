"""Simulated replies of the Responses API, whole or as events."""

from collections.abc import Iterator

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    named_events,
    names_in,
    text_in,
    token_count,
    token_logprobs,
    words,
)
from jevsim.record.providers.openai.tools import free_text, offered_and_forced
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Completion, Prompt

# For each kind of call, its field that is streamed and the name of those events.
_CALLS = {
    "function_call": ("arguments", "function_call_arguments"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}
_NO_TOKENS = {
    "input_tokens": 0,
    "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
    "output_tokens": 0,
    "output_tokens_details": {"reasoning_tokens": 0},
    "total_tokens": 0,
}


def _read(body: Json) -> Prompt:
    wanted = dig(body, "text", "format")
    items = each(body, "input")
    offered, forced = offered_and_forced(body)
    called = names_in([item for item in items if str(dig(item, "type")) in _CALLS])
    if not called and each(items, "call_id"):
        # Results without their calls, which the server keeps. The first call is of the first tool.
        called = [tool.name for tool in forced[:1]]
    return Prompt(
        text_in(body, "instructions", "input"),
        forced,
        dig(wanted, "schema"),
        dig(wanted, "type") == "json_object",
        offered,
        called,
    )


def _response(turn: Completion, stem: str, request: Json) -> Json:
    output: list[Json] = []
    if turn.text is not None:
        logprobs = []
        if "message.output_text.logprobs" in each(request, "include"):
            logprobs = token_logprobs(turn.text, with_top=bool(request.get("top_logprobs")))
        part = {"type": "output_text", "text": turn.text, "annotations": [], "logprobs": logprobs}
        output.append({"id": f"msg_{stem}", "type": "message", "role": "assistant"})
        output[0]["content"] = [part]
    for index, call in enumerate(turn.calls):
        ids = {"id": f"fc_{stem}_{index}", "call_id": f"call_{stem}_{index}"}
        if (text := free_text(call)) is None:
            output.append(ids | {"type": "function_call"} | call._asdict())
        else:
            output.append(ids | {"type": "custom_tool_call", "name": call.name, "input": text})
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
        "usage": _NO_TOKENS,
    }


def _response_events(whole: Json) -> bytes:
    begun: Json = whole | {"status": "in_progress", "output": [], "usage": None}
    steps: list[tuple[str, Json]] = [
        (name, {"response": begun}) for name in ("created", "in_progress")
    ]
    for index, item in enumerate(whole["output"]):
        place = {"output_index": index}
        empty: Json = (
            {"content": []} if item["type"] == "message" else {_CALLS[item["type"]][0]: ""}
        )
        steps.append(
            ("output_item.added", place | {"item": item | empty | {"status": "in_progress"}})
        )
        steps += _item_steps(item, place | {"item_id": item["id"]})
        steps.append(("output_item.done", place | {"item": item}))
    steps.append(("completed", {"response": whole}))
    return named_events(
        {"type": f"response.{name}", "sequence_number": number} | fields
        for number, (name, fields) in enumerate(steps)
    )


def _item_steps(item: Json, place: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] in _CALLS:
        field, events = _CALLS[item["type"]]
        yield f"{events}.delta", place | {"delta": item[field]}
        yield f"{events}.done", place | {"name": item["name"], field: item[field]}
        return
    [part] = item["content"]
    place = place | {"content_index": 0}
    yield "content_part.added", place | {"part": part | {"text": "", "logprobs": []}}
    with_top = bool(each(part, "logprobs", "top_logprobs"))
    for word in words(part["text"]):
        logprobs = part["logprobs"] and token_logprobs(word, with_top=with_top)
        yield "output_text.delta", place | {"delta": word, "logprobs": logprobs}
    yield "output_text.done", place | {"text": part["text"], "logprobs": part["logprobs"]}
    yield "content_part.done", place | {"part": part}


RESPONSES = ChatFormat(_read, _response, _response_events)
INPUT_TOKENS = token_count({"object": "response.input_tokens", "input_tokens": 0})
