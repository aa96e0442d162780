"""Keeping the environment's keys, and other secrets, out of every file that we write."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeVar
from urllib.parse import unquote

import msgspec

from jevsim.core.environment import real_environment

T = TypeVar("T")

SCRUBBED = "[secret]"

# The usual forms of OpenAI's, Anthropic's, Google's, AWS's and GitHub's keys, and of any token.
KEY_LIKE = re.compile(
    rb"(?:sk-(?=[\w-]{0,40}\d)[\w-]{24}|AIza[\w-]{35}|AKIA[A-Z0-9]{16}|gh[pousr]_\w{36}"
    rb"|Bearer (?=[\w.~+/-]{0,40}\d)[\w.~+/-]{20})"
)
# Such a key to its end, in decoded text.
_WHOLE_KEY = re.compile(rf"\b{KEY_LIKE.pattern.decode()}(?:[\w~+/=-]|\.(?=\w))*", re.ASCII)
_KEY_STARTS = ("sk-", "AIza", "AKIA", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "Bearer ")

# The words that make a key or a token an ordinary id, as in CACHE_KEY or X-Partition-Key.
NOT_SECRET = (
    "public|publishable|gpg|cache|partition|sort|primary|foreign|row|routing|shard|object|s3|file"
    "|project|space|issue|tenant|idempotency|page|next|continuation|eos|bos|pad|unk|stop"
)
# The providers' own clients read keys from such variables, so even an odd value is one.
_PROVIDERS_VARIABLE = re.compile(
    r"(_API_KEY|_(AUTH|ACCESS|AD)_TOKEN|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK))$"
)
_SECRET_VARIABLE = re.compile(
    r"(?:^|_)(?:(?:API|ACCESS|SECRET|PRIVATE)_?KEYS?|(?:API|AUTH|ACCESS)?TOKEN|SECRET|CREDENTIALS?"
    r"|[A-Z]*PASS(?:WORD|WD|PHRASE))(?:_|$)|_(?:PASS|PWD|PAT)$"
)
_KEY_VARIABLE = re.compile(r"(?:^|_)KEY(?:_?\d+)?$")
# A variable that only says something about a secret, or holds an id.
_OTHER_VARIABLE = re.compile(
    rf"(?:^|_)(?:{NOT_SECRET.upper()})_(?:KEY|TOKEN)$|_(?:FILE|PATH|DIR|UR[LI]|ENDPOINT|NAME|ID|ARN"
    r"|TYPE|HEADER|PREFIX|MODEL|REGION|VERSION|SCOPES?|ISSUER|AUDIENCE|EXPIRY|EXPIRATION|AT)$"
)
_ADDRESS_VARIABLE = re.compile(r"(?:UR[LI]|DSN|PROXY|CONNECTION_STRING)$")
_NOT_A_SECRET = re.compile(
    r"[A-Za-z]{,15}|[\d.,_ -]{,15}|<.*>|(?:[~.]*/|\w:\\).*\.\w{1,5}|(?:/[a-z_.-]+)+|\w+://.*"
)
# As in postgres://user:password@host. After a port, an @ belongs to something else.
PASSWORD_IN_ADDRESS = re.compile(
    r"""(?<=://)[^\s/:@"'\\]{,200}:(?!\d+[?#,;)])([^\s/"\\]{1,500})@(?=[\w\[])"""
)
# The fewest characters of a secret that count as a piece of it.
_PIECE = 8
# In a mask of the hidden characters: each run between them, even an empty one at either end.
_VISIBLE_RUN = re.compile(rb"(?:\A|(?<=\x01)(?!\x01))\x00*")


def looks_like_a_key(value: str) -> bool:
    """Whether a value is a real key rather than a dummy.

    Local servers take a word such as "anything" for a key, and that word also occurs in text.
    """
    is_plain_word = len(value) < 16 and value.isalpha() and value.islower()
    return len(value) >= 8 and not is_plain_word


def is_distinctive(value: str) -> bool:
    """Whether a credential's value can be told from a word, a number or a path in any text."""
    return looks_like_a_key(value) and not _NOT_A_SECRET.fullmatch(value)


