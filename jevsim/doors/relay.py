"""Passing a live stream on as it arrives, while it is recorded.

A caller that stops reading has still paid for the whole reply, and its test could never replay
without it. So closing a relay early reads the rest, for as long as it keeps coming.
"""

import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress

from jevsim.backends.recorder import Recorder

MOST_SILENCE_S = 5.0
MOST_DRAINING_S = 120.0


class Relay:
    def __init__(
        self, recorder: Recorder, chunks: Iterator[bytes], close: Callable[[], None]
    ) -> None:
        self.closed = False
        self._recorder = recorder
        self._chunks = chunks
        self._close = close
        recorder.forward.unfinished.add(self)
        self._heard = 0.0

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._chunks:
                self._recorder.feed(chunk)
                yield chunk
        except GeneratorExit:
            raise
        except BaseException:
            self._recorder.ended = True
            raise
        if not self.closed:
            self._recorder.finish()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._recorder.forward.unfinished.discard(self)
        if self._recorder.ended:
            self._close()
            return
        # A blocking read can't be given a deadline from outside, but waiting for a thread can.
        self._heard = time.monotonic()
        reader = threading.Thread(target=self._drain, daemon=True)
        reader.start()
        while reader.is_alive() and (left := self._heard + MOST_SILENCE_S - time.monotonic()) > 0:
            reader.join(left)

    async def aclose(self) -> None:
        """Its reader is not on this loop, and may go on."""

    def _drain(self) -> None:
        deadline = self._heard + MOST_DRAINING_S
        # The caller has what it wanted, so a failure here only leaves the reply unrecorded.
        with suppress(Exception):
            for chunk in self._chunks:
                self._recorder.feed(chunk)
                self._heard = time.monotonic()
                if self._recorder.ended or self._heard > deadline:
                    break
        self._close()


class AsyncRelay:
    def __init__(
        self,
        recorder: Recorder,
        chunks: AsyncIterator[bytes],
        close: Callable[[], Awaitable[None]],
    ) -> None:
        self.closed = False
        self._recorder = recorder
        self._chunks = chunks
        self._close = close
        recorder.forward.unfinished.add(self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._chunks:
                self._recorder.feed(chunk)
                yield chunk
        except GeneratorExit:
            raise
        except BaseException:
            self._recorder.ended = True
            raise
        if not self.closed:
            self._recorder.finish()

    def close(self) -> None:
        """Only its own loop can read it."""

    async def aclose(self) -> None:
        import anyio

        if self.closed:
            return
        self.closed = True
        self._recorder.forward.unfinished.discard(self)
        try:
            with suppress(Exception), anyio.fail_after(MOST_DRAINING_S):
                while not self._recorder.ended:
                    with anyio.fail_after(MOST_SILENCE_S):
                        self._recorder.feed(await anext(self._chunks))
        finally:
            await self._close()
