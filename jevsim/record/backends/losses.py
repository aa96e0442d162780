"""Stopping a recording at the first reply that can't be stored."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy

from jevsim.core.errors import InputError, JevsimError
from jevsim.record.cassette.store import Cassette

__tracebackhide__ = True


class LossGuard:
    """Lets a recording send requests only for as long as their replies can be stored.

    `on_loss` is told of each error that this raises, since the calling code may catch it.
    """

    def __init__(self, cassette: Cassette) -> None:
        self.on_loss: Callable[[JevsimError], None] = lambda _: None
        self._cassette = cassette
        self._is_checked = False
        self._loss: JevsimError | None = None

    def check(self) -> None:
        """Raise, before a request is paid for, if its reply could not be stored."""
        if self._loss:
            raise self._reported(copy(self._loss))
        if not self._is_checked:
            with self.storing():
                self._cassette.check_writable()
            self._is_checked = True

    @contextmanager
    def storing(self) -> Iterator[None]:
        """Stop the recording if writing to the cassette fails inside this block."""
        try:
            yield
        except OSError as error:
            self._loss = self._explained(error)
            raise self._reported(self._loss) from None
        except JevsimError as error:
            self._loss = self._reported(error)
            raise

    def _explained(self, error: OSError) -> JevsimError:
        cause = (
            f"{self._cassette.path}: {error.strerror or error}. The cassette can't be written, so "
            "no more requests are sent."
        )
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return JevsimError(f"{cause} Free some space, and record again to get the rest.")
        return InputError(f"{cause} Make it and its folder writable, or name another.")

    def _reported(self, error: JevsimError) -> JevsimError:
        self.on_loss(error)
        return error
