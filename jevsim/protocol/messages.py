"""Requests and replies as the seam sees them, whichever door they came through."""

from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec

from jevsim.protocol.questions import Questionnaire, canonical_question
from jevsim.text import clip

SYSTEM_ONE = "/v1/systemone"
SIMULATED_MODEL = "jevsim-simulated"
SIMULATED_HEADER = "x-jevsim-simulated"


class Request(msgspec.Struct, frozen=True, gc=False):
    """`path` has no host or gateway prefix, and `body` is canonical JSON.

    `secrets` are the credentials that came with the request. They are for scrubbing only.
    """

    method: str
    path: str
    body: bytes
    secrets: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.path}>"

    def key(self) -> str:
        """Stored in users' cassettes, so neither this nor the canonical form may ever change."""
        return sha256(f"{self.method} {self.path}\n".encode() + self.body).hexdigest()[:32]


class Reply(msgspec.Struct, gc=False):
    """A whole reply, decompressed, with lower-case header names."""

    status: int
    headers: dict[str, str]
    content: bytes
    latency_ms: float | None = None
    attempts: int | None = None
    recorded_at: str | None = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def simulated(self) -> bool:
        return SIMULATED_HEADER in self.headers

    def describe_error(self) -> str:
        """The status and the message, from any of the shapes that Jev and gateways use."""
        detail: Any = self.content[:2000].decode(errors="replace")
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            detail = msgspec.json.decode(self.content)
        for name in ("detail", "error", "message", "error_type"):
            if isinstance(detail, dict):
                detail = detail.get(name, detail)
        return f"HTTP {self.status}: {clip(str(detail), 300)}"


def json_request(method: str, path: str, body: Any, secrets: tuple[str, ...] = ()) -> Request:
    """A request from its decoded body, which may be None.

    The order of top-level fields and of questions is dropped. The order of options and of keys
    inside the state is kept, because Jev's answer depends on it.
    """
    if isinstance(body, Mapping):
        body = {name: body[name] for name in sorted(body)}
        if path == SYSTEM_ONE and isinstance(questions := body.get("questions"), Mapping):
            body["questions"] = {
                key: canonical_question(question) if isinstance(question, Mapping) else question
                for key, question in sorted(questions.items())
            }
    return Request(method.upper(), path, msgspec.json.encode(body), secrets)


def jev_request(
    model: str, state: bytes, questionnaire: Questionnaire, secrets: tuple[str, ...] = ()
) -> Request:
    """What `json_request` gives for a Jev request, from parts that are already encoded."""
    parts = (msgspec.json.encode(model), questionnaire.canonical, state)
    return Request("POST", SYSTEM_ONE, b'{"model":%b,"questions":%b,"state":%b}' % parts, secrets)
