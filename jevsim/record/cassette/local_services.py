"""Telling apart the services on this machine that have one path, although their ports change."""

import re
import threading
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec.structs import replace

from jevsim.core.wire.hosts import is_local
from jevsim.core.wire.messages import Request
from jevsim.record.providers.tools.marks import SERVICE

# Systems and port pickers hand out ports from here up. A lower one was chosen by a person.
FIRST_PICKED_PORT = 15000

_MARK = re.compile(rf"@{SERVICE}(\d{{1,9}}):(\d{{1,5}})")


class _Service(NamedTuple):
    """A service's place among those that were asked for one path, and its port at that time."""

    place: int
    port: int


# The first service on a picked port has no mark, so its key is the same in every recording.
_UNMARKED = _Service(1, 0)


class LocalServices:
    """Matches the local ports that a block asks with the services in its cassette.

    A port that the cassette has is that service. Any other takes the place of the next service
    whose port was picked, in the order in which they were first asked.
    """

    def __init__(self, stored_paths: Iterable[str] = ()) -> None:
        # By address without its port: the recorded services, and the one that each port has now.
        self._recorded: dict[str, set[_Service]] = {}
        self._matched: dict[str, dict[int, _Service]] = {}
        self._lock = threading.Lock()
        for path in stored_paths:
            mark = _MARK.search(path)
            service = _Service(int(mark[1]), int(mark[2])) if mark else _UNMARKED
            self._recorded.setdefault(path.partition("?")[0], set()).add(service)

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
                recorded = self._recorded.get(request.endpoint, set())
                matched[port] = _service_for(port, recorded, set(matched.values()))
            service = matched[port]
        if service == _UNMARKED:
            return request
        joint = "&" if "?" in request.path else "?"
        mark = f"@{SERVICE}{service.place}:{service.port}"
        return replace(request, path=request.path + joint + mark)


def _service_for(port: int, recorded: set[_Service], taken: set[_Service]) -> _Service:
    free = sorted(recorded - taken)
    for service in free:
        if service.port == port:
            return service
    for service in free:
        if service == _UNMARKED or service.port >= FIRST_PICKED_PORT:
            return service
    place = 1 + max((service.place for service in recorded | taken), default=0)
    return _UNMARKED if place == 1 and port >= FIRST_PICKED_PORT else _Service(place, port)
