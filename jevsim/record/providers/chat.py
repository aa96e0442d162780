"""What the chat APIs' simulated replies have in common.

Clients and applications add up token counts, so every reply has them where the real API would.
Nothing was counted, so they are 0, and jevsim reports them as not measured.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.record.providers.provider import Json, SimulatedCall
from jevsim.simulator.chat import Completion, Prompt, Tool
from jevsim.simulator.faults import Fault
from jevsim.simulator.pins import strings_in

# What holds a conversation together or encodes a file, in any API. It is nobody's words.
_NOT_TEXT = re.compile(
    r"role|type|status|id|\w+(?:_id|Id)|format|detail|cache_control|cachePoint|\w*[sS]ignature"
    r"|encrypted_content|media_type|images?|image_url|input_audio|file_data|inline_?[dD]ata|bytes"
)
# A tool's arguments and results, whose fields may have any name.
_PAYLOADS = ("input", "args", "arguments", "parameters", "response", "json", "data", "outputs")


def asks_for_a_stream(body: Json) -> bool:
    return bool(body.get("stream"))


@dataclass(frozen=True)
class ChatFormat:
    """Simulates the replies of one chat API."""

    # Finds what the simulator needs in the request's body.
    read: Callable[[Json], Prompt]
    # Writes the plain reply, from what the simulator says, a stem for ids and the request's body.
    whole: Callable[[Completion, str, Json], Json]
    # Splits the plain reply into a stream.
    events: Callable[[Json], bytes]
    # The fields without which the provider refuses a request.
    required: tuple[str, ...] = ()
    streams: Callable[[Json], bool] = asks_for_a_stream
    stream_type: str = "text/event-stream"

    def __call__(self, draft: SimulatedCall) -> Reply:
        body = draft.body()
        simulation = draft.simulation
        if refusal := refuse_without(draft, body, self.required):
            return refusal

        def answer(fault: Fault | None) -> Reply:
            turn = simulation.say(self.read(body), fault)
            whole = self.whole(turn, simulation.stem(draft.request)[:24], body)
            if self.streams(body):
                return draft.content(self.events(whole), self.stream_type)
            return draft.json(whole)

        return draft.attempt(answer, lambda: self.read(body).text)


def token_count(content: Json) -> Callable[[SimulatedCall], Reply]:
    """Simulate a route that counts tokens. Nothing is counted, so `content` holds a 0."""
    return lambda draft: draft.attempt(lambda _: draft.json(content))


def refuse_without(draft: SimulatedCall, body: Any, required: Iterable[str]) -> Reply | None:
    """Return the provider's refusal of a body that lacks a required field, or else None."""
    if not isinstance(body, dict):
        return draft.error(400, "invalid_request_error", "Send a JSON object.")
    if absent := [name for name in required if name not in body]:
        message = f"Missing required parameter: '{absent[0]}'."
        return draft.error(400, "invalid_request_error", message)
    return None


def dig(value: Any, *names: str) -> Any:
    """Follow these field names into nested objects, and return None if one is absent."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def each(value: Any, *names: str) -> list[Any]:
    """List the values under these field names, going through any lists on the way."""
    if isinstance(value, list):
        return [found for item in value for found in each(item, *names)]
    if value is None:
        return []
    return each(dig(value, names[0]), *names[1:]) if names else [value]


def text_in(body: Json, *fields: str) -> str:
    """Gather the words of a conversation, with its tools' names, arguments and results."""
    return "\n".join(_texts([body.get(name) for name in fields]))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, dict) and value.get("type") != "base64":
        for name, item in value.items():
            if name in _PAYLOADS:
                yield from strings_in(item)
            elif not _NOT_TEXT.fullmatch(name):
                yield from _texts(item)


def tools_in(declarations: Any, schema_of: Callable[[Json], Any]) -> list[Tool]:
    """Read the tools that a request declares."""
    named = (tool for tool in each(declarations) if dig(tool, "name"))
    return [Tool(str(tool["name"]), schema_of(tool)) for tool in named]


def forced_among(tools: list[Tool], names: Collection[Any], *, any_one: bool) -> list[Tool]:
    """Choose the tools with these names or, if there are no names and `any_one` will do, all."""
    if names:
        return [tool for tool in tools if tool.name in names]
    return list(tools) if any_one else []


def names_in(value: Any, *path: str) -> list[str]:
    """List the `name` of each object under these field names."""
    return [name for name in each(value, *path, "name") if isinstance(name, str)]


def words(text: str) -> list[str]:
    """Split a text into the pieces in which it is streamed, which join to the whole."""
    return re.findall(r"\S+\s*|\s+", text)


def tokens(text: str) -> list[str]:
    """Split a text into the pieces that get log probabilities. None spans two of its `words`."""
    return re.findall(r"\w+|\W", text)


def token_logprobs(text: str, *, with_top: bool) -> list[Json]:
    """List a text's log probabilities in OpenAI's shape.

    The simulator has only one thing to say, so each token is certain and has no alternative.
    """
    chosen = ({"token": t, "logprob": 0.0, "bytes": list(t.encode())} for t in tokens(text))
    return [token | {"top_logprobs": [token] if with_top else []} for token in chosen]


def named_events(events: Iterable[Json], name_field: str = "type") -> bytes:
    """Encode server-sent events, each named by one of its fields."""
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (event[name_field].encode(), msgspec.json.encode(event))
        for event in events
    )


def json_lines(events: Iterable[Json]) -> bytes:
    return b"".join(msgspec.json.encode(event) + b"\n" for event in events)
