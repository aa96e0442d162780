"""A suite's own serializer, which may remove private data as it writes a cassette.

It writes each new exchange to a text and reads that back, and what is left is what we store.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec

from jevsim.core.errors import JevsimError
from jevsim.core.secrets import SCRUBBED
from jevsim.core.wire.messages import Reply
from jevsim.record.pytest.vcr.view import Headers, VcrRequest, as_bytes, flat_headers, vcr_response

__tracebackhide__ = True

# An escape, which each format spells in its own way, or else a word.
_WORD = re.compile(rb"\\u\w{4}|\\.|([A-Za-z0-9]{3,})")
_NO_REPLY = Reply(200, {"content-type": "application/json"}, b"{}")


class _ReadBack(NamedTuple):
    """What a serializer reads of the text that it wrote for one exchange."""

    request: VcrRequest
    headers: dict[str, str]
    content: bytes
    text: bytes


class Serializer:
    """Applies an object that has vcrpy's `serialize` and `deserialize`."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def request(self, request: VcrRequest) -> VcrRequest:
        """Return a request without what the serializer keeps out of its file."""
        back = self._read_back(request, _NO_REPLY)
        uri, body = back.request.uri.encode(), as_bytes(back.request.body)
        restored = _restored(uri, back.text) | _restored(body, back.text)
        body = _as_spelt(as_bytes(request.body), _without(restored, body))
        return replace(back.request, uri=_without(restored, uri).decode(), body=body or None)

    def reply(self, request: VcrRequest, reply: Reply) -> Reply:
        """Return a live reply without what the serializer keeps out of its file."""
        back = self._read_back(request, reply)
        content = _without(_restored(back.content, back.text), back.content)
        return msgspec.structs.replace(
            reply,
            headers=back.headers | {n: v for n, v in reply.headers.items() if n == "content-type"},
            content=_as_spelt(reply.content, content),
        )

    def old_reply(self, request: VcrRequest, reply: Reply) -> Reply:
        """Return a reply from an old cassette, without what reading that file has put into it."""
        back = self._read_back(request, reply)
        content = _without(_restored(back.content, back.text), reply.content)
        return msgspec.structs.replace(reply, content=content)

    def _read_back(self, request: VcrRequest, reply: Reply) -> _ReadBack:
        sent = {
            "method": request.method,
            "uri": request.uri,
            "body": _text_or_bytes(as_bytes(request.body)),
            "headers": {name: [value] for name, value in flat_headers(request.headers).items()},
        }
        response = vcr_response(reply)
        response["headers"] = dict(response["headers"])
        response["body"] = {"string": _text_or_bytes(reply.content)}
        document = {"version": 1, "interactions": [{"request": sent, "response": response}]}
        try:
            text = self._own.serialize(document)
            (stored,) = self._own.deserialize(text)["interactions"]
            sent, response = stored["request"], stored["response"]
            headers = Headers(flat_headers(sent.get("headers")))
            return _ReadBack(
                VcrRequest(request.method, sent["uri"], as_bytes(sent.get("body")), headers),
                flat_headers(response.get("headers")),
                as_bytes(response["body"]["string"]),
                as_bytes(text),
            )
        except Exception as error:
            raise JevsimError(
                f"this suite's vcr serializer raised {type(error).__name__}, so a cassette might "
                "hold what it removes. Scrub with before_record_request and "
                "before_record_response, and stop registering the serializer."
            ) from error


def _text_or_bytes(body: bytes) -> str | bytes:
    with suppress(UnicodeDecodeError):
        return body.decode()
    return body


def _restored(read: bytes, text: bytes) -> set[bytes]:
    """Find the words that a serializer reads from a text which lacks them: secrets it puts back.

    If most are lacking, the text is only encoded.
    """
    words = set(_WORD.findall(read)) - {b""}
    lacking = {word for word in words - set(_WORD.findall(text)) if word not in text}
    return lacking if 2 * len(lacking) < len(words) else set()


def _without(words: set[bytes], content: bytes) -> bytes:
    if not words:
        return content
    return _WORD.sub(lambda found: SCRUBBED.encode() if found[1] in words else found[0], content)


def _as_spelt(original: bytes, read: bytes) -> bytes:
    """Keep a body's own spelling where a serializer has only laid its JSON out in another way."""
    with suppress(ValueError, RecursionError):
        if json.loads(original) == json.loads(read):
            return original
    return read
