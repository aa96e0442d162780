"""Simulated replies of the Responses API, whole or as events. They have no token counts."""

from collections.abc import Iterator

from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.providers.chat import ChatFormat, dig, forced_tools, named_events, text_in, words
from jevsim.providers.provider import Json
from jevsim.simulator.chat import Prompt, Said


def _read(body: Json) -> Prompt:
    choice, wanted = body.get("tool_choice"), dig(body, "text", "format")
    return Prompt(
        text_in(body, "instructions", "input"),
        forced_tools(
            body.get("tools"), "parameters", dig(choice, "name"), any_one=choice == "required"
        ),
        dig(wanted, "schema"),
        dig(wanted, "type") == "json_object",
    )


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
    return named_events(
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
    for word in words(part["text"]):
        yield "output_text.delta", place | {"delta": word, "logprobs": []}
    yield "output_text.done", place | {"text": part["text"], "logprobs": []}
    yield "content_part.done", place | {"part": part}


RESPONSES = ChatFormat(_read, _response, _response_events)
