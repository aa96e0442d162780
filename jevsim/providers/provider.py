"""What a provider has to say of its API, with the answers that most APIs share."""

import math
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from jevsim.errors import JevsimError
from jevsim.protocol.hosts import is_local
from jevsim.protocol.messages import SIMULATED_HEADER, Reply, Request, Target
from jevsim.simulator.faults import Fault
from jevsim.simulator.simulation import Simulation

Json = dict[str, Any]
# A "finished" stream is whole if it stops there, though a last event usually follows.
Signal = Literal["last", "finished", "failed"]

MODELS = "/v1/models"
EPOCH = "1970-01-01T00:00:00+00:00"


def always(_: Target) -> bool:
    return True


def names_a_model(target: Target) -> bool:
    return b'"model"' in target.body or "content-encoding" in target.headers


def asks_another_host(target: Target) -> bool:
    return not (is_local(target.host) or target.body)


class Route(NamedTuple):
    """`pattern` matches the end of a path, since gateways put anything before it.

    A test's own application may well have such a path. So a request that is not from the API's
    own client is a model call only with its `proof`.
    """

    pattern: str
    # The path in the key.
    endpoint: str
    proof: Callable[[Target], bool] = names_a_model
    simulate: "Callable[[Draft], Reply] | None" = None
    # A cheap guess at the request of a plain POST, which replay checks against its cassette.
    guess: Callable[[bytes], Request | None] | None = None


def model_list(content: Json) -> Route:
    def simulate(draft: "Draft") -> Reply:
        reply = draft.json(content)
        # Users' snapshots have Jev's header on every API's list.
        reply.headers["x-typesafe-request-id"] = reply.headers.pop(draft.provider.id_header)
        return reply

    return Route(MODELS, MODELS, asks_another_host, simulate)


class Provider:
    """One API. What an API has not set here, it has in common with most."""

    # In flags, keys and messages.
    name: str
    title: str
    routes: tuple[Route, ...]
    # The SDK's own variable first, then those of frameworks that wrap it.
    url_variables: tuple[str, ...]
    key_variable: str
    public_url: str
    # The start of an endpoint that this API's clients expect in the base URL.
    prefix = ""
    # Whether a server at another address may be called with no key, as local ones mostly are.
    has_keyless_servers = True
    id_header = "x-request-id"
    overloaded = "overloaded_error"
    # A tool's schema may nest deeply.
    max_nesting = 200
    # The one field of a request that holds the user's data, if the rest must never be redacted.
    data_field: str | None = None

    def is_client(self, headers: Mapping[str, str]) -> bool:
        """Whether the API's own SDK sent these."""
        raise NotImplementedError

    def own_headers(self, key: str) -> dict[str, str]:
        """What jevsim's own requests carry."""
        return {"authorization": f"Bearer {key}"}

    def canonical(self, body: Json) -> Json:
        """A body without the differences that can't change the answer. It is part of the key."""
        return {name: body[name] for name in sorted(body)}

    def has_no_credential_field(self, request: Request) -> bool:
        """True spares a request the search for one."""
        return False

    def signal(self, line: bytes) -> Signal | None:
        """What a line of a stream says of the stream's end."""
        return None

    def has_failed(self, request: Request, reply: Reply) -> bool:
        """Whether a reply is no answer, despite its good status."""
        return False

    def unretried(self, error: JevsimError) -> JevsimError:
        """Our error as one that the API's SDK passes on at once."""
        return error

    def error_body(self, kind: str, message: str) -> Json:
        return {"type": "error", "error": {"type": kind, "message": message}}


class Draft(NamedTuple):
    """A simulated reply in the making. Whatever it writes is marked."""

    provider: Provider
    simulation: Simulation
    request: Request

    def body(self) -> Any:
        return msgspec.json.decode(self.request.body)

    def content(self, content: bytes, media_type: str, status: int = 200) -> Reply:
        request_id = f"req_{self.simulation.stem(self.request)}"
        headers = {"content-type": media_type, self.provider.id_header: request_id}
        return Reply(status, headers | {SIMULATED_HEADER: "true"}, content)

    def json(self, value: object, status: int = 200) -> Reply:
        return self.content(msgspec.json.encode(value), "application/json", status)

    def error(self, status: int, kind: str, message: str) -> Reply:
        return self.json(self.provider.error_body(kind, message), status)

    def attempt(self, answer: Callable[[Fault | None], Reply]) -> Reply:
        """The error of a fault that turns the request away, or else the answer, however damaged."""
        fault = self.simulation.next_fault(self.request)
        if fault and fault.kind == "overloaded":
            return self.error(529, self.provider.overloaded, "Simulated overload. Try again.")
        if fault and fault.kind == "rate_limit":
            reply = self.error(429, "rate_limit_error", "Simulated rate limit.")
            wait_s = self.simulation.faults.retry_after
            reply.headers["retry-after"] = str(math.ceil(wait_s))
            reply.headers["retry-after-ms"] = str(math.ceil(wait_s * 1000))
            return reply
        return answer(fault)
