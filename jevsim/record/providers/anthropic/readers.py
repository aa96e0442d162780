"""Reading Anthropic's messages."""

from jevsim.core.wire.chat import decoded
from jevsim.record.providers.provider import Json
from jevsim.record.providers.transcript import (
    Reader,
    Transcript,
    assistant_message,
    conversation,
    join_pieces,
    usage_in,
)


def _read(asked: Json, body: Json) -> Transcript:
    return Transcript(
        prompt=conversation(asked.get("system"), asked.get("messages") or []),
        reply=assistant_message({"content": body.get("content")}),
        model=body.get("model"),
        finish_reason=body.get("stop_reason"),
        usage=usage_in(body.get("usage"), "input_tokens", "output_tokens"),
    )


def _join(events: list[Json]) -> Json:
    pieces: list[Json] = [{"content": []}]
    for event in events:
        match event:
            case {"type": "message_start", "message": message}:
                pieces.append(message)
            case {"type": "content_block_start", "index": index, "content_block": block}:
                pieces.append({"content": [block | {"index": index}]})
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                pieces.append({"content": [_block_piece(delta) | {"index": index}]})
            case {"type": "message_delta", "delta": delta}:
                pieces.append(delta | {"usage": event.get("usage")})
    body: Json = join_pieces(pieces)
    for block in body["content"]:
        if arguments := block.pop("partial_json", None):
            block["input"] = decoded(arguments)
    return body


def _block_piece(delta: Json) -> Json:
    if "citation" in delta:
        return {"citations": [delta["citation"]]}
    # The delta's type is not that of its block.
    return {name: value for name, value in delta.items() if name != "type"}


MESSAGE = Reader(_read, _join, last_event="message_stop")
