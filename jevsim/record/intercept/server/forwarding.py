"""Sending a request on to its upstream, and its reply back as it arrives."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import aclosing

import httpx2
import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request as Incoming
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from jevsim.core.wire.messages import Reply
from jevsim.record.backends.recorder import Forward, Recorder, break_of
from jevsim.record.intercept.pacing import pieces_of
from jevsim.record.intercept.relay import MOST_DRAINING_S, read_timeout_s

# These hold for one connection only. Without accept-encoding, ours lists what we can decode.
_NOT_FORWARDED = {
    b"accept-encoding",
    b"connection",
    b"content-length",
    b"expect",
    b"host",
    b"keep-alive",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}
# As long as the most patient client waits.
_TIMEOUT = httpx2.Timeout(600, connect=10)
_ORIGIN = r"https?://[^/\"]+"
_RESULTS = re.compile(rb'("results_url": ?")' + _ORIGIN.encode())


def new_client() -> httpx2.AsyncClient:
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    return httpx2.AsyncClient(limits=limits, timeout=_TIMEOUT)


def outgoing(incoming: Incoming, body: bytes, url: str, via: str) -> httpx2.Request:
    """Build the upstream's request, apart from the client, which would add earlier cookies."""
    headers = [header for header in incoming.headers.raw if header[0] not in _NOT_FORWARDED]
    headers += [(b"accept-encoding", b"gzip"), (b"via", via.encode())]
    target = httpx2.URL(url).copy_with(query=incoming.scope["query_string"] or None)
    return httpx2.Request(incoming.method, target, headers=headers, content=body)


async def relay(
    client: httpx2.AsyncClient, sent: httpx2.Request, forward: Forward, origin: str
) -> ASGIApp:
    """Send a request upstream, and return the response that records and passes on its reply.

    Unless a cassette stores it, a stream ends when its reader leaves.
    """
    with forward.sending():
        live = await client.send(sent, stream=True)
        recorder = forward.begin(live.status_code, live.headers)
        if recorder.is_stream:
            return _Stream(live, recorder, MOST_DRAINING_S if forward.stores else 0)
        async with aclosing(live):
            content = await live.aread()
    # In a thread, as it waits for the disk.
    content = await run_in_threadpool(recorder.finish, content)
    return respond(Reply(live.status_code, recorder.headers, content), origin)


def respond(reply: Reply, origin: str) -> ASGIApp:
    """Return the response that sends a reply, at its pace and with its break if it has them.

    A link by which the client would go round us, to an upload or to results, is pointed at
    `origin`.
    """
    headers = wire_headers(reply.headers)
    content = reply.content
    if "x-goog-upload-url" in headers:
        headers["x-goog-upload-url"] = re.sub(
            _ORIGIN, lambda _: origin, headers["x-goog-upload-url"], count=1
        )
    if b'"results_url"' in content:
        content = _RESULTS.sub(lambda found: found[1] + origin.encode(), content)
    if not (reply.broken or reply.pace_s):
        return Response(content, reply.status, headers)

    async def trickle(scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": Headers(headers).raw})
        # The request has been read, so the next message is that the client has left.
        leaving = asyncio.ensure_future(receive())
        try:
            for piece in pieces_of(msgspec.structs.replace(reply, content=content)):
                if reply.pace_s:
                    await asyncio.wait([leaving], timeout=reply.pace_s)
                    if leaving.done():
                        return
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        finally:
            leaving.cancel()
        if not reply.broken:
            await send({"type": "http.response.body"})

    return trickle


def wire_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Drop the headers that can't be sent as one line, as an edited cassette may hold."""
    return {
        name: value.strip()
        for name, value in headers.items()
        if (name + value).isascii() and (name + value).isprintable()
    }


class _Stream:
    """A response that passes a live stream on while it is recorded.

    A reader that leaves has still paid for the rest, so that is read while it keeps coming.
    """

    def __init__(self, reply: httpx2.Response, recorder: Recorder, draining_s: float) -> None:
        self._reply = reply
        self._recorder = recorder
        self._draining_s = draining_s
        self._deadline: float | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        recorder = self._recorder
        held = bytearray()
        headers = Headers(wire_headers(recorder.headers)).raw
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        try:
            async with aclosing(self._reply), asyncio.timeout(None) as limit:
                watcher = asyncio.create_task(self._notice_leaving(receive, limit))
                try:
                    await self._relay(send, limit, held)
                finally:
                    watcher.cancel()
        except (TimeoutError, httpx2.HTTPError) as error:
            await run_in_threadpool(recorder.finish, broken=break_of(error))
            if isinstance(error, httpx2.HTTPError) and not recorder.is_closing:
                raise
        await run_in_threadpool(recorder.finish)
        await send({"type": "http.response.body", "body": bytes(held)})

    async def _relay(self, send: Send, limit: asyncio.Timeout, held: bytearray) -> None:
        """Record each chunk and send it, but add the stream's last ones to `held` instead."""
        async for chunk in self._reply.aiter_bytes():
            await run_in_threadpool(self._recorder.feed, chunk)
            if self._recorder.is_closing:
                held += chunk
            elif self._deadline is None:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
            self._limit_wait(limit)

    async def _notice_leaving(self, receive: Receive, limit: asyncio.Timeout) -> None:
        # The body has been read, so the only message left is that the client has gone.
        await receive()
        self._deadline = asyncio.get_running_loop().time() + self._draining_s
        self._limit_wait(limit)

    def _limit_wait(self, limit: asyncio.Timeout) -> None:
        """Limit the wait for the next chunk, once the reader has left or the last event is in."""
        recorder = self._recorder
        if (self._deadline is not None or recorder.is_closing) and not limit.expired():
            until = asyncio.get_running_loop().time()
            if not recorder.ended:
                until += read_timeout_s(recorder)
            limit.reschedule(min(self._deadline or until, until))
