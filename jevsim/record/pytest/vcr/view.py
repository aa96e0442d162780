"""Requests, responses and a cassette in the shapes that vcrpy shows to tests and their hooks."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from http.client import responses
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from jevsim.core.wire.messages import HttpRequest, Reply
from jevsim.record.backends.backend import Backend


class Headers(dict[str, Any]):
    """Headers whose names are kept in lower case, and found in any."""

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(name.lower())

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name.lower(), value)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def copy(self) -> "Headers":
        return Headers(self)

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)

    def pop(self, name: str, *default: Any) -> Any:
        return super().pop(name.lower(), *default)


def flat_headers(headers: Any) -> dict[str, str]:
    """Convert vcrpy's headers, whose values may be lists or bytes, to ours."""
    flat = {}
    for name, given in (headers or {}).items():
        values = given if isinstance(given, list | tuple) else [given]
        texts = (one.decode("latin-1") if isinstance(one, bytes) else str(one) for one in values)
        flat[str(name).lower()] = ", ".join(texts)
    return flat


def as_bytes(body: object) -> bytes:
    """Convert a body that may be text, or absent."""
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body) if isinstance(body, bytes | bytearray) else b""


@dataclass(repr=False)
class VcrRequest:
    """A request with the attributes of vcrpy's own."""

    method: str
    uri: str
    body: bytes | None
    headers: Headers

    @classmethod
    def of(cls, sent: HttpRequest) -> "VcrRequest":
        return cls(sent.method, full_url(sent), sent.body or None, Headers(sent.headers))

    def __repr__(self) -> str:
        return f"<Request ({self.method}) {self.host}{self.path}>"

    @property
    def url(self) -> str:
        return self.uri

    @property
    def scheme(self) -> str:
        return urlsplit(self.uri).scheme

    @property
    def host(self) -> str | None:
        return urlsplit(self.uri).hostname

    @property
    def port(self) -> int | None:
        return urlsplit(self.uri).port or _DEFAULT_PORTS.get(self.scheme)

    @property
    def path(self) -> str:
        return urlsplit(self.uri).path

    @property
    def query(self) -> list[tuple[str, str]]:
        return sorted(parse_qsl(urlsplit(self.uri).query))


_DEFAULT_PORTS = {"http": 80, "https": 443}


def full_url(sent: HttpRequest) -> str:
    """Return a request's address as vcrpy spells it, which is without a default port."""
    url = urlsplit(sent.url)
    return url._replace(
        netloc=url.netloc.removesuffix(f":{_DEFAULT_PORTS.get(url.scheme)}")
    ).geturl()


def vcr_response(reply: Reply) -> dict[str, Any]:
    """Convert a reply to the dict by which vcrpy knows a response."""
    return {
        "status": {"code": reply.status, "message": responses.get(reply.status, "")},
        "headers": Headers({name: [value] for name, value in reply.headers.items()}),
        "body": {"string": reply.content},
    }


class RecordMode(StrEnum):
    """vcrpy's names for our modes. Each equals the member of vcrpy's own enumeration."""

    NONE = "none"
    NEW_EPISODES = "new_episodes"
    ALL = "all"


@dataclass(repr=False)
class CassetteView:
    """The value of the `vcr` fixture.

    Its requests are those that the test has sent so far, where vcrpy's are those of the day of the
    recording. So an assertion on them tests today's code.
    """

    _backend: Backend
    _replies: list[tuple[VcrRequest, Reply]] = field(default_factory=list)
    _played: int = 0

    def add(self, request: VcrRequest, reply: Reply, *, is_played: bool) -> None:
        self._replies.append((request, reply))
        self._played += is_played

    @property
    def requests(self) -> list[VcrRequest]:
        return [request for request, _ in self._replies]

    @property
    def responses(self) -> list[dict[str, Any]]:
        return [vcr_response(reply) for _, reply in self._replies]

    @property
    def data(self) -> list[tuple[VcrRequest, dict[str, Any]]]:
        return list(zip(self.requests, self.responses, strict=True))

    @property
    def record_mode(self) -> RecordMode:
        if self._backend.offline:
            return RecordMode.NONE
        return RecordMode.NEW_EPISODES if self._backend.cassette else RecordMode.ALL

    @property
    def write_protected(self) -> bool:
        return self._backend.offline

    @property
    def play_count(self) -> int:
        return self._played

    @property
    def play_counts(self) -> Counter[int]:
        return Counter(range(self._played))

    @property
    def all_played(self) -> bool:
        return not self._unplayed()

    def __len__(self) -> int:
        return len(self._replies) + self._unplayed()

    def _unplayed(self) -> int:
        cassette, served = self._backend.cassette, self._backend.served
        if cassette is None:
            return 0
        stored = cassette.keys()
        return sum(max((cassette.count(key) or 1) - served.get(key, 0), 0) for key in stored)
