"""The three ways in which a streamed reply is cut into events."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from jevsim.core.wire import frames

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)
_NAME = re.compile(rb"^event: ?([^\r\n]*)", re.MULTILINE)


class Event(NamedTuple):
    """One event of a stream.

    `name` is the one that the framing gives, if any. Any of Amazon's exceptions is "error".
    """

    name: str
    data: bytes

    def value(self) -> Any:
        """Decode the data, or return None if it isn't JSON."""
        return decoded(self.data)


def decoded(content: bytes) -> Any:
    """Decode JSON, or return None if the content is something else."""
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return None


class Framing:
    """Cuts a stream into events. In this base class, each line of JSON is one."""

    def end(self, content: bytes | bytearray, start: int, seen: int = 0) -> int | None:
        """Find the end of the event at `start`, if it has come. It is known not to be before
        `seen`.
        """
        return content.find(b"\n", max(start, seen)) + 1 or None

    def read(self, piece: bytes) -> Event:
        """Take the name and the data from one event's bytes."""
        return Event("", piece.strip())

    def with_data(self, piece: bytes, data: bytes) -> bytes:
        """Replace the data in one event's bytes."""
        return piece.replace(piece.strip(), data)

    def pieces(self, content: bytes) -> Iterator[bytes]:
        """Yield the bytes of each event, and then any rest, so that they join to the whole."""
        start = 0
        while start < len(content):
            end = self.end(content, start) or len(content)
            yield content[start:end]
            start = end

    def events(self, content: bytes) -> Iterator[Event]:
        return map(self.read, self.pieces(content))


class ServerSentEvents(Framing):
    """Cuts `text/event-stream` at its blank lines."""

    def end(self, content: bytes | bytearray, start: int, seen: int = 0) -> int | None:
        found = _BLANK_LINE.search(content, max(start, seen - 3))
        return found.end() if found else None

    def read(self, piece: bytes) -> Event:
        name = _NAME.search(piece)
        data = b"\n".join(_DATA.findall(piece))
        return Event(name[1].decode(errors="replace").strip() if name else "", data.strip())

    def with_data(self, piece: bytes, data: bytes) -> bytes:
        lines = list(_DATA.finditer(piece))
        return piece[: lines[0].start(1)] + data + piece[lines[-1].end() :]


class AmazonFrames(Framing):
    """Cuts Amazon's binary stream into frames.

    A model's own event, which a "chunk" holds in base64, counts as that frame's data.
    """

    def end(self, content: bytes | bytearray, start: int, seen: int = 0) -> int | None:
        return frames.frame_end(content, start)

    def read(self, piece: bytes) -> Event:
        if frames.frame_end(piece, 0) is None:
            return Event("error", b"")
        name = frames.headers_of(piece).get(":event-type", "error")
        payload = frames.payload_of(piece)
        if name == "chunk":
            with suppress(LookupError, TypeError, ValueError):
                payload = b64decode(decoded(payload)["bytes"])
        return Event(name, payload)

    def with_data(self, piece: bytes, data: bytes) -> bytes:
        if self.read(piece).data != (payload := frames.payload_of(piece)):
            data = msgspec.json.encode(decoded(payload) | {"bytes": b64encode(data).decode()})
        return frames.with_payload(piece, data)


_FRAMINGS = {
    "text/event-stream": ServerSentEvents(),
    "application/x-ndjson": Framing(),
    "application/stream+json": Framing(),
    frames.MEDIA_TYPE: AmazonFrames(),
}


def media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def framing_of(status: int, headers: Mapping[str, str]) -> Framing | None:
    """Return the framing of a streamed reply, or None if the reply is no stream."""
    return _FRAMINGS.get(media_type(headers)) if status == 200 else None
