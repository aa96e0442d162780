"""aiohttp, through vcrpy's stub for it. Everything that leans on vcrpy's insides is here.

The stub reads a live stream to its end before the caller sees any of it.
"""

from collections.abc import Callable
from http.client import responses
from typing import Any

import msgspec

from jevsim.harness.clients.block import Outgoing, Pending
from jevsim.harness.clients.routing import OPEN_BLOCKS
from jevsim.harness.wire import endpoint_of
from jevsim.protocol.messages import Reply

__tracebackhide__ = True


def aiohttp_hook(original: Callable[..., Any]) -> Callable[..., Any]:
    async def request(client: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        if not OPEN_BLOCKS.listening():
            return await original(client, method, str_or_url, **options)
        url = client._build_url(str_or_url)
        if not (endpoint := endpoint_of(url.path)):
            OPEN_BLOCKS.admit(url.host or "")
            return await original(client, method, str_or_url, **options)
        from vcr.stubs.aiohttp_stubs import vcr_request

        stub = vcr_request(_OneExchange(url.host or "", endpoint), original)
        return await stub(client, method, url, **options)

    return request


class _OneExchange:
    """Stands in for a vcrpy cassette during one request."""

    write_protected = False

    def __init__(self, host: str, endpoint: str) -> None:
        self._host = host
        self._endpoint = endpoint
        self._outcome: Reply | Pending | None = None

    def can_play_response_for(self, request: Any) -> bool:
        body = request.body or b""
        if not isinstance(body, bytes):
            body = msgspec.json.encode(body, enc_hook=repr)
        headers = {name.lower(): value for name, value in request.headers.items()}
        outgoing = Outgoing(request.method, request.uri, self._host, self._endpoint, headers, body)
        self._outcome = OPEN_BLOCKS.answer(outgoing)
        return isinstance(self._outcome, Reply)

    def play_response(self, _: Any) -> dict[str, Any]:
        reply = self._outcome
        assert isinstance(reply, Reply)
        status = {"code": reply.status, "message": responses.get(reply.status, "")}
        return {"status": status, "headers": reply.headers, "body": {"string": reply.content}}

    def filter_request(self, _: Any) -> bool:
        return self._outcome is not None

    def append(self, _: Any, response: dict[str, Any]) -> None:
        assert isinstance(self._outcome, Pending)
        status, content = response["status"]["code"], response["body"].get("string")
        if content is None or 300 <= status < 400:
            return
        headers = {name: ", ".join(values) for name, values in response["headers"].items()}
        recording = self._outcome.begin(status, headers)
        if recording.is_stream:
            recording.feed(content)
        recording.finish(content)
