"""One use of a mode by HTTP clients in this process: a `with` block, a test or a transport."""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn, Protocol

import msgspec

from jevsim.core.errors import JevsimError, MissError
from jevsim.core.text import clip, printable
from jevsim.core.wire.messages import SIMULATED_HEADER, HttpRequest, Reply, Request
from jevsim.record.backends.backend import Backend, Miss
from jevsim.record.backends.context import with_caller
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.hosts import AllowedHosts, AnyHost, BlockedError
from jevsim.record.intercept.pacing import paced
from jevsim.record.intercept.placeholders import placeholder_reply
from jevsim.record.intercept.request_log import RequestLog
from jevsim.record.intercept.tools import ToolRules, held_hosts, scoped_to_function
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import (
    RouteMatch,
    client_of,
    find_route,
    is_listed,
    may_be_model_call,
    routes_of,
)
from jevsim.record.providers.tools import rpc, web
from jevsim.record.providers.wire import read_request
from jevsim.simulator.faults import SimulatedTimeout

# pytest would show these frames' arguments, which hold the request's credentials.
__tracebackhide__ = True

# The outcome for a request that goes on to its host, as it would without jevsim.
PASS_THROUGH = Forward(Request("", "", b""))
_numbers = itertools.count()


class RequestHandler(Protocol):
    """What an HTTP client's hook hands its requests to: one block, or all the open ones."""

    def wants(self, head: HttpRequest) -> bool:
        """Whether to read this request's body and `answer` it.

        Raises `BlockedError` for other traffic that may not pass.
        """

    def replay_quickly(self, path: str, read: Callable[[], bytes]) -> Reply | None:
        """Return the recorded reply to a POST with no query, where that is cheap to find."""

    def answer(self, http_request: HttpRequest) -> Reply | Forward:
        """Return the reply to a request, or a `Forward` if the client is to send it.

        The hook waits for a reply's turn with `in_turn`, which raises one that never comes.
        """


