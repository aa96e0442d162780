"""The HTTP routes of the labelling page. They are private to the page, and may change."""

import re
import secrets
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from jevsim.core.errors import JevsimError
from jevsim.evals.labelling.profile import Profile
from jevsim.evals.labelling.review import PageRequest, QueueReview, UnofferedLabelError, View

_PAGE = files("jevsim.evals.labelling") / "page"
_REPORT = files("jevsim.evals.report") / "templates"
# The page's own files, and the two that draw a case for it and for the report.
_FILES = {file.name: file for file in (*_PAGE.iterdir(), _REPORT / "case.js", _REPORT / "case.css")}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
# Any port, since a tunnel may change it. Another name could be a site that resolves to loopback.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)
_MAX_BODY_BYTES = 1 << 20


class LabellingApp:
    """An ASGI app that serves the labelling page for one queue, to this machine only.

    Its routes lie under a secret path, which keeps out the machine's other users. Each queue has
    another, so a tab that outlives its server can't label the next queue on the same port.
    """

    def __init__(
        self, review: QueueReview, profile: Profile, named: str | None, benchmark_command: str
    ) -> None:
        self._profile = profile
        self._named = named
        self._file_name = review.store.path.name
        self._command = benchmark_command
        self._launch_token: str | None = None
        self._actions = {
            "show": review.show,
            "save": review.save,
            "review": review.review,
            "mine": review.mine,
            "hold": review.hold,
            "name": self._remember_name,
        }

    @property
    def page_path(self) -> str:
        return f"/{self._profile.token}/"

    def launch_path(self) -> str:
        """Return a path that leads to the page once. Others can read a browser's arguments."""
        self._launch_token = secrets.token_hex(16)
        return f"/{self._launch_token}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._respond(Request(scope, receive))
        response.headers.update(_HEADERS)
        await response(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        host = request.headers.get("host", "")
        token, slash, route = request.scope["path"].removeprefix("/").partition("/")
        if not _OWN_HOST.fullmatch(host):
            return _error(403, "This page answers only as 127.0.0.1 or localhost.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _error(403, "This page answers no other site.")
        if self._launch_token and _is_same(token, self._launch_token):
            self._launch_token = None
            return RedirectResponse(self.page_path)
        if not _is_same(token, self._profile.token):
            return _error(403, "Open the whole address that `jevsim label` printed for this queue.")
        if not slash:
            return RedirectResponse(self.page_path)
        if request.method == "GET" and (file := _FILES.get(route or "index.html")):
            return Response(file.read_bytes(), media_type=_MEDIA_TYPES[PurePath(file.name).suffix])
        if request.method == "GET" and route == "start":
            return _json(self._start())
        if request.method == "POST" and route in self._actions:
            return await self._run_action(request, self._actions[route])
        return _error(404, "There is no such page.")

    def _start(self) -> View:
        """Return what a tab needs to know as it opens."""
        return {
            "name": self._file_name,
            "reviewer": self._named or self._profile.reviewer,
            "named": self._named,
            "command": self._command,
        }

    def _remember_name(self, request: PageRequest) -> View:
        self._profile.remember(request.reviewer)
        return {}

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
        try:
            return _json(await run_in_threadpool(action, page_request))
        except UnofferedLabelError as error:
            return _error(400, str(error))
        except JevsimError as error:
            return _error(409, str(error))
        except OSError as error:
            remedy = "Close it in other programs, check the disk, and try again."
            return _error(500, f"{self._file_name}: {error.strerror}. {remedy}")


def _is_same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)


def _json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _error(status: int, message: str) -> Response:
    return _json({"error": message}, status)
