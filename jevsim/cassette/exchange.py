"""One line of a cassette."""

from datetime import UTC, datetime

import msgspec

from jevsim.protocol.limits import too_deep
from jevsim.protocol.messages import SIMULATED_HEADER, SIMULATED_MODEL, Reply, Request
from jevsim.providers import PROVIDERS
from jevsim.providers.wire import provider_of

VERSION = 1

# An allow-list, so that a cookie or account id in a header we never heard of stays out.
_KEPT_HEADERS = ("content-type", *(provider.id_header for provider in PROVIDERS.values()))
# These say something about the key, the account or the moment, and nothing about the request.
_NEVER_STORED = {401, 402, 403, 408, 409, 429}
_NO_BODY = msgspec.Raw()


class StoredRequest(msgspec.Struct, gc=False):
    method: str
    path: str
    body: msgspec.Raw


class StoredResponse(msgspec.Struct, omit_defaults=True, gc=False):
    """The content is in `body` if it is JSON, else in `text` if it is UTF-8, else in `base64`."""

    status: int
    headers: dict[str, str] = {}
    body: msgspec.Raw = _NO_BODY
    text: str | None = None
    base64: bytes | None = None


class Exchange(msgspec.Struct, kw_only=True, omit_defaults=True, rename="camel", gc=False):
    v: int
    key: str
    # An error or an invalid answer: it replays, but a recording asks again and supersedes it.
    failed: bool = False
    recorded_at: str | None
    latency_ms: float | None
    attempts: int | None = None
    request: StoredRequest
    response: StoredResponse

    def as_request(self) -> Request:
        return Request(self.request.method, self.request.path, bytes(self.request.body))

    def as_reply(self) -> Reply:
        stored = self.response
        content = bytes(stored.body) or (stored.text or "").encode() or stored.base64 or b""
        return Reply(
            stored.status, stored.headers, content, self.latency_ms, self.attempts, self.recorded_at
        )


def is_storable(status: int) -> bool:
    return 200 <= status < 300 or (400 <= status < 500 and status not in _NEVER_STORED)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def make_exchange(request: Request, reply: Reply) -> Exchange:
    """The line for a request and a reply that have both been through a `Redactor`."""
    headers = {name: reply.headers[name] for name in _KEPT_HEADERS if name in reply.headers}
    # A gateway may drop our header; the model's name survives it.
    simulated = reply.simulated or b'"model":"%b"' % SIMULATED_MODEL.encode() in (
        reply.content.replace(b'": "', b'":"')
    )
    if simulated:
        headers[SIMULATED_HEADER] = "true"
    return Exchange(
        v=VERSION,
        key=request.key(),
        failed=not reply.ok or provider_of(request.path).has_failed(request, reply),
        recorded_at=reply.recorded_at,
        latency_ms=None if simulated else reply.latency_ms,
        attempts=reply.attempts,
        request=StoredRequest(request.method, request.path, msgspec.Raw(request.body)),
        response=_store(reply.status, headers, reply.content),
    )


def _store(status: int, headers: dict[str, str], content: bytes) -> StoredResponse:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return StoredResponse(status, headers, base64=content)
    if not too_deep(content, limit=200):
        try:
            # This drops white space and nothing else, so numbers replay digit for digit.
            return StoredResponse(
                status, headers, msgspec.Raw(msgspec.json.format(content, indent=-1))
            )
        except msgspec.DecodeError:
            pass
    return StoredResponse(status, headers, text=text)
