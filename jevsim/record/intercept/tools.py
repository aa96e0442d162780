"""A block's rules for traffic that is no model's: what it records, and what a replay would lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip, printable
from jevsim.core.wire.hosts import is_recorded
from jevsim.core.wire.messages import Request
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.options import Options
from jevsim.record.intercept.hosts import AllowedHosts

_running: ContextVar[str | None] = ContextVar("jevsim_function", default=None)


@contextmanager
def running_function(name: str) -> Iterator[None]:
    """Around a function that is being recorded. A replay will make none of its requests."""
    token = _running.set(name)
    try:
        yield
    finally:
        _running.reset(token)


def set_apart(request: Request) -> Request:
    """A model call inside such a function is paid for, so it is kept, under a key of its own.

    Otherwise it would take the turn of the same request outside.
    """
    if (name := _running.get()) is None:
        return request
    joint = "&" if "?" in request.path else "?"
    return replace(request, path=f"{request.path}{joint}within={quote(name)}")


class ToolRules:
    def __init__(self, options: Options, allowed: AllowedHosts, backend: Backend) -> None:
        self._options = options
        self._allowed = allowed
        self._backend = backend
        self._closures: dict[str, dict[str, object]] = {}
        # The hosts that were warned of, and those whose requests a replay will answer.
        self._noted: set[str] = set()
        self._answered: set[str] = set()

    @property
    def apply(self) -> bool:
        """In the modes with no cassette, a tool runs as it would without them."""
        return self._options.mode in ("record", "replay") and _running.get() is None

    def records(self, host: str) -> bool:
        listed, allowed = self._options.record_hosts, self._options.allow_hosts
        return bool(listed) and self.apply and is_recorded(host, listed, allowed)

    def note_request(self, host: str, *, is_known: bool) -> None:
        """Of one that was read. If a replay will answer it, its connection needs no warning."""
        if is_known or self.records(host):
            self._answered.add(host)
        else:
            self.note_passing(host)

    def note_passing(self, host: str, *, is_http: bool = True) -> None:
        """Of a connection that is not recorded."""
        if self._options.mode != "record" or not self.apply or host in self._allowed:
            return
        if host not in self._noted and (is_http or host not in self._answered):
            self._noted.add(host)
            self._backend.caution(
                f"the recording reached {_shown(host)}, which a replay will block. "
                + self.remedies(host, is_http=is_http)
            )

    def claim(self, name: str, closure: dict[str, object]) -> None:
        """Two functions that one factory made would take each other's recordings."""
        first = self._closures.setdefault(name, closure)
        if differing := [v for v in closure if first.get(v, closure[v]) != closure[v]]:
            raise InputError(
                f"two functions are named {name}, and differ in {differing[0]!r}. Give each its "
                "own name=, or pass that value as an argument."
            )

    def remedies(self, host: str, *, is_http: bool = True) -> str:
        listed = f"[{_shown(host)!r}]"
        first = f"Record it with record_hosts={listed}"
        if self._options.mode == "simulated":
            first = "This mode reads no cassette, so mock that call"
        elif not is_http:
            first = "Put @jevsim.recorded on the function that connects"
        return f"{first}, or let it through with allow_hosts={listed}."


class NoTools(ToolRules):
    """A guard has no cassette, so a tool runs as it would without jevsim."""

    @property
    def apply(self) -> bool:
        return False

    def remedies(self, host: str, *, is_http: bool = True) -> str:
        return "jevsim_offline is set. To let it through, add the host to jevsim_allow_hosts."


def _shown(host: str) -> str:
    return printable(clip(host, 255))
