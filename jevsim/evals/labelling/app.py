"""The HTTP routes of the labelling page. They are private to the page, and may change."""

import re
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from jevsim.core.errors import JevsimError
from jevsim.evals.labelling.review import PageRequest, QueueReview, UnofferedLabelError, View

_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/draw.js": ("draw.js", "text/javascript"),
}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
# Any port, since a tunnel may change it. Another name could be a site that resolves to loopback.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)
_MAX_BODY_BYTES = 1 << 20


class LabellingApp:
    """An ASGI app that serves the labelling page for one queue, to this machine only."""

    def __init__(self, review: QueueReview, reviewer: str, benchmark_command: str) -> None:
        path = review.store.path
        # A tab that outlives its server must not label another queue on the same port.
        self._queue_id = sha256(bytes(path.resolve())).hexdigest()[:16]
        self._start = {
            "queue": self._queue_id,
            "name": path.name,
            "reviewer": reviewer,
            "command": benchmark_command,
        }
        self._actions = {"/show": review.show, "/save": review.save, "/review": review.review}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(Request(scope, receive))
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        host = request.headers.get("host", "")
        path = request.scope["path"]
        if not _OWN_HOST.fullmatch(host):
            return _error(403, "This page answers only as 127.0.0.1 or localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _error(403, "This page answers no other site.")
        if request.method == "GET" and path in _FILES:
            name, kind = _FILES[path]
            return Response((files(__package__) / "page" / name).read_bytes(), media_type=kind)
        if request.method == "GET" and path == "/start":
            return _json(self._start)
        if request.method == "POST" and path in self._actions:
            return await self._run_action(request, self._actions[path])
        return _error(404, "There is no such page.")

    async def _run_action(
        self, request: Request, action: Callable[[PageRequest], View]
    ) -> Response:
        # No other site can send this type without asking first, and being refused.
        if request.headers.get("content-type") != "application/json":
            return _error(415, "Send application/json.")
        body = b""
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MAX_BODY_BYTES:
                return _error(413, "The request is over the limit of 1 MiB.")
        try:
            page_request = msgspec.json.decode(body, type=PageRequest)
        except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
            return _error(400, f"The request can't be read: {error}.")
        if page_request.queue != self._queue_id:
            return _error(409, "Another queue is now served here. Reload the page.")
        try:
            return _json(await run_in_threadpool(action, page_request))
        except UnofferedLabelError as error:
            return _error(400, str(error))
        except JevsimError as error:
            return _error(409, str(error))
        except OSError as error:
            remedy = "Close it in other programs, check the disk, and try again."
            return _error(500, f"{self._start['name']}: {error.strerror}. {remedy}")


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _error(status: int, message: str) -> Response:
    return _json({"error": message}, status)
