"""The ASGI application that answers HTTP requests from a backend."""

import asyncio
import re
import secrets
import socket
import time
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from urllib.parse import urlsplit

import httpx2
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.requests import Request as Incoming
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from jevsim.core.errors import JevsimError, MissError
from jevsim.core.text import clip
from jevsim.core.wire.limits import MAX_BODY_BYTES
from jevsim.core.wire.messages import HttpRequest
from jevsim.record.backends.backend import Backend, Miss
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.recorder import Forward
from jevsim.record.intercept.pacing import paced
from jevsim.record.intercept.placeholders import placeholder_reply
from jevsim.record.intercept.server.forwarding import new_client, outgoing, relay, respond
from jevsim.record.intercept.server.running import Server
from jevsim.record.intercept.server.upstreams import upstream_url
from jevsim.record.providers.bodies import RefusedRequestError
from jevsim.record.providers.credentials import is_signed_for_its_host
from jevsim.record.providers.routing import RouteMatch, find_route
from jevsim.record.providers.uploads import MAX_UPLOAD_BYTES
from jevsim.record.providers.wire import read_request
from jevsim.simulator.faults import SimulatedTimeout

# Failed Dependency: no SDK retries it, and no API that we stand in for gives it a meaning.
NO_ANSWER = 424
_LONGEST_SIMULATED_WAIT_S = 30
_API_PATH = re.compile(r"/(v\d\w*|api|model|openai)/")


class App:
    """Answers each provider's routes from a backend, and forwards to `upstreams` what goes live.

    `report` is told of each request that got an error of ours in place of a reply.
    """

    def __init__(
        self,
        backend: Backend,
        upstreams: Mapping[str, str],
        hosts: Iterable[str],
        report: Callable[[str], None],
        pace_s: float = 0,
    ) -> None:
        self.simulated = 0
        self.forwarded = 0
        # Requests other than misses that no retry can answer, or whose answer was lost.
        self.failures = 0
        self.stopping = False
        self.backend = backend
        self.upstreams = upstreams
        self._hosts = {"localhost", "127.0.0.1", "::1", *(host.lower() for host in hosts)}
        self._report = report
        self._pace_s = pace_s
        self._via = f"1.1 jevsim-{secrets.token_hex(4)}"
        self._client = None if backend.offline else new_client()

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            # A block's hooks, in the same process, would record what is forwarded a second time.
            with unhooked():
                response = await self._respond(Incoming(scope, receive))
        except ClientDisconnect:
            return
        except Exception as error:
            response = self._explain(error)
        try:
            await response(scope, receive, send)
        except Exception as error:
            # Too late for a status. Left unfinished, the reply ends in a broken connection.
            self._explain(error)

    async def _respond(self, incoming: Incoming) -> ASGIApp:
        self._check_caller(incoming)
        path = incoming.scope["path"]
        if (incoming.method, path) == ("GET", "/health"):
            return JSONResponse({"mode": self.backend.mode})
        # The first of each name. Starlette's own look-up walks all of them every time.
        headers = dict(reversed(incoming.headers.items()))
        head = HttpRequest(incoming.method, _url_of(incoming), "", headers)
        found = find_route(head, meant=True)
        if found is None:
            # A call of an API that we lack fails a test as a miss does. A browser's probe doesn't.
            if _API_PATH.search(path):
                self.failures += 1
            raise RefusedRequestError(404, f"{clip(path)} is no Jev or LLM route that jevsim has.")
        origin = f"http://{headers['host']}"
        if found.route.placeholder is not None:
            return respond(placeholder_reply(found.route.placeholder), origin)
        try:
            limit = MAX_BODY_BYTES if found.route.json_only else MAX_UPLOAD_BYTES
            http_request = head.with_body(await _read_body(incoming, limit))
            found = find_route(http_request, meant=True) or found
            request = read_request(http_request, found)
        except RefusedRequestError:
            # The simulator stands in for the API's refusal. No cassette can hold this request.
            if self.backend.cassette and not self.backend.simulation:
                self.failures += 1
            raise
        try:
            reply = self.backend.look_up(request)
        except SimulatedTimeout as timeout:
            self.simulated += 1
            await self._wait_for_timeout(incoming)
            return _error(504, "timeout", str(timeout))
        if isinstance(reply, Miss):
            # In a thread, so that hits don't wait for the explanation.
            raise await run_in_threadpool(self.backend.misses.error_for_latest, reply.request)
        if isinstance(reply, Forward):
            return await self._forward(incoming, http_request, found, reply)
        if not reply.status:
            return _no_reply(reply.describe_error())
        if reply.simulated:
            self.simulated += 1
        return respond(paced(reply, self._pace_s), origin)

    def _check_caller(self, incoming: Incoming) -> None:
        """Refuse a request from a foreign host or origin, or one that this server forwarded.

        A web page can reach loopback, from its own origin or under a name that it rebinds.
        """
        own_address = incoming.scope["server"][0]
        origins = [f"//{incoming.headers.get('host', '')}", *incoming.headers.getlist("origin")]
        for origin in origins:
            if (host := _host_of(origin)) != own_address and host not in self._hosts:
                raise RefusedRequestError(
                    400, f"the host {clip(host)!r} is foreign. If it is yours, use --allow-host."
                )
        if any(self._via in via for via in incoming.headers.getlist("via")):
            self.failures += 1
            raise RefusedRequestError(
                NO_ANSWER, "this server is its own upstream. Name the real one with a flag."
            )

    async def _forward(
        self, incoming: Incoming, http_request: HttpRequest, found: RouteMatch, forward: Forward
    ) -> ASGIApp:
        assert self._client is not None
        if is_signed_for_its_host(http_request.headers):
            raise JevsimError(
                "this request is signed for the server's address, so the service would refuse it. "
                "Record it under jevsim.use or pytest, or use an API key in place of a signature "
                f"({found.provider.key_variable}). The server can replay it."
            )
        url = upstream_url(self.upstreams, forward.request, found)
        sent = outgoing(incoming, http_request.body, url, self._via)
        self.forwarded += 1
        try:
            return await relay(self._client, sent, forward, f"http://{incoming.headers['host']}")
        except httpx2.HTTPError as error:
            cause = self.backend.redactor.text(f"no reply from {url}: {error!r}", forward.request)
            self._report(cause)
            return _no_reply(cause)

    async def _wait_for_timeout(self, incoming: Incoming) -> None:
        """Say nothing until the client gives up, which makes the time-out its own."""
        deadline = time.monotonic() + _LONGEST_SIMULATED_WAIT_S
        while not (self.stopping or await incoming.is_disconnected()):
            if time.monotonic() > deadline:
                return
            await asyncio.sleep(0.05)

    def _explain(self, error: Exception) -> Response:
        """Report an error, and return the response that tells the client of it."""
        status = NO_ANSWER
        kind = "error"
        message = str(error)
        if isinstance(error, MissError):
            kind = "miss"
        elif isinstance(error, RefusedRequestError):
            status = error.status
            kind = "refusal"
        elif isinstance(error, httpx2.HTTPError):
            message = f"the upstream's stream broke off ({type(error).__name__})."
        else:
            self.failures += 1
            if not isinstance(error, JevsimError | OSError):
                message = f"unexpected {error!r}"
        self._report(message)
        return _error(status, kind, message)


