"""A model behind OpenAI's chat completions, or any server that imitates them."""

from typing import ClassVar

import msgspec

from jevsim.evals.judges.chat import ChatJudge, Completion, describe_refusal
from jevsim.evals.judges.features import (
    FEW_TOP_LOGPROBS,
    LOGPROBS,
    MANY_LOGPROBS,
    MAX_TOKENS,
    MAX_TOP_LOGPROBS,
    SCHEMA,
    SPARE_LOGPROBS,
    TEMPERATURE,
    Features,
)
from jevsim.evals.judges.prompts import ChatPrompt, Token
from jevsim.evals.judges.usage import Usage
from jevsim.record.providers.openai import CHAT_COMPLETIONS, OpenAI
from jevsim.record.providers.provider import Json


class _TopLogprob(msgspec.Struct):
    token: str
    logprob: float | None = None


class _TokenLogprob(_TopLogprob):
    top_logprobs: list[_TopLogprob] | None = None


class _Logprobs(msgspec.Struct):
    content: list[_TokenLogprob] | None = None


class _Block(msgspec.Struct):
    type: str = "text"
    text: str | None = None


class Message(msgspec.Struct):
    """What the model wrote. Mistral gives it in blocks, of which some may be thinking."""

    content: str | list[_Block] | None = None
    refusal: str | None = None

    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(block.text or "" for block in self.content if block.type == "text")
        return self.content or ""


class _Choice(msgspec.Struct):
    message: Message = msgspec.field(default_factory=Message)
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class ChatUsage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    def billed(self) -> Usage:
        """The tokens with those of thinking, which Gemini and xAI count only in the total."""
        output = self.completion_tokens
        if self.total_tokens and self.prompt_tokens is not None:
            output = max(output or 0, self.total_tokens - self.prompt_tokens)
        return Usage(self.prompt_tokens, output)


class _ChatReply(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: ChatUsage | None = None


class OpenAIJudge(ChatJudge):
    """Reads the probabilities from a model's log-probabilities, or else has it state them."""

    name = "openai"
    form = "openai:MODEL"
    provider = OpenAI()
    endpoint = CHAT_COMPLETIONS
    offered = Features({LOGPROBS, SCHEMA})
    error_words: ClassVar = {
        MAX_TOKENS: (b"max_tokens", b"max_completion_tokens"),
        TEMPERATURE: (b"temperature",),
        MANY_LOGPROBS: (b"logprobs",),
        # A model that reasons may complain of any of these, in any form.
        LOGPROBS: (b"logprobs", b"temperature", b"max_tokens", b"max_completion_tokens"),
        SCHEMA: (b"response_format", b"schema"),
    }

    def body(self, prompt: ChatPrompt, features: Features, options: int) -> Json:
        messages = [
            {"role": "system", "content": prompt.system},
            {"role": "user", "content": prompt.user},
        ]
        body: Json = {"model": self.model, "messages": messages}
        if LOGPROBS in features:
            count = FEW_TOP_LOGPROBS
            if MANY_LOGPROBS in features:
                count = min(options + SPARE_LOGPROBS, MAX_TOP_LOGPROBS)
            limit = "max_tokens" if MAX_TOKENS in features else "max_completion_tokens"
            body |= {"logprobs": True, "top_logprobs": count, limit: 24}
        if TEMPERATURE in features:
            body["temperature"] = 0
        if SCHEMA in features:
            schema = {"name": "judgement", "strict": True, "schema": prompt.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def completion(self, content: bytes) -> Completion:
        reply = msgspec.json.decode(content, type=_ChatReply)
        usage = reply.usage.billed() if reply.usage else None
        if not reply.choices:
            return Completion(reply.model, usage, "", problem="the reply has no message")
        choice = reply.choices[0]
        text = choice.message.text()
        problem = None
        if choice.message.refusal or choice.finish_reason == "content_filter":
            problem = describe_refusal(choice.message.refusal or text)
        is_cut_short = choice.finish_reason == "length"
        return Completion(reply.model, usage, text, _tokens(choice.logprobs), problem, is_cut_short)


def _tokens(logprobs: _Logprobs | None) -> list[Token]:
    """The tokens of a reply that came with their alternatives."""
    if not (logprobs and logprobs.content):
        return []
    tokens = []
    for written in logprobs.content:
        if top := written.top_logprobs:
            scored = [(entry.token, entry.logprob) for entry in top if entry.logprob is not None]
            tokens.append(Token(written.token, scored))
    return tokens


class StatingOpenAIJudge(OpenAIJudge):
    """Always has the model state its probabilities.

    This suits a model that reasons before it picks, whose log-probabilities say little.
    """

    name = "openai-stated"
    form = "openai-stated:MODEL"
    offered = Features({SCHEMA})

    def body(self, prompt: ChatPrompt, features: Features, options: int) -> Json:
        # `n` is 1 anyway. It changes the key, so `openai:` won't take these recordings for its own.
        return super().body(prompt, features, options) | {"n": 1}
