"""What every HTTP door does with a request, whichever client or server it sits in."""

import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from jevsim.errors import MissError
from jevsim.harness.modes import OFFLINE
from jevsim.harness.seam import Harness, Miss
from jevsim.harness.wire import MODELS
from jevsim.protocol.messages import Reply, Request

if TYPE_CHECKING:
    from jevsim.simulator.service.replies import SimulatedService

# These describe the bytes on one connection, and a door passes on decoded ones.
_FRAMING_HEADERS = {
    "connection",
    "content-encoding",
    "content-length",
    "keep-alive",
    "transfer-encoding",
}
_EVENT_TYPE = rb'\{[^\r\n]*?"type": ?"(?:%b)"'
_LAST_EVENT = re.compile(
    rb"data: ?(?:\[DONE\]|%b)" % (_EVENT_TYPE % rb"message_stop|response\.(?:in)?completed?")
)
_ERROR_EVENT = re.compile(rb'event: ?(?:error|response\.failed)\s|data: ?\{\s*"error": ?[{"]')
# The end of a chat stream from a gateway that sends no [DONE].
_FINISH_REASON = re.compile(rb'"finish_reason": ?"')


class Door:
    """`service` simulates; a harness that has a simulator needs one.

    Explaining a miss reads the whole cassette, so only the first `most_explained` are explained.
    """

    def __init__(
        self,
        harness: Harness,
        service: "SimulatedService | None" = None,
        most_explained: float = 5,
    ) -> None:
        self.harness = harness
        self.service = service
        self._most_explained = most_explained

    def answer(self, request: Request, headers: Mapping[str, str] | None = None) -> Reply | None:
        """The reply, or None if the request is to go live, with a `Recording`.

        Raises `MissError`, and whatever the simulated service raises. Only that reads `headers`.
        """
        outcome = self.harness.recall(request)
        if isinstance(outcome, Miss):
            raise self._miss_error(outcome.request)
        if outcome is not None or self.harness.mode not in OFFLINE:
            return outcome
        assert self.service is not None
        endpoint, _, query = request.path.partition("?")
        # The list of models that is simulated is Jev's, and the query tells another API's from it.
        if query and endpoint != MODELS:
            request = msgspec.structs.replace(request, path=endpoint)
        return self.service.reply(request, headers)

    def recording(self, request: Request) -> "Recording":
        """Call this just before sending, as it starts the clock."""
        return Recording(self.harness, request)

    def _miss_error(self, request: Request) -> MissError:
        harness = self.harness
        if harness.miss_count <= self._most_explained:
            return harness.miss_error([request])
        assert harness.cassette is not None
        return MissError(
            f"{request.method} {request.path} is not in the cassette {harness.cassette.path}, "
            f"like the earlier misses.\n{harness.remedy}"
        )


class Recording:
    """One live reply on its way to the caller. One that never ends is never stored.

    Call `begin`. For a stream, `feed` each decoded chunk before passing it on, and `finish` at
    a clean end. For any other reply, pass on what `finish(content)` returns.
    """

    def __init__(self, harness: Harness, request: Request) -> None:
        self.headers: dict[str, str] = {}
        self.is_stream = False
        # Whether the reply has reached its end, so that nothing more need be read.
        self.ended = False
        self._harness = harness
        self._request = request
        self._started = time.perf_counter()
        self._status = 0
        self._content = bytearray()
        self._scanned = 0
        self._failed = False

    def begin(self, status: int, headers: Mapping[str, str]) -> None:
        """Sets `is_stream`, and `headers` to those that hold for the decoded content."""
        self._status = status
        lowered = ((name.lower(), value) for name, value in headers.items())
        self.headers = {name: value for name, value in lowered if name not in _FRAMING_HEADERS}
        is_events = self.headers.get("content-type", "").lower().startswith("text/event-stream")
        self.is_stream = is_events and status == 200

    def feed(self, chunk: bytes) -> None:
        """Clients stop reading at a stream's last event, so that event puts it on disk."""
        if self.ended:
            return
        self._content += chunk
        if b"\n" not in chunk:
            return
        lines_end = self._content.rindex(b"\n") + 1
        for line in self._content[self._scanned : lines_end].splitlines(keepends=True):
            self._scanned += len(line)
            self._failed |= bool(_ERROR_EVENT.match(line))
            if _LAST_EVENT.match(line):
                # The blank line that closes the event may not have arrived.
                self._content[self._scanned :] = b"\r\n" if line.endswith(b"\r\n") else b"\n"
                self._end(whole=not self._failed)
                return

    def finish(self, content: bytes = b"") -> bytes:
        """Returns the content as a replay will give it, which is without secrets."""
        if not self.is_stream:
            self._content += content
            return self._end(whole=not self._is_cut_short())
        if not self._content.endswith(b"\n"):
            self.feed(b"\n")
        if not self.ended:
            self._end(whole=not self._failed and bool(_FINISH_REASON.search(self._content)))
        return b""

    def _is_cut_short(self) -> bool:
        """A reply without a length ends when its connection does, and only its JSON can tell."""
        if self._status != 200 or not self._content.startswith(b"{"):
            return False
        try:
            msgspec.json.decode(self._content, type=msgspec.Raw)
        except (msgspec.DecodeError, RecursionError) as error:
            return "truncated" in str(error)
        return False

    def _end(self, *, whole: bool) -> bytes:
        self.ended = True
        latency_ms = round((time.perf_counter() - self._started) * 1000, 1)
        reply = Reply(self._status, self.headers, bytes(self._content), latency_ms)
        return self._harness.keep(self._request, reply).content if whole else reply.content
