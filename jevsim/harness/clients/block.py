"""One use of a mode by HTTP clients in this process: a `with` block, a test or a transport."""

import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Protocol, TypeVar

import msgspec

from jevsim.cassette.redaction import Redactor
from jevsim.cassette.store import Cassette
from jevsim.errors import JevsimError, MissError
from jevsim.harness.clients.controls import Controls
from jevsim.harness.clients.hosts import AllowedHosts, BlockedError, is_local
from jevsim.harness.clients.options import Options
from jevsim.harness.clients.relay import AsyncRelay, Relay
from jevsim.harness.clients.request_log import RequestLog
from jevsim.harness.clients.shortcut import guess_request
from jevsim.harness.door import Door, Recording
from jevsim.harness.modes import OFFLINE
from jevsim.harness.seam import Harness
from jevsim.harness.wire import RefusedRequestError, is_model_call, read_request
from jevsim.protocol.messages import SIMULATED_HEADER, Reply
from jevsim.simulator.service.faults import SimulatedTimeout
from jevsim.text import clip, printable

if TYPE_CHECKING:
    from jevsim.simulator.service.replies import SimulatedService

# pytest would show these frames' arguments, which hold the request's credentials.
__tracebackhide__ = True

PLACEHOLDER_KEY = "jevsim-placeholder-key"

AnyRelay = TypeVar("AnyRelay", Relay, AsyncRelay)


class Outgoing(NamedTuple):
    """A client's request to an endpoint that may be a model's. Header names are in lower case."""

    method: str
    url: str
    host: str
    endpoint: str
    headers: dict[str, str]
    body: bytes

    def is_model_call(self) -> bool:
        return is_model_call(self.endpoint, self.headers, self.body, local=is_local(self.host))

    def unretried(self, error: JevsimError) -> JevsimError:
        """Anthropic's SDK sleeps and retries after any error that is not one of its own."""
        anthropic = sys.modules.get("anthropic")
        if anthropic is None or "anthropic-version" not in self.headers:
            return error
        kind = MissError if isinstance(error, MissError) else JevsimError
        own = type(kind.__name__, (kind, anthropic.AnthropicError), {"__module__": kind.__module__})
        retyped: JevsimError = own(str(error))
        return retyped


class Pending(NamedTuple):
    """A request that is to go live and be recorded."""

    recording: Recording
    relays: set[Relay | AsyncRelay]

    def begin(self, status: int, headers: Mapping[str, str]) -> Recording:
        self.recording.begin(status, headers)
        return self.recording

    def track(self, relay: AnyRelay) -> AnyRelay:
        """Have the end of the block finish a stream that its reader has left open."""
        self.relays.difference_update([other for other in list(self.relays) if other.closed])
        self.relays.add(relay)
        return relay


class Doorway(Protocol):
    """What a hook asks."""

    def admit(self, host: str) -> None:
        """Raise `BlockedError` unless other traffic may go to this host."""

    def replay_quickly(self, body: bytes) -> Reply | None:
        """The recorded reply to a plain Jev request, where that is cheap to find."""

    def answer(self, outgoing: Outgoing) -> Reply | Pending | None:
        """None if the request is to be sent and left alone. A simulated time-out is raised."""


