"""Holding a reply, stored or live, until its turn. Every client's hook waits through these."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from jevsim.core.wire.messages import Reply
from jevsim.record.backends.order.activity import parked
from jevsim.record.backends.order.turns import HEAD
from jevsim.record.backends.recorder import Forward, ms_since

__tracebackhide__ = True

Outcome = Reply | Forward


def in_turn(answer: Callable[[], Outcome], outcome: Outcome | None = None) -> Outcome:
    """Return the `outcome`, or else the `answer`, once a stored reply's turn has come.

    It asks again if the caller was to give up and has not. A reply that never comes is raised, as
    `TimeoutError` or `ConnectionError`.
    """
    outcome = outcome or answer()
    while isinstance(outcome, Reply) and outcome.turn and not outcome.turn.wait():
        outcome = answer()
    return _arrived(outcome)


async def in_turn_async(answer: Callable[[], Outcome], outcome: Outcome | None = None) -> Outcome:
    """Do what `in_turn` does, in a task."""
    outcome = outcome or answer()
    while isinstance(outcome, Reply) and (turn := outcome.turn):
        try:
            if await turn.wait_async():
                break
        except BaseException:
            turn.leave()
            raise
        outcome = answer()
    return _arrived(outcome)


def _arrived(outcome: Outcome) -> Outcome:
    if isinstance(outcome, Reply):
        if not outcome.status:
            raise outcome.break_error()
        if outcome.turn and outcome.turn.is_over:
            outcome.turn = None
    return outcome


@contextmanager
def arriving(forward: Forward) -> Iterator[None]:
    """Go around the wait for a live reply, and end in that reply's turn, even with an error."""
    if (turn := forward.turn) is None:
        yield
        return
    try:
        with parked():
            yield
    except Exception:
        turn.wait()
        turn.leave()
        raise
    except BaseException:
        turn.leave()
        raise
    turn.wait()


@asynccontextmanager
async def arriving_async(forward: Forward) -> AsyncIterator[None]:
    """Do what `arriving` does in a task, and record the call as given up if that is cancelled."""
    if (turn := forward.turn) is None:
        yield
        return
    try:
        try:
            yield
        except Exception:
            await turn.wait_async()
            turn.leave()
            raise
        await turn.wait_async()
    except BaseException as error:
        if is_cancellation(error):
            give_up(forward)
        turn.leave()
        raise


def give_up(forward: Forward) -> None:
    """Record that the caller stopped waiting before any of the reply was handed over."""
    if forward.turn:
        forward.turn.stop(HEAD, gave_up=True)
        waited = Reply(0, {}, b"", ms_since(forward.started), broken="timeout")
        forward.keep(forward.request, waited)


def is_cancellation(error: BaseException) -> bool:
    kinds = [getattr(sys.modules.get("asyncio"), "CancelledError", None)]
    kinds.append(getattr(sys.modules.get("trio"), "Cancelled", None))
    return any(kind and isinstance(error, kind) for kind in kinds)
