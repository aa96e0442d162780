"""Answering many of jevsim's own requests at once."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import Backend, Miss
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.live import ServiceError
from jevsim.record.backends.order.activity import parked
from jevsim.record.backends.recorder import Forward

Progress = Callable[[int], None]
"""A function that is told how many more calls are done."""


class Call(NamedTuple):
    """A request and the way to send it live. `send` raises `ServiceError` if no reply comes."""

    request: Request
    send: Callable[[], Reply]
    fresh: bool = False
    # What a judge is asked about, which tells one case's calls from another's.
    subject: bytes | None = None


def exchange(
    backend: Backend, calls: Sequence[Call], concurrency: int, progress: Progress | None = None
) -> list[Reply | Miss | ServiceError]:
    """Answer each call through the backend, sending the live ones side by side.

    What the simulator would answer comes back as `UNWRITTEN`, because the caller knows the truth,
    which the request does not hold.
    """
    results: dict[int, Reply | Miss | ServiceError] = {}
    forwards: dict[int, Forward] = {}
    # Equal requests are recorded one after another, so that they replay in the same order.
    queues: dict[str | int, list[int]] = {}
    for index, call in enumerate(calls):
        outcome = backend.look_up(call.request, fresh=call.fresh, write=False)
        if isinstance(outcome, Forward):
            key = backend.redactor.request(call.request).key() if outcome.stores else index
            queues.setdefault(key, []).append(index)
            forwards[index] = outcome
        else:
            if isinstance(outcome, Reply) and outcome.turn:
                outcome.turn.wait()
                outcome.turn.leave()
            results[index] = outcome
    if progress:
        progress(len(results))

    def work(index: int) -> None:
        results[index] = _send(backend, calls[index], forwards[index])
        if progress:
            progress(1)

    if queues:
        _work_through(list(queues.values()), work, concurrency)
    return [results[index] for index in range(len(calls))]


def _send(backend: Backend, call: Call, forward: Forward) -> Reply | ServiceError:
    try:
        with unhooked(), parked():
            reply = call.send()
        if forward.turn:
            forward.turn.wait()
    except ServiceError as error:
        return ServiceError(backend.redactor.text(str(error), call.request))
    finally:
        if forward.turn:
            forward.turn.leave()
    return forward.keep(call.request, reply)


def _work_through(queues: list[list[int]], work: Callable[[int], None], threads: int) -> None:
    """Work the queues side by side, each in its order, until all are done or one item raises."""
    from concurrent.futures import ThreadPoolExecutor

    stop = threading.Event()

    def drain(queue: list[int]) -> None:
        try:
            for index in queue:
                if not stop.is_set():
                    work(index)
        except BaseException:
            stop.set()
            raise

    # Leaving the block waits for the requests in flight: they are paid for, so they are kept.
    with ThreadPoolExecutor(threads) as pool:
        try:
            for future in [pool.submit(drain, queue) for queue in queues]:
                future.result()
        finally:
            stop.set()
