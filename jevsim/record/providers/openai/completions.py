"""Simulated text completions, which continue a prompt, whole or as server-sent events."""

from collections.abc import Iterator
from itertools import accumulate

from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.record.providers.chat import ChatFormat, each, text_in, tokens, words
from jevsim.record.providers.openai.chat import choice_count, data_events, usage_for
from jevsim.record.providers.provider import Json
from jevsim.simulator.chat import Completion, Prompt


def read_prompt(body: Json) -> Prompt:
    return Prompt(text_in(body, "prompt"))


def _prompts(request: Json) -> list[str]:
    """List the prompts of a batch. One that is given as token ids has no text."""
    given = request.get("prompt")
    if not isinstance(given, list) or not given or isinstance(given[0], int):
        given = [given]
    return [prompt if isinstance(prompt, str) else "" for prompt in given]


def _logprobs(text: str, start: int = 0) -> Json:
    """Describe the tokens of a text that begins at the offset `start`."""
    pieces = tokens(text)
    return {
        "tokens": pieces,
        "token_logprobs": [0.0] * len(pieces),
        "top_logprobs": [{piece: 0.0} for piece in pieces],
        "text_offset": list(accumulate(map(len, pieces), initial=start))[:-1],
    }


def _completion(turn: Completion, stem: str, request: Json) -> Json:
    choices: list[Json] = []
    for prompt in _prompts(request):
        text = turn.text or ""
        if request.get("echo"):
            text = prompt + text
        logprobs = None if request.get("logprobs") is None else _logprobs(text)
        choice = {"text": text, "logprobs": logprobs, "finish_reason": "stop"}
        choices += [choice] * choice_count(request)
    return {
        "id": f"cmpl-{stem}",
        "object": "text_completion",
        "created": 0,
        "model": SIMULATED_MODEL,
        "choices": [choice | {"index": index} for index, choice in enumerate(choices)],
    } | usage_for(request)


def completion_chunks(whole: Json) -> Iterator[Json]:
    """Split a reply into one chunk for each word, and one that ends each choice."""
    head = {name: whole[name] for name in whole if name != "usage"}
    for choice in each(whole, "choices"):
        start = 0
        for word in words(choice["text"]):
            logprobs = choice["logprobs"] and _logprobs(word, start)
            piece = choice | {"text": word, "logprobs": logprobs, "finish_reason": None}
            yield head | {"choices": [piece]}
            start += len(word)
        yield head | {"choices": [choice | {"text": "", "logprobs": None}]}
    if "usage" in whole:
        yield whole | {"choices": []}


COMPLETIONS = ChatFormat(
    read_prompt, _completion, lambda whole: data_events(completion_chunks(whole)), ("prompt",)
)
