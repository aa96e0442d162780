"""The base class of providers, with the defaults that most APIs share, and their routes."""

import math
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

import msgspec

from jevsim.core.errors import JevsimError
from jevsim.core.text import clip
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import SIMULATED_HEADER, HttpRequest, Reply, Request
from jevsim.core.wire.streams import decoded
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.transcript import (
    Reader,
    Transcript,
    UnreadableError,
    events_of,
    join_pieces,
)
from jevsim.simulator.faults import Fault
from jevsim.simulator.pins import strings_in
from jevsim.simulator.scripts import ScriptedError
from jevsim.simulator.simulation import Simulation

Json = dict[str, Any]
Signal = Literal["finished", "last", "end", "failed"]
"""What an event says of its stream.

A stream is whole once it has "finished". After its "last" event only an "end" may follow.
"""

MODELS = "/v1/models"
EPOCH = "1970-01-01T00:00:00+00:00"

_ERROR_KINDS = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
}

# What a reader raises on JSON in another shape, which a gateway may send under any path.
_WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def always(_: HttpRequest) -> bool:
    return True


def never(_: HttpRequest) -> bool:
    return False


def names_a_model(sent: HttpRequest) -> bool:
    """Whether a request's body names a model, or is compressed and so may name one."""
    return b'"model"' in sent.body or "content-encoding" in sent.headers


def asks_another_host(sent: HttpRequest) -> bool:
    """Whether a request has no body and goes to another machine."""
    return not (is_local(sent.host) or sent.body)


@dataclass(frozen=True)
class Route:
    """One kind of request that an API takes.

    `pattern` matches the end of a path, since gateways put anything before it.

    A test's own application may well have such a path. So a request that is neither from the API's
    own client nor to its host is a model call only with its `proof`, or if it was sent to our
    server. With no `proof` at all, the pattern is too wide even for that.
    """

    pattern: str
    proof: Callable[[HttpRequest], bool] | None = names_a_model
    simulate: "Callable[[SimulatedCall], Reply] | None" = None
    _: KW_ONLY
    # The path that stands in the key for every spelling of this route, at any host. If it is None,
    # the key has the request's own path and the name of the API.
    key_path: str | None = None
    # Whether the JSON of the request and of the reply is all that there is to an exchange. Such a
    # route takes no upload, hands out no link or credential, and needs no further reply header.
    json_only: bool = False
    # A route for files, jobs and the like, whose replies may take any shape and are never judged.
    resource: bool = False
    # A route for a store, such as that of files. Its simulation takes every method, and gives way
    # to a recording, since later recordings may name the ids that it hands out.
    keeps_state: bool = False
    # A cheap guess at the request of a plain POST, which replay checks against its cassette.
    guess: Callable[[bytes], Request | None] | None = None
    # Makes this a route that hands out credentials: never recorded, and given this reply offline.
    placeholder: str | Json | None = None


def model_list(content: Json, api: str | None = None) -> Route:
    """Make the route of `/v1/models`, which several APIs have, each with its own shape of list."""

    def simulate(draft: "SimulatedCall") -> Reply:
        return draft.json(content)

    key_path = f"{MODELS}?api={api}" if api else MODELS
    return Route(MODELS, asks_another_host, simulate, key_path=key_path, json_only=True)


