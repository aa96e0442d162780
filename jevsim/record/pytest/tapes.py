"""The blocks of tests and fixtures, each with its cassette, and what they used of it."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from jevsim.core.wire.messages import Request
from jevsim.record.backends.options import Options
from jevsim.record.cassette.store import Cassette
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.use import opened
from jevsim.record.pytest import NARROWED
from jevsim.record.pytest.usage import CassetteUsage, draft_of

_REMEDY = "Record it with: pytest --jevsim-mode=record"


class Tape(NamedTuple):
    block: Block
    # None for a guard.
    path: Path | None = None
    shared: bool = False
    of_fixture: bool = False


class Tapes:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_offline = config.getini("jevsim_offline")
        # Indexed once for all of this process's tests.
        self._shared: dict[Path, Cassette] = {}

    def new(self, options: Options, own: Path, *, for_fixture: bool = False) -> Tape:
        """A fixture's own cassette is shared by its parameters, and by xdist's workers."""
        is_shared = bool(options.cassette) or for_fixture
        path = Path(options.cassette or own)
        afresh = self._config.option.jevsim_rerecord and options.mode == "record"
        options.cassette = draft_of(path) if afresh else path
        confined = self._is_offline or not for_fixture
        block = Block(options, self._open_shared if is_shared else Cassette, confined=confined)
        block.confines_children = self._is_offline
        block.backend.misses.remedy = _REMEDY
        if path == own:
            block.backend.misses.hint = partial(_earlier_name, own)
        return Tape(block, path, is_shared, for_fixture and path == own)

    @contextmanager
    def playing(self, tape: Tape) -> Iterator[None]:
        """Workers take turns to record a shared cassette, each seeing what the last one added."""
        cassette = tape.block.backend.cassette
        takes_turns = tape.shared and tape.block.options.mode == "record"
        if takes_turns and cassette and hasattr(self._config, "workerinput"):
            turn: Any = _turn(cassette, self._config.workerinput["testrunuid"])
        else:
            turn = nullcontext()
        with turn, opened(tape.block):
            yield

    def usage(self, tape: Tape) -> CassetteUsage:
        block, backend = tape.block, tape.block.backend
        return CassetteUsage(
            cassette=str(tape.path) if tape.path else None,
            shared=tape.shared,
            of_fixture=tape.of_fixture,
            opened=backend.cassette is not None,
            afresh=tape.path != block.options.cassette,
            keys=list(backend.served),
            narrowed=NARROWED in self._config.stash,
            counts=_counts(block),
            warnings=block.warnings(),
        )

    def close(self) -> None:
        for cassette in self._shared.values():
            cassette.close()

    def _open_shared(self, path: Path) -> Cassette:
        if path not in self._shared:
            self._shared[path] = Cassette(path)
        return self._shared[path]


@contextmanager
def _turn(cassette: Cassette, run: str) -> Iterator[None]:
    from filelock import FileLock

    name = sha256(f"{run} {cassette.location}".encode(errors="replace")).hexdigest()[:20]
    # One lock for a file, so that a fixture which a test asks for by name can take it again.
    path = Path(tempfile.gettempdir(), f"jevsim-{name}.lock")
    with FileLock(path, is_singleton=True, thread_local=False):
        cassette.catch_up()
        yield


def _counts(block: Block) -> dict[str, int]:
    unrecorded = 0
    if cassette := block.backend.cassette:
        stored = (cassette.count(key) or cassette.failure(key) for key in block.log.live_keys)
        unrecorded = sum(not found for found in stored)
    return dict(
        block.log.counts(),
        recorded=block.backend.recorded,
        unrecorded=unrecorded,
        let_through=block.let_through,
    )


def _earlier_name(own: Path, missed: Sequence[Request]) -> str | None:
    """The cassette that a renamed or moved test has left behind."""
    if own.exists():
        return None
    keys = [request.key().encode() for request in missed]
    others = sorted(own.parents[1].glob("*/*.jsonl"), key=lambda p: (p.parent != own.parent, p))
    found = [path for path in others if all(map(path.read_bytes().__contains__, keys))]
    if not found:
        return None
    names = ", ".join(str(path.relative_to(own.parents[2])) for path in found[:3])
    new = own.relative_to(own.parents[2])
    return f"It is in {names}. If the test was renamed, rename its cassette to {new}."
