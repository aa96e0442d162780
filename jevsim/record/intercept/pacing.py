"""Handing over a stored or simulated stream one event at a time, as a service would."""

import time
from collections.abc import AsyncIterator, Iterator

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import framing_of

_TIMED_OUT = "the client's read time-out is shorter than the pace of this stream"
_GIVEN_UP = "the rest of this stream was not waited for when it was recorded"


def paced(reply: Reply, pace_s: float) -> Reply:
    """Return the reply with a wait before each event, if it is a stream."""
    if pace_s and framing_of(reply.status, reply.headers):
        return msgspec.structs.replace(reply, pace_s=pace_s)
    return reply


def pieces_of(reply: Reply) -> Iterator[bytes]:
    """Split a stream that has a pace or turns into its events. Any other reply is one piece."""
    framing = framing_of(reply.status, reply.headers) if reply.pace_s or reply.turn else None
    return framing.pieces(reply.content) if framing else filter(None, [reply.content])


def paced_chunks(reply: Reply, timeout: object = None) -> Iterator[bytes]:
    """Yield a reply's pieces at its pace.

    It raises as a socket would, if the reply is broken or the reader's `timeout` runs out.
    """
    wait_s = _wait_s(reply, timeout)
    for part, piece in enumerate([*pieces_of(reply), None], 1):
        if reply.turn and not reply.turn.wait(part):
            raise TimeoutError(_GIVEN_UP)
        if piece is None:
            break
        if reply.pace_s:
            time.sleep(wait_s)
        if wait_s < reply.pace_s:
            raise TimeoutError(_TIMED_OUT)
        yield piece
    if reply.broken:
        raise reply.break_error()


async def async_paced_chunks(reply: Reply, timeout: object = None) -> AsyncIterator[bytes]:
    """Do what `paced_chunks` does, without blocking the event loop."""
    import anyio

    wait_s = _wait_s(reply, timeout)
    for part, piece in enumerate([*pieces_of(reply), None], 1):
        if reply.turn and not await reply.turn.wait_async(part):
            raise TimeoutError(_GIVEN_UP)
        if piece is None:
            break
        if not reply.turn or reply.pace_s:
            await anyio.sleep(wait_s)
        if wait_s < reply.pace_s:
            raise TimeoutError(_TIMED_OUT)
        yield piece
    if reply.broken:
        raise reply.break_error()


def _wait_s(reply: Reply, timeout: object) -> float:
    """Return the wait before each piece, which is the pace or else the shorter time-out."""
    # Clients mark "no limit" with None or with objects of their own.
    if not isinstance(timeout, int | float):
        return reply.pace_s
    return min(reply.pace_s, timeout)
