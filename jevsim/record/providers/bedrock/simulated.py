"""Bedrock's simulated replies. Converse demands a latency, which is 0 like the token counts."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import msgspec

from jevsim.core.wire import frames
from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import ServerSentEvents, decoded
from jevsim.record.providers.anthropic.simulated import HOSTED_MESSAGES
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    forced_among,
    names_in,
    text_in,
    token_count,
    tools_in,
    words,
)
from jevsim.record.providers.cohere.simulated import EMBED_V1
from jevsim.record.providers.embeddings import EmbeddingFormat
from jevsim.record.providers.openai.chat import CHAT
from jevsim.record.providers.provider import Json, SimulatedCall
from jevsim.simulator.chat import Completion, Prompt


def _read(body: Json) -> Prompt:
    choice = dig(body, "toolConfig", "toolChoice")
    specs = each(body, "toolConfig", "tools", "toolSpec")
    tools = tools_in(specs, lambda tool: dig(tool, "inputSchema", "json"))
    schema = dig(body, "outputConfig", "textFormat", "structure", "jsonSchema", "schema")
    return Prompt(
        text_in(body, "system", "messages"),
        forced_among(tools, names_in(choice, "tool"), any_one=dig(choice, "any") is not None),
        decoded(schema.encode()) if isinstance(schema, str) else None,
        offered=tools,
        called=names_in(body, "messages", "content", "toolUse"),
    )


def _conversed(turn: Completion, stem: str, request: Json) -> Json:
    blocks: list[Json] = [] if turn.text is None else [{"text": turn.text}]
    for index, (name, arguments) in enumerate(turn.calls):
        call = {"toolUseId": f"tooluse_{stem}_{index}", "name": name}
        blocks.append({"toolUse": call | {"input": msgspec.json.decode(arguments)}})
    return {
        "output": {"message": {"role": "assistant", "content": blocks}},
        "stopReason": "tool_use" if turn.calls else "end_turn",
        "usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
        "metrics": {"latencyMs": 0},
    }


def _steps(whole: Json) -> Iterator[tuple[str, Json]]:
    """Split a reply of Converse into its events, each with its name."""
    yield "messageStart", {"role": "assistant"}
    for index, block in enumerate(whole["output"]["message"]["content"]):
        place: Json = {"contentBlockIndex": index}
        deltas: list[Json] = [{"text": word} for word in words(block.get("text", "")) or [""]]
        if call := block.get("toolUse"):
            opened = {name: call[name] for name in ("toolUseId", "name")}
            yield "contentBlockStart", place | {"start": {"toolUse": opened}}
            deltas = [{"toolUse": {"input": msgspec.json.encode(call["input"]).decode()}}]
        yield from (("contentBlockDelta", place | {"delta": delta}) for delta in deltas)
        yield "contentBlockStop", place
    yield "messageStop", {"stopReason": whole["stopReason"]}
    yield "metadata", {"usage": whole["usage"], "metrics": whole["metrics"]}


def _frames(steps: Iterable[tuple[str, Json]]) -> bytes:
    headers = {":content-type": "application/json", ":message-type": "event"}
    return b"".join(
        frames.frame({":event-type": name} | headers, msgspec.json.encode(fields))
        for name, fields in steps
    )


def _chunks(events: Iterable[object]) -> bytes:
    """Encode a model's own events as Invoke wraps them."""
    encoded = (b64encode(msgspec.json.encode(event)).decode() for event in events)
    return _frames(("chunk", {"bytes": event}) for event in encoded)


CONVERSE = ChatFormat(
    _read, _conversed, lambda whole: _frames(_steps(whole)), (), lambda _: False, frames.MEDIA_TYPE
)
CONVERSE_STREAM = replace(CONVERSE, streams=lambda _: True)
COUNT_TOKENS = token_count({"inputTokens": 0})


def _hosted(chat: ChatFormat) -> ChatFormat:
    """Adapt a maker's own chat format to Invoke's stream."""

    def events(whole: Json) -> bytes:
        values = (event.value() for event in ServerSentEvents().events(chat.events(whole)))
        # Invoke has no closing event that holds only OpenAI's token counts.
        return _chunks(value for value in values if value and dig(value, "choices") != [])

    return replace(chat, events=events, required=("messages",))


def _completion(
    whole: Callable[[str, bool], Json], piece: Callable[[str, bool], Json] | None = None
) -> ChatFormat:
    """Make the format of a model that continues a text.

    `whole` writes a reply and `piece` an event. Both take some text, and whether it is the last.
    """

    def events(reply: Json) -> bytes:
        texts = each(reply, "outputs", "text") + each(reply, "results", "outputText")
        *first, last = words("".join(texts) or reply.get("generation", "")) or [""]
        write = piece or whole
        return _chunks([*(write(word, False) for word in first), write(last, True)])

    return ChatFormat(
        lambda body: Prompt(text_in(body, "prompt", "inputText")),
        lambda turn, *_: whole(turn.text or "", True),
        events,
    )


def _llama(text: str, is_last: bool) -> Json:
    counts = {"prompt_token_count": 0, "generation_token_count": 0}
    return {"generation": text, "stop_reason": "stop" if is_last else None} | counts


def _mistral(text: str, is_last: bool) -> Json:
    return {"outputs": [{"text": text, "stop_reason": "stop" if is_last else None}]}


def _titan_piece(text: str, is_last: bool) -> Json:
    return {"outputText": text, "completionReason": "FINISH" if is_last else None}


def _titan(text: str, is_last: bool) -> Json:
    return {"inputTextTokenCount": 0, "results": [_titan_piece(text, is_last) | {"tokenCount": 0}]}


_TITAN_EMBED = EmbeddingFormat(
    lambda body, model: (
        each(body, "inputText") or each(body, "inputImage"),
        body.get("dimensions")
        or dig(body, "embeddingConfig", "outputEmbeddingLength")
        or (1536 if "text-v1" in model else 1024),
    ),
    lambda vectors, _: {"embedding": vectors[0], "inputTextTokenCount": 0},
)
# By a part of the model's id, and a field of the request. The first that fits counts.
_MAKERS: tuple[tuple[str, str, ChatFormat | EmbeddingFormat], ...] = (
    ("", "anthropic_version", _hosted(HOSTED_MESSAGES)),
    ("titan-embed", "", _TITAN_EMBED),
    ("cohere.embed", "", EMBED_V1),
    (
        "amazon.nova",
        "messages",
        replace(CONVERSE, events=lambda whole: _chunks({n: f} for n, f in _steps(whole))),
    ),
    ("", "messages", _hosted(CHAT)),
    ("meta.", "prompt", _completion(_llama)),
    ("mistral.", "prompt", _completion(_mistral)),
    ("titan-text", "inputText", _completion(_titan, _titan_piece)),
)


def invoke(draft: SimulatedCall) -> Reply:
    """Simulate a call of Invoke, in the format of the model's maker."""
    body = draft.body()
    path = draft.request.path
    makers = (m for model, field, m in _MAKERS if model in path and (not field or dig(body, field)))
    if (maker := next(makers, None)) is None:
        raise draft.unanswerable()
    if isinstance(maker, ChatFormat):
        streams = path.endswith("-stream")
        maker = replace(maker, streams=lambda _: streams, stream_type=frames.MEDIA_TYPE)
    return maker(draft)