@lru_cache(4096)
def may_hold_secret(variable: str) -> bool:
    """Whether a variable's name says that it holds a secret, or an address that may have one."""
    name = variable.upper()
    if _PROVIDERS_VARIABLE.search(name) or _ADDRESS_VARIABLE.search(name):
        return True
    is_named = _SECRET_VARIABLE.search(name) or _KEY_VARIABLE.search(name)
    return bool(is_named) and not _OTHER_VARIABLE.search(name)


def with_environment_keys(secrets: Iterable[str]) -> set[str]:
    """The given secrets, and those in variables whose names say that they hold one."""
    found = set(filter(None, secrets))
    environment = real_environment()
    for name in filter(may_hold_secret, environment):
        found.update(_secrets_of(name.upper(), environment[name].strip()))
    return found


@lru_cache(256)
def _secrets_of(variable: str, value: str) -> tuple[str, ...]:
    """Return the secrets in a variable's value. The vaguer its name, the more it takes."""
    if _PROVIDERS_VARIABLE.search(variable):
        return (value,) if looks_like_a_key(value) else ()
    if address := PASSWORD_IN_ADDRESS.search(value):
        return tuple(filter(is_distinctive, (address[1], unquote(address[1]))))
    if _ADDRESS_VARIABLE.search(variable):
        return ()
    is_long_enough = len(value) >= 16 or _SECRET_VARIABLE.search(variable)
    return (value,) if is_long_enough and is_distinctive(value) else ()


def scrub(value: Any, secrets: list[str]) -> Any:
    """Replace the secrets in decoded JSON. Give the longest first, as one may contain another."""
    if isinstance(value, str):
        for secret in secrets:
            value = value.replace(secret, SCRUBBED)
        return value
    if isinstance(value, list):
        return [scrub(item, secrets) for item in value]
    if isinstance(value, dict):
        return {scrub(name, secrets): scrub(item, secrets) for name, item in value.items()}
    return value


class Scrubber:
    """Removes the given secrets, and the environment's keys, from what is about to be written."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self.secrets = sorted(with_environment_keys(secrets), key=lambda s: (-len(s), s))
        self._marks = [msgspec.json.encode(secret)[1:-1] for secret in self.secrets]

    def finds(self, json: bytes) -> bool:
        """Whether encoded JSON holds any of the secrets."""
        return any(map(json.__contains__, self._marks))

    def encode(self, value: object) -> bytes:
        """Encode as JSON without the secrets. Only strings change, so no number is spoilt."""
        data = msgspec.json.encode(value)
        if not (self._marks and self.finds(data)):
            return data
        return msgspec.json.encode(scrub(msgspec.json.decode(data), self.secrets))

    def copy(self, value: T) -> T:
        """Scrub text or a struct before it is cut or escaped, which would hide a secret."""
        if not (self._marks and self.finds(msgspec.json.encode(value))):
            return value
        return msgspec.json.decode(self.encode(value), type=type(value))

    def without_pieces(self, value: Any) -> Any:
        """Scrub pieces of secrets too, from texts that may have been cut through one."""
        if isinstance(value, dict):
            return {name: self.without_pieces(item) for name, item in value.items()}
        if not isinstance(value, str):
            return value
        text = scrub(value, self.secrets)
        pieces = {s[n : n + _PIECE] for s in self.secrets for n in range(len(s) - _PIECE + 1)}
        hidden = bytearray(len(text))
        for start in range(len(text)):
            if text[start : start + _PIECE] in pieces:
                hidden[start : start + _PIECE] = b"\1" * _PIECE
        return SCRUBBED.join(text[run.start() : run.end()] for run in _VISIBLE_RUN.finditer(hidden))


def without_key_like(text: str) -> str:
    """Replace anything in the usual form of an API key."""
    # Few texts hold any, and looking for these is many times as quick as the pattern.
    if not any(start in text for start in _KEY_STARTS):
        return text
    return _WHOLE_KEY.sub(SCRUBBED, text)
