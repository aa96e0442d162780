"""Reading OpenAI's chat completions, text completions and responses."""

from jevsim.core.wire.chat import read_messages
from jevsim.record.providers.provider import Json
from jevsim.record.providers.transcript import (
    Reader,
    Transcript,
    assistant_message,
    conversation,
    join_pieces,
    usage_in,
)

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _read_completion(asked: Json, body: Json) -> Transcript:
    choice = body["choices"][0] if body.get("choices") else {}
    messages = asked.get("messages") or [{"role": "user", "content": asked.get("prompt")}]
    return Transcript(
        prompt=conversation(None, messages),
        reply=assistant_message(choice.get("message") or {"content": choice.get("text")}),
        model=body.get("model"),
        finish_reason=choice.get("finish_reason"),
        usage=usage_in(body.get("usage"), "prompt_tokens", "completion_tokens"),
    )


def _join_completion(events: list[Json]) -> Json:
    body: Json = join_pieces(events)
    choices = body.get("choices") or []
    choices.sort(key=lambda choice: choice.get("index") or 0)
    for choice in choices:
        if delta := choice.pop("delta", None):
            choice["message"] = delta
    return body


def _read_response(asked: Json, body: Json) -> Transcript:
    items = asked.get("input") or []
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    earlier = asked.get("previous_response_id") or asked.get("conversation")
    reason = (body.get("incomplete_details") or {}).get("reason")
    return Transcript(
        prompt=conversation(asked.get("instructions"), items),
        reply=read_messages(body.get("output") or []),
        model=body.get("model"),
        finish_reason=reason or body.get("status"),
        usage=usage_in(body.get("usage"), "input_tokens", "output_tokens"),
        id=body.get("id"),
        continues=str(earlier) if earlier else None,
        failed=body.get("status") == "failed",
    )


def _join_response(events: list[Json]) -> Json:
    whole: Json = next((e["response"] for e in events if e.get("type") in _LAST_EVENTS), {})
    if whole.get("output"):
        return whole
    # Some gateways leave the output out of the last event, and a broken stream has no such event.
    items = [event["item"] for event in events if event.get("type") == "response.output_item.done"]
    if not items:
        pieces = [e["delta"] for e in events if e.get("type") == "response.output_text.delta"]
        items = [{"role": "assistant", "content": "".join(pieces)}]
    return whole | {"output": items}


COMPLETION = Reader(_read_completion, _join_completion)
RESPONSE = Reader(_read_response, _join_response, last_event="response.completed")
