"""The pytest plugin's options, marker and fixture.

Every pytest run loads this, so it imports the rest only for a suite that uses it, and adds no
fixture or hook to the tests of one that doesn't.
"""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from jevsim.record.intercept.controls import Controls
    from jevsim.record.pytest.blocks import Blocks

NARROWED = pytest.StashKey[bool]()
_BLOCKS = "jevsim-blocks"
_SUMMARY = "jevsim-summary"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("jevsim", "record, replay and simulate Jev and LLM calls")
    group.addoption(
        "--jevsim-mode",
        choices=("live", "record", "replay", "simulated"),
        help="the mode of tests whose marker names none (default: replay)",
    )
    group.addoption(
        "--jevsim-seed",
        type=int,
        default=0,
        metavar="N",
        help="the simulator's seed, where the marker names none (default: 0)",
    )
    group.addoption(
        "--jevsim-simulate-misses",
        action="store_true",
        help="in replay, simulate the requests that a cassette lacks",
    )
    group.addoption(
        "--jevsim-rerecord",
        action="store_true",
        help="record afresh; a cassette is replaced only when its tests have passed",
    )
    group.addoption(
        "--jevsim-used",
        metavar="FILE",
        help="after a whole, passing run, list the recordings used, for `jevsim cassette prune`",
    )
    parser.addini("jevsim_cassette", "one cassette for all jevsim tests, from the root folder")
    parser.addini("jevsim_redact", "JSON fields whose values stay out of cassettes", "args")
    parser.addini("jevsim_volatile", "values that are new on every run, such as uuid", "linelist")
    parser.addini("jevsim_secret_variables", "environment variables that hold secrets", "args")
    parser.addini("jevsim_allow_hosts", "hosts that offline tests may reach", "args")
    parser.addini("jevsim_record_hosts", "hosts whose HTTP traffic is recorded too", "args")
    parser.addini("jevsim_offline", "refuse the model calls of unmarked tests too", "bool", False)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    from jevsim.record.pytest.sources import mention_jevsim

    flags = early_config.known_args_namespace
    if flags.help or flags.version:
        return
    if flags.jevsim_mode or early_config.getini("jevsim_offline") or mention_jevsim(early_config):
        from jevsim.record.pytest.collecting import Collecting

        early_config.pluginmanager.register(Collecting(early_config))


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
    # xdist's controller collects nothing, so it can't tell whether any test is marked.
    if option.jevsim_used or getattr(option, "dist", "no") != "no":
        _start_summary(config)


def pytest_deselected(items: list[pytest.Item]) -> None:
    if items:
        items[0].config.stash[NARROWED] = True


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getini("jevsim_offline") or any(map(uses_jevsim, items)):
        _blocks(config).collected(items)


@pytest.fixture
def jevsim_controls(request: pytest.FixtureRequest) -> "Controls":
    """The test's Jev and LLM requests, and the means to steer the simulator. Implies the marker."""
    return _blocks(request.config).open(request.node).controls


def uses_jevsim(item: pytest.Item) -> bool:
    has_fixture = "jevsim_controls" in getattr(item, "fixturenames", ())
    return has_fixture or item.get_closest_marker("jevsim") is not None


def _blocks(config: pytest.Config) -> "Blocks":
    from jevsim.record.pytest.blocks import Blocks

    blocks = config.pluginmanager.get_plugin(_BLOCKS)
    if not isinstance(blocks, Blocks):
        blocks = Blocks(config)
        config.pluginmanager.register(blocks, _BLOCKS)
        _start_summary(config)
    return blocks


def _start_summary(config: pytest.Config) -> None:
    if not (hasattr(config, "workerinput") or config.pluginmanager.has_plugin(_SUMMARY)):
        from jevsim.record.pytest.summary import RunSummary

        config.pluginmanager.register(RunSummary(config), _SUMMARY)