class Block:
    """An open `cassette` is used in place of the one in the options.

    Neither is closed with the block: a reply that is still on its way has been paid for.
    """

    def __init__(
        self, options: Options, cassette: Cassette | None = None, remedy: str | None = None
    ) -> None:
        self._service = _simulated_service(options) if options.simulates else None
        self.harness = Harness(
            options.mode,
            cassette=cassette or (Path(options.cassette) if options.cassette else None),
            simulator=self._service.simulator if self._service else None,
            # The placeholder goes where a real key went, so it must leave the same mark.
            redactor=Redactor((*options.secrets, PLACEHOLDER_KEY), options.redact),
        )
        self.harness.remedy = remedy or self.harness.remedy
        self.log = RequestLog(self.harness.cassette)
        self.harness.watch = self.log.add
        self.controls = Controls(options.mode, self.log, self._service)
        self.hosts = AllowedHosts(options.allow_hosts)
        # The first error, other than a miss, that fails the block even if it was caught.
        self.fault: JevsimError | None = None
        # A guess is not redacted, and could match a line from before these options were set.
        self._may_guess = options.mode == "replay" and not (options.redact or options.secrets)
        self._door = Door(self.harness, self._service)
        self._relays: set[Relay | AsyncRelay] = set()

    def allows(self, host: str) -> bool:
        return self.harness.mode not in OFFLINE or host in self.hosts

    def admit(self, host: str) -> None:
        if not self.allows(host):
            name = printable(clip(host, 255))
            error = BlockedError(
                f"the {self.harness.mode} mode is offline, and blocked a connection to {name}. "
                f"Mock that call, or let it through with allow_hosts=[{name!r}]."
            )
            self.fault = self.fault or error
            raise_to_client(error)

    def replay_quickly(self, body: bytes) -> Reply | None:
        guess = guess_request(body) if self._may_guess else None
        return self.harness.recall_verbatim(guess) if guess else None

    def answer(self, outgoing: Outgoing) -> Reply | Pending | None:
        if not outgoing.is_model_call():
            self.admit(outgoing.host)
            return None
        try:
            request = read_request(outgoing.method, outgoing.url, outgoing.headers, outgoing.body)
            reply = self._door.answer(request, outgoing.headers)
        except SimulatedTimeout as error:
            raise TimeoutError(str(error)) from None
        except RefusedRequestError as error:
            return self._refuse(outgoing, error)
        except JevsimError as error:
            raise_to_client(outgoing.unretried(error))
        if reply is None and self.harness.mode == "record":
            return Pending(self._door.recording(request), self._relays)
        return reply

    def finish_streams(self) -> None:
        for relay in list(self._relays):
            if isinstance(relay, Relay):
                relay.close()

    async def finish_async_streams(self) -> None:
        for relay in list(self._relays):
            if isinstance(relay, AsyncRelay):
                await relay.aclose()

    def raise_for_faults(self, leaving: BaseException | None = None) -> None:
        """Fail, once, for the misses and blocked hosts so far, even if the code caught them.

        `leaving` is the exception with which the code ended.
        """
        harness, error = self.harness, self.fault
        if harness.miss_count and not (isinstance(leaving, MissError) and harness.miss_count == 1):
            error = harness.error_for_all_misses()
        self.fault, harness.miss_count, harness.first_misses = None, 0, []
        if error and error is not leaving and not _is_interruption(leaving):
            raise error

    def warn_of_idle_steering(self) -> None:
        if self._service is None:
            return
        for name in self._service.unmatched_pins():
            message = f"jevsim: no simulated question met the pin {clip(name)!r}."
            warnings.warn(message, stacklevel=3)
        for start in self._service.unused_scripts():
            warnings.warn(f"jevsim: the scripted reply {start!r} was never served.", stacklevel=3)

    def _refuse(self, outgoing: Outgoing, error: RefusedRequestError) -> Reply | None:
        """A request that has no key can't be stored or found."""
        if self.harness.mode == "live":
            return None
        if self._service is None:
            self.fault = self.fault or error
            raise_to_client(outgoing.unretried(error))
        headers = {"content-type": "application/json", SIMULATED_HEADER: "true"}
        return Reply(error.status, headers, msgspec.json.encode({"detail": str(error)}))


def raise_to_client(error: JevsimError) -> NoReturn:
    # pytest prints the arguments of the last frame that isn't hidden. A client's hold its key.
    __tracebackhide__ = False
    raise error.with_traceback(None) from None


def _simulated_service(options: Options) -> "SimulatedService":
    from jevsim.formats.profiles import load_profile
    from jevsim.simulator.judge import Simulator
    from jevsim.simulator.service.replies import SimulatedService

    return SimulatedService(Simulator(options.seed, load_profile(options.profile)), options.faults)


def _is_interruption(error: BaseException | None) -> bool:
    from asyncio import CancelledError

    return isinstance(error, KeyboardInterrupt | CancelledError | GeneratorExit)
