"""The pytest plugin's options, marker and fixture.

Every pytest run loads this, so it imports the rest only for a suite that uses it, and adds no
fixture or hook to the tests of one that doesn't.
"""

from typing import TYPE_CHECKING, Any

import pytest

from jevsim.core.settings import LIST_KINDS, ROWS, SUITE_ROWS, Row
from jevsim.record.pytest.suite import DESELECTED, SERVES_VCR, mentions_jevsim, uses_jevsim

if TYPE_CHECKING:
    from jevsim.record.intercept.controls import Controls
    from jevsim.record.pytest.blocks import BlockHooks

_BLOCKS = "jevsim-blocks"
_SUMMARY = "jevsim-summary"
_WATCH = "jevsim-watch"


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the flags and configuration keys that the table of settings gives to pytest."""
    group = parser.getgroup("jevsim", "record, replay and simulate Jev and LLM calls")
    for row in (*ROWS.values(), *SUITE_ROWS.values()):
        if "pytest_flag" in row.entries:
            group.addoption(row.spelling("pytest_flag"), help=row.meaning, **_flag_details(row))
        if "pytest_config" in row.entries:
            parser.addini(row.spelling("pytest_config"), row.meaning, _ini_type(row), default=None)


def _flag_details(row: Row) -> dict[str, Any]:
    """How argparse reads a setting's flag. One that is not given is None."""
    if row.kind == "switch":
        return {"action": "store_true", "default": None}
    if row.kind == "choice":
        return {"choices": row.choices}
    if row.kind in LIST_KINDS:
        return {"action": "append", "metavar": row.metavar}
    return {"type": {"integer": int, "seconds": float}.get(row.kind, str), "metavar": row.metavar}


def _ini_type(row: Row) -> Any:
    """The type by which pytest reads a setting's key. It has had numbers since 8.4."""
    types = {"switch": "bool", "names": "args", "hosts": "args", "volatile": "linelist"}
    if pytest.version_tuple >= (8, 4):
        types |= {"integer": "int", "seconds": "float"}
    return types.get(row.kind, "string")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Prepare for the import of a suite that uses jevsim, before its conftest files load."""
    flags = early_config.known_args_namespace
    if flags.help or flags.version:
        return
    if flags.jevsim_used:
        # A module may use a cassette as it is imported.
        _start_watch(early_config)
    serves_vcr = flags.jevsim_adopt or early_config.getini("jevsim_vcr")
    if serves_vcr:
        from jevsim.record.pytest.vcr import fixtures

        early_config.stash[SERVES_VCR] = True
        fixtures.register(early_config, lambda item: _blocks(item.config).open(item))
    is_asked_for = serves_vcr or flags.jevsim_mode or early_config.getini("jevsim_offline")
    if is_asked_for or mentions_jevsim(early_config):
        from jevsim.record.pytest.collecting import CollectionHooks

        early_config.pluginmanager.register(CollectionHooks(early_config))


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "jevsim(mode=None, **options): record, replay or simulate the test's Jev and LLM calls. "
        "The options are those of jevsim.use.",
    )
    option = config.option
    if option.jevsim_rerecord and option.jevsim_mode not in (None, "record"):
        raise pytest.UsageError(
            f"--jevsim-rerecord records, so it can't go with --jevsim-mode={option.jevsim_mode}."
        )
    keeps = option.jevsim_adopt or option.jevsim_accept
    if keeps:
        _check_keeping(option)
    # xdist's controller collects nothing, so it can't tell whether any test is marked.
    if keeps or option.jevsim_used or getattr(option, "dist", "no") != "no":
        _start_summary(config)


def _check_keeping(option: Any) -> None:
    """Refuse a flag that contradicts `--jevsim-adopt` or `--jevsim-accept`."""
    flag = "--jevsim-adopt" if option.jevsim_adopt else "--jevsim-accept"
    others = {
        "--jevsim-accept": option.jevsim_adopt and option.jevsim_accept,
        "--jevsim-used": option.jevsim_adopt and option.jevsim_used,
        "--jevsim-rerecord": option.jevsim_rerecord,
        "--jevsim-simulate-misses": option.jevsim_simulate_misses,
        f"--jevsim-mode={option.jevsim_mode}": option.jevsim_mode not in (None, "replay"),
    }
    for other, is_given in others.items():
        if is_given:
            raise pytest.UsageError(f"{flag} can't go with {other}. Run them one at a time.")


def pytest_deselected(items: list[pytest.Item]) -> None:
    if items:
        items[0].config.stash[DESELECTED] = True


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getini("jevsim_offline") or any(map(uses_jevsim, items)):
        _blocks(config).collected(items)


@pytest.fixture
def jevsim_controls(request: pytest.FixtureRequest) -> "Controls":
    """The test's Jev and LLM requests, and the means to steer the simulator. Implies the marker."""
    return _blocks(request.config).open(request.node).controls


def _blocks(config: pytest.Config) -> "BlockHooks":
    """The hooks that run tests in blocks, which are registered when first needed."""
    from jevsim.record.pytest.blocks import BlockHooks
    from jevsim.record.pytest.strays import watch_for_strays

    blocks = config.pluginmanager.get_plugin(_BLOCKS)
    if not isinstance(blocks, BlockHooks):
        blocks = BlockHooks(config)
        config.pluginmanager.register(blocks, _BLOCKS)
        watch_for_strays(config)
        _start_watch(config)
        _start_summary(config)
    return blocks


def _start_watch(config: pytest.Config) -> None:
    """Begin to note every use of a cassette, once."""
    if not config.pluginmanager.has_plugin(_WATCH):
        from jevsim.record.pytest.watching import CassetteWatch

        config.pluginmanager.register(CassetteWatch(config), _WATCH)


def _start_summary(config: pytest.Config) -> None:
    """Register the end-of-run summary, once, and not in xdist's workers."""
    if not (hasattr(config, "workerinput") or config.pluginmanager.has_plugin(_SUMMARY)):
        from jevsim.record.pytest.summary import RunSummary

        config.pluginmanager.register(RunSummary(config), _SUMMARY)
