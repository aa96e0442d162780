"""Simulated replies of Gemini and Vertex. Google takes a field in either of two spellings."""

import re
from dataclasses import replace
from typing import Any

import msgspec

from jevsim.core.wire.messages import SIMULATED_MODEL, Reply
from jevsim.record.providers.anthropic.simulated import COUNT_TOKENS as COUNT_CLAUDES_TOKENS
from jevsim.record.providers.anthropic.simulated import HOSTED_MESSAGES
from jevsim.record.providers.chat import (
    ChatFormat,
    dig,
    each,
    forced_among,
    names_in,
    text_in,
    token_count,
    tokens,
    tools_in,
    words,
)
from jevsim.record.providers.embeddings import EmbeddingFormat, Vector
from jevsim.record.providers.openai.chat import CHAT
from jevsim.record.providers.provider import Json, SimulatedCall
from jevsim.simulator.chat import Completion, Prompt
from jevsim.simulator.schemas import minimal_instance

_MOST_CANDIDATES = 8
_GREY_PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg=="
)
_NO_TOKENS = {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0}


def _get(value: Any, *names: str) -> Any:
    """Follow field names into nested objects, in camel case or in snake case."""
    for name in names:
        snake = re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", name)
        value = dig(value, name) or dig(value, snake)
    return value


def _read(body: Json) -> Prompt:
    config = _get(body, "generationConfig")
    calling = _get(body, "toolConfig")
    mode = str(_get(calling, "functionCallingConfig", "mode")).upper()
    allowed = each(_get(calling, "functionCallingConfig", "allowedFunctionNames"))
    tools = tools_in(
        [_get(tool, "functionDeclarations") for tool in each(body, "tools")],
        lambda tool: _get(tool, "parametersJsonSchema") or tool.get("parameters"),
    )
    offered = [] if mode == "NONE" else forced_among(tools, allowed, any_one=True)
    schema = _get(config, "responseJsonSchema") or _get(config, "responseSchema")
    media_type = _get(config, "responseMimeType")
    return Prompt(
        text_in(body, "systemInstruction", "system_instruction", "contents"),
        offered if mode == "ANY" else [],
        None if media_type == "text/x.enum" else schema,
        media_type == "application/json",
        offered,
        names_in([_get(part, "functionCall") for part in each(body, "contents", "parts")]),
        # An enum's value is sent bare, without JSON's quotes.
        str(minimal_instance(schema)) if media_type == "text/x.enum" else None,
    )


def _logprobs(text: str, *, with_top: bool) -> Json:
    """Write a candidate's log probabilities. Each token is certain, and has no alternative."""
    chosen = [{"token": token, "logProbability": 0.0} for token in tokens(text)]
    top = [{"candidates": [token]} for token in chosen] if with_top else []
    return {
        "avgLogprobs": 0.0,
        "logprobsResult": {"chosenCandidates": chosen, "topCandidates": top},
    }


def _response(turn: Completion, stem: str, request: Json) -> Json:
    parts: list[Json] = [] if turn.text is None else [{"text": turn.text}]
    for name, arguments in turn.calls:
        parts.append({"functionCall": {"name": name, "args": msgspec.json.decode(arguments)}})
    modalities = each(_get(request, "generationConfig", "responseModalities"))
    if parts and not turn.calls and "IMAGE" in (str(kind).upper() for kind in modalities):
        parts.append({"inlineData": {"mimeType": "image/png", "data": _GREY_PIXEL}})
    asked = _get(request, "generationConfig", "candidateCount")
    candidate: Json = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    if _get(request, "generationConfig", "responseLogprobs"):
        with_top = bool(_get(request, "generationConfig", "logprobs"))
        candidate |= _logprobs(turn.text or "", with_top=with_top)
    count = int(asked) if asked in range(1, _MOST_CANDIDATES + 1) else 1
    return {
        "candidates": [candidate | {"index": index} for index in range(count)],
        "modelVersion": SIMULATED_MODEL,
        "responseId": stem,
        "usageMetadata": _NO_TOKENS,
    }


