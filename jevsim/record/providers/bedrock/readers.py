"""Reading Bedrock's Converse, and the text models that only Invoke reaches."""

from typing import Any

from jevsim.core.wire.answers import TokenUsage
from jevsim.core.wire.chat import as_text, decoded
from jevsim.record.providers.chat import dig, each
from jevsim.record.providers.provider import Json
from jevsim.record.providers.transcript import (
    Reader,
    Transcript,
    assistant_message,
    conversation,
    join_pieces,
    usage_in,
)


def _read_converse(asked: Json, body: Json) -> Transcript:
    turns = [
        {"role": message["role"], "content": _parts(message.get("content"))}
        for message in each(asked, "messages")
    ]
    return Transcript(
        prompt=conversation(_parts(asked.get("system")), turns),
        reply=assistant_message({"content": _parts(dig(body, "output", "message", "content"))}),
        finish_reason=body.get("stopReason"),
        usage=usage_in(body.get("usage"), "inputTokens", "outputTokens"),
    )


def _parts(blocks: Any) -> list[Json]:
    """Give each block of words, calls or files a type. Reasoning and cache points are left out."""
    parts: list[Json] = []
    for block in each(blocks):
        match block:
            case {"text": text} | {"guardContent": {"text": {"text": text}}} if text:
                parts.append({"type": "text", "text": text})
            case {"citationsContent": cited}:
                parts += _parts(cited.get("content"))
            case {"toolUse": call}:
                parts.append(call | {"type": "tool_use"})
            case {"toolResult": result}:
                values = each(result, "content", "text") + each(result, "content", "json")
                text = "\n".join(map(as_text, values))
                parts.append(result | {"type": "tool_result", "content": text})
            case {"image": _} | {"document": _} | {"video": _} | {"audio": _}:
                parts.append({"type": "file"})
    return parts


def _join_converse(events: list[Json]) -> Json:
    message: list[Json] = [{"content": []}]
    rest: Json = {}
    for event in events:
        match event:
            case {"messageStart": start}:
                message.append({"role": start.get("role")})
            case {"contentBlockStart": step} | {"contentBlockDelta": step}:
                piece = dict(step.get("start") or step.get("delta") or {})
                if isinstance(piece.get("toolResult"), list):
                    piece["toolResult"] = {"content": piece["toolResult"]}
                message.append({"content": [piece | {"index": step.get("contentBlockIndex", 0)}]})
            case {"messageStop": ending} | {"metadata": ending}:
                rest |= ending
    whole = join_pieces(message)
    for call in each(whole, "content", "toolUse"):
        call["input"] = decoded(call.get("input") or "{}")
    return {"output": {"message": whole}} | rest


def _read_text(asked: Json, body: Json) -> Transcript:
    """Read a reply of Llama, Mistral or Titan, each of which has its own names."""
    [result, *_] = body.get("outputs") or body.get("results") or [body]
    text = result.get("generation") or result.get("text") or result.get("outputText")
    prompt = asked.get("prompt") or asked.get("inputText")
    return Transcript(
        prompt=conversation(None, [{"role": "user", "content": prompt}]),
        reply=assistant_message({"content": text}),
        finish_reason=result.get("stop_reason") or result.get("completionReason"),
        usage=TokenUsage(
            body.get("prompt_token_count", body.get("inputTextTokenCount")),
            result.get("generation_token_count", result.get("tokenCount")),
        ),
    )


CONVERSE = Reader(_read_converse, _join_converse)
TEXT = Reader(_read_text)
