"""Telling apart the services on this machine that have one path, although their ports change."""

import re
import threading
from itertools import permutations
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from jevsim.core.text import clip
from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import Request
from jevsim.record.cassette.store import Cassette
from jevsim.record.providers.tools.marks import SERVICE

# Systems and port pickers hand out ports from here up. A lower one was chosen by a person.
FIRST_PICKED_PORT = 15000

_MARK = re.compile(rf"[?&]@{SERVICE}(\d{{1,9}}):(\d{{1,5}})(?:,(\d{{1,5}}))?")

_IN_DOUBT = (
    "services on this machine got the same requests and gave different answers, so only their "
    "ports tell them apart, and a replay with other ports misses. Give them fixed ports, or call "
    "one localhost and another 127.0.0.1."
)


class _Service(NamedTuple):
    """A service's place among those that were asked for one path, and its port at that time."""

    place: int
    port: int
    # The port that the unmarked service had at that time, if it had been asked.
    unmarked_port: int = 0

    @property
    def is_picked(self) -> bool:
        return self == _UNMARKED or self.port >= FIRST_PICKED_PORT


# The first service on a picked port has no mark, so its key is the same in every recording.
_UNMARKED = _Service(1, 0)


class LocalServices:
    """Matches the local ports that a block asks with the services in its cassette.

    A port that the cassette has is that service. Any other takes the place of the next service
    whose port was picked, in the order in which they were first asked. If that order has changed,
    their requests miss. Twins, which got the same requests and gave different answers, would change
    places unnoticed, so they are matched by port alone.
    """

    def __init__(self, cassette: Cassette | None = None) -> None:
        self._cassette = cassette
        # By address without its port: the recorded services, and the one that each port has now.
        self._recorded: dict[str, set[_Service]] = {}
        self._matched: dict[str, dict[int, _Service]] = {}
        self._lock = threading.Lock()
        for path in cassette.paths if cassette else ():
            if path.startswith("http"):
                self._recorded.setdefault(path.partition("?")[0], set()).add(_service_in(path))

    def marked(self, request: Request) -> Request:
        """Add to a tool's redacted request which local service it goes to, where that is needed."""
        sent = request.target
        if sent is None or not is_local(sent.host) or _MARK.search(request.path):
            return request
        url = urlsplit(sent.url)
        port = url.port or (443 if url.scheme == "https" else 80)
        with self._lock:
            matched = self._matched.setdefault(request.endpoint, {})
            if port not in matched:
                matched[port] = self._service_for(request.endpoint, port)
            service = matched[port]
        if service == _UNMARKED:
            return request
        joint = "&" if "?" in request.path else "?"
        mark = f"@{SERVICE}{service.place}:{service.port}"
        if service.unmarked_port:
            mark += f",{service.unmarked_port}"
        return replace(request, path=request.path + joint + mark)

    def reason_for_miss(self, request: Request) -> str | None:
        """Explain the miss of a marked request, if it may have been meant for one of some twins."""
        recorded = self._recorded.get(request.endpoint, set())
        service = _service_in(request.path)
        if (
            service.is_picked
            and service not in recorded
            and self._twins(request.endpoint, recorded)
        ):
            return f"When it was recorded, {_IN_DOUBT}"
        return None

    def warnings(self) -> list[str]:
        """Name each address at which this block has recorded twins."""
        return [
            f"at {clip(endpoint, 200)}, {_IN_DOUBT}"
            for endpoint, matched in list(self._matched.items())
            if self._twins(endpoint, set(matched.values()))
        ]

    def _service_for(self, endpoint: str, port: int) -> _Service:
        recorded = self._recorded.get(endpoint, set())
        ports = {service: port for port, service in self._matched[endpoint].items()}
        free = recorded - ports.keys()
        for service in sorted(free):
            if service.port == port:
                return service
        if _UNMARKED in free and any(other.unmarked_port == port for other in recorded):
            return _UNMARKED
        following = min((service for service in free if service.is_picked), default=None)
        if following and following not in self._twins(endpoint, free):
            return following
        place = 1 + max((service.place for service in recorded | ports.keys()), default=0)
        if port < FIRST_PICKED_PORT:
            return _Service(place, port)
        return _UNMARKED if place == 1 else _Service(place, port, ports.get(_UNMARKED, 0))

    def _twins(self, endpoint: str, services: set[_Service]) -> set[_Service]:
        """Return those of these services on picked ports that have a twin among them."""
        picked = {service for service in services if service.is_picked}
        if len(picked) < 2 or self._cassette is None:
            return set()
        answers: dict[_Service, dict[object, list[bytes]]] = {service: {} for service in picked}
        for _, exchange in self._cassette.exchanges():
            path = exchange.request.path
            if path.partition("?")[0] == endpoint and (service := _service_in(path)) in picked:
                request, reply = exchange.as_request(), exchange.as_reply()
                asked = request.method, _MARK.sub("", path), request.body
                answers[service].setdefault(asked, []).append(b"%d " % reply.status + reply.content)
        return {
            one
            for one, other in permutations(picked, 2)
            if answers[one].keys() == answers[other].keys() and answers[one] != answers[other]
        }


def _service_in(path: str) -> _Service:
    mark = _MARK.search(path)
    return _Service(*map(int, mark.groups("0"))) if mark else _UNMARKED