class Provider:
    """What jevsim needs to know of one API. A subclass sets only what differs from most APIs."""

    # Its name in flags, and its title in messages.
    name: str
    title: str
    routes: tuple[Route, ...] = ()
    # The reader of each kind of model call, by the end of its endpoint.
    readers: Mapping[str, Reader] = {}
    # A pattern for the hosts that serve nothing but this API.
    hosts = "(?!)"
    # The base URL's variables: the SDK's own first, then those of frameworks that wrap it.
    url_variables: tuple[str, ...]
    key_variable: str
    # The API's address, which is empty if each account has its own.
    public_url: str
    # The start of an endpoint that this API's clients expect in the base URL.
    prefix = ""
    # Whether a server at another address may be called with no key, as local ones mostly are.
    has_keyless_servers = True
    # Whether a child's clients are sent to our server, which must then know all of the API.
    is_redirected = True
    # The domain of a cloud whose other services take the same credentials.
    cloud: str | None = None
    # By module and name, what replaces a client's function offline, where it would wait or look
    # for credentials.
    offline_functions: Mapping[tuple[str, str], Callable[..., Any]] = {}
    # By module and name, the SDK's own base error, if it sleeps and retries after any other.
    sdk_error: tuple[str, str] | None = None
    id_header = "x-request-id"
    # Request headers that can change the answer, and the starts of reply headers that clients need.
    key_headers: tuple[str, ...] = ()
    kept_headers: tuple[str, ...] = ()
    # The error type and the status with which the API says that it is overloaded.
    overloaded = "overloaded_error"
    overloaded_status = 529
    # A tool's schema may nest deeply.
    max_nesting = 200
    # The one field of a request that holds the user's data, if the rest must never be redacted.
    data_field: str | None = None

    @property
    def api(self) -> str:
        """The API's name in keys. A provider that hosts another's API shares that one's name."""
        return self.name

    def is_client(self, headers: Mapping[str, str]) -> bool:
        """Whether the API's own SDK sent these headers."""
        return False

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        """Whether to give this API's clients placeholder keys.

        `recorded` holds the paths in the cassette that is replayed. An application may choose its
        provider by the keys that are set, so only those in the cassette get one.
        """
        return not recorded or any(f"api={self.api}" in path for path in recorded)

    def placeholders(self) -> dict[str, str]:
        """Return stand-ins for the variables without which its clients refuse to start."""
        return {self.key_variable: PLACEHOLDER_KEY}

    def forget_placeholders(self) -> None:
        """Clear the placeholders that a client has cached."""

    def server_variables(self, url: str, *, offline: bool) -> dict[str, str]:
        """Return the environment variables that send its clients to our server at `url`."""
        if not self.is_redirected:
            return {}
        others = (name for name in self.url_variables if name in os.environ)
        return dict.fromkeys((self.url_variables[0], *others), url + self.prefix)

    def base_url(self, configured: str) -> str:
        """Turn the value of a URL variable into the address that the API's client would call."""
        return configured

    def upstream(self, base: str, path: str) -> str:
        """Return the URL to which our server forwards a request. `path` has no gateway's prefix."""
        return base + path.removeprefix(self.prefix)

    def own_headers(self, key: str) -> dict[str, str]:
        """Return the headers that jevsim's own requests to this API carry."""
        return {"authorization": f"Bearer {key}"}

    def endpoint(self, path: str) -> str:
        """Return a path as it goes into the key. `path` starts where its route begins."""
        return path if path.startswith(f"{self.prefix}/") else self.prefix + path

    def canonical(self, body: Json) -> Json:
        """Return a body as it goes into the key, without what can't change the answer."""
        return {name: body[name] for name in sorted(body)}

    def has_no_credential_field(self, request: Request) -> bool:
        """Whether a request is known to have no credential field, and so needs no search."""
        return False

    def minted(self, request: Request, reply: Json) -> Iterator[Any]:
        """Yield the credentials that a reply hands out under names that only this API uses."""
        return iter(())

    def signal(self, name: str, event: Json) -> Signal | None:
        """Say what an event means for its stream's end. The caller finds the common errors."""
        return None

    def has_failed(self, request: Request, reply: Reply) -> bool:
        """Whether a whole reply is no answer, in a way other than the common `error` field."""
        return False

    def reader_for(self, endpoint: str, first: Json) -> Reader | None:
        """Choose a call's reader. `first` is the reply's body or, of a stream, its first event."""
        return next((one for end, one in self.readers.items() if endpoint.endswith(end)), None)

    def read(self, request: Request, reply: Reply) -> Transcript | None:
        """Read a stored chat or judgment, streamed or not, or return None for any other call.

        Raises `UnreadableError`.
        """
        events = events_of(reply)
        parts = events or [decoded(reply.content)]
        reader = self.reader_for(request.endpoint, parts[0] if isinstance(parts[0], dict) else {})
        if reader is None or request.method != "POST":
            return None
        try:
            asked = msgspec.json.decode(request.body)
            if not reply.ok or any(part.get("error") for part in parts):
                return Transcript(prompt=reader.read(asked, {}).prompt, failed=True)
            transcript = reader.read(asked, reader.join(events) if events else parts[0])
        except _WRONG_SHAPE as error:
            raise UnreadableError(str(error)) from None
        transcript.model = transcript.model or self.requested_model(request.endpoint, asked)
        if events and not transcript.finish_reason:
            types = [event["type"] for event in events if event.get("type")]
            is_done = reply.content.rstrip().endswith(b"[DONE]")
            transcript.cut_short = not (is_done or reader.last_event in types)
        return transcript

    def joined_stream(self, endpoint: str, reply: Reply) -> Any:
        """Return the body that a plain request would have got, or None if the reply is no stream.

        A stream in a shape that can't be joined is given as the list of its events.
        """
        if not (events := events_of(reply)):
            return None
        if (reader := self.reader_for(endpoint, events[0])) is None:
            return events
        try:
            errors = [event for event in events if event.get("error") or "unread" in event]
            return reader.join(events) | (join_pieces(errors) or {})
        except _WRONG_SHAPE:
            return events

    def requested_model(self, endpoint: str, body: Json) -> str | None:
        """Find the model that a request names."""
        return body.get("model")

    def live_url(self) -> str:
        """Find the base URL of jevsim's own requests, as the API's client would."""
        configured = os.environ.get(self.url_variables[0], "").strip()
        return self.base_url(configured) if configured else self.public_url

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        """Rebuild the path of a stored request, or return None if its key left out too much.

        A parameter may stand for a header, or go with one that was not stored.
        """
        return None if parameters else quote(endpoint, safe="/:@")

    def unretried(self, error: JevsimError) -> JevsimError:
        """Convert our error into one that the API's SDK passes on without retrying."""
        if self.sdk_error is None or (sdk := sys.modules.get(self.sdk_error[0])) is None:
            return error
        kind = type(error)
        # A class that is made here can't be pickled, so another process gets the plain error.
        members = {"__module__": kind.__module__, "__reduce__": lambda _: error.__reduce__()}
        own = type(kind.__name__, (kind, getattr(sdk, self.sdk_error[1])), members)
        retyped: JevsimError = Exception.__new__(own, *error.args)
        vars(retyped).update(vars(error))
        return retyped

    def error_body(self, kind: str, message: str) -> Json:
        """Write the body of a simulated error."""
        return {"type": "error", "error": {"type": kind, "message": message}}

    def error_headers(self, kind: str) -> dict[str, str]:
        """Return the further headers of a simulated error."""
        return {}


