"""Turning what a test scripts for a tool into the reply that a recording of it would hold."""

import re
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.messages import SIMULATED_HEADER, Reply
from jevsim.record.intercept.functions import exceptions, values
from jevsim.record.providers.tools import RAISED

_REQUEST = re.compile(r"[A-Z]+ (?!https?://)[^\s/]*/\S*")
_JSON = "application/json"


def scripted_reply(tool: str, result: Any, status: int | None) -> Reply:
    """Make the reply of a function, or of an HTTP request if `tool` has a method and a path."""
    if not isinstance(tool, str) or (" " in tool and not _REQUEST.fullmatch(tool)):
        raise InputError(
            f"{clip(repr(tool))} names no tool. Give a function's name, such as 'send_mail', or a "
            "method and a path, such as 'DELETE /orders/*'."
        )
    if " " not in tool and status is not None:
        raise InputError(f"status= is for an HTTP request, and {tool!r} names a function.")
    try:
        return _of_request(result, status or 200) if " " in tool else _of_function(result)
    except (TypeError, values.UnrecordableError) as error:
        raise InputError(f"the result of {tool!r} can't be scripted: {error}.") from None


def _of_function(result: Any) -> Reply:
    if isinstance(result, Exception):
        stored, _ = exceptions.describe(result)
        return _reply(RAISED, _JSON, msgspec.json.encode({"raised": stored}))
    return _reply(200, _JSON, msgspec.json.encode({"returned": values.encode(result)}))


def _of_request(body: Any, status: int) -> Reply:
    if body is None or isinstance(body, bytes):
        return _reply(status, "application/octet-stream", body or b"")
    if isinstance(body, str):
        return _reply(status, "text/plain; charset=utf-8", body.encode())
    return _reply(status, _JSON, msgspec.json.encode(body))


def _reply(status: int, kind: str, content: bytes) -> Reply:
    return Reply(status, {"content-type": kind, SIMULATED_HEADER: "true"}, content)
