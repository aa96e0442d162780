"""The block of `--jevsim-adopt` and `--jevsim-accept`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from jevsim.record.backends.backend import Backend
from jevsim.record.backends.keeping import KeepingBackend
from jevsim.record.backends.options import Options
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block


class KeepingBlock(Block):
    """A block whose replay is done by a `keeper`, if it is given one."""

    def __init__(
        self,
        options: Options,
        open_cassette: Callable[[Path], Cassette],
        *,
        confined: bool,
        keeper: type[KeepingBackend] | None,
    ) -> None:
        self._keeper = keeper
        super().__init__(options, open_cassette, confined=confined)

    def displacing_others(self) -> AbstractContextManager[None]:
        """Keep any other recorder from answering, for as long as this block is entered."""
        return nullcontext()

    def _open(self, options: Options, open_cassette: Callable[[Path], Cassette]) -> Backend:
        backend = super()._open(options, open_cassette)
        if self._keeper and backend.cassette and options.mode == "replay":
            return self._keeper(backend.redactor, backend.cassette)
        return backend
