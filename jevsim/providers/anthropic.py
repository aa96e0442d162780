"""Anthropic's API. Its simulated replies have the token counts that its clients demand: zeros."""

import re
import sys
from collections.abc import Mapping

import msgspec

from jevsim.errors import JevsimError, MissError
from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.providers.chat import ChatFormat, dig, forced_tools, named_events, text_in, words
from jevsim.providers.provider import EPOCH, Json, Provider, Route, Signal, model_list
from jevsim.simulator.chat import Prompt, Said

_MODEL = {"id": SIMULATED_MODEL, "type": "model", "created_at": EPOCH, "display_name": "jevsim"}
_LAST = re.compile(rb'data: ?(?:\[DONE\]|\{[^\r\n]*?"type": ?"message_stop")')
_FAILED = re.compile(rb'event: ?error\s|data: ?\{\s*"error": ?[{"]')


def _read(body: Json) -> Prompt:
    choice, tools = body.get("tool_choice"), body.get("tools")
    return Prompt(
        text_in(body, "system", "messages"),
        forced_tools(
            tools, "input_schema", dig(choice, "name"), any_one=dig(choice, "type") == "any"
        ),
        dig(dig(body, "output_config", "format") or body.get("output_format"), "schema"),
    )


def _message(said: Said, stem: str, request: Json) -> Json:
    blocks: list[Json] = [{"type": "text", "text": said.text}] if said.text else []
    for index, (name, arguments) in enumerate(said.calls):
        call = {"name": name, "input": msgspec.json.decode(arguments)}
        blocks.append({"type": "tool_use", "id": f"toolu_{stem}_{index}"} | call)
    return {
        "id": f"msg_{stem}",
        "type": "message",
        "role": "assistant",
        "model": SIMULATED_MODEL,
        "content": blocks,
        "stop_reason": "tool_use" if said.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _message_events(whole: Json) -> bytes:
    begun: Json = whole | {"content": [], "stop_reason": None}
    events: list[Json] = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            opened = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": word} for word in words(block["text"])]
        else:
            opened = block | {"input": {}}
            arguments = msgspec.json.encode(block["input"]).decode()
            deltas = [{"type": "input_json_delta", "partial_json": arguments}]
        events.append({"type": "content_block_start", "index": index, "content_block": opened})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": ending, "usage": {"output_tokens": 0}})
    return named_events([*events, {"type": "message_stop"}])


MESSAGES = ChatFormat(_read, _message, _message_events, ("model", "messages", "max_tokens"))


class Anthropic(Provider):
    name = "anthropic"
    title = "Anthropic"
    url_variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
    key_variable = "ANTHROPIC_API_KEY"
    public_url = "https://api.anthropic.com"
    id_header = "request-id"
    routes = (
        Route("/v1/messages", "/v1/messages", simulate=MESSAGES),
        Route("/v1/messages/count_tokens", "/v1/messages/count_tokens"),
        model_list({"data": [_MODEL], "has_more": False, "first_id": None, "last_id": None}),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "anthropic-version" in headers

    def signal(self, line: bytes) -> Signal | None:
        return "failed" if _FAILED.match(line) else "last" if _LAST.match(line) else None

    def unretried(self, error: JevsimError) -> JevsimError:
        """The SDK sleeps and retries after any error that is not one of its own."""
        if (sdk := sys.modules.get("anthropic")) is None:
            return error
        kind = MissError if isinstance(error, MissError) else JevsimError
        own = type(kind.__name__, (kind, sdk.AnthropicError), {"__module__": kind.__module__})
        retyped: JevsimError = own(str(error))
        return retyped
