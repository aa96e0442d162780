"""Reading Ollama's chats and generated texts."""

from jevsim.record.providers.provider import Json
from jevsim.record.providers.transcript import (
    Reader,
    Transcript,
    assistant_message,
    conversation,
    usage_in,
)


def _read(asked: Json, body: Json) -> Transcript:
    messages = asked.get("messages") or [{"role": "user", "content": asked.get("prompt")}]
    transcript = Transcript(
        prompt=conversation(asked.get("system"), messages),
        reply=assistant_message(body.get("message") or {"content": body.get("response")}),
        model=body.get("model"),
        usage=usage_in(body, "prompt_eval_count", "eval_count"),
    )
    if body.get("done"):
        # Older servers give no reason.
        transcript.finish_reason = body.get("done_reason") or "done"
    if asked.get("context"):
        # It holds the earlier turns as tokens.
        transcript.continues = "context"
    return transcript


CHAT = Reader(_read)
