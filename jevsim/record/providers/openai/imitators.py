"""Simulated replies for the clients of Mistral and Together, whose types differ from OpenAI's."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from jevsim.core.wire.messages import Reply
from jevsim.record.providers.chat import each, tokens
from jevsim.record.providers.openai.chat import CHAT, NO_TOKENS, chat_chunks, data_events
from jevsim.record.providers.openai.completions import COMPLETIONS, completion_chunks, read_prompt
from jevsim.record.providers.openai.embeddings import EMBEDDINGS
from jevsim.record.providers.provider import Json, SimulatedCall
from jevsim.simulator.chat import Completion

Simulate = Callable[[SimulatedCall], Reply]


def _by_client(usual: Simulate, **others: Simulate) -> Simulate:
    """Simulate in the format of the maker that the user agent names, or else in the usual one."""

    def simulate(draft: SimulatedCall) -> Reply:
        sent = draft.request.target
        client = sent.headers.get("user-agent", "").lower() if sent else ""
        return next((others[maker] for maker in others if maker in client), usual)(draft)

    return simulate


def _plain_chat(turn: Completion, stem: str, request: Json) -> Json:
    """Write a chat with token counts, which both makers send unasked."""
    return CHAT.whole(turn, stem, request) | {"usage": NO_TOKENS}


def _unsplit_chunks(whole: Json) -> Iterator[Json]:
    """Split a chat so that each call is in one piece, and the counts come with the ending."""
    uncounted = {name: whole[name] for name in whole if name != "usage"}
    for chunk in chat_chunks(uncounted, splits_calls=False):
        is_ending = chunk["choices"][0]["finish_reason"]
        yield chunk | {"usage": NO_TOKENS} if is_ending else chunk


def _for_together(whole: Json, turn: Completion) -> Json:
    """Give a reply Together's own fields, and its shape of log probabilities."""
    pieces = tokens(turn.text or "")
    for choice in whole["choices"]:
        if choice["logprobs"]:
            choice["logprobs"] = {"tokens": pieces, "token_logprobs": [0.0] * len(pieces)}
        for index, call in enumerate(each(choice, "message", "tool_calls")):
            call["index"] = index
    return whole | {"prompt": []}


def _together_chat(turn: Completion, stem: str, request: Json) -> Json:
    return _for_together(_plain_chat(turn, stem, request), turn)


def _together_chat_events(whole: Json) -> bytes:
    chunks = list(_unsplit_chunks(whole))
    for piece in each(chunks, "choices"):
        piece["delta"]["role"] = "assistant"
        if "logprobs" in piece:
            piece["logprobs"] = 0.0
    return data_events(chunks)


def _together_completion(turn: Completion, stem: str, request: Json) -> Json:
    whole = COMPLETIONS.whole(turn, stem, request)
    return _for_together(whole, turn) | {"object": "text.completion"}


def _together_completion_events(whole: Json) -> bytes:
    chunks = []
    for chunk in completion_chunks(whole | {"object": "completion.chunk"}):
        text = "".join(each(chunk, "choices", "text"))
        chunks.append(chunk | {"token": {"id": 0, "text": text, "logprob": 0.0, "special": False}})
    return data_events(chunks)


def _mistral_inputs(body: Json, model: str) -> tuple[list[Any], Any]:
    inputs, usual = EMBEDDINGS.read(body, model)
    return inputs, body.get("output_dimension") or (1024 if "mistral-embed" in model else usual)


_MISTRAL_CHAT = replace(
    CHAT, whole=_plain_chat, events=lambda whole: data_events(_unsplit_chunks(whole))
)

chat = _by_client(
    CHAT,
    mistral=_MISTRAL_CHAT,
    together=replace(CHAT, whole=_together_chat, events=_together_chat_events),
)
completions = _by_client(
    COMPLETIONS,
    # Mistral fills in the middle of a text, and answers as in a chat.
    mistral=replace(_MISTRAL_CHAT, read=read_prompt, required=("prompt",)),
    together=replace(COMPLETIONS, whole=_together_completion, events=_together_completion_events),
)
embeddings = _by_client(EMBEDDINGS, mistral=replace(EMBEDDINGS, read=_mistral_inputs))
