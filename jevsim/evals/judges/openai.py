"""A model behind OpenAI's chat completions, or any server that imitates them."""

from typing import ClassVar

import msgspec

from jevsim.evals.judges.chat import (
    LOGPROBS,
    MOST_RIVALS,
    SCHEMA,
    ChatJudge,
    Completion,
    Way,
    refusal,
)
from jevsim.evals.judges.prompts import ChatPrompt, Token
from jevsim.evals.judges.usage import Usage
from jevsim.record.providers.openai import CHAT_COMPLETIONS, OpenAI
from jevsim.record.providers.provider import Json


class _Rival(msgspec.Struct):
    token: str
    logprob: float | None = None


class _Written(_Rival):
    top_logprobs: list[_Rival] | None = None


class _Logprobs(msgspec.Struct):
    content: list[_Written] | None = None


class _Verdict(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Candidate(msgspec.Struct):
    message: _Verdict
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _ChatUsage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _ChatReply(msgspec.Struct):
    choices: tuple[_Candidate]
    model: str | None = None
    usage: _ChatUsage | None = None


class OpenAIJudge(ChatJudge):
    name = "openai"
    form = "openai:MODEL"
    provider = OpenAI()
    endpoint = CHAT_COMPLETIONS
    ways: tuple[Way, ...] = (Way({LOGPROBS, SCHEMA}), Way({LOGPROBS}), Way({SCHEMA}), Way())
    complaints: ClassVar = {
        # A model that reasons takes neither, nor so few tokens, and complains of any one.
        LOGPROBS: (b"logprobs", b"temperature", b"max_tokens", b"max_completion_tokens"),
        SCHEMA: (b"response_format", b"schema"),
    }

    def body(self, prompt: ChatPrompt, way: Way, options: int) -> Json:
        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ]
        body: Json = {"model": self.model, "messages": messages}
        if LOGPROBS in way:
            # Some servers allow only five.
            rivals = min(max(options + 2, 5), MOST_RIVALS)
            body |= {"logprobs": True, "top_logprobs": rivals, "temperature": 0, "max_tokens": 24}
        if SCHEMA in way:
            schema = {"name": "judgement", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def completion(self, content: bytes) -> Completion:
        reply = msgspec.json.decode(content, type=_ChatReply)
        [choice], usage = reply.choices, reply.usage
        text, written = choice.message.content or "", choice.logprobs and choice.logprobs.content
        problem = None
        if choice.message.refusal or choice.finish_reason == "content_filter":
            problem = refusal(choice.message.refusal or text)
        elif choice.finish_reason == "length" and not text.strip():
            problem = (
                "the model ran out of tokens before it answered. If it reasons first, use "
                "--judge openai-stated:MODEL"
            )
        tokens = [
            Token(one.token, [(r.token, r.logprob) for r in rivals if r.logprob is not None])
            for one in written or ()
            if (rivals := one.top_logprobs)
        ]
        counted = Usage(usage.prompt_tokens, usage.completion_tokens) if usage else None
        return Completion(reply.model, counted, text, tokens, problem)


class StatingOpenAIJudge(OpenAIJudge):
    """For a model whose log-probabilities say little, as it has reasoned before it picks."""

    name = "openai-stated"
    form = "openai-stated:MODEL"
    ways = (Way({SCHEMA}), Way())

    def body(self, prompt: ChatPrompt, way: Way, options: int) -> Json:
        # The default, said aloud: `openai:` must not take these recordings for its own.
        return super().body(prompt, way, options) | {"n": 1}
