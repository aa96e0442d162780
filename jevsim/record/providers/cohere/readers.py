"""Reading Cohere's chats, in both versions of its API."""

from typing import Any

from jevsim.core.wire.chat import as_text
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


def _read_v2(asked: Json, body: Json) -> Transcript:
    return Transcript(
        prompt=conversation(None, list(map(_with_documents_as_text, each(asked, "messages")))),
        reply=assistant_message(body.get("message") or {}),
        finish_reason=body.get("finish_reason"),
        usage=usage_in(dig(body, "usage", "tokens"), "input_tokens", "output_tokens"),
    )


def _with_documents_as_text(message: Json) -> Json:
    if documents := each(message, "content", "document", "data"):
        texts = each(message, "content", "text") + documents
        return message | {"content": "\n".join(map(as_text, texts))}
    return message


def _join_v2(events: list[Json]) -> Json:
    pieces: list[Json] = [{}]
    for event in events:
        piece = dict(event.get("delta") or {})
        # An event holds one item of a list, where the whole message holds the list.
        piece["message"] = {
            name: [value | {"index": event.get("index", 0)}] if isinstance(value, dict) else value
            for name, value in (piece.get("message") or {}).items()
        }
        pieces.append(piece)
    body: Json = join_pieces(pieces)
    return body


def _read_v1(asked: Json, body: Json) -> Transcript:
    turns: list[Json] = []
    for turn in [*each(asked, "chat_history"), asked | {"role": "user"}]:
        if turn.get("message") or turn.get("tool_calls"):
            turns.append(_v1_message(turn["role"], turn.get("message"), turn.get("tool_calls")))
        turns += [
            {"role": "tool", "name": result["call"]["name"], "content": as_text(result["outputs"])}
            for result in each(turn, "tool_results")
        ]
    return Transcript(
        prompt=conversation(asked.get("preamble"), turns),
        reply=assistant_message(_v1_message("assistant", body.get("text"), body.get("tool_calls"))),
        finish_reason=body.get("finish_reason"),
        usage=usage_in(dig(body, "meta", "tokens"), "input_tokens", "output_tokens"),
        continues=asked.get("conversation_id"),
    )


def _v1_message(role: str, text: str | None, calls: Any) -> Json:
    listed = [{"name": call["name"], "arguments": call.get("parameters")} for call in each(calls)]
    return {"role": role, "content": text, "tool_calls": listed}


def _join_v1(events: list[Json]) -> Json:
    last = events[-1]
    if last.get("event_type") == "stream-end":
        return {"finish_reason": last.get("finish_reason")} | dict(last.get("response") or {})
    return {"text": "".join(each(events, "text"))}


CHAT_V2 = Reader(_read_v2, _join_v2)
CHAT_V1 = Reader(_read_v1, _join_v1)
