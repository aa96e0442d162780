"""Running each marked test, with its function-scoped fixtures, in a block of its own."""

from collections.abc import Generator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from jevsim.cassette.store import Cassette
from jevsim.doors.block import Block
from jevsim.doors.use import opened
from jevsim.errors import InputError, JevsimError
from jevsim.pytest_plugin import NARROWED, uses_jevsim
from jevsim.pytest_plugin.settings import options_for, own_cassette
from jevsim.pytest_plugin.usage import CassetteUsage, draft_of

__tracebackhide__ = True

_REMEDY = "Record it with: pytest --jevsim-mode=record"
_BLOCK = pytest.StashKey[Block]()
_FAULTED = pytest.StashKey[bool]()
_USAGE = pytest.StashKey[CassetteUsage]()


class Blocks:
    def __init__(self, config: pytest.Config) -> None:
        self._afresh = config.option.jevsim_rerecord
        # Indexed once for all of this process's tests.
        self._shared: dict[Path, Cassette] = {}

    def open(self, item: pytest.Item) -> Block:
        if _BLOCK in item.stash:
            return item.stash[_BLOCK]
        try:
            block, path, is_shared = self._new_block(item)
        except InputError as error:
            raise pytest.fail.Exception(f"jevsim: {error}", pytrace=False) from None
        stack = ExitStack()
        stack.enter_context(opened(block))
        item.stash[_BLOCK] = block
        item.addfinalizer(partial(self._close, item, stack, path, is_shared))
        return block

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        # A wider fixture stays outside, or its requests would belong to whichever test ran first.
        if fixturedef.scope == "function" and uses_jevsim(request.node):
            self.open(request.node)
        return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from _run_phase(item)
        if uses_jevsim(item):
            self.open(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from _run_phase(item)
        if _BLOCK in item.stash:
            item.stash[_BLOCK].warn_of_idle_steering()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.skipped and hasattr(report, "wasxfail"):
            if item.stash.get(_FAULTED, False):
                # A miss is not the failure that the marker expects, and would hide it for good.
                report.outcome = "failed"
                del report.wasxfail
            elif call.excinfo and not call.excinfo.errisinstance(pytest.xfail.Exception):
                vars(report)["jevsim_failed_as_expected"] = True
        # xdist carries a report's attributes to its controller.
        if report.skipped and uses_jevsim(item):
            vars(report)["jevsim_skipped"] = True
        if _USAGE in item.stash:
            vars(report)["jevsim"] = item.stash[_USAGE]
            del item.stash[_USAGE]
        return report

    def pytest_unconfigure(self) -> None:
        for cassette in self._shared.values():
            cassette.close()

    def _new_block(self, item: pytest.Item) -> tuple[Block, Path, bool]:
        options = options_for(item)
        is_shared = bool(options.cassette)
        path = Path(options.cassette) if options.cassette else own_cassette(item)
        location = draft_of(path) if self._afresh and options.mode == "record" else path
        options.cassette = location
        block = Block(options, self._open_shared if is_shared else Cassette)
        block.backend.misses.remedy = _REMEDY
        return block, path, is_shared

    def _open_shared(self, path: Path) -> Cassette:
        if path not in self._shared:
            self._shared[path] = Cassette(path)
        return self._shared[path]

    def _close(self, item: pytest.Item, stack: ExitStack, path: Path, is_shared: bool) -> None:
        block = item.stash[_BLOCK]
        del item.stash[_BLOCK]
        stack.close()
        backend = block.backend
        item.stash[_USAGE] = CassetteUsage(
            cassette=str(path),
            shared=is_shared,
            opened=backend.cassette is not None,
            afresh=path != block.options.cassette,
            keys=list(backend.served),
            narrowed=NARROWED in item.config.stash,
            counts=_counts(block),
        )
        _fail_for_caught_faults(item, block)


def _counts(block: Block) -> dict[str, int]:
    unrecorded = 0
    if cassette := block.backend.cassette:
        stored = (cassette.count(key) or cassette.failure(key) for key in block.log.live_keys)
        unrecorded = sum(not found for found in stored)
    return dict(block.log.counts(), recorded=block.backend.recorded, unrecorded=unrecorded)


def _run_phase(item: pytest.Item) -> Generator[None, None, None]:
    """The body of a hook wrapper that fails its phase for a fault, whatever else came of it."""
    try:
        yield
    except BaseException as error:
        if _BLOCK in item.stash:
            _raise_for_faults(item, item.stash[_BLOCK], error)
        raise
    if _BLOCK in item.stash:
        _fail_for_caught_faults(item, item.stash[_BLOCK])


def _raise_for_faults(item: pytest.Item, block: Block, leaving: BaseException | None) -> None:
    item.stash[_FAULTED] = bool(block.fault or block.backend.misses.count)
    block.raise_for_faults(leaving)


def _fail_for_caught_faults(item: pytest.Item, block: Block) -> None:
    try:
        _raise_for_faults(item, block, None)
    except JevsimError as error:
        message = f"{error}\nThe code caught this error, but it still fails the test."
        raise pytest.fail.Exception(message, pytrace=False) from None
