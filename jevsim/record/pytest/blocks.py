"""The hooks that run each marked test, and each of its wider fixtures, in a block of its own."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import product
from typing import Any

import pytest

from jevsim.core.errors import InputError, JevsimError
from jevsim.record.intercept.block import Block
from jevsim.record.intercept.fence import FENCE
from jevsim.record.intercept.open_blocks import OPEN_BLOCKS
from jevsim.record.pytest.cassette_blocks import CassetteBlock, CassetteBlocks
from jevsim.record.pytest.cassette_names import fixture_cassette, own_cassette
from jevsim.record.pytest.guard import Guard
from jevsim.record.pytest.settings import Node, SuiteSettings
from jevsim.record.pytest.suite import has_vcr_marker, uses_jevsim
from jevsim.record.pytest.usage import CassetteUsage

__tracebackhide__ = True

_UNMARKED = "Mark the test with @pytest.mark.jevsim."
_BLOCK = pytest.StashKey[Block]()
# Set on a test that had a miss or a blocked host.
_FAULTED = pytest.StashKey[bool]()


class BlockHooks:
    """Opens and closes the blocks, fails tests for their misses, and reports what they used."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._blocks = CassetteBlocks(config)
        self._is_offline = config.getini("jevsim_offline")
        # The marked tests, by the name of a fixture that they use and a node that they are in.
        self._users: defaultdict[tuple[str, object], list[pytest.Item]] = defaultdict(list)
        # The test that is running.
        self._item: pytest.Item | None = None
        # What the next report will take to the summary.
        self._usages: list[CassetteUsage] = []
        # The blocks that have ended since, each with the number of setbacks before it began.
        self._ended: list[tuple[CassetteBlock, int]] = []
        # How many reports have been of a failure or a skip.
        self._setbacks = 0
        FENCE.keepers += 1

    @cached_property
    def _settings(self) -> SuiteSettings:
        """Read when first needed, so that a bad setting fails a test with its message."""
        return SuiteSettings(self._config)

    def collected(self, items: list[pytest.Item]) -> None:
        """Note which marked tests use each fixture."""
        for item in filter(uses_jevsim, items):
            for place in product(getattr(item, "fixturenames", ()), item.listchain()[:-1]):
                self._users[place].append(item)

    def open(self, item: pytest.Item, *, is_marked: bool = True) -> Block:
        """A test's block, opened if need be. An unmarked test's is a guard."""
        block = item.stash.get(_BLOCK, None)
        # A test that asks for the fixture as it runs has a guard, and now needs a real block.
        if block and not (is_marked and isinstance(block, Guard)):
            return block
        with _failing_for_bad_settings():
            current = self._for_test(item) if is_marked else self._guard()
        stack = ExitStack()
        stack.enter_context(self._blocks.entered(current))
        item.stash[_BLOCK] = current.block
        item.addfinalizer(partial(self._close_test, item, stack, current, self._setbacks))
        return current.block

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(
        self, fixturedef: "pytest.FixtureDef[Any]", request: pytest.FixtureRequest
    ) -> Generator[None, object, object]:
        """Set up and tear down a wider fixture inside a block of its own."""
        if fixturedef.scope == "function":
            self._open_if_due(request.node)
            return (yield)
        with _failing_for_bad_settings():
            current = self._for_fixture(fixturedef, request.node)
        if current is None:
            return (yield)
        current.block.shares_workers = True
        # Finalizers run last to first, so these two stand around the fixture's own teardown.
        teardown = ExitStack()
        request.addfinalizer(partial(self._close, teardown, current, self._setbacks))
        try:
            with self._blocks.entered(current):
                return (yield from self._failing_for_faults(current.block))
        except BaseException as error:
            # Otherwise the tests after the first would get a value that was made of a miss.
            if (cached := fixturedef.cached_result) and cached[2] is None:
                fixturedef.cached_result = None, cached[1], _as_cached(error)
            raise
        finally:
            request.addfinalizer(lambda: teardown.enter_context(self._blocks.entered(current)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        self._item = item
        yield from self._failing_for_faults(None)
        self._open_if_due(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        yield from self._failing_for_faults(None)
        if _BLOCK in item.stash:
            item.stash[_BLOCK].warn_of_idle_steering()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Keep `xfail` from hiding a miss, and attach to the report what the summary needs."""
        report = yield
        if report.skipped and hasattr(report, "wasxfail"):
            if item.stash.get(_FAULTED, False):
                # A miss is not the failure that the marker expects, and would hide it for good.
                report.outcome = "failed"
                del report.wasxfail
            elif call.excinfo and not call.excinfo.errisinstance(pytest.xfail.Exception):
                vars(report)["jevsim_failed_as_expected"] = True
        # xdist carries a report's attributes to its controller.
        if report.skipped:
            vars(report)["jevsim_own_cassette"] = str(own_cassette(item))
        if report.skipped and uses_jevsim(item):
            vars(report)["jevsim_skipped"] = True
        if not (report.passed or hasattr(report, "jevsim_failed_as_expected")):
            self._setbacks += 1
        if call.when == "teardown":
            self._save_kept(report)
        if call.when == "teardown" and self._usages:
            vars(report)["jevsim"] = self._usages
            self._usages = []
        # A test that a wider fixture's failure stops has no block of its own.
        if (report.failed or hasattr(report, "jevsim")) and uses_jevsim(item):
            vars(report)["jevsim_marked"] = True
        return report

    def pytest_unconfigure(self) -> None:
        self._blocks.close()
        FENCE.keepers -= 1
        FENCE.update(OPEN_BLOCKS.every())

    def _save_kept(self, report: pytest.TestReport) -> None:
        """Store what was adopted or accepted in the blocks during which every test passed."""
        passed = [current for current, before in self._ended if before == self._setbacks]
        self._ended = []
        try:
            if kept := list(filter(None, map(self._blocks.save_kept, passed))):
                vars(report)["jevsim_kept"] = kept
        except (JevsimError, OSError) as error:
            report.outcome = "failed"
            report.longrepr = f"jevsim could not store the cassette: {error}"

    def _open_if_due(self, item: pytest.Item) -> None:
        is_marked = uses_jevsim(item)
        if is_marked or self._is_offline:
            self.open(item, is_marked=is_marked)

    def _guard(self) -> CassetteBlock:
        return CassetteBlock(Guard(self._settings.guard_options(), _UNMARKED))

    def _for_test(self, item: pytest.Item) -> CassetteBlock:
        options = self._settings.options_for(item)
        return self._blocks.new(options, own_cassette(item), for_vcr=has_vcr_marker(item))

    def _for_fixture(self, fixture: "pytest.FixtureDef[Any]", scope: Node) -> CassetteBlock | None:
        """A fixture's block. It has one if any of its tests is marked, whichever asks first."""
        users = self._users[fixture.argname, scope]
        if not users and self._item and uses_jevsim(self._item):
            users = [self._item]
        if not users:
            return self._guard() if self._is_offline else None
        own = fixture_cassette(fixture.argname, scope, fixture.func)
        return self._blocks.new(self._settings.fixture_options(scope, users), own, for_fixture=True)

    def _close_test(
        self, item: pytest.Item, stack: ExitStack, current: CassetteBlock, setbacks: int
    ) -> None:
        if _BLOCK in item.stash:
            del item.stash[_BLOCK]
        self._close(stack, current, setbacks)

    def _close(self, stack: ExitStack, current: CassetteBlock, setbacks: int) -> None:
        stack.close()
        self._ended.append((current, setbacks))
        self._usages.append(self._blocks.usage(current))
        self._fail_for_caught_faults(current.block)

    def _failing_for_faults(self, block: Block | None) -> Generator[None, Any, Any]:
        """Run a wrapped hook, and then fail for a miss or a blocked host, whatever came of it.

        Without a `block` it is the test's own, which may open on the way.
        """
        try:
            result = yield
        except BaseException as error:
            block = block or self._own_block()
            if block:
                self._raise_for_faults(block, error)
            raise
        block = block or self._own_block()
        if block:
            self._fail_for_caught_faults(block)
        return result

    def _own_block(self) -> Block | None:
        return self._item.stash.get(_BLOCK, None) if self._item else None

    def _raise_for_faults(self, block: Block, leaving: BaseException | None) -> None:
        if self._item and (block.fault or block.backend.misses.count):
            self._item.stash[_FAULTED] = True
        block.raise_for_faults(leaving)

    def _fail_for_caught_faults(self, block: Block) -> None:
        try:
            self._raise_for_faults(block, None)
        except JevsimError as error:
            message = f"{error}\nThe code caught this error, but it still fails the test."
            raise pytest.fail.Exception(message, pytrace=False) from None


@contextmanager
def _failing_for_bad_settings() -> Iterator[None]:
    """Turn a bad setting into a test's failure with a plain message."""
    try:
        yield
    except InputError as error:
        raise pytest.fail.Exception(f"jevsim: {error}", pytrace=False) from None


def _as_cached(error: BaseException) -> Any:
    """An error in the form in which this version of pytest keeps a fixture's failure."""
    if pytest.version_tuple >= (8, 3):
        return error, error.__traceback__
    if pytest.version_tuple >= (8,):
        return error
    return type(error), error, error.__traceback__