class SimulatedCall(NamedTuple):
    """Writes the simulated reply to one request, and marks it as simulated."""

    provider: Provider
    simulation: Simulation
    request: Request

    def body(self) -> Any:
        return msgspec.json.decode(self.request.body)

    def content(self, content: bytes, media_type: str, status: int = 200) -> Reply:
        """Make a reply with this content, a seeded request id and the simulator's mark."""
        request_id = f"req_{self.simulation.stem(self.request)}"
        headers = {"content-type": media_type, self.provider.id_header: request_id}
        return Reply(status, headers | {SIMULATED_HEADER: "true"}, content)

    def json(self, value: object, status: int = 200) -> Reply:
        return self.content(msgspec.json.encode(value), "application/json", status)

    def error(self, status: int, kind: str, message: str) -> Reply:
        """Make an error reply in the provider's own shape."""
        reply = self.json(self.provider.error_body(kind, message), status)
        reply.headers |= self.provider.error_headers(kind)
        return reply

    def unanswerable(self) -> JevsimError:
        """Make the error for a request that the simulator can't answer."""
        return JevsimError(
            f"the simulator can't answer {self.request.method} {clip(self.request.endpoint)}. It "
            "answers Jev, decisions, chats, embeddings and files. Record this request instead."
        )

    def attempt(
        self, answer: Callable[[Fault | None], Reply], prompt: Callable[[], str] | None = None
    ) -> Reply:
        """Answer one attempt, unless a simulated fault or a scripted error turns the request away.

        Any other fault is passed to `answer`, which damages its reply accordingly. `prompt` gives
        the text in which a script's condition is looked for, if that is not all of the body's.
        """
        fault = self.simulation.next_fault(self.request)
        if fault and fault.kind == "overloaded":
            provider = self.provider
            return self.error(
                provider.overloaded_status, provider.overloaded, "Simulated overload. Try again."
            )
        if fault and fault.kind == "rate_limit":
            reply = self.error(429, "rate_limit_error", "Simulated rate limit.")
            wait_s = self.simulation.faults.retry_after
            reply.headers["retry-after"] = str(math.ceil(wait_s))
            reply.headers["retry-after-ms"] = str(math.ceil(wait_s * 1000))
            return reply
        scripts = self.simulation.scripts
        if scripts.has_errors:
            text = prompt() if prompt else "\n".join(strings_in(self.body()))
            if error := scripts.next_error(text):
                return self._scripted(error)
        return answer(fault)

    def _scripted(self, error: ScriptedError) -> Reply:
        if error.body is None:
            kind = _ERROR_KINDS.get(error.status, "invalid_request_error")
            reply = self.error(
                error.status, "api_error" if error.status >= 500 else kind, error.message
            )
        else:
            is_json = error.body.lstrip().startswith((b"{", b"["))
            reply = self.content(
                error.body, "application/json" if is_json else "text/plain", error.status
            )
        # A client that retries need not wait.
        reply.headers |= {"retry-after": "0", "retry-after-ms": "1"}
        return reply
