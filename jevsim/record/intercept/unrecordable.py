"""The rule for a request that jevsim can neither record nor replay, because of how it is sent."""

import re
from urllib.parse import urlsplit

from jevsim.core.text import clip, printable
from jevsim.core.wire.messages import HttpRequest
from jevsim.record.intercept.block import Block, raise_to_client
from jevsim.record.intercept.hosts import BlockedError
from jevsim.record.intercept.tools import NoTools
from jevsim.record.providers.routing import find_route, is_listed, is_providers_host

__tracebackhide__ = True

# The paths of OpenAI's Responses and Realtime APIs, and of Gemini's Live API.
_MODEL_WEBSOCKET = re.compile(r"/responses/?$|/(v1|openai)/realtime\b|BidiGenerateContent")


def refuse_unrecordable(block: Block, request: HttpRequest, client: str) -> None:
    """Fail the block and raise, if it ought to answer this request or doesn't allow its host."""
    mode = block.options.mode
    # A replay doesn't run a recorded function, so that may use any client.
    if mode == "live" or (mode == "record" and not block.tools.apply):
        return
    is_model = calls_model(request) and not is_listed(request, block.options.ignore_routes)
    if isinstance(block.tools, NoTools) and block.hosts.names(request.host):
        if is_model:
            block.count_let_through()
        return
    if not (is_model or (block.tools.records(request.host) and not _is_opaque(request))):
        block.tools.note_passing(request.host, is_http=False)
        block.admit(request.host, is_http=False)
        return
    target = printable(clip(request.host + urlsplit(request.url).path, 200))
    if block.backend.offline:
        outcome = "jevsim can't answer that, so it was blocked"
    else:
        outcome = "That can't be recorded and won't replay, so it was not sent"
    error = BlockedError(
        f"{target} was called through {client}. {outcome}. Call it over HTTP with httpx, "
        "requests, urllib or aiohttp, or put @jevsim.recorded on the function that calls it."
    )
    block.fail_for(error)
    raise_to_client(error)


def _is_opaque(request: HttpRequest) -> bool:
    """Whether this opens a tunnel or a WebSocket, and is no whole request."""
    return request.method == "CONNECT" or "upgrade" in request.headers


def calls_model(request: HttpRequest) -> bool:
    """Whether a request is for a model, as far as can be told without its client's headers."""
    if _is_opaque(request):
        path = urlsplit(request.url).path
        return is_providers_host(request.host) or bool(_MODEL_WEBSOCKET.search(path))
    found = find_route(request)
    return found is not None and found.route.placeholder is None
