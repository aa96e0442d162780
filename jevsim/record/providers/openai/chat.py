"""Simulated chat completions, whole or as server-sent events."""

from collections.abc import Iterable, Iterator

import msgspec

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    names_in,
    text_in,
    token_logprobs,
    words,
)
from jevsim.record.providers.openai.tools import free_text, offered_and_forced
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Completion, Prompt, ToolUse

NO_TOKENS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}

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


def choice_count(request: Json) -> int:
    return int(request["n"]) if request.get("n") in range(1, _MOST_CHOICES + 1) else 1


def usage_for(request: Json) -> Json:
    """Return a reply's field of token counts, which a stream has only if it is asked for."""
    if request.get("stream") and not dig(request, "stream_options", "include_usage"):
        return {}
    return {"usage": NO_TOKENS}


def _logprobs(text: str, *, with_top: bool) -> Json:
    return {"content": token_logprobs(text, with_top=with_top), "refusal": None}


def _chat(turn: Completion, stem: str, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": turn.text, "refusal": None}
    if turn.calls:
        message["tool_calls"] = [
            {"id": f"call_{stem}_{index}"} | _call(call) for index, call in enumerate(turn.calls)
        ]
    finish = "tool_calls" if turn.calls else "stop"
    logprobs = None
    if request.get("logprobs"):
        logprobs = _logprobs(turn.text or "", with_top=bool(request.get("top_logprobs")))
    return {
        "id": f"chatcmpl-{stem}",
        "object": "chat.completion",
        "created": 0,
        "model": SIMULATED_MODEL,
        "choices": [
            {"index": index, "message": message, "logprobs": logprobs, "finish_reason": finish}
            for index in range(choice_count(request))
        ],
    } | usage_for(request)


def _deltas(message: Json, splits_calls: bool) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if message["content"] is None else ""}
    yield from ({"content": word} for word in words(message["content"] or ""))
    for index, call in enumerate(message.get("tool_calls", ())):
        if not splits_calls:
            yield {"tool_calls": [call | {"index": index}]}
            continue
        kind = call["type"]
        field = "arguments" if kind == "function" else "input"
        yield {"tool_calls": [call | {"index": index, kind: call[kind] | {field: ""}}]}
        yield {"tool_calls": [{"index": index, kind: {field: call[kind][field]}}]}


def chat_chunks(whole: Json, *, splits_calls: bool = True) -> Iterator[Json]:
    """Split a reply into chunks. If it `splits_calls`, a call's arguments follow its name."""
    head = {name: whole[name] for name in whole if name != "usage"}
    head["object"] = "chat.completion.chunk"
    for choice in whole["choices"]:
        with_top = bool(each(choice, "logprobs", "content", "top_logprobs"))
        for delta in (*_deltas(choice["message"], splits_calls), {}):
            finish = None if delta else choice["finish_reason"]
            piece = {"index": choice["index"], "delta": delta, "finish_reason": finish}
            if choice["logprobs"] and delta.get("content"):
                piece["logprobs"] = _logprobs(delta["content"], with_top=with_top)
            yield head | {"choices": [piece]}
    if "usage" in whole:
        yield head | {"choices": [], "usage": whole["usage"]}


def data_events(chunks: Iterable[Json]) -> bytes:
    """Encode chunks as server-sent events, and end the stream."""
    lines = map(msgspec.json.encode, chunks)
    return b"".join(b"data: %b\n\n" % line for line in (*lines, b"[DONE]"))


CHAT = ChatFormat(
    _read, _chat, lambda whole: data_events(chat_chunks(whole)), ("model", "messages")
)
