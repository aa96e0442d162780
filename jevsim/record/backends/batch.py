"""Answering many of jevsim's own requests at once."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jevsim.core.errors import AccessError
from jevsim.core.wire.messages import Reply, Request
from jevsim.record.backends.backend import Backend, Miss
from jevsim.record.backends.context import unhooked
from jevsim.record.backends.faults import in_its_own_words, is_about_the_text
from jevsim.record.backends.live import ServiceError
from jevsim.record.backends.order.activity import parked
from jevsim.record.backends.recorder import Forward
from jevsim.record.cassette.exchange import is_transient

Progress = Callable[[int], None]
"""A function that is told how many more calls are done."""

# So many cases with one error, and none with an answer, show that the error is not about a case.
_MOST_REJECTED_ALIKE = 5


class WithdrawnError(ServiceError):
    """Raised by a call's `send` in place of a reply that its caller will ask for in another way."""


class Call(NamedTuple):
    """A request and the way to send it live. `send` raises `ServiceError` if no reply comes."""

    request: Request
    send: Callable[[], Reply]
    fresh: bool = False
    # What a judge is asked about, which tells one case's calls from another's. Only calls that
    # have one can end a batch by being rejected alike.
    subject: bytes | None = None


def exchange(
    backend: Backend, calls: Sequence[Call], concurrency: int, progress: Progress | None = None
) -> list[Reply | Miss | ServiceError]:
    """Answer each call through the backend, sending the live ones side by side.

    What the simulator would answer comes back as `UNWRITTEN`, because the caller knows the truth,
    which the request does not hold. Raises `AccessError` if a judge's first cases are all rejected
    alike.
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

    rejections = _Rejections(has_answered=backend.hits > 0)

    def work(index: int) -> None:
        outcome = results[index] = _send(backend, calls[index], forwards[index])
        if isinstance(outcome, Reply):
            rejections.note(calls[index], outcome)
        if progress and not isinstance(outcome, WithdrawnError):
            progress(1)

    if queues:
        _work_through(list(queues.values()), work, concurrency)
    return [results[index] for index in range(len(calls))]


class _Rejections:
    """Notices an error that every request gets, though its words are none that we know."""

    def __init__(self, *, has_answered: bool) -> None:
        self._has_answered = has_answered
        # By an error's message, the subjects that got it.
        self._subjects: dict[str, set[bytes]] = {}

    def note(self, call: Call, reply: Reply) -> None:
        # At a wrong address, a web site may give its page to every request.
        if reply.ok and not reply.content.lstrip().startswith(b"<"):
            self._has_answered = True
        if self._has_answered or call.subject is None:
            return
        if not reply.ok and (is_transient(reply.status) or is_about_the_text(reply)):
            return
        subjects = self._subjects.setdefault(reply.describe_error(), set())
        subjects.add(call.subject)
        if len(subjects) >= _MOST_REJECTED_ALIKE:
            raise AccessError(
                f"the judge's service rejected {_MOST_REJECTED_ALIKE} cases alike and answered "
                f"none ({in_its_own_words(reply, call.request.secrets)}), so the rest were not "
                "sent. Check the model's name, the key and the service's address."
            )


def _send(backend: Backend, call: Call, forward: Forward) -> Reply | ServiceError:
    try:
        with unhooked(), parked():
            reply = call.send()
        if forward.turn:
            forward.turn.wait()
    except WithdrawnError as withdrawal:
        backend.withdraw(forward)
        return withdrawal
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
