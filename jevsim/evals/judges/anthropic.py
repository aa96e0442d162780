"""A model behind Anthropic's messages, which have no log-probabilities."""

from typing import ClassVar

import msgspec

from jevsim.evals.judges.chat import ChatJudge, Completion, describe_refusal
from jevsim.evals.judges.features import SCHEMA, Features
from jevsim.evals.judges.prompts import ChatPrompt
from jevsim.evals.judges.usage import Usage
from jevsim.record.providers.anthropic import Anthropic
from jevsim.record.providers.provider import Json

# By `stop_reason`, why a reply holds no answer, however much its text may look like one.
_PROBLEMS = {
    "max_tokens": "the model ran out of tokens before it finished",
    "model_context_window_exceeded": "the case leaves the model no room to answer",
    "schema_enforcement_failed": "the model's output did not match the schema",
}


class _MessageUsage(msgspec.Struct):
    input_tokens: int | None = None
    output_tokens: int | None = None
    # A gateway may turn the cache on, and `input_tokens` then leaves these out.
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None

    def billed(self) -> Usage:
        if self.input_tokens is None:
            return Usage(None, self.output_tokens)
        cached = (self.cache_creation_input_tokens or 0) + (self.cache_read_input_tokens or 0)
        return Usage(self.input_tokens + cached, self.output_tokens)


class _ContentBlock(msgspec.Struct):
    text: str = ""


class _MessageReply(msgspec.Struct):
    content: list[_ContentBlock]
    model: str | None = None
    stop_reason: str | None = None
    usage: _MessageUsage | None = None


class AnthropicJudge(ChatJudge):
    """Asks an Anthropic model to state its probabilities."""

    name = "anthropic"
    form = "anthropic:MODEL"
    provider = Anthropic()
    endpoint = "/v1/messages"
    offered = Features({SCHEMA})
    error_words: ClassVar = {SCHEMA: (b"output_config", b"output format", b"schema")}
    unusable_words = tuple(reason.encode() for reason in _PROBLEMS)

    def body(self, prompt: ChatPrompt, features: Features, options: int) -> Json:
        body: Json = {
            "model": self.model,
            "max_tokens": 4096,
            "system": prompt.system,
            "messages": [{"role": "user", "content": prompt.user}],
        }
        if SCHEMA in features:
            body["output_config"] = {"format": {"type": "json_schema", "schema": prompt.schema}}
        return body

    def completion(self, content: bytes) -> Completion:
        reply = msgspec.json.decode(content, type=_MessageReply)
        text = "".join(block.text for block in reply.content)
        usage = reply.usage.billed() if reply.usage else None
        problem = None
        if reply.stop_reason == "refusal":
            problem = describe_refusal(text)
        elif reply.stop_reason in _PROBLEMS:
            problem = f"{_PROBLEMS[reply.stop_reason]} ({reply.stop_reason})"
        return Completion(reply.model, usage, text, problem=problem)
