"""Reading Gemini's generated content. A request may spell a field in either of two ways."""

from typing import Any

from jevsim.record.providers.chat import dig, each
from jevsim.record.providers.provider import Json
from jevsim.record.providers.transcript import (
    Reader,
    Transcript,
    assistant_message,
    conversation,
    usage_in,
)

_WORDS_AND_CALLS = {
    "text",
    "functionCall",
    "function_call",
    "functionResponse",
    "function_response",
}
_MEDIA = {"inlineData", "inline_data", "fileData", "file_data"}


def _read(asked: Json, body: Json) -> Transcript:
    system = asked.get("systemInstruction") or asked.get("system_instruction")
    turns = [
        {"role": content.get("role") or "user", "parts": _parts(content)}
        for content in each(asked, "contents")
    ]
    candidate = body["candidates"][0] if body.get("candidates") else {}
    return Transcript(
        prompt=conversation(_parts(system), turns),
        reply=assistant_message({"parts": _parts(candidate.get("content"))}),
        model=body.get("modelVersion"),
        finish_reason=candidate.get("finishReason") or dig(body, "promptFeedback", "blockReason"),
        usage=usage_in(body.get("usageMetadata"), "promptTokenCount", "candidatesTokenCount"),
        continues=asked.get("cachedContent") or asked.get("cached_content"),
    )


def _parts(content: Any) -> list[Json]:
    """List the words, calls and files of a message. Code that Google ran is left out."""
    parts = []
    for part in each(content, "parts"):
        fields = {name for name in part if part[name] is not None}
        if fields & _WORDS_AND_CALLS:
            parts.append(part)
        elif fields & _MEDIA:
            parts.append({"type": "file"})
    return parts


CONTENT = Reader(_read)
