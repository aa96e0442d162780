"""Handing over a stored or simulated stream one event at a time, as a service would."""

import math
import time
from collections.abc import AsyncIterator, Iterator

import msgspec

from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import framing_of

_TIMED_OUT = "the client's read time-out is shorter than the pace of this stream"


def paced(reply: Reply, pace_s: float) -> Reply:
    """A reply that is no stream has no pace."""
    if pace_s and framing_of(reply.status, reply.headers):
        return msgspec.structs.replace(reply, pace_s=pace_s)
    return reply


def pieces_of(reply: Reply) -> Iterator[bytes]:
    framing = framing_of(reply.status, reply.headers) if reply.pace_s else None
    return framing.pieces(reply.content) if framing else filter(None, [reply.content])


def arrivals(reply: Reply, timeout: object = None) -> Iterator[bytes]:
    """Raises as a socket would, if the reply is broken or the reader's `timeout` runs out."""
    wait_s = _wait_s(reply, timeout)
    for piece in pieces_of(reply):
        time.sleep(wait_s)
        if wait_s < reply.pace_s:
            raise TimeoutError(_TIMED_OUT)
        yield piece
    if reply.broken:
        raise reply.break_error()


async def async_arrivals(reply: Reply, timeout: object = None) -> AsyncIterator[bytes]:
    import anyio

    wait_s = _wait_s(reply, timeout)
    for piece in pieces_of(reply):
        await anyio.sleep(wait_s)
        if wait_s < reply.pace_s:
            raise TimeoutError(_TIMED_OUT)
        yield piece
    if reply.broken:
        raise reply.break_error()


def _wait_s(reply: Reply, timeout: object) -> float:
    """Clients mark "no limit" with None or with objects of their own."""
    return min(reply.pace_s, timeout if isinstance(timeout, int | float) else math.inf)