class AppServer(Server):
    """A server that also ends its `App`'s waits, and closes its upstream client, as it stops."""

    def __init__(
        self,
        app: App,
        host: str = "127.0.0.1",
        port: int = 0,
        listener: socket.socket | None = None,
    ) -> None:
        super().__init__(app, host, port, listener)
        self.app = app

    def __exit__(self, *_: object) -> None:
        self.app.stopping = True
        super().__exit__()

    async def _serve(self) -> None:
        await super()._serve()
        await self.app.aclose()


async def _read_body(incoming: Incoming, limit: int) -> bytes:
    too_large = RefusedRequestError(
        413, f"the request is over the limit of {limit >> 20} MiB. Send less."
    )
    if int(incoming.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in incoming.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def _url_of(incoming: Incoming) -> str:
    path = incoming.scope["raw_path"].lstrip(b"/")
    query = incoming.scope["query_string"]
    return (b"http://jevsim/%b?%b" % (path, query)).decode("latin-1")


@lru_cache(64)
def _host_of(origin: str) -> str:
    try:
        return urlsplit(origin).hostname or origin
    except ValueError:
        return origin


def _no_reply(cause: str) -> Response:
    response = _error(502, "upstream", cause)
    response.headers["retry-after-ms"] = "1"
    return response


def _error(status: int, kind: str, message: str) -> Response:
    """Make an error in Jev's shape and the LLM providers' at once, so that every SDK shows it."""
    kind = f"jevsim_{kind}"
    body = {
        "detail": {"error_type": kind, "message": message},
        "error": {"type": kind, "message": message},
        "message": message,
    }
    return JSONResponse(body, status, {"x-should-retry": "false"} if status < 500 else None)
