"""Requests and replies as a backend sees them, whichever entry point they came through."""

from contextlib import suppress
from hashlib import sha256
from typing import Any, Literal

import msgspec

from jevsim.core.text import clip

SIMULATED_MODEL = "jevsim-simulated"
SIMULATED_HEADER = "x-jevsim-simulated"
# On a whole reply in which a judge of ours found no answer, so that a recording asks again.
UNUSABLE_HEADER = "x-jevsim-unusable"
# On a judge's reply: the input and output tokens, as "IN,OUT", of the replies that it replaced.
DISCARDED_HEADER = "x-jevsim-discarded-tokens"

Origin = Literal["cassette", "live", "simulated", "miss"]
Break = Literal["timeout", "connection"]
VolatileValues = dict[str, list[Any]]
"""By placeholder, the id that it stands for, or the time at each of its places."""


class HttpRequest(msgspec.Struct, frozen=True, gc=False):
    """An HTTP request as its client sent it. Header names are in lower case.

    The `url` may be whole or start at the path.
    """

    method: str
    url: str
    host: str
    headers: dict[str, str]
    body: bytes = b""

    def __repr__(self) -> str:
        return f"<HttpRequest {self.method} {self.host}>"

    def with_body(self, body: bytes) -> "HttpRequest":
        return HttpRequest(self.method, self.url, self.host, self.headers, body)


class Timeout(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A time-out that ran out: its tick, who set it, its number among theirs, and its length."""

    tick: int
    caller: str
    number: int
    ms: float


class Timing(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """Who made a call, and where it stood among the other calls of its recording.

    Each event of a recording has a tick, which counts up from 1.
    """

    recording: str
    caller: str
    asked: int
    # A pair for each part of the reply: its tick, and the number of the stream's event that came
    # next. The head of a stream, or a whole reply, is number 0.
    steps: tuple[tuple[int, int], ...]
    # Whether the caller stopped waiting at the last step.
    gave_up: bool = False
    # Those that ran out since the recording's previous line.
    timeouts: tuple[Timeout, ...] = ()
    # If the cassette already had lines for the request, how many answers this caller had had.
    repeat: int | None = None
    # A sleep that ended while the caller waited for the reply: who slept, and for how many ms.
    after_sleep: tuple[str, float] | None = None


class Request(msgspec.Struct, frozen=True, gc=False):
    """A request in the form by which it is keyed and stored.

    `path` has no host or gateway prefix, and `body` is canonical JSON.

    `secrets` are the credentials that came with the request. They are for scrubbing only. `target`
    is the original, if it came over HTTP. Neither is part of the key, nor are the `volatile` values
    that placeholders in the path and the body stand for.
    """

    method: str
    path: str
    body: bytes
    secrets: tuple[str, ...] = ()
    target: HttpRequest | None = None
    volatile: VolatileValues | None = None
    # The key of the last model call that its caller made.
    follows: str | None = None
    # The name of the task or thread that asks, if the reply is to be given in its turn.
    caller: str | None = None
    timing: Timing | None = None

    def __repr__(self) -> str:
        return f"<Request {self.method} {self.path}>"

    @property
    def endpoint(self) -> str:
        return self.path.partition("?")[0]

    def key(self) -> str:
        """Compute the hash by which a cassette finds this request.

        Users' cassettes store it, so neither this nor the canonical form may ever change.
        """
        return sha256(f"{self.method} {self.path}\n".encode() + self.body).hexdigest()[:32]


class Reply(msgspec.Struct, gc=False):
    """A reply, decompressed, with lower-case header names.

    One that is `broken` stopped after its content or, if its status is 0, never began.
    """

    status: int
    headers: dict[str, str]
    content: bytes
    latency_ms: float | None = None
    attempts: int | None = None
    recorded_at: str | None = None
    broken: Break | None = None
    # How long an entry point waits before each event of this stream.
    pace_s: float = 0
    # The `Turn` that an entry point waits for before each part, if the line has a timing.
    turn: Any = None

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300 and not self.broken

    @property
    def simulated(self) -> bool:
        return SIMULATED_HEADER in self.headers

    def break_error(self) -> OSError:
        """Make the error of a broken reply, which an entry point turns into its client's own."""
        if self.broken == "timeout":
            return TimeoutError("the request timed out when it was recorded")
        return ConnectionError("the connection failed when this was recorded")

    def describe_error(self) -> str:
        """Give the status and the message, from any of the shapes that Jev and gateways use."""
        if self.broken:
            return str(self.break_error())
        detail: Any = self.content[:2000].decode(errors="replace")
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            detail = msgspec.json.decode(self.content)
        # Gemini's endpoint for OpenAI's clients puts its error in a list.
        if isinstance(detail, list) and len(detail) == 1:
            [detail] = detail
        for name in ("detail", "error", "message", "error_type"):
            if isinstance(detail, dict):
                detail = detail.get(name, detail)
        return f"HTTP {self.status}: {clip(str(detail), 300)}"
