"""Concealing the values that a request names as secrets, in its fields and in its links.

A credential becomes `[secret]`, so that the request replays with another. A password or a token
may choose the answer, so it becomes a digest, and another value is another request.
"""

import re
from functools import lru_cache
from hashlib import pbkdf2_hmac, scrypt
from typing import Any
from urllib.parse import unquote, unquote_plus

import msgspec

from jevsim.core.secrets import PASSWORD_IN_ADDRESS, SCRUBBED, looks_like_a_key
from jevsim.record.cassette.learned import LearnedSecrets
from jevsim.record.providers.credentials import credentials_in, is_credential_header
from jevsim.record.providers.tools import FUNCTION
from jevsim.record.providers.tools.marks import CLOSURE, DIGEST, DIGESTED, HEADER, SETTINGS
from jevsim.record.providers.tools.secrets import (
    Secrecy,
    is_example,
    is_paging,
    is_stand_in,
    looks_random,
    secrecy,
    signing_names,
)

# A mark of ours, or a placeholder of a volatile value.
_CONCEALED = re.compile(r"\[secret(:[0-9a-f]{32})?]|<[\w: -]+>")
_QUERY = re.compile(r"""\?[\w.%-]{1,60}=(?:\[secret[:\w]*]|[^\s"'<>\\)\]#`])*""")
_DSN = re.compile(r"(?i)(?:^|[ ;])(?:host|server|dbname|data source|uid|accountname)=")
_PASSWORD_IN_DSN = re.compile(r"(?i)(?:^|(?<=[ ;]))(?:password|pwd|accountkey)=([^\s;]+)")
_AUTH_KEY = re.compile(r"(?i)auth[-_]?key")
# Stored keys depend on the salt and the costs, so they never change.
_SALT = b"jevsim cassette key"


@lru_cache(1 << 16)
def digest(value: str, kind: Secrecy) -> str:
    """Make the mark of a value that counts in a key and must not be read from it.

    A password takes some 50 ms and 16 MiB, once in a process and for every guess. A token is too
    random to guess, and there may be thousands.
    """
    data = value.encode(errors="surrogatepass")
    if kind == "password":
        hashed = scrypt(data, salt=_SALT, n=1 << 14, r=8, p=1, dklen=16)
    else:
        hashed = pbkdf2_hmac("sha256", data, _SALT, 100, 16)
    return f"{DIGEST}{hashed.hex()}]"


