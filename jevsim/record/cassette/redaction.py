"""Keeping credentials, and the fields that a user names, out of cassettes and messages."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

from jevsim.core.secrets import SCRUBBED, Scrubber, looks_like_a_key, scrub, with_environment_keys
from jevsim.core.wire.messages import Reply, Request
from jevsim.core.wire.streams import decoded, framing_of
from jevsim.record.cassette.echoes import scrub_split, scrub_stream
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.providers import tools
from jevsim.record.providers.credentials import (
    CREDENTIAL_MARKS,
    credential_fields,
    credentials_in,
    minted_in,
    signatures_in,
)
from jevsim.record.providers.routing import stored_route
from jevsim.simulator.pins import strings_in

_DIGEST = re.compile(r"redacted:[0-9a-f]{32}")


class Redactor:
    """Removes credentials and named fields from requests and replies, and masks volatile values.

    Credentials all become one mark, so that a cassette replays with another key or none. A named
    field becomes a digest of its value, so that requests which differ only there stay distinct.
    """

    def __init__(
        self, secrets: Iterable[str] = (), fields: Iterable[str] = (), volatile: Iterable[str] = ()
    ) -> None:
        self.volatile = Volatile(volatile)
        self.secrets = with_environment_keys(secrets)
        self._keys = Scrubber()
        self.fields = frozenset(fields)
        self._texts = (*self.secrets, *self.fields)

    def request(self, request: Request) -> Request:
        """Return the request as it is keyed and stored: redacted, and then masked."""
        plain = unmasked(request)
        redacted = self.redacted(plain)
        if request.volatile and not self.volatile:
            # A stored request that is only being scrubbed again keeps its placeholders, if it can.
            masked = self.redacted(request)
            if unmasked(masked) == redacted:
                return masked
        return self.volatile.mask(redacted)

    def redacted(self, request: Request) -> Request:
        """Return a request without its secrets and named fields. Volatile values stay."""
        if tools.is_tool(request.path):
            request = self._without_secrets_in_address(request)
        elif "?" in request.path:
            request = self._without_secrets_in_query(request)
        body = request.body
        provider = stored_route(request.path).provider
        marks = self._marks_for(request)
        if not provider.has_no_credential_field(request):
            marks = (*marks, *CREDENTIAL_MARKS)
        # Most bodies hold nothing to redact, and need not be decoded.
        if not any(map(body.__contains__, marks)):
            return request
        value = msgspec.json.decode(body)
        secrets = self._secrets_for(request)
        if _may_hold(body, _marks(tuple(secrets), ())):
            value = scrub(value, secrets)
        for holder, name in credential_fields(value):
            holder[name] = SCRUBBED
        if isinstance(value, dict) and provider.data_field in value:
            value[provider.data_field] = self._digest_fields(value[provider.data_field])
            if "questions" in value and self._keys.finds(body):
                # A question quotes one sentence, which may end in the middle of a key.
                value["questions"] = self._keys.without_pieces(value["questions"])
        else:
            value = self._digest_fields(value)
        return msgspec.structs.replace(request, body=msgspec.json.encode(value))

    def reply(self, request: Request, reply: Reply) -> Reply:
        """Return the reply as it is stored. Errors and LLMs may echo the request's secrets."""
        self.learn(request, reply)
        if cookies := reply.headers.get("set-cookie"):
            given = request.secrets + credentials_in("set-cookie", cookies)
            request = msgspec.structs.replace(request, secrets=given)
        if self.fields and not reply.ok:
            # An error may quote a redacted value under a name of its own.
            quoted = tuple(self._redacted_texts(msgspec.json.decode(request.body)))
            request = msgspec.structs.replace(request, secrets=request.secrets + quoted)
        secrets = self._secrets_for(request)
        headers = {name: scrub(value, secrets) for name, value in reply.headers.items()}
        content = reply.content
        if tools.is_tool(request.path):
            if tools.is_perishable(request, reply):
                headers[tools.PERISHABLE_HEADER] = "true"
            # In place, since the caller may quote the text. Digits alone may be a JSON number.
            for secret in secrets:
                if not secret.isdigit():
                    for form in _forms(secret):
                        content = content.replace(form.encode(), SCRUBBED.encode())
        if secrets and (framing := framing_of(reply.status, reply.headers)):
            content = scrub_stream(content, framing, secrets)
        if b'"token"' in content or _may_hold(content, self._marks_for(request)):
            keeps_fields = reply.ok and stored_route(request.path).provider.data_field is not None
            content = self._clean_content(content, secrets, keeps_fields=keeps_fields)
        return msgspec.structs.replace(reply, headers=headers, content=content)

    def learn(self, request: Request, reply: Reply) -> bool:
        """Treat the credentials that a reply hands out as secrets from now on.

        Returns whether it hands out any that its caller needs.
        """
        provider, route, _ = stored_route(request.path)
        if route.json_only:
            return False
        if provider is tools.TOOLS:
            found = list(tools.handed_out(request, reply))
        else:
            body = decoded(reply.content)
            found = list(signatures_in((*reply.headers.values(), *strings_in(body))))
            if isinstance(body, dict):
                found += (*minted_in(body), *provider.minted(request, body))
        minted = {s for s in found if isinstance(s, str) and looks_like_a_key(s)} - {SCRUBBED}
        if not minted <= self.secrets:
            self.secrets = self.secrets | minted
            self._texts = (*self.secrets, *self.fields)
        return bool(minted) and not (provider is tools.TOOLS and tools.is_page(reply))

    def text(self, text: str, request: Request) -> str:
        """Remove the secrets, those of this request too, from a message."""
        scrubbed: str = scrub(text, self._secrets_for(request))
        return scrubbed

    def _without_secrets_in_address(self, request: Request) -> Request:
        forms = [form for secret in self._secrets_for(request) for form in _forms(secret)]
        scheme, _, rest = request.path.partition(":")
        return msgspec.structs.replace(request, path=f"{scheme}:{scrub(rest, forms)}")

    def _without_secrets_in_query(self, request: Request) -> Request:
        endpoint, _, query = request.path.partition("?")
        query = scrub(query, list(map(quote_plus, self._secrets_for(request))))
        return msgspec.structs.replace(request, path=f"{endpoint}?{query}")

    def _clean_content(self, content: bytes, secrets: list[str], *, keeps_fields: bool) -> bytes:
        try:
            value = msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            for secret in secrets:
                content = content.replace(_encoded(secret), SCRUBBED.encode())
                content = content.replace(secret.encode(), SCRUBBED.encode())
            return content
        cleaned = scrub(value, secrets)
        scrub_split([cleaned], secrets)
        if not keeps_fields:
            cleaned = self._digest_fields(cleaned)
        return content if cleaned == value else msgspec.json.encode(cleaned)

    def _secrets_for(self, request: Request) -> list[str]:
        # Longest first, as one secret may contain another.
        secrets = {*self.secrets, *filter(looks_like_a_key, request.secrets)}
        return sorted(secrets, key=lambda secret: (-len(secret), secret))

    def _marks_for(self, request: Request) -> tuple[bytes, ...]:
        return _marks(self._texts, request.secrets)

    def _redacted_texts(self, value: Any, *, redacted: bool = False) -> Iterator[str]:
        """Yield the strings that lie under a named field."""
        if isinstance(value, list):
            for item in value:
                yield from self._redacted_texts(item, redacted=redacted)
        elif isinstance(value, dict):
            for name, item in value.items():
                yield from self._redacted_texts(item, redacted=redacted or name in self.fields)
        elif redacted and isinstance(value, str):
            yield value

    def _digest_fields(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._digest_fields(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            name: _digest(item) if name in self.fields else self._digest_fields(item)
            for name, item in value.items()
        }


@lru_cache(64)
def _marks(texts: tuple[str, ...], credentials: tuple[str, ...]) -> tuple[bytes, ...]:
    """Return what to search encoded JSON for, to tell whether it needs decoding at all."""
    return tuple(map(_encoded, {*texts, *filter(looks_like_a_key, credentials)}))


def _may_hold(json: bytes, marks: tuple[bytes, ...]) -> bool:
    # Another encoder may have escaped a character of the secret, as in \/ or \u003d.
    return any(map(json.__contains__, (b"\\u", b"\\/", *marks)))


def _forms(secret: str) -> Iterable[str]:
    """Return the ways in which a secret may be spelt in a link."""
    return dict.fromkeys((secret, quote_plus(secret), quote(secret)))


def _encoded(text: str) -> bytes:
    return msgspec.json.encode(text)[1:-1]


def _digest(value: Any) -> str:
    if isinstance(value, str) and _DIGEST.fullmatch(value):
        return value
    return "redacted:" + sha256(msgspec.json.encode(value)).hexdigest()[:32]
