"""A block's rules for traffic that is no model's: what it records, and what a replay would lack."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.core.text import clip, printable
from jevsim.core.wire.hosts import is_local, is_recorded
from jevsim.core.wire.messages import Request
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.options import Options
from jevsim.record.intercept.hosts import AllowedHosts

_running: ContextVar[str | None] = ContextVar("jevsim_function", default=None)


@contextmanager
def running_function(name: str) -> Iterator[None]:
    """Mark the code inside as a recorded function's, whose requests a replay won't make."""
    token = _running.set(name)
    try:
        yield
    finally:
        _running.reset(token)


def scoped_to_function(request: Request) -> Request:
    """Give a model call that a recorded function makes a key of its own.

    The call is paid for, so it is kept, but it must not take the turn of the same request outside.
    """
    if (name := _running.get()) is None:
        return request
    joint = "&" if "?" in request.path else "?"
    return replace(request, path=f"{request.path}{joint}within={quote(name)}")


def held_hosts(backend: Backend, allowed: AllowedHosts) -> list[str]:
    """List the hosts that a backend's cassette has recordings of, and so answers unasked.

    Those that the user lets through are left out. So is this machine, which has many services.
    """
    paths = backend.cassette.paths if backend.cassette else ()
    origins = {path.split("/", 3)[2] for path in paths if path.startswith(("http://", "https://"))}
    hosts = {urlsplit(f"//{origin.partition('?')[0]}").hostname or "" for origin in origins}
    return sorted(host for host in hosts if not (is_local(host) or allowed.names(host)))


class ToolRules:
    """Decides which hosts and functions a block records, and warns of what a replay will block."""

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
        """Whether the block answers or records tools here. Otherwise they simply run."""
        mode = self._options.mode
        runs_them = mode == "live" or (mode == "simulated" and self._options.run_tools)
        return not runs_them and _running.get() is None

    def records(self, host: str) -> bool:
        """Whether the HTTP requests to this host are recorded or replayed."""
        listed = self._options.record_hosts
        return bool(listed) and self.apply and is_recorded(host, listed, self._options.allow_hosts)

    def note_request(self, host: str, *, is_known: bool) -> None:
        """Note a request that was read. If a replay will answer it, it needs no warning."""
        if is_known or self.records(host):
            self._answered.add(host)
        else:
            self.note_passing(host)

    def note_passing(self, host: str, *, is_http: bool = True) -> None:
        """Warn, once for each host, of a connection that a recording does not store."""
        if self._options.mode != "record" or not self.apply or host in self._allowed:
            return
        if host not in self._noted and (is_http or host not in self._answered):
            self._noted.add(host)
            self._backend.caution(
                f"the recording reached {_shown(host)}, which a replay will block. "
                + self.remedies(host, is_http=is_http)
            )

    def claim(self, name: str, closure: dict[str, object]) -> None:
        """Refuse a second function of this name that was made with other values.

        Two functions that one factory made would take each other's recordings.
        """
        first = self._closures.setdefault(name, closure)
        differing = [
            variable for variable, value in closure.items() if first.get(variable, value) != value
        ]
        if differing:
            raise InputError(
                f"two functions are named {name}, and differ in {differing[0]!r}. Give each its "
                "own name=, or pass that value as an argument."
            )

    def remedies(self, host: str, *, is_http: bool = True) -> str:
        """Say what the user can do about a host that is blocked."""
        listed = f"[{_shown(host)!r}]"
        if self._options.mode == "simulated":
            first = "Mock that call"
        elif is_http:
            first = f"Record it with record_hosts={listed}"
        else:
            first = "Put @jevsim.recorded on the function that connects"
        return f"{first}, or let it through with allow_hosts={listed}."


class NoTools(ToolRules):
    """The rules of a guard, which has no cassette, so a tool runs as it would without jevsim."""

    @property
    def apply(self) -> bool:
        return False

    def remedies(self, host: str, *, is_http: bool = True) -> str:
        return "jevsim_offline is set. To let it through, add the host to jevsim_allow_hosts."


def _shown(host: str) -> str:
    return printable(clip(host, 255))
