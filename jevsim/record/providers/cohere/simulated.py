"""Cohere's simulated replies. They have no field for a model, so their ids carry the mark too."""

from typing import Any

import msgspec

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    json_lines,
    named_events,
    names_in,
    text_in,
    tools_in,
    words,
)
from jevsim.record.providers.embeddings import EmbeddingFormat, Vector, in_base64
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Completion, Prompt

_NO_TOKENS = {kind: {"input_tokens": 0, "output_tokens": 0} for kind in ("billed_units", "tokens")}


def _read(body: Json) -> Prompt:
    choice = body.get("tool_choice")
    wanted = body.get("response_format")
    # In the first version a tool has no wrapper, and its parameters are no JSON schema.
    declared = [dig(tool, "function") or tool for tool in each(body, "tools")]
    tools = [] if choice == "NONE" else tools_in(declared, lambda tool: tool.get("parameters"))
    return Prompt(
        text_in(body, "preamble", "chat_history", "message", "messages", "tool_results"),
        tools if choice == "REQUIRED" else [],
        dig(wanted, "json_schema") or dig(wanted, "schema"),
        dig(wanted, "type") == "json_object",
        tools,
        names_in(body, "messages", "tool_calls", "function"),
    )


def _chat(turn: Completion, stem: str, request: Json) -> Json:
    message: Json = {"role": "assistant"}
    if turn.text is not None:
        message["content"] = [{"type": "text", "text": turn.text}]
    if turn.calls:
        message["tool_calls"] = [
            {"id": f"call_{stem}_{index}", "type": "function", "function": call._asdict()}
            for index, call in enumerate(turn.calls)
        ]
    return {
        "id": f"{SIMULATED_MODEL}-{stem}",
        "finish_reason": "TOOL_CALL" if turn.calls else "COMPLETE",
        "message": message,
        "usage": _NO_TOKENS,
    }


def _chat_events(whole: Json) -> bytes:
    def step(kind: str, index: int, **message: Json) -> Json:
        return {"type": kind, "index": index} | ({"delta": {"message": message}} if message else {})

    begun = {"message": {"role": "assistant"}}
    events: list[Json] = [{"type": "message-start", "id": whole["id"], "delta": begun}]
    for index, part in enumerate(whole["message"].get("content", ())):
        events.append(step("content-start", index, content=part | {"text": ""}))
        events += [step("content-delta", index, content={"text": w}) for w in words(part["text"])]
        events.append(step("content-end", index))
    for index, call in enumerate(whole["message"].get("tool_calls", ())):
        opened = call | {"function": call["function"] | {"arguments": ""}}
        filled = {"function": {"arguments": call["function"]["arguments"]}}
        events.append(step("tool-call-start", index, tool_calls=opened))
        events += [step("tool-call-delta", index, tool_calls=filled), step("tool-call-end", index)]
    ending = {name: whole[name] for name in ("finish_reason", "usage")}
    return named_events([*events, {"type": "message-end", "delta": ending}]) + b"data: [DONE]\n\n"


def _v1_chat(turn: Completion, stem: str, request: Json) -> Json:
    ids = dict.fromkeys(("response_id", "generation_id"), f"{SIMULATED_MODEL}-{stem}")
    whole: Json = ids | {"text": turn.text or "", "finish_reason": "COMPLETE"}
    if turn.calls:
        whole["tool_calls"] = [
            {"name": name, "parameters": msgspec.json.decode(arguments)}
            for name, arguments in turn.calls
        ]
    return whole | {"meta": _NO_TOKENS}


def _v1_chat_lines(whole: Json) -> bytes:
    steps: list[tuple[str, Json]] = [("stream-start", {"generation_id": whole["generation_id"]})]
    steps += [("text-generation", {"text": word}) for word in words(whole["text"])]
    if "tool_calls" in whole:
        steps.append(("tool-calls-generation", {"tool_calls": whole["tool_calls"]}))
    steps.append(("stream-end", {"finish_reason": "COMPLETE", "response": whole}))
    return json_lines(
        {"is_finished": name == "stream-end", "event_type": name} | fields for name, fields in steps
    )


def _inputs(body: Json, model: str) -> tuple[list[Any], Any]:
    if "v4" in model:
        usual = 1536
    elif "light" in model:
        usual = 384
    else:
        usual = 1024
    inputs = each(body, "texts") or each(body, "inputs") or each(body, "images")
    return inputs, body.get("output_dimension") or usual


def _as_type(vector: Vector, kind: str) -> Any:
    """Convert a vector into one of the types in which Cohere gives embeddings."""
    if kind in ("int8", "uint8"):
        top = max(map(abs, vector), default=1)
        offset = 128 if kind == "uint8" else 0
        return [round(127 * part / top) + offset for part in vector]
    if kind in ("binary", "ubinary"):
        bits = "".join("1" if part > 0 else "0" for part in vector)
        eights = (bits[start : start + 8].ljust(8, "0") for start in range(0, len(bits), 8))
        offset = 128 if kind == "binary" else 0
        return [int(eight, 2) - offset for eight in eights]
    return in_base64(vector) if kind == "base64" else vector


def _by_type(vectors: list[Vector], request: Json) -> Json:
    kinds = map(str, each(request, "embedding_types") or ["float"])
    return _floats(vectors, request) | {
        "response_type": "embeddings_by_type",
        "embeddings": {kind: [_as_type(vector, kind) for vector in vectors] for kind in kinds},
    }


def _floats(vectors: list[Vector], request: Json) -> Json:
    return {
        "id": SIMULATED_MODEL,
        "response_type": "embeddings_floats",
        "embeddings": vectors,
        "texts": each(request, "texts"),
        "meta": {"billed_units": {"input_tokens": 0}},
    }


def _v1_embeddings(vectors: list[Vector], request: Json) -> Json:
    if request.get("embedding_types"):
        return _by_type(vectors, request)
    return _floats(vectors, request)


CHAT_V2 = ChatFormat(_read, _chat, _chat_events, ("model", "messages"))
CHAT_V1 = ChatFormat(_read, _v1_chat, _v1_chat_lines, stream_type="application/stream+json")
EMBED_V2 = EmbeddingFormat(_inputs, _by_type, ("model",))
EMBED_V1 = EmbeddingFormat(_inputs, _v1_embeddings)
