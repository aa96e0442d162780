"""Describing a body that isn't JSON, so that the description can stand in a key and a cassette."""

import re
from collections import defaultdict
from hashlib import sha256
from typing import Any
from urllib.parse import parse_qsl

from jevsim.core.wire.messages import HttpRequest
from jevsim.core.wire.streams import media_type
from jevsim.record.providers.bodies import RefusedRequestError, multipart

MAX_UPLOAD_BYTES = 512 << 20

_FILE_NAME = re.compile(rb';\s*filename="?([^"\r\n]*)', re.IGNORECASE)
_LONGEST_FIELD = 1 << 20


def is_json(sent: HttpRequest) -> bool:
    """Whether a request's body is JSON, which its content type alone does not tell.

    Google's client calls each piece of a file JSON, and curl calls its JSON a form.
    """
    headers = sent.headers
    if "upload" in headers.get("x-goog-upload-command", ""):
        return False
    kind = media_type(headers)
    if kind in ("", "application/x-www-form-urlencoded"):
        return sent.body.lstrip()[:1] in (b"", b"{")
    return kind.endswith(("/json", "+json")) or not sent.body


def describe_upload(sent: HttpRequest) -> tuple[str, Any]:
    """Return a body's kind and its fields. A file is known by its digest, and is never stored."""
    body = sent.body
    kind = media_type(sent.headers)
    if len(body) > MAX_UPLOAD_BYTES:
        raise RefusedRequestError(413, "the upload is over the limit of 512 MiB. Send less.")
    fields: defaultdict[str, list[Any]] = defaultdict(list)
    if kind == "application/x-www-form-urlencoded":
        for name, value in parse_qsl(body.decode("latin-1"), keep_blank_values=True):
            fields[name].append(value)
    elif kind.startswith("multipart/"):
        for name, head, content in multipart(body, sent.headers["content-type"]):
            fields[name].append(_describe_part(head, content))
    if not fields:
        return "bytes", _digest(body)
    return "form", {name: one[0] if len(one) == 1 else one for name, one in fields.items()}


def _describe_part(head: bytes, content: bytes) -> Any:
    if name := _FILE_NAME.search(head):
        return {"filename": name[1].decode(errors="replace")} | _digest(content)
    text = content[:_LONGEST_FIELD].decode(errors="replace")
    return text if text.encode() == content else _digest(content)


def _digest(content: bytes) -> dict[str, Any]:
    return {"sha256": sha256(content).hexdigest(), "size": len(content)}
