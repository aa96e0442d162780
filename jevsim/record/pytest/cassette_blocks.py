"""Making the block of a test or a fixture, with its cassette, and telling what it used."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import pytest

from jevsim.core.locks import locked
from jevsim.core.wire.messages import Request
from jevsim.record.backends.keeping import AcceptingBackend, KeepingBackend
from jevsim.record.backends.options import Options
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile_kinds import parse_volatile
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.event_loop import in_event_loop
from jevsim.record.intercept.use import opened
from jevsim.record.pytest.keeping import KeepingBlock
from jevsim.record.pytest.kept import Kept
from jevsim.record.pytest.suite import DESELECTED, SERVES_VCR
from jevsim.record.pytest.usage import ANY_CASSETTE, CassetteUsage, draft_of

_REMEDY = "Record it with: pytest --jevsim-mode=record"
_ADOPTING = f"If it has a vcrpy cassette, run: pytest --jevsim-adopt\n{_REMEDY}"
_ACCEPTING = "If the change is harmless, keep the old answer with: pytest --jevsim-accept"


class CassetteBlock(NamedTuple):
    """A block, and what the summary needs to know of its cassette."""

    block: Block
    # The cassette itself, even while its draft is being recorded. None for a guard.
    path: Path | None = None
    # Whether other blocks use the same cassette.
    shared: bool = False
    # Whether it is a fixture's own.
    of_fixture: bool = False


class CassetteBlocks:
    """Makes and enters the blocks of one pytest process, and keeps its shared cassettes open."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._is_offline = config.getini("jevsim_offline")
        # Indexed once for all of this process's tests.
        self._shared: dict[Path, Cassette] = {}
        # The shared cassettes that it is this worker's turn to record.
        self._locked: set[Path] = set()

    def new(
        self, options: Options, own: Path, *, for_fixture: bool = False, for_vcr: bool = False
    ) -> CassetteBlock:
        """Make a block on the cassette that the options name, or else on its `own`.

        A fixture's own cassette counts as shared, by its parameters and by xdist's workers.
        """
        flags = self._config.option
        if for_vcr:
            # vcrpy tells two tests' answers to one request apart by their files alone.
            options.cassette = None
        is_shared = bool(options.cassette) or for_fixture
        path = Path(options.cassette or own)
        afresh = flags.jevsim_rerecord and options.mode == "record"
        options.cassette = draft_of(path) if afresh else path
        is_offline = bool(self._is_offline or flags.jevsim_adopt)
        block_type = KeepingBlock
        keeper: type[KeepingBackend] | None = AcceptingBackend if flags.jevsim_accept else None
        if for_vcr:
            from jevsim.record.pytest.vcr.adopting import AdoptingBackend
            from jevsim.record.pytest.vcr.block import VcrBlock
            from jevsim.record.pytest.vcr.volatile import kinds_in

            options.volatile = parse_volatile([*parse_volatile(options.volatile), *kinds_in(path)])
            block_type = VcrBlock
            # A cassette that is there may have been paid for since.
            if flags.jevsim_adopt and not path.exists():
                keeper = AdoptingBackend
        elif for_fixture and SERVES_VCR in self._config.stash:
            from jevsim.record.pytest.vcr.block import VcrFixtureBlock

            block_type = VcrFixtureBlock
        opener = self._open_shared if is_shared else Cassette
        block = block_type(options, opener, confined=is_offline or not for_fixture, keeper=keeper)
        block.confines_children = is_offline
        block.backend.misses.remedy = _ADOPTING if for_vcr and not path.exists() else _REMEDY
        if not flags.jevsim_accept:
            block.backend.misses.accepting = _ACCEPTING
        if path == own:
            block.backend.misses.hint = partial(_earlier_name, own)
        return CassetteBlock(block, path, is_shared, for_fixture and path == own)

    @contextmanager
    def entered(self, current: CassetteBlock) -> Iterator[None]:
        """Send this context's traffic to a block."""
        block = current.block
        displacing = block.displacing_others() if isinstance(block, KeepingBlock) else nullcontext()
        with displacing, self._recording_lock(current), opened(block):
            yield

    @contextmanager
    def _recording_lock(self, current: CassetteBlock) -> Iterator[None]:
        """Make xdist's workers take turns to record a shared cassette."""
        cassette = current.block.backend.cassette
        records_shared = current.shared and current.block.options.mode == "record"
        takes_turns = records_shared and hasattr(self._config, "workerinput")
        # A fixture that a test asks for by name runs within the test's own turn.
        if not (takes_turns and cassette) or cassette.location in self._locked:
            yield
            return
        with _locked_among_workers(cassette, self._config.workerinput["testrunuid"]):  # type: ignore[attr-defined]
            self._locked.add(cassette.location)
            try:
                yield
            finally:
                self._locked.remove(cassette.location)

    def usage(self, current: CassetteBlock) -> CassetteUsage:
        """What a block that has ended reports to the summary."""
        block = current.block
        backend = block.backend
        return CassetteUsage(
            cassette=str(current.path) if current.path else None,
            shared=current.shared,
            of_fixture=current.of_fixture,
            opened=backend.cassette is not None,
            afresh=current.path != block.options.cassette,
            keys=list(backend.served),
            narrowed=DESELECTED in self._config.stash,
            counts=_counts(block),
            warnings=block.warnings(),
            misses=[(what, remedy) for what, remedy in backend.misses.causes(ANY_CASSETTE)],
        )

    def save_kept(self, current: CassetteBlock) -> Kept | None:
        """Store the answers that a block has adopted or accepted, once its tests have passed."""
        backend = current.block.backend
        if not (isinstance(backend, KeepingBackend) and backend.kept):
            return None
        backend.save(is_shared=current.shared)
        return Kept(lines=len(backend.kept), changes=backend.changes)

    def close(self) -> None:
        for cassette in self._shared.values():
            cassette.close()

    def _open_shared(self, path: Path) -> Cassette:
        if path not in self._shared:
            self._shared[path] = Cassette(path)
        return self._shared[path]


