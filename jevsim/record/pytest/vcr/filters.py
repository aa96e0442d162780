"""What a suite has told vcrpy to ignore, or to keep out of its cassettes. It stays out of ours."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import msgspec
from msgspec.structs import replace

from jevsim.core.errors import JevsimError
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.providers.credentials import credentials_in, is_credential, is_credential_header
from jevsim.record.providers.routing import find_route
from jevsim.record.pytest.vcr.serializers import Serializer
from jevsim.record.pytest.vcr.view import Headers, VcrRequest, as_bytes, flat_headers, vcr_response

__tracebackhide__ = True

# By a name, what takes the place of its value: None to remove it, a value, or a function.
_Replacements = dict[str, Any]
_UNAPPLIED = ("before_save_interaction", "body_scrub_patterns")


class Filters:
    """The filters and hooks among vcrpy's options. Those for matching have no use."""

    def __init__(self) -> None:
        self.ignored_hosts: list[str] = []
        self.secrets: list[str] = []
        # The names of the options that remove private data in a way that only their library can.
        self.unapplied: set[str] = set()
        self.serializer: Serializer | None = None
        self._ignores_localhost = False
        self._headers: _Replacements = {}
        self._query: _Replacements = {}
        self._fields: _Replacements = {}
        self._request_hooks: list[Callable[[Any], Any]] = []
        self._response_hooks: list[Callable[[Any], Any]] = []

    def add(self, options: Mapping[str, Any]) -> None:
        self.ignored_hosts += options.get("ignore_hosts") or ()
        self._ignores_localhost |= bool(options.get("ignore_localhost"))
        headers = _replacements(options.get("filter_headers"))
        self._headers |= {name.lower(): value for name, value in headers.items()}
        self._query |= _replacements(options.get("filter_query_parameters"))
        self._fields |= _replacements(options.get("filter_post_data_parameters"))
        self._request_hooks += _hooks(
            options.get("before_record_request") or options.get("before_record")
        )
        self._response_hooks += _hooks(options.get("before_record_response"))
        self.unapplied.update(filter(options.get, _UNAPPLIED))
        serializer = options.get("serializer")
        if isinstance(serializer, str):
            serializer = options.get("serializers", {}).get(serializer)
        if _is_suites_own(serializer, "serialize"):
            self.serializer = Serializer(serializer)
        if _is_suites_own(options.get("persister"), "save_cassette"):
            self.unapplied.add("persister")
        for value in dict(options.get("filter_sensitive_data") or ()).values():
            if callable(value):
                self.unapplied.add("filter_sensitive_data")
            elif value is not None:
                self.secrets.append(str(value))

    def ignores(self, host: str) -> bool:
        return host in self.ignored_hosts or (self._ignores_localhost and is_local(host))

    def request(self, sent: HttpRequest) -> VcrRequest | None:
        """Return a request as vcrpy would have stored it, or None if a hook ignores it."""
        request = VcrRequest.of(sent)
        if self._headers:
            request.headers = Headers(_replaced(sent.headers.items(), self._headers, request))
        if self._query:
            url = urlsplit(request.uri)
            given = parse_qsl(url.query, keep_blank_values=True)
            query = urlencode(_replaced(given, self._query, request))
            request.uri = url._replace(query=query).geturl()
        if self._fields and request.body:
            request.body = self._without_fields(sent, request)
        for hook in self._request_hooks:
            request = hook(request)
            if request is None:
                return None
        return request

    def response(self, reply: Reply) -> Reply | None:
        """Return a live reply as vcrpy would have stored it, or None if a hook drops it."""
        if not (self._response_hooks and reply.status):
            return reply
        response = vcr_response(reply)
        for hook in self._response_hooks:
            response = hook(response)
            if response is None:
                return None
        # Hooks often drop every header, but a reply can't be read without its type.
        kind = {name: reply.headers[name] for name in ("content-type",) if name in reply.headers}
        return replace(
            reply,
            status=response["status"]["code"],
            headers=flat_headers(response.get("headers")) | kind,
            content=as_bytes(response["body"]["string"]),
        )

    def _without_fields(self, sent: HttpRequest, request: VcrRequest) -> bytes:
        if "x-www-form-urlencoded" in sent.headers.get("content-type", ""):
            given = parse_qsl(sent.body.decode(errors="replace"), keep_blank_values=True)
            return urlencode(_replaced(given, self._fields, request)).encode()
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            if isinstance(body := msgspec.json.decode(sent.body), dict):
                return msgspec.json.encode(dict(_replaced(body.items(), self._fields, request)))
        return sent.body


def unapplied_error(names: Iterable[str]) -> JevsimError:
    """Make the refusal to store an exchange that one of these options might have scrubbed."""
    return JevsimError(
        f"jevsim can't apply this suite's {min(names)}, so a cassette might hold what that "
        "removes. Use before_record_request and before_record_response in its place, or "
        "jevsim_redact and jevsim_secret_variables."
    )


def as_keyed(sent: HttpRequest, filtered: VcrRequest) -> HttpRequest:
    """Return the request to key and store: the filtered one, as far as it can still be read.

    Suites blank whole addresses, headers and bodies, which vcrpy never had to understand.
    """
    headers = flat_headers(filtered.headers)
    # Credentials are never stored, and must be known to be scrubbed from a reply that echoes them.
    for name, value in sent.headers.items():
        if name in ("content-type", "content-encoding", "user-agent") or is_credential_header(name):
            headers[name] = value
    url = str(filtered.uri)
    if not urlsplit(url).hostname:
        url = urlsplit(sent.url)._replace(query="").geturl()
    body = as_bytes(filtered.body)
    if body != sent.body and _is_json(sent.body) and not _is_json(body):
        body = msgspec.json.encode({"sha256": sha256(sent.body).hexdigest()})
    keyed = HttpRequest(sent.method, url, urlsplit(url).hostname or "", headers, body)
    if find_route(sent) and not find_route(keyed):
        # A gateway's calls are told from other traffic by their client's headers.
        return replace(keyed, headers=sent.headers | headers)
    return keyed


def credentials_of(request: HttpRequest) -> tuple[str, ...]:
    """List the credentials in a request's headers and query."""
    headers = request.headers.items()
    found = [
        secret
        for name, value in headers
        if is_credential_header(name)
        for secret in credentials_in(name, value)
    ]
    query = parse_qsl(urlsplit(request.url).query)
    return (*found, *(value for name, value in query if is_credential(name)))


def _is_suites_own(part: object, method: str) -> bool:
    """Tell whether a serializer or a persister has a method that its library didn't write."""
    module = getattr(getattr(part, method, None), "__module__", None)
    return module is not None and module.partition(".")[0] not in ("vcr", "pytest_recording")


def _is_json(body: bytes) -> bool:
    try:
        return isinstance(msgspec.json.decode(body), dict | list)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return False


def _replacements(given: Iterable[Any] | None) -> _Replacements:
    return dict((one, None) if isinstance(one, str) else one for one in given or ())


def _replaced(
    pairs: Iterable[tuple[str, Any]], replacements: _Replacements, request: VcrRequest
) -> list[tuple[str, Any]]:
    kept = []
    for name, value in pairs:
        if name not in replacements:
            kept.append((name, value))
            continue
        new = replacements[name]
        if callable(new):
            new = new(key=name, value=value, request=request)
        if new is not None:
            kept.append((name, new))
    return kept


def _hooks(given: Any) -> list[Callable[[Any], Any]]:
    return [given] if callable(given) else list(given or ())
