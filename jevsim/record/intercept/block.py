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
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.controls import Controls
from jevsim.record.intercept.hosts import AllowedHosts, AnyHost, BlockedError
from jevsim.record.intercept.pacing import paced
from jevsim.record.intercept.placeholders import placeholder_reply
from jevsim.record.intercept.request_log import RequestLog
from jevsim.record.intercept.tools import ToolRules, set_apart
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.provider import Provider
from jevsim.record.providers.routing import client_of, find_route, may_be_model_call, routes_of
from jevsim.record.providers.tools import rpc, web
from jevsim.record.providers.wire import read_request
from jevsim.simulator.faults import SimulatedTimeout

# pytest would show these frames' arguments, which hold the request's credentials.
__tracebackhide__ = True

LEFT_ALONE = Forward(Request("", "", b""))
_numbers = itertools.count()


class Answerer(Protocol):
    """What a hook asks."""

    def wants(self, head: HttpRequest) -> bool:
        """Whether to read the body. Raises `BlockedError` for other traffic that may not pass."""

    def replay_quickly(self, path: str, read: Callable[[], bytes]) -> Reply | None:
        """The recorded reply to a POST with no query, where that is cheap to find."""

    def answer(self, target: HttpRequest) -> Reply | Forward:
        """A reply that never comes is raised, as `TimeoutError` or `ConnectionError`."""


class Block:
    """Its cassette is not closed with it: a reply that is still on its way has been paid for."""

    # Whether the host rule holds in the programs and spawned workers that it starts.
    confines_children = False

    def __init__(
        self,
        options: Options,
        open_cassette: Callable[[Path], Cassette] = Cassette,
        *,
        confined: bool = True,
    ) -> None:
        """Unless it is `confined`, the host rule does not hold."""
        self.options = options
        self.confined = confined
        self.number = next(_numbers)
        # The placeholder goes where a real key went, so it must leave the same mark.
        scrubbing = replace(options, secrets=(*options.secrets, PLACEHOLDER_KEY))
        self.backend = self._open(scrubbing, open_cassette)
        self.log = RequestLog(self.backend.cassette)
        self.controls = Controls(options.mode, self.log, self.backend.simulation)
        self.hosts = (AllowedHosts if confined else AnyHost)(options.allow_hosts)
        self.tools = ToolRules(options, self.hosts, self.backend)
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
        if not self.allows(host):
            name = printable(clip(host, 255))
            error = BlockedError(
                f"the {self.options.mode} mode is offline, and blocked a connection to {name}. "
                + self.tools.remedies(host, is_http=is_http)
            )
            self.fail_for(error)
            raise_to_client(error)

    def wants(self, head: HttpRequest) -> bool:
        if not (wanted := self.tools.records(head.host) or may_be_model_call(head)):
            self.admit(head.host)
            self.tools.note_passing(head.host)
        return wanted

    def stands_in_for(self, provider: Provider) -> bool:
        """Offline, unless the test may reach a cloud that needs the real credentials."""
        return self.backend.offline and not self.hosts.mentions(provider.cloud)

    def replay_quickly(self, path: str, read: Callable[[], bytes]) -> Reply | None:
        routes = routes_of(path) if self._may_guess else ()
        guess = routes[0].route.guess if routes else None
        if not (guess and (request := guess(read()))):
            return None
        redact = bool(self.options.redact or self.options.secrets)
        try:
            return self.backend.look_up_verbatim(request, redact=redact)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
            # A guess has passed no check. Reading the request in full says what is wrong with it.
            return None

    def answer(self, target: HttpRequest) -> Reply | Forward:
        found = find_route(target)
        self.tools.note_request(target.host, is_known=found is not None)
        if found and found.route.placeholder is not None:
            if self.stands_in_for(found.provider):
                return placeholder_reply(found.route.placeholder)
            found = None
        if found is None and not self.tools.records(target.host):
            self.admit(target.host)
            return LEFT_ALONE
        if found is None and rpc.is_listening(target):
            return web.NO_NOTICES
        try:
            request = read_request(target, found) if found else web.read_web_request(target)
            outcome = self.backend.look_up(set_apart(request))
            if isinstance(outcome, Miss):
                raise self.backend.misses.error_for_latest(outcome.request)
        except SimulatedTimeout as error:
            raise TimeoutError(str(error)) from None
        except RefusedRequestError as error:
            return self._refuse(target, error)
        except JevsimError as error:
            raise_to_client(error, target)
        if isinstance(outcome, Reply) and not outcome.status:
            raise outcome.break_error()
        if isinstance(outcome, Forward):
            outcome.keep = partial(self._keep, outcome.keep)
            return outcome
        return paced(outcome if found else web.answering(target, outcome), self.options.pace)

    def finish_streams(self) -> None:
        for stream in list(self.backend.unfinished):
            stream.close()

    async def finish_async_streams(self) -> None:
        for stream in list(self.backend.unfinished):
            await stream.aclose()

    def raise_for_faults(self, leaving: BaseException | None = None) -> None:
        """Fail, once, for the misses and blocked hosts so far, even if the code caught them.

        `leaving` is the exception with which the code ended.
        """
        misses, error = self.backend.misses, self.fault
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
        if (simulation := self.backend.simulation) is None:
            return
        for complaint in simulation.complaints():
            warnings.warn(f"jevsim: {printable(complaint)}", stacklevel=3)

    def fail_for(self, error: JevsimError) -> None:
        """Even if the code catches it."""
        self.fault = self.fault or error

    def count_let_through(self) -> None:
        self.let_through += self.backend.offline

    def disown(self) -> None:
        """In a forked child, which may run to the end of the block but must not end it."""
        self.backend.unfinished.clear()
        self.backend.misses.clear()
        self.fault = None
        self.log.disown()

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        return open_backend(options, open_cassette=open_cassette)

    def _watch(self) -> None:
        self.backend.watch = self.log.add
        if self.backend.simulation:
            self.backend.simulation.on_error = self.fail_for

    def _keep(
        self, keep: Callable[[Request, Reply], Reply], request: Request, reply: Reply
    ) -> Reply:
        """A reply that can't be stored fails the block, since agents catch what a tool raises."""
        try:
            return keep(request, reply)
        except JevsimError as error:
            self.fail_for(error)
            raise

    def _refuse(self, target: HttpRequest, error: RefusedRequestError) -> Reply | Forward:
        """A request that has no key can't be stored or found."""
        if self.backend.simulation and find_route(target):
            headers = {"content-type": "application/json", SIMULATED_HEADER: "true"}
            return Reply(error.status, headers, msgspec.json.encode({"detail": str(error)}))
        if self.backend.cassette:
            self.fail_for(error)
            raise_to_client(error, target)
        return LEFT_ALONE


def raise_to_client(error: JevsimError, target: HttpRequest | None = None) -> NoReturn:
    # pytest prints the arguments of the last frame that isn't hidden. A client's hold its key.
    __tracebackhide__ = False
    if target and (provider := client_of(target.headers)):
        error = provider.unretried(error)
    raise error.with_traceback(None) from None


def _is_interruption(error: BaseException | None) -> bool:
    from asyncio import CancelledError

    return isinstance(error, KeyboardInterrupt | CancelledError | GeneratorExit)
