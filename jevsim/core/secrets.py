"""Keeping the environment's keys, and other secrets, out of every file that we write."""

import os
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")

SCRUBBED = "[secret]"

# A variable whose name ends in one of these holds a secret.
_SECRET_SUFFIXES = (
    "_API_KEY",
    "_AUTH_TOKEN",
    "_ACCESS_TOKEN",
    "_AD_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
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


def with_environment_keys(secrets: Iterable[str]) -> set[str]:
    """The given secrets, and the keys in variables whose names say that they hold one."""
    keys = (
        os.environ.get(name, "").strip() for name in os.environ if name.endswith(_SECRET_SUFFIXES)
    )
    return {*filter(None, secrets), *filter(looks_like_a_key, keys)}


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
