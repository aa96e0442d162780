"""Passing a live stream on as it arrives, while it is recorded.

A caller that stops reading has still paid for the whole reply, and its test could never replay
without it. So closing a relay early reads the rest, for as long as it keeps coming.

A relay ends where its stream is stored, as a replay does. Waiting for more would let other calls go
first, with nothing on record to say so.
"""

import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator

from jevsim.core.wire.messages import Break
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.order.activity import parked
from jevsim.record.backends.order.turns import Turn, Verdict
from jevsim.record.backends.recorder import Recorder, break_of

MOST_SILENCE_S = 5.0
MOST_DRAINING_S = 120.0
# How long a server gets to close a stream after its last event.
MOST_CLOSING_S = 1.0


def read_timeout_s(recorder: Recorder) -> float:
    """Return how long to wait for the next chunk of a stream that is being drained."""
    return min(MOST_CLOSING_S, MOST_SILENCE_S) if recorder.is_closing else MOST_SILENCE_S


class _NoTurn(Turn):
    """The turn of a stream that is on no timeline."""

    def poll(self, part: int, *, is_loop_idle: bool = True, blocks: bool = False) -> Verdict:
        return "go"


class Relay:
    """A live stream that is recorded as a synchronous reader takes its chunks."""

    def __init__(
        self, recorder: Recorder, chunks: Iterator[bytes], close: Callable[[], None]
    ) -> None:
        self._closed = False
        self._recorder = recorder
        self._chunks = chunks
        self._close = close
        self._turn = recorder.forward.turn or _NoTurn()
        recorder.forward.unfinished.add(self)

    def __iter__(self) -> Iterator[bytes]:
        recorder = self._recorder
        while not (recorder.is_closing or recorder.ended or self._closed):
            part = recorder.events + 1
            try:
                with parked():
                    chunk = next(self._chunks, None)
            except Exception as error:
                self._turn.wait(part)
                recorder.finish(broken=break_of(error))
                raise
            except BaseException:
                recorder.ended = True
                self._turn.leave()
                raise
            self._turn.wait(part)
            if chunk is None:
                recorder.finish()
                return
            recorder.feed(chunk)
            if recorder.is_closing:
                chunk += self._drain(part)
            yield chunk

    def close(self) -> None:
        self._turn.stop(self._recorder.events + 1, gave_up=False)
        self._drain()

    async def aclose(self) -> None:
        """Do nothing, since the reader is not on this event loop and may go on."""

    def _drain(self, part: int | None = None) -> bytes:
        """Read and return the rest of the stream, which is on disk once this returns.

        `part` is the one that the reader is waiting for, if there is still a reader.
        """
        from queue import Empty, SimpleQueue

        recorder = self._recorder
        rest = []
        if self._closed:
            return b""
        self._closed = True
        recorder.forward.unfinished.discard(self)
        if recorder.ended:
            self._close()
            return b""
        # A blocking read can't be given a deadline from outside, but waiting for a thread can.
        arrivals: SimpleQueue[bytes | Break | None] = SimpleQueue()
        threading.Thread(target=self._read_into, args=(arrivals.put,), daemon=True).start()
        deadline = time.monotonic() + MOST_DRAINING_S
        while not recorder.ended:
            try:
                arrival = arrivals.get(timeout=read_timeout_s(recorder))
            except Empty:
                arrival = "timeout"
            if part:
                self._turn.wait(part)
            if not isinstance(arrival, bytes):
                recorder.finish(broken=arrival)
            elif time.monotonic() > deadline:
                recorder.finish(broken="timeout")
            else:
                recorder.feed(arrival)
                rest.append(arrival)
        return b"".join(rest)

    def _read_into(self, put: Callable[[bytes | Break | None], None]) -> None:
        """Pass on each chunk, and then None at the stream's end or else the way that it broke."""
        try:
            for chunk in self._chunks:
                put(chunk)
                if self._recorder.ended:
                    break
            put(None)
        except Exception as error:
            put(break_of(error))
        finally:
            self._close()


class AsyncRelay:
    """A live stream that is recorded as an asynchronous reader takes its chunks."""

    def __init__(
        self, recorder: Recorder, chunks: AsyncIterator[bytes], close: Callable[[], Awaitable[None]]
    ) -> None:
        self._closed = False
        self._recorder = recorder
        self._chunks = chunks
        self._close = close
        self._turn = recorder.forward.turn or _NoTurn()
        recorder.forward.unfinished.add(self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        recorder = self._recorder
        while not (recorder.is_closing or recorder.ended or self._closed):
            part = recorder.events + 1
            try:
                chunk = await self._next_in_turn(part)
            except Exception as error:
                recorder.finish(broken=break_of(error))
                raise
            if chunk is None:
                recorder.finish()
                return
            recorder.feed(chunk)
            if recorder.is_closing:
                chunk += await self._drain(part)
            yield chunk

    def close(self) -> None:
        """Store what has come so far, since only the stream's own event loop can read more."""
        self._recorder.forward.unfinished.discard(self)
        self._turn.stop(self._recorder.events + 1, gave_up=False)
        self._recorder.finish(broken="timeout")

    async def aclose(self) -> None:
        self._turn.stop(self._recorder.events + 1, gave_up=False)
        await self._drain()

    async def _next_in_turn(self, part: int, limit_s: float | None = None) -> bytes | None:
        """Return the next chunk, or raise what broke the stream, once its turn has come.

        A reader that is cancelled meanwhile has given up, and the stream is stored as it is.
        """
        try:
            try:
                chunk = await _next_chunk(self._chunks, limit_s)
            except Exception:
                await self._turn.wait_async(part)
                raise
            await self._turn.wait_async(part)
        except Exception:
            raise
        except BaseException:
            self._turn.stop(part, gave_up=True)
            self._recorder.finish(broken="timeout")
            raise
        return chunk

    async def _drain(self, part: int = 0) -> bytes:
        """Do what `Relay._drain` does. A turn that was stopped waits no longer."""
        recorder = self._recorder
        rest = []
        if self._closed:
            return b""
        self._closed = True
        deadline = time.monotonic() + MOST_DRAINING_S
        try:
            while not recorder.ended and time.monotonic() < deadline:
                try:
                    chunk = await self._next_in_turn(part, read_timeout_s(recorder))
                except Exception as error:
                    recorder.finish(broken=break_of(error))
                    break
                if chunk is None:
                    recorder.finish()
                else:
                    recorder.feed(chunk)
                    rest.append(chunk)
        finally:
            self.close()
            await self._close()
        return b"".join(rest)


async def _next_chunk(chunks: AsyncIterator[bytes], limit_s: float | None) -> bytes | None:
    import anyio

    # The time-outs in here are the client's and ours, and a replay has neither.
    with unhooked(), anyio.fail_after(limit_s):
        return await anext(chunks, None)
