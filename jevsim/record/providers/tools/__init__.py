"""What an application calls besides its models: the hosts in `record_hosts`, and functions.

It is not in the table of providers, since no route leads to it. Its paths are whole addresses.
"""

import re
from collections.abc import Iterator

from jevsim.core.secrets import SCRUBBED
from jevsim.core.wire.messages import Reply, Request
from jevsim.core.wire.streams import media_type
from jevsim.record.providers.credentials import credentials_in
from jevsim.record.providers.provider import Json, Provider, Signal
from jevsim.record.providers.tools import rpc
from jevsim.record.providers.tools.secrets import is_secret, looks_random, secrets_in_text

CALL = "CALL"
FUNCTION = "python:"
RAISED = 422
# Marks a stored reply whose token, link or session is of no use to a later recording.
PERISHABLE_HEADER = "x-jevsim-perishable"

# These say more of the moment or the account than of the request. A 404 is an answer.
_PASSING = (401, 402, 403, 408, 429)


def is_tool(path: str) -> bool:
    """Whether a stored path is that of a recorded host or function, and not of a model."""
    return path.startswith(("https://", "http://", FUNCTION))


class Tools(Provider):
    """The rules for storing any tool's traffic."""

    name = "tools"
    kept_headers = (
        *("content-length", "content-range", "content-language", "content-location"),
        *("accept-ranges", "etag", "last-modified", "link", "allow", "www-authenticate"),
        *("operation-location", "mcp-", "x-total", "x-next-page", "x-page", "x-per-page"),
        *("x-linked-", "x-repo-commit", "x-error-code", "x-elastic-product", PERISHABLE_HEADER),
    )

    def has_no_credential_field(self, request: Request) -> bool:
        """Always true, since a tool's credentials are taken out when its request is read."""
        return True

    def signal(self, name: str, event: Json) -> Signal | None:
        return "last" if rpc.is_response(event) else None

    def has_failed(self, request: Request, reply: Reply) -> bool:
        if reply.broken or reply.status in _PASSING or reply.status >= 500:
            return True
        return rpc.lacks_response(request, reply)


TOOLS = Tools()


def handed_out(request: Request, reply: Reply) -> Iterator[str]:
    """Yield the tokens and the signatures of links in a tool's reply."""
    for name, value in reply.headers.items():
        if name in ("location", "link", "operation-location", "content-location"):
            yield from secrets_in_text(value)
        elif name.endswith("-token") and is_secret(name, value) and value != SCRUBBED:
            yield value
    if "state=" in (location := reply.headers.get("location", "")):
        # The end of a sign-in by OAuth.
        yield from re.findall(r"[?&#]code=([\w.~%/+-]{8,})", location)
    try:
        text = reply.content.decode()
    except UnicodeDecodeError:
        return
    yield from secrets_in_text(text)
    cookies = credentials_in("set-cookie", reply.headers.get("set-cookie", ""))
    yield from (cookie for cookie in cookies if len(cookie) >= 16 and cookie in text)
    # As from get_token(), or from POST /issueToken.
    whole = text.removeprefix('{"returned":').strip('"}\r\n')
    if reply.ok and is_secret(request.endpoint, whole) and looks_random(whole):
        yield whole


def is_page(reply: Reply) -> bool:
    """Whether a reply is a web page.

    Code reads a page and seldom uses its tokens, so even while recording it gets the page without
    them.
    """
    return reply.status == 200 and media_type(reply.headers) == "text/html"


def is_perishable(request: Request, reply: Reply) -> bool:
    """Whether later requests may need a live reply to this one."""
    start = request.target.body[:4096].lower() if request.target else b""
    signs_in = "set-cookie" in reply.headers and b"password" in start
    return (
        signs_in
        or rpc.shapes_session(request, reply)
        or (not is_page(reply) and any(handed_out(request, reply)))
    )
