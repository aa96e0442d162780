"""The parts of a tool's key that came with version 3 of a cassette's lines."""

import re

from jevsim.core.wire.messages import Request

# In a path, before the name of a header, the place of a local service, and a digest of the
# constants and helpers that a function uses.
HEADER = "header."
SERVICE = "service="
USES = "uses="
# In a function's arguments, the names of its closure and of its object's further settings.
CLOSURE = "$closure"
SETTINGS = "$settings"
# How the digest of a value that may be a secret begins, and all of it.
DIGEST = "[secret:"
DIGESTED = re.compile(r"\[secret:[0-9a-f]{32}]")

_MEANINGS = {
    f"@{HEADER}": "most headers",
    f"@{SERVICE}": "which local service was asked",
    f"&{USES}": "the constants and helpers that a function uses",
    f'"{CLOSURE}":': "the values that a function was made with",
    f'"{SETTINGS}":': "some settings of a method's object",
    DIGEST: "a password, key or token that may choose the answer",
}


def newer_parts(request: Request) -> list[str]:
    """Name what a redacted request's key holds, and the keys of earlier versions left out."""
    return [
        meaning
        for mark, meaning in _MEANINGS.items()
        if mark in request.path or mark.encode() in request.body
    ]


def has_newer_key(request: Request) -> bool:
    """Whether a redacted request's line needs version 3."""
    return bool(newer_parts(request))