@contextmanager
def _locked_among_workers(cassette: Cassette, run: str) -> Iterator[None]:
    """Wait for a cassette, and then read what other workers have added to it."""
    name = sha256(f"{run} {cassette.location}".encode(errors="replace")).hexdigest()[:20]
    with locked(Path(tempfile.gettempdir(), f"jevsim-{name}")):
        cassette.catch_up()
        yield


def _counts(block: Block) -> dict[str, int]:
    """How many of a block's requests had each source, and how many live ones were stored."""
    unrecorded = 0
    if cassette := block.backend.cassette:
        stored = (cassette.count(key) or cassette.failure(key) for key in block.log.live_keys)
        unrecorded = sum(not found for found in stored)
    sources = block.log.counts()
    return dict(
        sources,
        miss=sources["miss"] - block.backend.misses.retries,
        stale=block.backend.stale_hits,
        recorded=block.backend.recorded,
        unrecorded=unrecorded,
        let_through=block.let_through,
    )


def _earlier_name(own: Path, missed: Sequence[Request]) -> str | None:
    """A hint that names the cassette which a renamed or moved test has left behind."""
    # Searching the other cassettes would hold up an event loop.
    if in_event_loop() or own.exists():
        return None
    keys = [request.key().encode() for request in missed]
    others = sorted(own.parents[1].glob("*/*.jsonl"), key=lambda p: (p.parent != own.parent, p))
    found = [path for path in others if _holds_all(path, keys)]
    if not found:
        return None
    names = ", ".join(str(path.relative_to(own.parents[2])) for path in found[:3])
    new = own.relative_to(own.parents[2])
    return f"It is in {names}. If the test was renamed, rename its cassette to {new}."


def _holds_all(cassette: Path, keys: list[bytes]) -> bool:
    content = cassette.read_bytes()
    return all(key in content for key in keys)
