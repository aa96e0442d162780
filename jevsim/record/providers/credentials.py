"""Where requests and replies carry credentials. Gateways mix the APIs' ways, so all are tried."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec

from jevsim.core.secrets import NOT_SECRET

# What a client is given offline, where it refuses to start without a key.
PLACEHOLDER_KEY = "jevsim-placeholder-key"

_CREDENTIAL_FIELDS = {"api_key", "apiKey", "api-key", "access_token", "authorization"}
# Gateways take the keys of the service behind them, such as `aws_secret_access_key`.
_GATEWAY_FIELD = re.compile(
    r"(?:(?:api|access|secret)_key(?:_id)?|_secret|(?:access|session|auth|ad|api|bearer)_token)$"
)
# Where an LLM is given the keys to other services: MCP servers and Azure's data sources.
_SERVICE_LISTS = ("tools", "mcp_servers", "data_sources")
_SERVICE_FIELDS = {"authorization", "authorization_token", "key", "connection_string"}
# A list of services that has one of those fields, or headers, has one of these.
_SERVICE_MARKS = (b'"authorization', b'"authentic', b'"server_url', b'"mcp"', b'"url"')
_top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_CREDENTIAL_NAME = re.compile(
    r"authorization|cookie|secret|password|credential|signature|(api|access|subscription)[-_]?key"
    r"|^(key|sig)$|auth$|(?<!page)(?<!page[-_])token$",
    re.IGNORECASE,
)
_KEY_HEADER = re.compile(rf"(?!.*(?:{NOT_SECRET})-?key$).*(?:-|auth|app)key$", re.IGNORECASE)
_MINTED_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret", "api_key", "secret")
_LINK = re.compile(r"https?://\S+\?\S+")


@lru_cache(1024)
def is_credential(name: str) -> bool:
    """Whether a header or a query parameter of this name carries a credential."""
    return bool(_CREDENTIAL_NAME.search(name))


@lru_cache(1024)
def is_credential_header(name: str) -> bool:
    """Whether a header carries a credential, as any service's own `X-Service-Key` does."""
    return is_credential(name) or bool(_KEY_HEADER.match(name))


@lru_cache(1024)
def _is_credential_field(name: str) -> bool:
    return name in _CREDENTIAL_FIELDS or bool(_GATEWAY_FIELD.search(name))


def is_credential_in_link(name: str) -> bool:
    """Whether a link's parameter is a credential. The id of one of Google's uploads is one too."""
    return is_credential(name) or name == "upload_id"


def is_signed_for_its_host(headers: Mapping[str, str]) -> bool:
    """Whether a request has an AWS signature, which covers the address that it is sent to."""
    return headers.get("authorization", "").startswith("AWS4-")


def credentials_in(header: str, value: str) -> tuple[str, ...]:
    """Return the secret parts of a header's value, without the scheme or the cookies' names."""
    if header == "cookie":
        return _tokens(cookie.partition("=")[2].strip(' "') for cookie in value.split(";"))
    if header == "set-cookie":
        return _tokens(re.findall(r'(?:^|,)\s*[^=;,\s]+="?([^;,"]*)', value))
    if value.startswith("AWS4-"):
        return tuple(re.findall(r"(?:Credential|Signature)=([^/,\s]+)", value))
    scheme, _, token = value.strip().rpartition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            user, _, password = b64decode(token).decode().partition(":")
            return token, password or user
    return (token,)


def _tokens(cookies: Iterable[str]) -> tuple[str, ...]:
    """Keep the cookies that look like tokens, since a prompt may hold one such as Europe/Paris."""
    return tuple(value for value in cookies if len(value) >= 20 or any(map(str.isdigit, value)))


def credentials_among(body: object) -> tuple[str, ...]:
    """Return the values of a decoded request's own credential fields."""
    values = (holder[name] for holder, name in credential_fields(body))
    return tuple(value.rpartition(" ")[2] for value in values if isinstance(value, str))


def may_have_credential_field(body: bytes) -> bool:
    """Whether encoded JSON is worth decoding for `credential_fields`. Most is not."""
    if not body.startswith(b"{"):
        return False
    for name, value in _top_level(body).items():
        if _is_credential_field(name):
            return True
        if name in _SERVICE_LISTS and any(map(bytes(value).__contains__, _SERVICE_MARKS)):
            return True
    return False


def credential_fields(body: object) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each credential field of a request, as the object that holds it and its name.

    It looks only where an API has them. Elsewhere a field of such a name is the user's own data.
    """
    if not isinstance(body, dict):
        return
    yield from ((body, name) for name in sorted(filter(_is_credential_field, body)))
    for services in map(body.get, _SERVICE_LISTS):
        if not isinstance(services, list):
            continue
        for service in services:
            match service:
                case {"parameters": {"authentication": dict(holder)}}:
                    names = holder.keys() & (_SERVICE_FIELDS | _CREDENTIAL_FIELDS)
                case {"type": "mcp" | "url"}:
                    holder = service
                    names = service.keys() & _SERVICE_FIELDS
                case _:
                    continue
            yield from ((holder, name) for name in sorted(names))
            if isinstance(headers := holder.get("headers"), dict):
                yield from ((headers, name) for name in headers if is_credential_header(name))


def minted_in(reply: dict[str, Any]) -> Iterator[Any]:
    """Yield the credentials that a reply hands out under the usual names.

    It looks at two levels, since deeper down they would be a model's words.
    """
    for holder in (reply, *(value for value in reply.values() if isinstance(value, dict))):
        for value in map(holder.get, _MINTED_FIELDS):
            yield value.get("value") if isinstance(value, dict) else value


def signatures_in(texts: Iterable[str]) -> Iterator[str]:
    """Yield the credentials in those texts that are signed links, as written and as decoded."""
    for link in filter(_LINK.fullmatch, texts):
        for name, value in re.findall(r"[?&]([^=&]+)=([^&#]+)", link):
            if is_credential_in_link(name):
                yield from (value, unquote(value))
