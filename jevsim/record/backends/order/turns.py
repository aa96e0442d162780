"""How a thread or a task waits until a part of its reply may be handed over."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from jevsim.record.backends.order.activity import note_rest, parked

# "next" means that no other is before it in line. "kept" is for a call that was given up when it
# was recorded, and whose caller has now kept waiting.
Verdict = Literal["go", "next", "wait", "kept"]

# The part of a reply that is its head, or all of it. A stream's events count from 1.
HEAD = 0
# How often the next in line looks again. The others are woken when they become the next.
POLL_S = 0.0005
NAP_S = 0.25
# After this many rounds, an event loop that never rests is taken to be idle.
_MOST_ROUNDS = 200
# How many rounds an event loop gets if it does not show what it has to run, as uvloop doesn't.
_BLIND_ROUNDS = 30


class Turn:
    """One call's place in the order in which replies are handed over."""

    # Whether no later part of its reply has to wait.
    is_over = False
    # Ends the nap of whoever is waiting. It may be called from any thread.
    wake: Callable[[], None] | None = None
    _poll_s = POLL_S
    _nap_s = NAP_S

    def poll(self, part: int, *, is_loop_idle: bool = True, blocks: bool = False) -> Verdict:
        """Ask whether a part of the reply may be handed over now. After "go" it counts as that.

        `blocks` says that the thread will do nothing else until then.
        """
        raise NotImplementedError

    def stop(self, part: int, *, gave_up: bool) -> None:
        """Note that the caller of a live call has closed it or given up, before this part."""

    def leave(self) -> None:
        """End the call, so that no other waits for it."""

    def wait(self, part: int = HEAD) -> bool:
        """Wait for a part's turn. Returns False if the caller was to give up, and has not."""
        woken = threading.Event()
        self.wake = woken.set
        try:
            while (verdict := self.poll(part, blocks=True)) not in ("go", "kept"):
                with parked():
                    woken.wait(self._poll_s if verdict == "next" else self._nap_s)
                woken.clear()
        except BaseException:
            self.leave()
            raise
        finally:
            self.wake = None
        return verdict == "go"

    async def wait_async(self, part: int = HEAD) -> bool:
        """Do what `wait` does, in a task. If that is cancelled, the turn is for it to end."""
        import asyncio

        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return await self._wait_in_trio(part)
        rounds = 0
        while True:
            is_idle = is_loop_idle(loop, rounds)
            verdict = self.poll(part, is_loop_idle=is_idle)
            if verdict in ("go", "kept"):
                return verdict == "go"
            if verdict == "next" and not is_idle:
                rounds += 1
                await asyncio.sleep(0)
            else:
                rounds = 0
                await self._nap(loop, self._poll_s if verdict == "next" else self._nap_s)

    async def _nap(self, loop: Any, seconds: float) -> None:
        woken = loop.create_future()

        def end() -> None:
            if not woken.done():
                woken.set_result(None)

        def wake() -> None:
            # The loop may have been closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(end)

        self.wake = wake
        timer = loop.call_later(seconds, end)
        try:
            await woken
        finally:
            self.wake = None
            timer.cancel()

    async def _wait_in_trio(self, part: int) -> bool:
        import anyio

        while True:
            for _ in range(_BLIND_ROUNDS):
                await anyio.sleep(0)
            if (verdict := self.poll(part)) in ("go", "kept"):
                return verdict == "go"
            await anyio.sleep(POLL_S)


def is_loop_idle(loop: Any, rounds: int) -> bool:
    """Tell whether the running event loop has nothing else to run, after `rounds` of yielding."""
    ready = getattr(loop, "_ready", None)
    if ready is None:
        return rounds >= _BLIND_ROUNDS
    if ready:
        return rounds >= _MOST_ROUNDS
    note_rest(ready)
    return True
