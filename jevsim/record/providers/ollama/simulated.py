"""Ollama's simulated replies. It streams unless told not to, and can't force a tool."""

from typing import Any

import msgspec

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import (
    ChatFormat,
    each,
    json_lines,
    names_in,
    text_in,
    token_logprobs,
    tools_in,
    words,
)
from jevsim.record.providers.embeddings import EmbeddingFormat
from jevsim.record.providers.provider import EPOCH, Json
from jevsim.simulator.chat import Completion, Prompt

_HEAD = {"model": SIMULATED_MODEL, "created_at": EPOCH}
_ENDING = {"done": True, "done_reason": "stop", "prompt_eval_count": 0, "eval_count": 0}
_LINES = "application/x-ndjson"
_DIMENSIONS = 768


def _read(body: Json) -> Prompt:
    wanted = body.get("format")
    return Prompt(
        text_in(body, "system", "messages", "prompt"),
        schema=wanted if isinstance(wanted, dict) else None,
        wants_json=wanted == "json",
        offered=tools_in(each(body, "tools", "function"), lambda tool: tool.get("parameters")),
        called=names_in(body, "messages", "tool_calls", "function"),
    )


def _ended(turn: Completion, request: Json, content: Json) -> Json:
    whole = _HEAD | content | _ENDING
    if request.get("logprobs"):
        with_top = bool(request.get("top_logprobs"))
        whole["logprobs"] = token_logprobs(turn.text or "", with_top=with_top)
    return whole


def _chat(turn: Completion, stem: str, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": turn.text or ""}
    if turn.calls:
        message["tool_calls"] = [
            {"function": {"name": name, "arguments": msgspec.json.decode(arguments)}}
            for name, arguments in turn.calls
        ]
    return _ended(turn, request, {"message": message})


def _chat_lines(whole: Json) -> bytes:
    message = whole["message"]
    empty = {"role": "assistant", "content": ""}
    pieces: list[Json] = [empty | {"content": word} for word in words(message["content"])]
    if "tool_calls" in message:
        pieces.append(message | empty)
    lines = [_HEAD | {"message": piece, "done": False} for piece in pieces]
    return json_lines([*lines, whole | {"message": empty}])


def _generated(turn: Completion, stem: str, request: Json) -> Json:
    return _ended(turn, request, {"response": turn.text or ""})


def _generated_lines(whole: Json) -> bytes:
    lines = [_HEAD | {"response": word, "done": False} for word in words(whole["response"])]
    return json_lines([*lines, whole | {"response": ""}])


def _streams(body: Json) -> bool:
    return body.get("stream") is not False


def _inputs(body: Json, model: str) -> tuple[list[Any], Any]:
    return each(body, "input") or each(body, "prompt"), body.get("dimensions") or _DIMENSIONS


CHAT = ChatFormat(_read, _chat, _chat_lines, ("model",), _streams, _LINES)
GENERATE = ChatFormat(_read, _generated, _generated_lines, ("model",), _streams, _LINES)
EMBED = EmbeddingFormat(
    _inputs,
    lambda vectors, _: {"model": SIMULATED_MODEL, "embeddings": vectors, "prompt_eval_count": 0},
    ("model",),
)
EMBED_ONE = EmbeddingFormat(_inputs, lambda vectors, _: {"embedding": vectors[0]}, ("model",))
