"""Finding credentials in any service's traffic, where a name such as `key` may as well be data."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from jevsim.core.secrets import SCRUBBED, looks_like_a_key

# These match a name in lower case and without its separators.
_CERTAIN = re.compile(
    r"(secret|passw(or)?d|credential|authorization|clientassertion|codeverifier"
    r"|(api|access|secret|private|subscription)key(id)?"
    r"|(access|refresh|id|auth|api|security|session|bearer|subject)token)$|^(pwd|jwt)$"
)
_CERTAIN_IN_LINKS = re.compile(r"signature$|^(sig|auth|appid)$")
_PAGING = re.compile(r"page|next|continu|cursor|sync|scroll|progress|resum")
_SIGNATURE = re.compile(r"signature$|^sig$", re.IGNORECASE)
# What Amazon, Google, Azure and OAuth 1 sign along: the time, the signer and a nonce.
_SIGNING = re.compile(
    r"x-(amz|goog)-(date|expires|algorithm|signedheaders)|expires|policy|key-pair-id|googleaccessid"
    r"|s[et]|sk(oid|tid|t|e)|oauth_(nonce|timestamp|consumer_key)",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?!0x)[\w.~+/=%|:-]{16,8192}")
# Letters and digits that take turns, as they don't in report-2024.pdf.
_MIXED = re.compile(r"[A-Za-z]\d+[A-Za-z]|\d[A-Za-z]+\d")
# What takes a key's place where there is none, as in CI.
_STAND_IN = re.compile(r"|none|x{3,}|.*(dummy|placeholder|redacted|filtered).*|\[secret]", re.I)
_PROSE = re.compile(r"(?!bearer |basic |token )\S+\s+\S", re.IGNORECASE)
# Telegram, Slack and Discord put a credential in the path.
_IN_PATH = re.compile(
    r"(?:api\.telegram\.org/(?:file/)?bot|hooks\.slack\.com/services/\w+/\w+/"
    r"|discord(?:app)?\.com/api/webhooks/\d+/)([^/]+)"
)
# A field of JSON, which may itself be quoted in JSON; an element of XML; a parameter of a link.
_FIELD = re.compile(r'"([\w-]{3,40})\\?" ?: ?\\?"((?:[^"\\\s]|\\/|\\u00\w\w){8,8192})\\?"')
_ELEMENT = re.compile(r"<(\w{3,40})>([^<\s]{8,8192})</")
_PARAMETER = re.compile(r"""(?:\A|[?&#]|&amp;|\\u0026)([\w-]{3,40})=([^&#\s"'<>\\)\]]{8,8192})""")
_ESCAPE = re.compile(r"\\u00([0-9a-fA-F]{2})|\\/")
_SIGN_IN_KEPT = ("grant_type", "scope", "audience", "resource")


def is_secret(name: str, value: object, *, in_link: bool = False) -> bool:
    """Whether a named value is a credential.

    Where the name leaves doubt, the value must look like a token, or stand in for one.
    """
    if not isinstance(value, str | None):
        return False
    name = re.sub(r"[-_.]", "", name[-60:].lower())
    if _CERTAIN.search(name) or (in_link and _CERTAIN_IN_LINKS.search(name)):
        return "passw" in name or not _PROSE.match(value or "")
    doubtful = (name.endswith("token") and not _PAGING.search(name)) or (in_link and name == "key")
    return doubtful and (bool(_STAND_IN.fullmatch((value or "")[:99])) or looks_random(value or ""))


def looks_random(value: str) -> bool:
    return bool(_TOKEN.fullmatch(value) and _MIXED.search(value))


def without_secret_in_path(address: str, secrets: list[str]) -> str:
    """Scrub a credential that is part of an address's path, and add it to `secrets`."""
    if not (found := _IN_PATH.search(address)):
        return address
    secrets.append(unquote(found[1]))
    return address[: found.start(1)] + SCRUBBED + address[found.end(1) :]


def without_secrets(value: Any, secrets: list[str], depth: int = 2) -> Any:
    """Take the credentials out of a decoded body, and add them to `secrets`.

    Below `depth` levels, everything is data.
    """
    if not (depth and isinstance(value, dict)):
        return value
    if "grant_type" in value:
        # A sign-in by OAuth. Its code and the client's id are as absent from CI as its secret.
        texts = ((name, item) for name, item in value.items() if isinstance(item, str))
        secrets += [v for n, v in texts if is_secret(n, v) or n in ("code", "assertion")]
        return {name: value[name] for name in _SIGN_IN_KEPT if name in value}
    kept = {}
    for name, item in value.items():
        if not is_secret(name, item):
            kept[name] = without_secrets(item, secrets, depth - 1)
        elif item:
            secrets.append(item.removeprefix("Bearer "))
    return kept


def unsigned(parameters: list[tuple[str, str]], secrets: list[str]) -> list[tuple[str, str]]:
    """Take a query's credentials out into `secrets`, and drop what changes with its signature."""
    is_signed = any(_SIGNATURE.search(name) for name, _ in parameters)
    kept = []
    for name, value in parameters:
        if is_secret(name, value, in_link=True):
            secrets.append(value)
        elif not (is_signed and _SIGNING.fullmatch(name)):
            kept.append((name, value))
    return kept


def secrets_in_text(text: str) -> Iterator[str]:
    """Yield the credentials in a text, each as it is written and as decoded."""
    for pattern in (_FIELD, _ELEMENT, _PARAMETER):
        for name, written in pattern.findall(text):
            if is_secret(name, written, in_link=pattern is _PARAMETER) and _is_real(name, written):
                plain = _ESCAPE.sub(lambda found: chr(int(found[1] or "2f", 16)), written)
                yield from (written, plain, unquote(plain))


def _is_real(name: str, value: str) -> bool:
    """Whether a value is a real credential, and not an example such as YOUR_API_KEY."""
    is_example = re.fullmatch(r"[A-Z_]+|[<{$].*", value) or SCRUBBED[:-1] in unquote(value)
    # A form's label, as in "password": "Passwort", may be in any prompt.
    is_word = value.isalpha() and len(value) < 16 and not name.lower().endswith("token")
    return looks_like_a_key(value) and not (is_example or is_word or _STAND_IN.fullmatch(value))
