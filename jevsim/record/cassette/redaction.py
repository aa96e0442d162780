"""Keeping credentials, and the fields that a user names, out of cassettes and messages."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

import msgspec

from jevsim.core.secrets import (
    SCRUBBED,
    Scrubber,
    looks_like_a_key,
    scrub,
)
from jevsim.core.wire.messages import Reply, Request
from jevsim.core.wire.streams import decoded, framing_of
from jevsim.record.cassette import quotes
from jevsim.record.cassette.concealing import Concealer, digest
from jevsim.record.cassette.echoes import scrub_split, scrub_stream
from jevsim.record.cassette.errors import without_key_hints
from jevsim.record.cassette.exchange import refuses_access
from jevsim.record.cassette.learned import LearnedSecrets
from jevsim.record.cassette.local_services import LocalServices
from jevsim.record.cassette.quotes import Quotes, digest_of_field, texts_under
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.providers import tools
from jevsim.record.providers.credentials import (
    credential_fields,
    credentials_in,
    may_have_credential_field,
    minted_in,
    signatures_in,
)
from jevsim.record.providers.routing import decision_api_of, stored_route
from jevsim.record.providers.tools.marks import DIGEST
from jevsim.record.providers.tools.secrets import listed_tokens
from jevsim.simulator.pins import strings_in

# A shorter cookie may be a setting or an id, which a replay sends with no cookie to know it by.
_SHORTEST_SESSION = 20


class Redactor:
    """Removes credentials and named fields from requests and replies, and masks volatile values.

    Credentials all become one mark, so that a cassette replays with another key or none. A named
    field becomes a digest of its value, so that requests which differ only there stay distinct.
    A secret that one request shows is known by its value in all that follows.
    """

    def __init__(
        self, secrets: Iterable[str] = (), fields: Iterable[str] = (), volatile: Iterable[str] = ()
    ) -> None:
        self.volatile = Volatile(volatile)
        self.fields = frozenset(fields)
        self._quotes = Quotes(self.fields, {names[-1] for names in self.volatile.fields})
        self._named = tuple(filter(None, secrets))
        self.secrets = set(self._named)
        self._read_environment()
        self._learned = LearnedSecrets()
        self._concealer = Concealer(self._learned)
        self.services = LocalServices()
        self._replayed: Cassette | None = None
        self._last_credentials: tuple[str, ...] = ()

    def add_secrets(self, secrets: Iterable[str]) -> None:
        """Name more values that must not be stored."""
        self._named += tuple(filter(None, secrets))
        self.secrets = self.secrets.union(self._named)
        self._read_environment()

    def consult(self, cassette: Cassette, *, replays: bool) -> None:
        """Fit the keys that follow to a cassette: to its local services and its older lines."""
        self.services = LocalServices(cassette)
        self._replayed = cassette if replays else None

    def request(self, request: Request) -> Request:
        """Return the request as it is keyed and stored: redacted, and then masked."""
        plain = unmasked(request)
        redacted = self.redacted(plain)
        if redacted is not plain and (stored := self._as_stored(plain, redacted)):
            return stored
        if request.volatile and not self.volatile:
            # A stored request that is only being scrubbed again keeps its placeholders, if it can.
            masked = self.redacted(request)
            if unmasked(masked) == redacted:
                return masked
        return self.volatile.mask(redacted)

    def redacted(self, request: Request, *, keeps_quotes: bool = False) -> Request:
        """Return a request without its secrets and named fields. Volatile values stay.

        `keeps_quotes` leaves a field's value in the texts that quote it, as older lines have it.
        """
        if self._environment != _raw_environment():
            self._read_environment()
        if request.secrets != self._last_credentials:
            self._learn_credentials(request)
        given = request
        request = self._concealed(self._without_known(request, keeps_quotes=keeps_quotes))
        if self.fields and not keeps_quotes and request.path.startswith("http"):
            request = self._without_fields_in_address(request, self._quotes.marks_of(given))
        return self.services.marked(request) if tools.is_tool(request.path) else request

    def restored(self, reply: Reply) -> Reply:
        """Give a stored reply the private values that its caller sent, in place of digests."""
        if self.fields and quotes.MARK_START in reply.content:
            reply = msgspec.structs.replace(reply, content=self._quotes.restored_in(reply))
        if DIGEST.encode() not in reply.content:
            return reply
        return msgspec.structs.replace(reply, content=self._learned.restored_in(reply))

    def reply(self, request: Request, reply: Reply) -> Reply:
        """Return the reply as it is stored. Errors and LLMs may echo the request's secrets."""
        self._learn_credentials(request)
        self._concealed(request)
        self.learn(request, reply)
        if cookies := reply.headers.get("set-cookie"):
            given = request.secrets + credentials_in("set-cookie", cookies)
            request = msgspec.structs.replace(request, secrets=given)
        if self.fields and not reply.ok:
            # An error may quote a redacted value under a name of its own.
            quoted = tuple(texts_under(self.fields, msgspec.json.decode(request.body)))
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
        elif refuses_access(reply.status):
            content = without_key_hints(content, secrets)
        if secrets and (framing := framing_of(reply.status, reply.headers)):
            content = scrub_stream(content, framing, secrets)
        if b'"token"' in content or _may_hold(content, self._marks_for(request)):
            keeps_fields = reply.ok and _asks_for_decisions(request)
            content = self._clean_content(content, secrets, keeps_fields=keeps_fields)
        if self.fields and stored_route(request.path).provider.data_field is None:
            marks = self._quotes.marks_of(request)
            content = quotes.hidden_in(msgspec.structs.replace(reply, content=content), marks)
        if self._learned.marks:
            headers = {name: self._hidden(value) for name, value in headers.items()}
            content = self._learned.hidden_in(msgspec.structs.replace(reply, content=content))
        return msgspec.structs.replace(reply, headers=headers, content=content)

    def learn(self, request: Request, reply: Reply) -> bool:
        """Treat the credentials that a reply hands out as secrets from now on.

        Returns whether it hands out any that its caller needs.
        """
        provider, route, _ = stored_route(request.path)
        if route.json_only:
            return False
        if provider is tools.TOOLS:
            for token in listed_tokens(reply.content.decode(errors="replace")):
                self._learned.add(token, digest(token, "token"))
            found = list(tools.handed_out(request, reply))
        else:
            body = decoded(reply.content)
            found = list(signatures_in((*reply.headers.values(), *strings_in(body))))
            if isinstance(body, dict):
                found += (*minted_in(body), *provider.minted(request, body))
        minted = {s for s in found if isinstance(s, str) and looks_like_a_key(s)} - {SCRUBBED}
        # What may be an id keeps its digest, so that requests for two of them stay apart.
        minted = {s for s in minted if self._learned.marks.get(s, SCRUBBED) == SCRUBBED}
        if not minted <= self.secrets:
            self.secrets = self.secrets | minted
            self._texts = (*self.secrets, *self.fields)
        return bool(minted) and not (provider is tools.TOOLS and tools.is_page(reply))

    def text(self, text: str, request: Request) -> str:
        """Remove the secrets, those of this request too, from a message."""
        return self._hidden(scrub(text, self._secrets_for(request)))

    def replays(self, stored: Request) -> bool:
        """Tell whether the cassette that is being replayed has an answer or a failure for this."""
        key = stored.key()
        return bool(self._replayed and (self._replayed.count(key) or self._replayed.failure(key)))

    def _as_stored(self, plain: Request, redacted: Request) -> Request | None:
        """Find a request that the cassette holds with a value that was no known secret then."""
        if self._replayed is None or (plain.path, plain.body) == (redacted.path, redacted.body):
            return None
        if quotes.MARK_START in redacted.body or quotes.MARK_START.decode() in redacted.path:
            if self.replays(self.volatile.mask(redacted)):
                return None
            quoting = self.volatile.mask(self.redacted(plain, keeps_quotes=True))
            return quoting if self.replays(quoting) else None
        if self.fields or any(_encoded(secret) in plain.body for secret in self._named):
            return None
        if self._replayed.count(self.volatile.mask(redacted).key()):
            return None
        for earlier in (self._without_known(plain), plain):
            if tools.is_tool(plain.path):
                earlier = self.services.marked(earlier)
            stored = self.volatile.mask(earlier)
            if self._replayed.count(stored.key()):
                return stored
        return None

    def _read_environment(self) -> None:
        """Take in the environment's secrets, which code may load after its block has begun."""
        self._environment = dict(_raw_environment())
        self._keys = Scrubber()
        self.secrets = self.secrets.union(self._keys.secrets)
        self._texts = (*self.secrets, *self.fields)

    def _learn_credentials(self, request: Request) -> None:
        cookies = request.target.headers.get("cookie", "") if request.target else ""
        for secret in request.secrets:
            is_setting = secret in cookies and len(secret) < _SHORTEST_SESSION
            if not (is_setting or secret in self.secrets):
                self._learned.add(secret)
        self._last_credentials = request.secrets

    def _concealed(self, request: Request) -> Request:
        """Conceal the secrets that a request names, and those that earlier requests have shown."""
        path, body = request.path, request.body
        is_tool = tools.is_tool(path)
        # First by value, since a token that was seen as a credential is nothing else.
        path, body = self._without_learned(path, body)
        known = len(self._learned.marks)
        if "?" in path:
            path = self._concealer.path(path, is_tool=is_tool)
        if is_tool:
            body = self._concealer.tool_body(body, is_call=request.method == tools.CALL)
        elif _has_links_to_conceal(request):
            body = self._concealer.links(body.decode()).encode()
        if len(self._learned.marks) > known:
            path, body = self._without_learned(path, body)
        if path == request.path and body == request.body:
            return request
        return msgspec.structs.replace(request, path=path, body=body)

    def _without_learned(self, path: str, body: bytes) -> tuple[str, bytes]:
        if not self._learned.marks:
            return path, body
        if not path.startswith(tools.FUNCTION):
            path = self._hidden(path)
        return path, self._learned.hidden(body)

    def _without_known(self, request: Request, *, keeps_quotes: bool = False) -> Request:
        """Take out the named fields, and the secrets of the settings, environment and request."""
        if tools.is_tool(request.path):
            request = self._without_secrets_in_address(request)
        elif "?" in request.path:
            request = self._without_secrets_in_query(request)
        body = request.body
        provider = stored_route(request.path).provider
        may_have_field = not provider.has_no_credential_field(request)
        has_field = may_have_field and may_have_credential_field(body)
        # Most bodies hold nothing to redact, and need not be decoded.
        if not (has_field or any(map(body.__contains__, self._marks_for(request)))):
            return request
        value = msgspec.json.decode(body)
        secrets = self._secrets_for(request)
        if _may_hold(body, _marks(tuple(secrets), ())):
            value = scrub(value, secrets)
        for holder, name in credential_fields(value):
            holder[name] = SCRUBBED
        has_state = isinstance(value, dict) and provider.data_field in value
        data = value[provider.data_field] if has_state else value
        marks = self._quotes.marks_for(data) if self.fields and not keeps_quotes else {}
        data = quotes.hidden(self._digest_fields(data), marks)
        if has_state:
            value[provider.data_field] = data
            _hide_in_instructions(value.get("questions"), marks)
            if "questions" in value and self._keys.finds(body):
                # A question quotes one sentence, which may end in the middle of a key.
                value["questions"] = self._keys.without_pieces(value["questions"])
        else:
            value = data
        return msgspec.structs.replace(request, body=msgspec.json.encode(value))

    def _hidden(self, text: str) -> str:
        data = text.encode(errors="surrogatepass")
        return self._learned.hidden(data).decode(errors="surrogatepass")

    def _without_secrets_in_address(self, request: Request) -> Request:
        forms = [form for secret in self._secrets_for(request) for form in _forms(secret)]
        scheme, _, rest = request.path.partition(":")
        return msgspec.structs.replace(request, path=f"{scheme}:{scrub(rest, forms)}")

    def _without_fields_in_address(self, request: Request, marks: dict[str, str]) -> Request:
        """Hide the named fields of a web tool's query, which its body may quote too."""
        path = self._quotes.hidden_in_address(request.path, marks)
        if path == request.path:
            return request
        body = msgspec.json.encode(quotes.hidden(msgspec.json.decode(request.body), marks))
        return msgspec.structs.replace(request, path=path, body=body)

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

    def _digest_fields(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._digest_fields(item) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            name: digest_of_field(item) if name in self.fields else self._digest_fields(item)
            for name, item in value.items()
        }


def _hide_in_instructions(questions: Any, marks: dict[str, str]) -> None:
    """Hide quotes in the wording of Jev's questions. Their options stay, as answers name them."""
    if marks and isinstance(questions, dict):
        for question in questions.values():
            if isinstance(question, dict) and "instructions" in question:
                question["instructions"] = quotes.hidden(question["instructions"], marks)


def _asks_for_decisions(request: Request) -> bool:
    """Whether a reply holds only answers, whose ids and options may be named like any field."""
    provider = stored_route(request.path).provider
    return provider.data_field is not None or decision_api_of(request.path) is not None


def _has_links_to_conceal(request: Request) -> bool:
    """Whether a model call may hold a link with a secret, as in a prompt or an image's address."""
    body = request.body
    if not ((b"=" in body or b"@" in body) and b"://" in body):
        return False
    # Jev's state is a case under judgement, and its links may be what is judged.
    return not stored_route(request.path).provider.has_no_credential_field(request)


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


def _raw_environment() -> Mapping[Any, Any]:
    """Return the dict behind `os.environ`, which is far quicker to compare for every request."""
    return getattr(os.environ, "_data", os.environ)
