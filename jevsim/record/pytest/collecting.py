"""While a suite is imported: keys for the clients that it builds, and a guard if it wants one."""

import re
from collections.abc import Generator
from contextlib import ExitStack

import pytest

from jevsim.core.errors import InputError, JevsimError
from jevsim.record.intercept.placeholders import Placeholders
from jevsim.record.intercept.use import opened
from jevsim.record.providers import PROVIDERS
from jevsim.record.pytest.guard import Guard
from jevsim.record.pytest.settings import SuiteSettings
from jevsim.record.pytest.sources import read, test_files

_REMEDY = "Move the call into a marked test or one of its fixtures."
_MINDS_A_KEY = re.compile(rb"skip|setdefault|not in os\.environ")


class Collecting:
    def __init__(self, config: pytest.Config) -> None:
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        flags = config.known_args_namespace
        if flags.jevsim_mode not in ("live", "record") and not flags.jevsim_rerecord:
            self._supply_keys(config)
        self._guard = None
        if config.getini("jevsim_offline"):
            try:
                self._guard = Guard(SuiteSettings(config).guard_options(), _REMEDY)
            except InputError as error:
                raise pytest.UsageError(f"jevsim: {error}") from None
            self._stack.enter_context(opened(self._guard))

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            self._stack.close()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self,
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        try:
            if self._guard:
                self._guard.raise_for_faults()
        except JevsimError as error:
            if not report.failed:
                report.outcome, report.longrepr = "failed", f"While importing: {error}"
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # xdist's workers start with this environment, and would take placeholders for real keys.
        if session.config.pluginmanager.has_plugin("dsession"):
            self._stack.close()

    def _supply_keys(self, config: pytest.Config) -> None:
        """But for those that the suite loads or skips by, which a placeholder would mislead."""
        folders = {path.parent for path in test_files(config)}
        texts = (read(path) for folder in folders for path in folder.glob("*.py"))
        minded = [text for text in texts if _MINDS_A_KEY.search(text)]
        minded += [read(folder / ".env") for folder in {config.rootpath, *folders}]
        keys = Placeholders()
        self._stack.callback(keys.withdraw)
        for provider in PROVIDERS.values():
            wanted = provider.placeholders()
            if not any(name.encode() in text for name in wanted for text in minded):
                keys.supply(wanted)
