"""Finding credentials in any service's traffic, where a name such as `key` may as well be data."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import unquote

from jevsim.core.secrets import PASSWORD_IN_ADDRESS, SCRUBBED, is_distinctive, looks_like_a_key

Secrecy = Literal["credential", "password", "token"]
"""A `credential` can be nothing else, and stays out of a key. The others may choose the answer, so
they count as digests. A `password` may be easy to guess, and a `token` looks random."""

# These match a name in lower case and without its separators.
_CERTAIN = re.compile(
    r"(.secret|.credential|authorization|clientassertion|codeverifier"
    r"|(api|access|secret|private|subscription)key(id)?"
    r"|(access|refresh|id|auth|api|security|session|bearer|subject)token)$|^jwt$"
)
_CERTAIN_IN_LINKS = re.compile(r"signature$|^(sig|auth)$")
_PASSWORD = re.compile(r"passw(or)?d$|passphrase$|^(pwd|secret|credential)$")
_TOKEN_IN_LINKS = ("key", "appid")
# The forms of OpenAI's, Google's, GitHub's, Hugging Face's and Slack's keys, and a signed token.
_ISSUED = re.compile(r"(sk-|AIza|gh[pousr]_|github_pat_|hf_|xox[a-z]-|eyJ[\w-]+\.)[\w.-]{20,}")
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
_STAND_IN = re.compile(
    r"|none|x{3,}|\[secret]|[<\[]?((jevsim|sk|test|my)[-_])?(dummy|placeholder|redacted|filtered)"
    r"([-_]?(api|key|token|secret|password|value))*[>\]]?",
    re.IGNORECASE,
)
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
_SIGN_IN_KEPT = ("grant_type", "scope", "audience", "resource", "username", "password")


def secrecy(name: str, value: object, *, in_link: bool = False) -> Secrecy | None:
    """Say what kind of secret a named value is, or return None if it is ordinary data."""
    if not isinstance(value, str | None) or not (kind := _secrecy_of_name(name, in_link)):
        return None
    text = value or ""
    if _PROSE.match(text) and "pass" not in name.lower():
        return None
    if is_stand_in(text) or _ISSUED.fullmatch(text):
        return "credential"
    if kind == "credential":
        # As in `?auth=false`, which is a setting.
        is_setting = not (_secrecy_of_name(name, False) or looks_like_a_key(text))
        return None if is_setting else kind
    return kind if kind == "password" or looks_random(text) else None


@lru_cache(4096)
def _secrecy_of_name(name: str, in_link: bool) -> Secrecy | None:
    name = re.sub(r"[-_.]", "", name[-60:].lower())
    if _CERTAIN.search(name) or (in_link and _CERTAIN_IN_LINKS.search(name)):
        return "credential"
    if _PASSWORD.search(name):
        return "password"
    if name.endswith("token") and not is_paging(name):
        return "token"
    return "token" if in_link and name in _TOKEN_IN_LINKS else None


def is_secret(name: str, value: object, *, in_link: bool = False) -> bool:
    """Whether a named value may be a credential."""
    return secrecy(name, value, in_link=in_link) is not None


def is_stand_in(value: str) -> bool:
    """Whether a value only takes the place of a key, as on a machine that has none."""
    return bool(_STAND_IN.fullmatch(value[:99]))


def is_paging(name: str) -> bool:
    """Whether a token of this name is a place in a list."""
    return bool(_PAGING.search(name))


def signing_names(names: list[str]) -> set[str]:
    """Pick the parameters of a link that change with its signature, if it has one."""
    is_signed = any(map(_SIGNATURE.search, names))
    return set(filter(_SIGNING.fullmatch, names)) if is_signed else set()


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
        dropped = ((name, item) for name, item in texts if name not in _SIGN_IN_KEPT)
        secrets += [v for n, v in dropped if is_secret(n, v) or n in ("code", "assertion")]
        value = {name: value[name] for name in _SIGN_IN_KEPT if name in value}
    kept = {}
    for name, item in value.items():
        if secrecy(name, item) != "credential":
            kept[name] = without_secrets(item, secrets, depth - 1)
        elif item:
            secrets.append(item.removeprefix("Bearer "))
    return kept


def unsigned(parameters: list[tuple[str, str]], secrets: list[str]) -> list[tuple[str, str]]:
    """Take a query's credentials out into `secrets`, and drop what changes with its signature."""
    signing = signing_names([name for name, _ in parameters])
    kept = []
    for name, value in parameters:
        if secrecy(name, value, in_link=True) == "credential":
            secrets.append(value)
        elif name not in signing:
            kept.append((name, value))
    return kept


def secrets_in_text(text: str, *, certain: bool = False) -> Iterator[str]:
    """Yield what may be credentials in a text, or the `certain` ones, as written and as decoded."""
    for pattern in (_FIELD, _ELEMENT, _PARAMETER):
        for name, written in pattern.findall(text):
            kind = secrecy(name, written, in_link=pattern is _PARAMETER)
            if kind and (kind == "credential" or not certain) and _is_real(name, written):
                plain = _ESCAPE.sub(lambda found: chr(int(found[1] or "2f", 16)), written)
                yield from (written, plain, unquote(plain))
    for written in PASSWORD_IN_ADDRESS.findall(text):
        if is_distinctive(written) and _is_real("password", written):
            yield from (written, unquote(written))


def listed_tokens(text: str) -> set[str]:
    """Find the tokens that a text has several of under one name, as a list has its items' ids."""
    by_name: defaultdict[str, set[str]] = defaultdict(set)
    for name, value in _FIELD.findall(text):
        if secrecy(name, value) == "token":
            by_name[name].add(value)
    return {token for tokens in by_name.values() if len(tokens) > 1 for token in tokens}


def is_example(value: str) -> bool:
    """Whether a value only shows where a key would go, as YOUR_API_KEY and {key} do."""
    return bool(re.fullmatch(r"[A-Z_]+|[<{$].*", value))


def _is_real(name: str, value: str) -> bool:
    """Whether a value is a real credential, and not an example such as YOUR_API_KEY."""
    is_shown = is_example(value) or SCRUBBED[:-1] in unquote(value)
    # A form's label, as in "password": "Passwort", may be in any prompt.
    is_word = value.isalpha() and len(value) < 16 and not name.lower().endswith("token")
    return looks_like_a_key(value) and not (is_shown or is_word or is_stand_in(value))