class Concealer:
    """Conceals secrets by their names, and has each one learned, to be found elsewhere by value."""

    def __init__(self, learned: LearnedSecrets) -> None:
        self._learned = learned

    def path(self, path: str, *, is_tool: bool) -> str:
        """Conceal the secrets in the query of a request's own path."""
        endpoint, _, query = path.partition("?")
        if not query or path.startswith(FUNCTION):
            return path
        kept = []
        for parameter in query.split("&"):
            name, _, written = parameter.partition("=")
            value = unquote_plus(written, errors="surrogateescape")
            kind = _secrecy_in_link(name, value)
            if name == "code" and not is_tool:
                # The key of a gateway on Azure Functions.
                kind = "credential"
            elif name.startswith(f"@{HEADER}") and not name.endswith("id") and looks_random(value):
                kind = kind or "token"
            if is_tool and value == SCRUBBED and secrecy(name, value, in_link=True):
                # It is a known credential after all, which another machine may leave out.
                continue
            if DIGESTED.fullmatch(value):
                # A replay sends the digest where the recording sent a token.
                parameter = f"{name}={value}"
            elif kind and not _CONCEALED.fullmatch(value):
                parameter = f"{name}={self._mark(value, kind)}"
            kept.append(parameter)
        return f"{endpoint}?{'&'.join(kept)}" if kept else endpoint

    def links(self, text: str) -> str:
        """Conceal the secrets of the links in a text, or in encoded JSON."""
        if "://" in text and "@" in text:
            text = PASSWORD_IN_ADDRESS.sub(self._password, text)
        return _QUERY.sub(self._query, text) if "=" in text else text

    def tool_body(self, body: bytes, *, is_call: bool) -> bytes:
        """Conceal the secrets in a tool's body, or in the arguments if it `is_call`."""
        value = msgspec.json.decode(body)
        concealed = self._value(value, depth=0, is_call=is_call)
        return body if concealed == value else msgspec.json.encode(concealed)

    def _value(self, value: Any, *, depth: int, is_call: bool, is_setting: bool = False) -> Any:
        if isinstance(value, str):
            if is_call and "=" in value and _DSN.search(value):
                value = _PASSWORD_IN_DSN.sub(self._password, value)
            return self.links(value)
        if isinstance(value, list):
            return [self._value(item, depth=depth + 2, is_call=is_call) for item in value]
        if not isinstance(value, dict):
            return value
        kept = {}
        for name, item in value.items():
            kind = secrecy(name, item, in_link=is_setting)
            if kind == "credential" and (is_setting or (depth < 2 and item == SCRUBBED)):
                # It is left out, since a machine that lacks it may have None there.
                self._mark(item or "", kind, name)
                continue
            is_data = depth >= 2 and isinstance(item, str) and not is_stand_in(item)
            if kind == "credential" and is_data and not looks_like_a_key(item):
                # Deep in a body it may be data, as in "authorization": "denied".
                kind = None
            if isinstance(item, str) and (kind := kind or _secrecy_of_field(name, item)):
                kept[name] = self._mark(item, kind, name)
            elif is_call and name in ("auth", "cookies") and isinstance(item, dict | list):
                kept[name] = self._sign_in(name, item)
            else:
                holds_settings = is_setting or (is_call and name in ("self", CLOSURE))
                kept[name] = self._value(
                    item, depth=depth + 1, is_call=is_call, is_setting=holds_settings
                )
                if name in (SETTINGS, CLOSURE) and not kept[name]:
                    del kept[name]
        return kept

    def _sign_in(self, name: str, value: Any) -> Any:
        """Conceal `auth=(user, password)` or `cookies={...}`, as HTTP clients take them."""
        match name, value:
            case "auth", {"$tuple": pair}:
                return {"$tuple": self._sign_in(name, pair)}
            case "auth", [str(key), ""]:
                return [self._mark(key, "credential"), ""]
            case "auth", [user, str(password)]:
                return [user, self._mark(password, secrecy("password", password) or "password")]
            case "cookies", dict():
                return {
                    cookie: self._mark(item, "credential")
                    if isinstance(item, str) and credentials_in("cookie", f"={item}")
                    else item
                    for cookie, item in value.items()
                }
        return self._value(value, depth=2, is_call=True)

    def _query(self, found: re.Match[str]) -> str:
        # A link may end a sentence.
        query = found[0][1:].rstrip(".,;:")
        parameters = [parameter.partition("=") for parameter in query.split("&")]
        names = [name.removeprefix("amp;") for name, _, _ in parameters]
        signing = signing_names(names)
        kept = []
        for name, (written_name, equals, value) in zip(names, parameters, strict=True):
            if name in signing:
                value = SCRUBBED
            elif DIGESTED.fullmatch(unquote(value)):
                value = unquote(value)
            elif equals and not is_example(value):
                kind = _secrecy_in_link(name, unquote(value))
                value = self._mark(unquote(value), kind) if kind else value
            kept.append(written_name + equals + value)
        return "?" + "&".join(kept) + found[0][1 + len(query) :]

    def _password(self, found: re.Match[str]) -> str:
        """Conceal the password of an address, whose host and user still tell it from others."""
        if is_example(found[1]):
            return found[0]
        start, end = (at - found.start() for at in found.span(1))
        return found[0][:start] + self._mark(unquote(found[1]), "credential") + found[0][end:]

    def _mark(self, value: str, kind: Secrecy, name: str = "") -> str:
        if _CONCEALED.fullmatch(value):
            return value
        if kind == "credential":
            for secret in credentials_in(name.lower(), value):
                self._learned.add(secret)
            return SCRUBBED
        mark = digest(value, kind)
        self._learned.add(value, mark)
        return mark


def _secrecy_in_link(name: str, value: str) -> Secrecy | None:
    if _AUTH_KEY.fullmatch(name):
        return "credential"
    if name == "code" and looks_random(value):
        return "token"
    return secrecy(name, value, in_link=True)


def _secrecy_of_field(name: str, value: str) -> Secrecy | None:
    """Know a credential among headers that are given as data."""
    name = name.lower()
    is_cookie = name == "cookie" and "=" in value
    is_header = name.startswith("x-") and is_credential_header(name) and not is_paging(name)
    return "credential" if is_cookie or is_header or _AUTH_KEY.fullmatch(name) else None
