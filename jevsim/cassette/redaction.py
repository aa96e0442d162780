"""Keeping credentials, and the fields that a user names, out of cassettes and messages."""

import os
import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any
from urllib.parse import quote_plus

import msgspec

from jevsim.protocol.messages import SYSTEM_ONE, Reply, Request

SCRUBBED = "[secret]"

_SECRET_VARIABLES = ("_API_KEY", "_AUTH_TOKEN", "_ACCESS_TOKEN")
_CREDENTIAL_FIELDS = {"api_key", "apiKey", "api-key", "access_token", "authorization"}
# Where an LLM is given the keys to other services: MCP servers and Azure's data sources.
_SERVICE_LISTS = ("tools", "mcp_servers", "data_sources")
_SERVICE_FIELDS = {"authorization", "authorization_token", "key", "connection_string"}
# A body that has one of those fields has one of these. Few, as every LLM request is searched.
_CREDENTIAL_MARKS = (b'"api', b'"access_token', b'"authorization', b'"authentic', b'"server_url')
_DIGEST = re.compile(r"redacted:[0-9a-f]{32}")
_CREDENTIAL_NAME = re.compile(
    r"authorization|cookie|secret|password|credential|signature|(api|access|subscription)[-_]?key"
    r"|^(key|sig)$|auth$|(?<!page)(?<!page[-_])token$",
    re.IGNORECASE,
)


@lru_cache(1024)
def is_credential(name: str) -> bool:
    """Whether a header or a query parameter of this name carries a credential."""
    return bool(_CREDENTIAL_NAME.search(name))


def credentials_in(header: str, value: str) -> tuple[str, ...]:
    """The secret parts of a header's value, without the scheme or the cookies' names."""
    if header == "cookie":
        return _tokens(cookie.partition("=")[2].strip(' "') for cookie in value.split(";"))
    if header == "set-cookie":
        return _tokens(re.findall(r'(?:^|,)\s*[^=;,\s]+="?([^;,"]*)', value))
    scheme, _, token = value.strip().rpartition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            return token, password or user
    return (token,)


def _tokens(cookies: Iterable[str]) -> tuple[str, ...]:
    """Cookies also hold settings such as Europe/London, which may well occur in a prompt."""
    return tuple(value for value in cookies if len(value) >= 20 or any(map(str.isdigit, value)))


def looks_like_a_key(value: str) -> bool:
    """Local servers take a word such as "anything" for a key, and that word also occurs in text."""
    return len(value) >= 8 and not (len(value) < 16 and value.isalpha() and value.islower())


def credentials_among(body: object) -> tuple[str, ...]:
    """The values of a decoded request's own credential fields."""
    values = (holder[name] for holder, name in _credential_fields(body))
    return tuple(value.rpartition(" ")[2] for value in values if isinstance(value, str))


def _credential_fields(body: object) -> Iterator[tuple[dict[str, Any], str]]:
    """Only where an API has them: elsewhere a field of such a name is the user's own data."""
    if not isinstance(body, dict):
        return
    yield from ((body, name) for name in sorted(body.keys() & _CREDENTIAL_FIELDS))
    for services in map(body.get, _SERVICE_LISTS):
        for service in services if isinstance(services, list) else ():
            match service:
                case {"parameters": {"authentication": dict(holder)}}:
                    names = holder.keys() & (_SERVICE_FIELDS | _CREDENTIAL_FIELDS)
                case {"type": "mcp" | "url"}:
                    holder, names = service, service.keys() & _SERVICE_FIELDS
                case _:
                    continue
            yield from ((holder, name) for name in sorted(names))
            if isinstance(headers := holder.get("headers"), dict):
                yield from ((headers, name) for name in headers if is_credential(name))


