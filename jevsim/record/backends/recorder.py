"""A request that goes live, and its reply on the way back to the caller."""

import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Protocol

from jevsim.core.errors import JevsimError
from jevsim.core.wire.messages import Break, Reply, Request
from jevsim.core.wire.streams import Framing, ServerSentEvents, framing_of
from jevsim.record.backends.order.turns import Turn
from jevsim.record.providers.endings import signal_of
from jevsim.record.providers.provider import Signal
from jevsim.record.providers.routing import stored_route
from jevsim.record.providers.tools import TOOLS

# These describe the bytes on one connection, and an entry point passes on decoded ones.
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
    """A backend's answer that a request must go live.

    The entry point sends it through its client's own transport, and hands the reply to the
    `Recorder` from `begin`. It may skip that unless a cassette `stores` the reply. The latency is
    counted from when this is made.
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
        # What the entry point waits for before it hands over each part of the reply.
        self.turn: Turn | None = None

    def begin(self, status: int, headers: Mapping[str, str]) -> "Recorder":
        """Start recording a reply whose status and headers have arrived."""
        return Recorder(self, status, headers)

    @contextmanager
    def sending(self) -> Iterator[None]:
        """Record a failed connection or a time-out that is raised inside this block.

        It goes around all that waits for a reply, except the reading of a stream.
        """
        try:
            yield
        except Exception as error:
            if self.stores and not isinstance(error, JevsimError):
                self.keep(self.request, Reply(0, {}, b"", broken=break_of(error)))
            raise


class Recorder:
    """Collects a live reply, and hands it to the backend before its caller sees the end.

    For a stream, `feed` each decoded chunk before passing it on, and `finish` where it stops. For
    any other reply, pass on what `finish(content)` returns.
    """

    def __init__(self, forward: Forward, status: int, headers: Mapping[str, str]) -> None:
        self.forward = forward
        self.status = status
        self._is_head = forward.request.method == "HEAD"
        lowered = ((name.lower(), value) for name, value in headers.items())
        dropped = _FRAMING_HEADERS
        if self._is_head:
            # The size of a file is what a HEAD asks for.
            dropped = dropped - {"content-length"}
        self.headers = {name: value for name, value in lowered if name not in dropped}
        self._framing = framing_of(status, self.headers)
        self.is_stream = self._framing is not None
        # Whether the reply has been kept, so that nothing more need be read.
        self.ended = False
        # Whether the stream's last event has come. Readers stop there, so the entry point holds
        # it back for the moment that it takes to read what trails it, and to `finish`.
        self.is_closing = False
        self._provider = stored_route(forward.request.path).provider
        self._content = bytearray()
        self._scanned = 0
        # How many whole events of a stream have come.
        self.events = 0

    def feed(self, chunk: bytes) -> None:
        """Take a chunk of a stream, and finish if it holds the event that ends the stream."""
        if self.ended or self._framing is None:
            return
        content = self._content
        seen = len(content)
        content += chunk
        while end := self._framing.end(content, self._scanned, seen):
            signal = self._signal(self._framing, end)
            self._scanned = end
            self.events += 1
            self.is_closing |= signal in ("last", "failed")
            if signal == "end":
                self.finish()
                return
        # A reader of lines sees the last event before the blank line that closes it.
        if content.endswith(b"\n") and isinstance(self._framing, ServerSentEvents):
            self.is_closing |= self._signal(self._framing, len(content)) in ("last", "end")

    def finish(self, content: bytes = b"", broken: Break | None = None) -> bytes:
        """Take the rest of the reply and keep it. Returns all of it as a replay will give it."""
        if self.ended:
            return b""
        self.ended = True
        forward = self.forward
        reply = Reply(self.status, self.headers, bytes(self._content) + content)
        reply.latency_ms = ms_since(forward.started)
        reply.broken = None if self.is_closing else broken
        if self.is_closing and broken and self._scanned < len(reply.content):
            # Without the blank line that never came, an SDK would drop the last event.
            reply.content += b"\n"
        kept = forward.keep(forward.request, reply).content
        if self._provider is TOOLS and not self._is_head:
            self.headers["content-length"] = str(len(kept))
        return kept

    def _signal(self, framing: Framing, end: int) -> Signal | None:
        return signal_of(self._provider, framing.read(bytes(self._content[self._scanned : end])))


def break_of(error: BaseException) -> Break:
    """Classify an error as a time-out or a broken connection.

    Each client has errors of its own, but all of them call a time-out by that name.
    """
    names = type(error).__name__ + type(getattr(error, "reason", None)).__name__
    return "timeout" if "timeout" in names.lower() else "connection"


def ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 1)
