"""The plugins that take the place of pytest-recording, pytest-vcr and cassetter's own.

They are registered after those and before any conftest file. So their fixtures override the other
plugin's, and a suite's override theirs.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from jevsim.record.pytest.suite import has_vcr_marker

if TYPE_CHECKING:
    from jevsim.record.intercept.block import Block
from jevsim.record.pytest.vcr.block import VcrBlock

OpenBlock = Callable[[pytest.Item], "Block"]

_OTHER_PLUGINS = ("pytest_recording.plugin", "pytest_vcr", "cassetter.pytest_plugin")
_MARKERS = ("vcr", "default_cassette")
# The other plugins' flags that ask for live answers. Replaying in spite of one would mislead.
_REMEDIES = {
    "--record-mode=all": "--jevsim-rerecord",
    "--record-mode=rewrite": "--jevsim-rerecord",
    "--vcr-record=all": "--jevsim-rerecord",
    "--disable-recording": "--jevsim-mode=live",
    "--disable-vcr": "--jevsim-mode=live",
}


def register(config: pytest.Config, open_block: OpenBlock) -> None:
    """Register the plugins that suit whichever other one is installed."""
    plugins = config.pluginmanager
    loaded = {getattr(plugin, "__name__", None) for plugin in plugins.get_plugins()}
    other = next((name for name in _OTHER_PLUGINS if name in loaded), None)
    if other is None:
        plugins.register(_MissingFixtures())
    plugins.register(VcrTests(open_block, other))
    if other != "pytest_vcr":
        plugins.register(_VcrFixture())
    if "cassetter.pytest_plugin" in loaded:
        plugins.register(_CassetterFixture())
    if other == "pytest_recording.plugin":
        plugins.register(_NetworkFixture())
    else:
        plugins.add_hookspecs(_RecordingHooks)


class VcrTests:
    """Gives each test that has the `vcr` marker its options, and the view of its cassette."""

    def __init__(self, open_block: OpenBlock, other_plugin: str | None) -> None:
        self._open_block = open_block
        self._other_plugin = other_plugin

    def pytest_configure(self, config: pytest.Config) -> None:
        for name in _MARKERS:
            config.addinivalue_line("markers", f"{name}: a marker of vcrpy's, which jevsim serves.")
        for flag, remedy in _REMEDIES.items():
            name, _, value = flag.partition("=")
            if config.getoption(name, None) == (value or True):
                raise pytest.UsageError(
                    f"jevsim answers the vcr marker here, so {flag} would do nothing. Use {remedy}."
                )

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        """Adopt only the marked tests. The others have no cassette, and might go live."""
        others = [item for item in items if not has_vcr_marker(item)]
        if config.option.jevsim_adopt and others:
            config.hook.pytest_deselected(items=others)
            items[:] = filter(has_vcr_marker, items)

    @pytest.fixture(autouse=True)
    def _jevsim_vcr(self, request: pytest.FixtureRequest) -> "VcrBlock | None":
        if not has_vcr_marker(request.node):
            return None
        from jevsim.record.pytest.vcr.adopting import AdoptingBackend
        from jevsim.record.pytest.vcr.block import VcrBlock
        from jevsim.record.pytest.vcr.options import options_of
        from jevsim.record.pytest.vcr.volatile import source_in

        block = self._open_block(request.node)
        assert isinstance(block, VcrBlock)
        block.configure(options_of(request, self._other_plugin))
        if isinstance(block.backend, AdoptingBackend):
            block.backend.test_source = source_in(request.path.parent)
        if not request.config.option.jevsim_adopt:
            block.allow_ignored_hosts()
        return block

    @pytest.fixture
    def vcr_cassette(self, request: pytest.FixtureRequest) -> object:
        """What the test has sent and been told. This is pytest-vcr's name for it."""
        return _view(request, "vcr_cassette")


class _VcrFixture:
    @pytest.fixture
    def vcr(self, request: pytest.FixtureRequest) -> object:
        """What the test has sent and been told, or None if it has no `vcr` marker."""
        return _view(request, "vcr")


class _CassetterFixture:
    @pytest.fixture
    def cassette(self, request: pytest.FixtureRequest) -> object:
        """What the test has sent and been told. This is cassetter's name for it."""
        return _view(request, "cassette")


class _NetworkFixture:
    @pytest.fixture
    def block_network(self, request: pytest.FixtureRequest) -> None:
        """Leave a marked test's connections to its block, since a recording needs them."""
        if not has_vcr_marker(request.node):
            request.getfixturevalue("block_network")


class _MissingFixtures:
    """The fixtures that a suite may extend or ask for after its plugin is uninstalled."""

    @pytest.fixture
    def vcr(self) -> None:
        return None

    @pytest.fixture(scope="session")
    def vcr_config(self) -> dict[str, Any]:
        return {}

    @pytest.fixture(scope="session")
    def record_mode(self, pytestconfig: pytest.Config) -> str:
        flags = pytestconfig.option
        return "all" if flags.jevsim_rerecord or flags.jevsim_mode in ("record", "live") else "none"


class _RecordingHooks:
    @pytest.hookspec
    def pytest_recording_configure(self, config: pytest.Config, vcr: object) -> None:
        """The hook of pytest-recording, which a conftest file may implement."""


def _view(request: pytest.FixtureRequest, name: str) -> object:
    """Return the view. To adopt, first have the fixture that ours overrides open its cassette."""
    block: VcrBlock | None = request.getfixturevalue("_jevsim_vcr")
    if block is None:
        # A test may use the other plugin by its fixture alone, and must not go live for that.
        return request.getfixturevalue(name)
    if block.is_adopting:
        with block.opened_by_plugin(), suppress(pytest.FixtureLookupError):
            request.getfixturevalue(name)
    return block.view