def _chunks(whole: Json) -> list[Json]:
    """Split a reply into one chunk for each word, call or image."""
    first = whole["candidates"][0]
    with_top = bool(dig(first, "logprobsResult", "topCandidates"))
    pieces = []
    for part in first["content"]["parts"]:
        pieces += [{"text": word} for word in words(part.get("text", ""))] or [part]
    chunks = []
    for place in range(max(len(pieces), 1)):
        piece: Json = {"content": {"role": "model", "parts": pieces[place : place + 1]}}
        if "logprobsResult" in first:
            piece |= _logprobs("".join(each(piece, "content", "parts", "text")), with_top=with_top)
        if place >= len(pieces) - 1:
            piece["finishReason"] = "STOP"
        candidates = [piece | {"index": one["index"]} for one in whole["candidates"]]
        chunks.append(whole | {"candidates": candidates})
    return chunks


def _events(whole: Json) -> bytes:
    return b"".join(b"data: %b\r\n\r\n" % msgspec.json.encode(chunk) for chunk in _chunks(whole))


GENERATE = ChatFormat(_read, _response, _events, ("contents",), lambda _: False)
COUNT_TOKENS = token_count({"totalTokens": 0})
_AS_EVENTS = replace(GENERATE, streams=lambda _: True)
_AS_ARRAY = replace(
    _AS_EVENTS,
    events=lambda whole: msgspec.json.encode(_chunks(whole)),
    stream_type="application/json",
)


def stream(draft: SimulatedCall) -> Reply:
    """Simulate a stream, as server-sent events if those are asked for, and else as an array."""
    sent = draft.request.target
    if sent and "alt=sse" not in sent.url:
        return _AS_ARRAY(draft)
    return _AS_EVENTS(draft)


def list_models(draft: SimulatedCall) -> Reply:
    model = {
        "name": f"models/{SIMULATED_MODEL}",
        "displayName": "jevsim",
        "supportedGenerationMethods": ["generateContent", "countTokens", "embedContent"],
    }
    return draft.json({"models": [model]})


def raw_predict(draft: SimulatedCall) -> Reply:
    """Simulate another maker's model, in that maker's format."""
    body = draft.body()
    if "/count-tokens:" in draft.request.path:
        return COUNT_CLAUDES_TOKENS(draft)
    if not dig(body, "messages"):
        raise draft.unanswerable()
    if "anthropic_version" in body:
        return HOSTED_MESSAGES(draft)
    return CHAT(draft)


def _dimensions(settings: Any, model: str) -> Any:
    asked = _get(_get(settings, "embedContentConfig") or settings, "outputDimensionality")
    return asked or (3072 if "gemini-embedding" in model else 768)


def _input(request: Any) -> Any:
    parts = each(request, "content", "parts")
    texts = [dig(part, "text") for part in parts]
    return "\n".join(texts) if all(isinstance(text, str) for text in texts) else parts


def _read_batch(body: Json, model: str) -> tuple[list[Any], Any]:
    requests = each(body, "requests")
    return list(map(_input, requests)), _dimensions(requests[0] if requests else None, model)


def _predictions(vectors: list[Vector], request: Json) -> Json:
    counts = {"token_count": 0, "truncated": False}
    return {"predictions": [{"embeddings": {"values": v, "statistics": counts}} for v in vectors]}


EMBED = EmbeddingFormat(
    lambda body, model: ([_input(body)], _dimensions(body, model)),
    lambda vectors, _: {"embedding": {"values": vectors[0]}},
    ("content",),
)
EMBED_BATCH = EmbeddingFormat(
    _read_batch, lambda vectors, _: {"embeddings": [{"values": v} for v in vectors]}, ("requests",)
)
_PREDICT = EmbeddingFormat(
    lambda body, model: (
        each(body, "instances", "content"),
        _dimensions(body.get("parameters"), model),
    ),
    _predictions,
)


def predict(draft: SimulatedCall) -> Reply:
    """Simulate embeddings. Images and custom models share this route, and can't be simulated."""
    if not each(draft.body(), "instances", "content"):
        raise draft.unanswerable()
    return _PREDICT(draft)