class Redactor:
    """Credentials all become one mark, so that a cassette replays with another key or none.

    A named field becomes a digest of its value, so that requests which differ only there stay
    distinct.
    """

    def __init__(self, secrets: Iterable[str] = (), fields: Iterable[str] = ()) -> None:
        keys = (v.strip() for k, v in os.environ.items() if k.endswith(_SECRET_VARIABLES))
        self._secrets = {*filter(None, secrets), *filter(looks_like_a_key, keys)}
        self._fields = frozenset(fields)
        self._texts = (*self._secrets, *self._fields)

    def request(self, request: Request) -> Request:
        """The request as it is keyed and stored."""
        if "?" in request.path:
            request = self._without_secrets_in_query(request)
        body = request.body
        # Our own Jev requests have no room for a credential field, and skip this search.
        is_plain = request.path == SYSTEM_ONE and body.startswith(b'{"model":')
        marks = self._marks_for(request)
        if not any(map(body.__contains__, marks if is_plain else (*marks, *_CREDENTIAL_MARKS))):
            return request
        secrets = self._secrets_for(request)
        value = _scrub(msgspec.json.decode(body), secrets)
        for holder, name in _credential_fields(value):
            holder[name] = SCRUBBED
        if request.path.startswith(SYSTEM_ONE) and isinstance(value, dict) and "state" in value:
            # A question's id or option may share a name with a field of the state.
            value["state"] = self._digest_fields(value["state"])
        else:
            value = self._digest_fields(value)
        return msgspec.structs.replace(request, body=msgspec.json.encode(value))

    def reply(self, request: Request, reply: Reply) -> Reply:
        """The reply as it is stored. Errors and LLMs echo what they were sent."""
        if cookies := reply.headers.get("set-cookie"):
            given = request.secrets + credentials_in("set-cookie", cookies)
            request = msgspec.structs.replace(request, secrets=given)
        if self._fields and not reply.ok:
            # An error may quote a redacted value under a name of its own.
            quoted = tuple(self._redacted_texts(msgspec.json.decode(request.body)))
            request = msgspec.structs.replace(request, secrets=request.secrets + quoted)
        secrets = self._secrets_for(request)
        headers = {name: _scrub(value, secrets) for name, value in reply.headers.items()}
        content = reply.content
        # Another encoder may have escaped a character of the secret, as in \/ or \u003d.
        escaped = b"\\u" in content or b"\\/" in content
        if escaped or any(map(content.__contains__, self._marks_for(request))):
            keeps_fields = request.path.startswith(SYSTEM_ONE) and reply.ok
            content = self._clean_content(content, secrets, keeps_fields=keeps_fields)
        return msgspec.structs.replace(reply, headers=headers, content=content)

    def text(self, text: str, request: Request) -> str:
        scrubbed: str = _scrub(text, self._secrets_for(request))
        return scrubbed

    def _without_secrets_in_query(self, request: Request) -> Request:
        endpoint, _, query = request.path.partition("?")
        query = _scrub(query, list(map(quote_plus, self._secrets_for(request))))
        return msgspec.structs.replace(request, path=f"{endpoint}?{query}")

    def _clean_content(self, content: bytes, secrets: list[str], *, keeps_fields: bool) -> bytes:
        try:
            value = msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            for secret in secrets:
                content = content.replace(_encoded(secret), SCRUBBED.encode())
                content = content.replace(secret.encode(), SCRUBBED.encode())
            return content
        cleaned = _scrub(value, secrets)
        cleaned = cleaned if keeps_fields else self._digest_fields(cleaned)
        return content if cleaned == value else msgspec.json.encode(cleaned)

    def _secrets_for(self, request: Request) -> list[str]:
        # Longest first, as one secret may contain another.
        secrets = {*self._secrets, *filter(looks_like_a_key, request.secrets)}
        return sorted(secrets, key=lambda secret: (-len(secret), secret))

    def _marks_for(self, request: Request) -> tuple[bytes, ...]:
        return _marks(self._texts, request.secrets)

    def _redacted_texts(self, value: Any, *, redacted: bool = False) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                yield from self._redacted_texts(item, redacted=redacted)
        elif isinstance(value, dict):
            for name, item in value.items():
                yield from self._redacted_texts(item, redacted=redacted or name in self._fields)
        elif redacted and isinstance(value, str):
            yield value

    def _digest_fields(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._digest_fields(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            name: _digest(item) if name in self._fields else self._digest_fields(item)
            for name, item in value.items()
        }


@lru_cache(64)
def _marks(texts: tuple[str, ...], credentials: tuple[str, ...]) -> tuple[bytes, ...]:
    """What to search encoded JSON for, to tell whether it needs decoding at all."""
    return tuple(map(_encoded, {*texts, *filter(looks_like_a_key, credentials)}))


def _encoded(text: str) -> bytes:
    return msgspec.json.encode(text)[1:-1]


def _digest(value: Any) -> str:
    if isinstance(value, str) and _DIGEST.fullmatch(value):
        return value
    return "redacted:" + sha256(msgspec.json.encode(value)).hexdigest()[:32]


def _scrub(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, SCRUBBED)
        return value
    if isinstance(value, list):
        return [_scrub(item, secrets) for item in value]
    if isinstance(value, dict):
        return {_scrub(name, secrets): _scrub(item, secrets) for name, item in value.items()}
    return value
