"""A model behind Anthropic's messages, which have no log-probabilities."""

from typing import ClassVar

import msgspec

from jevsim.core.wire.answers import TokenUsage
from jevsim.evals.judges.chat import SCHEMA, ChatJudge, Completion, Features, describe_refusal
from jevsim.evals.judges.prompts import ChatPrompt
from jevsim.evals.judges.usage import Usage
from jevsim.record.providers.anthropic import Anthropic
from jevsim.record.providers.provider import Json


class _ContentBlock(msgspec.Struct):
    text: str = ""


class _MessageReply(msgspec.Struct):
    content: list[_ContentBlock]
    model: str | None = None
    stop_reason: str | None = None
    usage: TokenUsage | None = None


class AnthropicJudge(ChatJudge):
    """Asks an Anthropic model to state its probabilities."""

    name = "anthropic"
    form = "anthropic:MODEL"
    provider = Anthropic()
    endpoint = "/v1/messages"
    feature_sets = (Features({SCHEMA}), Features())
    error_words: ClassVar = {SCHEMA: (b"output_config", b"output format", b"schema")}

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
        usage = Usage(reply.usage.input_tokens, reply.usage.output_tokens) if reply.usage else None
        problem = describe_refusal(text) if reply.stop_reason == "refusal" else None
        return Completion(reply.model, usage, text, problem=problem)
