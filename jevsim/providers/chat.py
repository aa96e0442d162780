"""What the chat APIs' simulated replies have in common."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from jevsim.protocol.messages import Reply
from jevsim.providers.provider import Draft, Json
from jevsim.simulator.chat import Prompt, Said, Tool
from jevsim.simulator.faults import Fault
from jevsim.simulator.pins import strings_in


@dataclass(frozen=True)
class ChatFormat:
    """`whole` takes what is said, a stem for ids and the request. `events` splits its result."""

    read: Callable[[Json], Prompt]
    whole: Callable[[Said, str, Json], Json]
    events: Callable[[Json], bytes]
    # The fields without which the provider refuses a request.
    required: tuple[str, ...] = ()

    def __call__(self, draft: Draft) -> Reply:
        body, simulation = draft.body(), draft.simulation
        if not isinstance(body, dict):
            return draft.error(400, "invalid_request_error", "Send a JSON object.")
        if absent := [name for name in self.required if name not in body]:
            message = f"Missing required parameter: '{absent[0]}'."
            return draft.error(400, "invalid_request_error", message)

        def answer(fault: Fault | None) -> Reply:
            said = simulation.say(self.read(body), fault)
            whole = self.whole(said, simulation.stem(draft.request)[:24], body)
            if body.get("stream"):
                return draft.content(self.events(whole), "text/event-stream")
            return draft.json(whole)

        return draft.attempt(answer)


def dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_in(body: Json, *fields: str) -> str:
    return "\n".join(strings_in([body.get(name) for name in fields]))


def forced_tools(offered: Any, schema_field: str, name: Any, *, any_one: bool) -> list[Tool]:
    """The tool with this name or, if any one has to be called, all of them."""
    tools = [dig(t, "function") or t for t in offered] if isinstance(offered, list) else []
    return [
        Tool(str(tool["name"]), tool.get(schema_field))
        for tool in tools
        if dig(tool, "name") and (tool["name"] == name if name else any_one)
    ]


def words(text: str) -> list[str]:
    return re.findall(r"\S+\s*|\s+", text)


def named_events(events: Iterable[Json]) -> bytes:
    return b"".join(
        b"event: %b\ndata: %b\n\n" % (event["type"].encode(), msgspec.json.encode(event))
        for event in events
    )
