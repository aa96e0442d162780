"""One line of a cassette."""

import re
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from jevsim.core.wire.limits import too_deep
from jevsim.core.wire.messages import (
    DISCARDED_HEADER,
    SIMULATED_HEADER,
    SIMULATED_MODEL,
    UNUSABLE_HEADER,
    Break,
    Reply,
    Request,
    Timing,
    VolatileValues,
)
from jevsim.core.wire.streams import ServerSentEvents, framing_of, media_type
from jevsim.record.cassette.volatile import unmasked
from jevsim.record.providers.endings import has_failed
from jevsim.record.providers.routing import stored_route
from jevsim.record.providers.tools import is_tool
from jevsim.record.providers.tools.marks import has_newer_key

VERSION = 3

# An allow-list, so that a cookie or account id in a header we never heard of stays out.
_FIRST_HEADERS = ("content-type", "x-typesafe-request-id", "x-request-id", "request-id")
_KEPT_HEADERS = (*_FIRST_HEADERS, UNUSABLE_HEADER, DISCARDED_HEADER)
_PROTOCOL_HEADERS = ("location", "content-disposition")
# Most clients obey one of these, and so retry a failure that can't mend without waiting.
_NO_WAIT = {"retry-after": "0", "retry-after-ms": "1"}
_NO_BODY = msgspec.Raw()


class StoredRequest(msgspec.Struct, omit_defaults=True, rename="camel", gc=False):
    """A redacted request in its canonical form, as a line holds it."""

    method: str
    path: str
    body: msgspec.Raw
    # Set if the body refers to other lines (see `references.py`): the line's `v` without that.
    whole_v: int | None = None


class StoredResponse(msgspec.Struct, omit_defaults=True, gc=False):
    """A redacted reply, as a line holds it.

    The content is in `body` if it is JSON, else in `text` if it is UTF-8, else in `base64`.
    """

    status: int
    headers: dict[str, str] = {}
    body: msgspec.Raw = _NO_BODY
    text: str | None = None
    base64: bytes | None = None
    broken: Break | None = None


class Exchange(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    """One line of a cassette: a request, its key and its reply. `v` is its format version."""

    v: int
    key: str
    # An error or an invalid answer: it replays, but a recording asks again and supersedes it.
    failed: bool = False
    # Whether the reply was given to another version of the request. See `stale.py`.
    stale: bool = False
    # How many good answers to its request came before a failure.
    after: int = 0
    # The key of the model call that came before it in the same thread or task. Only a tool's line,
    # or one with a `timing`, has it.
    follows: str | None = None
    # Left out for as long as the block's own thread makes one call after another.
    timing: Timing | None = None
    recorded_at: str | None
    latency_ms: float | None
    attempts: int | None = None
    request: StoredRequest
    # The values that the request's placeholders stood for when it was recorded.
    volatile: VolatileValues | None = None
    response: StoredResponse

    @property
    def simulated(self) -> bool:
        """Whether the simulator gave the reply, as when a recording is pointed at its server."""
        return SIMULATED_HEADER in self.response.headers

    def as_request(self) -> Request:
        stored = self.request
        assert stored.whole_v is None, "the request must be written out first"
        body = bytes(stored.body)
        return Request(
            stored.method,
            stored.path,
            body,
            volatile=self.volatile,
            follows=self.follows,
            timing=self.timing,
        )

    def as_reply(self) -> Reply:
        """Return the reply as it replays. A transient failure tells its client not to wait."""
        stored = self.response
        content = bytes(stored.body) or (stored.text or "").encode() or stored.base64 or b""
        headers = stored.headers
        if self.failed and is_transient(stored.status):
            headers = headers | _NO_WAIT
        measured = self.latency_ms, self.attempts, self.recorded_at
        return Reply(stored.status, headers, content, *measured, stored.broken)


def is_transient(status: int) -> bool:
    """Tell whether a failure is transient: about the moment, and not about the request."""
    return status in (408, 409, 429) or not 400 <= status < 500


def refuses_access(status: int) -> bool:
    """Tell whether a failure is about the key or the account, and not about the request."""
    return status in (401, 402, 403)


def is_storable(request: Request, status: int) -> bool:
    """Tell whether a reply with this status belongs in a cassette.

    A redirect on a route with a `key_path` does not, since it leads to the same key, which holds
    the answer.
    """
    leads_back = 300 <= status < 400 and stored_route(request.path).route.key_path
    return not leads_back


def now() -> str:
    """Return the time in the form of `recorded_at`."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def make_exchange(request: Request, reply: Reply, after: int = 0) -> Exchange:
    """Make the line for a request and a reply that have both been through a `Redactor`.

    `after` is how many good answers to the request came before. Only a failure stores it.
    """
    provider, route, _ = stored_route(request.path)
    headers = {name: reply.headers[name] for name in _KEPT_HEADERS if name in reply.headers}
    further = {}
    if not route.json_only:
        prefixes = (*_PROTOCOL_HEADERS, provider.id_header, *provider.kept_headers)
        further = {
            name: value
            for name, value in sorted(reply.headers.items())
            if name.startswith(prefixes) and name not in headers
        }
    simulated = is_simulated(reply)
    if simulated:
        headers[SIMULATED_HEADER] = "true"
    failed = has_failed(unmasked(request), reply)
    if not failed:
        after = 0
    framing = framing_of(reply.status, headers)
    # A line has the lowest version that can express it, so that older releases read what they can.
    needs_version_2 = (
        further
        or request.volatile
        or after
        or reply.broken
        or 300 <= reply.status < 400
        or is_tool(request.path)
        or (framing and not isinstance(framing, ServerSentEvents))
        or (not route.json_only and re.search("[?&]body=", request.path))
    )
    version = 2 if needs_version_2 else 1
    if _needs_version_3(request):
        version = 3
    response = StoredResponse(reply.status, headers | further, broken=reply.broken)
    is_file = "content-disposition" in further or request.endpoint.endswith(("content", "download"))
    is_value = route.json_only or (media_type(headers) == "application/json" and not is_file)
    _store(response, reply.content, exactly=bool(framing) or not is_value)
    if is_tool(request.path) and response.body and bytes(response.body) != reply.content:
        # A tool's text keeps its white space, since it may go into a prompt or have a checksum.
        response.body = _NO_BODY
        response.text = reply.content.decode()
    return Exchange(
        v=version,
        key=request.key(),
        failed=failed,
        after=after,
        follows=request.follows,
        timing=request.timing,
        recorded_at=reply.recorded_at,
        latency_ms=None if simulated else reply.latency_ms,
        attempts=reply.attempts,
        request=StoredRequest(request.method, request.path, msgspec.Raw(request.body)),
        volatile=request.volatile,
        response=response,
    )


def _needs_version_3(request: Request) -> bool:
    """Tell whether a release that reads up to version 2 would replay this request wrongly."""
    return request.timing is not None or has_newer_key(request)


def is_simulated(reply: Reply) -> bool:
    """Tell by our header or, since a gateway may drop that, by the model's name."""
    model_field = b'"model":"%b"' % SIMULATED_MODEL.encode()
    return reply.simulated or model_field in reply.content.replace(b'": "', b'":"')


def _store(response: StoredResponse, content: bytes, *, exactly: bool) -> None:
    """Put content in the field that suits it. JSON is compacted, unless it is wanted `exactly`."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        response.base64 = content
        return
    if not (exactly or too_deep(content, limit=200)):
        with suppress(msgspec.DecodeError):
            # This drops white space and nothing else, so numbers replay digit for digit.
            response.body = msgspec.Raw(msgspec.json.format(content, indent=-1))
            return
    response.text = text