class Block:
    """One use of a mode: its backend, its rules for hosts and tools, and what has gone wrong.

    A reply that is still on its way at its end has been paid for, and is stored all the same.
    """

    # Whether the host rule holds even in a child that an unconfined block started earlier.
    confines_children = False
    # Whether the threads and tasks that it starts are meant for later blocks, as a fixture's are.
    shares_workers = False

    def __init__(
        self,
        options: Options,
        open_cassette: Callable[[Path], Cassette] = Cassette,
        *,
        confined: bool = True,
    ) -> None:
        """Open the backend. Unless the block is `confined`, other traffic may reach any host."""
        self.options = options
        self.confined = confined
        self.number = next(_numbers)
        # The placeholder goes where a real key went, so it must leave the same mark.
        scrubbing = replace(options, secrets=(*options.secrets, PLACEHOLDER_KEY))
        self.backend = self._open(scrubbing, open_cassette)
        self._keep_order()
        self.log = RequestLog(self.backend.cassette)
        self.controls = Controls(options.mode, self.log, self.backend.simulation)
        host_rule = AllowedHosts if confined else AnyHost
        self.hosts = host_rule(options.allow_hosts)
        if held := held_hosts(self.backend, self.hosts):
            self.options = replace(options, record_hosts=(*options.record_hosts, *held))
        self.tools = ToolRules(self.options, self.hosts, self.backend)
        # The model calls that went live from an offline mode, to hosts that the user allowed.
        self.let_through = 0
        # The first error, other than a miss, that fails the block even if it was caught.
        self.fault: JevsimError | None = None
        self.cautions: list[str] = []
        self._watch()
        self._may_guess = self.backend.offline and self.backend.cassette is not None

    def allows(self, host: str) -> bool:
        return not self.backend.offline or host in self.hosts

    def admit(self, host: str, *, is_http: bool = True) -> None:
        """Fail the block and raise `BlockedError`, unless a connection to this host is allowed."""
        if not self.allows(host):
            name = printable(clip(host, 255))
            error = BlockedError(
                f"the {self.options.mode} mode is offline, and blocked a connection to {name}. "
                + self.tools.remedies(host, is_http=is_http)
            )
            self.fail_for(error)
            raise_to_client(error)

    def wants(self, head: HttpRequest) -> bool:
        if self.tools.records(head.host) or may_be_model_call(head):
            return True
        self.admit(head.host)
        self.tools.note_passing(head.host)
        return False

    def stands_in_for(self, provider: Provider) -> bool:
        """Whether a provider's credentials are replaced by placeholders.

        Offline they are, unless the test may reach a cloud that needs the real ones.
        """
        return self.backend.offline and not self.hosts.mentions(provider.cloud)

    def replay_quickly(self, path: str, read: Callable[[], bytes]) -> Reply | None:
        if not self._may_guess:
            return None
        routes = routes_of(path)
        guess = routes[0].route.guess if routes else None
        if not (guess and (request := guess(read()))):
            return None
        redact = bool(self.options.redact or self.options.secrets)
        try:
            return self.backend.look_up_verbatim(with_caller(self.backend, request), redact=redact)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            # A guess has passed no check. Reading the request in full says what is wrong with it.
            return None

    def answer(self, http_request: HttpRequest) -> Reply | Forward:
        found = self._find_route(http_request)
        self.tools.note_request(http_request.host, is_known=found is not None)
        if found and found.route.placeholder is not None:
            if self.stands_in_for(found.provider):
                return placeholder_reply(found.route.placeholder)
            found = None
        if found is None and not self.tools.records(http_request.host):
            self.admit(http_request.host)
            return PASS_THROUGH
        if found is None and rpc.is_listening(http_request):
            return web.NO_NOTICES
        try:
            request = (
                read_request(http_request, found) if found else web.read_web_request(http_request)
            )
            outcome = self.backend.look_up(with_caller(self.backend, scoped_to_function(request)))
            if isinstance(outcome, Miss):
                raise self.backend.misses.error_for_latest(outcome.request)
        except SimulatedTimeout as error:
            raise TimeoutError(str(error)) from None
        except RefusedRequestError as error:
            return self._refuse(http_request, error)
        except JevsimError as error:
            raise_to_client(error, http_request)
        if isinstance(outcome, Forward):
            outcome.keep = partial(self._keep, outcome.keep)
            return outcome
        if found is None and outcome.status:
            outcome = web.answering(http_request, outcome)
        return paced(outcome, self.options.pace)

    def finish_streams(self) -> None:
        """Read and record the rest of each live stream that its reader has left open."""
        for stream in list(self.backend.unfinished):
            stream.close()

    async def finish_async_streams(self) -> None:
        for stream in list(self.backend.unfinished):
            await stream.aclose()

    def raise_for_faults(self, leaving: BaseException | None = None) -> None:
        """Fail, once, for the misses and blocked hosts so far, even if the code caught them.

        `leaving` is the exception with which the code ended.
        """
        misses = self.backend.misses
        error = self.fault
        if misses.count and not (isinstance(leaving, MissError) and misses.count == 1):
            error = misses.error_for_all()
        self.fault = None
        misses.clear()
        if error and error is not leaving and not _is_interruption(leaving):
            raise error

    def warnings(self) -> list[str]:
        return [*self.backend.warnings(), *dict.fromkeys(self.cautions)]

    def warn_of_recording(self) -> None:
        for warning in self.warnings():
            warnings.warn(f"jevsim: {printable(warning)}", stacklevel=3)

    def warn_of_idle_steering(self) -> None:
        """Warn of each pin or script that no request used, or that didn't suit its request."""
        if (simulation := self.backend.simulation) is None:
            return
        for complaint in simulation.complaints():
            warnings.warn(f"jevsim: {printable(complaint)}", stacklevel=3)

    def fail_for(self, error: JevsimError) -> None:
        """Fail the block with this error, even if the code under test catches it."""
        self.fault = self.fault or error

    def count_let_through(self) -> None:
        if self.backend.offline:
            self.let_through += 1

    def disown(self) -> None:
        """Clear the copy in a forked child, which may leave the block but must not end it."""
        self.backend.unfinished.clear()
        self.backend.misses.clear()
        self.fault = None
        self.log.disown()

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return open_backend(options, open_cassette=open_cassette)

    def _keep_order(self) -> None:
        self.backend.allows_repeats = self.options.allow_repeats
        self.backend.keep_order()

    def _watch(self) -> None:
        """Have the backend report its requests to the log, and its errors to this block."""
        self.backend.watch = self.log.add
        if self.backend.simulation:
            self.backend.simulation.on_error = self.fail_for
        if self.backend.losses:
            self.backend.losses.on_loss = self.fail_for

    def _keep(
        self, keep: Callable[[Request, Reply], Reply], request: Request, reply: Reply
    ) -> Reply:
        """Store a reply or else fail the block, since agents catch what a tool raises."""
        try:
            return keep(request, reply)
        except JevsimError as error:
            self.fail_for(error)
            raise

    def _find_route(self, http_request: HttpRequest) -> RouteMatch | None:
        """Find the route of a model call, unless `ignore_routes` says that it is none."""
        if is_listed(http_request, self.options.ignore_routes):
            return None
        return find_route(http_request)

    def _refuse(self, http_request: HttpRequest, error: RefusedRequestError) -> Reply | Forward:
        """Answer a request that can't be read, and so has no key to be stored or found by."""
        if self.backend.simulation and self._find_route(http_request):
            headers = {"content-type": "application/json", SIMULATED_HEADER: "true"}
            return Reply(error.status, headers, msgspec.json.encode({"detail": str(error)}))
        if self.backend.cassette:
            self.fail_for(error)
            raise_to_client(error, http_request)
        return PASS_THROUGH


def raise_to_client(error: JevsimError, http_request: HttpRequest | None = None) -> NoReturn:
    """Raise an error through an HTTP client, in a form that its SDK won't retry."""
    # pytest prints the arguments of the last frame that isn't hidden. A client's hold its key.
    __tracebackhide__ = False
    if http_request and (provider := client_of(http_request.headers)):
        error = provider.unretried(error)
    raise error.with_traceback(None) from None


def _is_interruption(error: BaseException | None) -> bool:
    from asyncio import CancelledError

    return isinstance(error, KeyboardInterrupt | CancelledError | GeneratorExit)
