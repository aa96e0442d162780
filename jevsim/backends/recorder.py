"""A request that goes live, and its reply on the way back to the caller."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Protocol

import msgspec

from jevsim.protocol.messages import Reply, Request
from jevsim.providers.wire import provider_of

# These describe the bytes on one connection, and a door passes on decoded ones.
_FRAMING_HEADERS = {
    "connection",
    "content-encoding",
    "content-length",
    "keep-alive",
    "transfer-encoding",
}


class Unfinished(Protocol):
    """A stream that its reader may leave open, for the end of a block to finish."""

    def close(self) -> None: ...

    def aclose(self) -> Awaitable[None]: ...


class Forward:
    """The door sends the request through its client's own transport, and records with `begin`.

    Unless a cassette `stores` the reply, it need not. The clock starts when this is made.
    """

    def __init__(
        self,
        request: Request,
        keep: Callable[[Request, Reply], Reply] = lambda _, reply: reply,
        unfinished: set[Unfinished] | None = None,
        *,
        stores: bool = False,
    ) -> None:
        self.request = request
        self.keep = keep
        self.unfinished = set() if unfinished is None else unfinished
        self.stores = stores
        self.started = time.perf_counter()

    def begin(self, status: int, headers: Mapping[str, str]) -> "Recorder":
        return Recorder(self, status, headers)


class Recorder:
    """For a stream, `feed` each decoded chunk before passing it on, and `finish` at a clean end.

    For any other reply, pass on what `finish(content)` returns. One that never ends is never kept.
    """

    def __init__(self, forward: Forward, status: int, headers: Mapping[str, str]) -> None:
        self.forward = forward
        self.status = status
        lowered = ((name.lower(), value) for name, value in headers.items())
        self.headers = {name: value for name, value in lowered if name not in _FRAMING_HEADERS}
        is_events = self.headers.get("content-type", "").lower().startswith("text/event-stream")
        self.is_stream = is_events and status == 200
        # Whether the reply has reached its end, so that nothing more need be read.
        self.ended = False
        self.is_whole = False
        self._signal = provider_of(forward.request.path).signal
        self._signals: set[str | None] = set()
        self._content = bytearray()
        self._scanned = 0

    def feed(self, chunk: bytes) -> None:
        """Clients stop reading at a stream's last event, so that event puts it on disk."""
        if self.ended:
            return
        self._content += chunk
        if b"\n" not in chunk:
            return
        lines_end = self._content.rindex(b"\n") + 1
        for line in bytes(self._content[self._scanned : lines_end]).splitlines(keepends=True):
            self._scanned += len(line)
            self._signals.add(self._signal(line))
            if "last" in self._signals:
                # The blank line that closes the event may not have arrived.
                self._content[self._scanned :] = b"\r\n" if line.endswith(b"\r\n") else b"\n"
                self._end(whole=True)
                return

    def finish(self, content: bytes = b"") -> bytes:
        """Takes the rest. Returns all of it as a replay will give it, which is without secrets."""
        if not self.is_stream:
            self._content += content
            return self._end(whole=not self._is_cut_short())
        self.feed(content)
        if not self._content.endswith(b"\n"):
            self.feed(b"\n")
        if not self.ended:
            self._end(whole="finished" in self._signals)
        return content

    def _is_cut_short(self) -> bool:
        """A reply without a length ends when its connection does, and only its JSON can tell."""
        if self.status != 200 or not self._content.startswith(b"{"):
            return False
        try:
            msgspec.json.decode(self._content, type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError) as error:
            return "truncated" in str(error)
        return False

    def _end(self, *, whole: bool) -> bytes:
        self.ended, self.is_whole = True, whole and "failed" not in self._signals
        forward = self.forward
        reply = Reply(self.status, self.headers, bytes(self._content), ms_since(forward.started))
        return forward.keep(forward.request, reply).content if self.is_whole else reply.content


def ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 1)
