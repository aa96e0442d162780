"""The hooks that cover the import of a suite, when clients may be built and even called."""

import re
from collections.abc import Generator
from contextlib import ExitStack

import pytest

from jevsim.core.errors import InputError, JevsimError
from jevsim.record.intercept.placeholders import HOSTED_KEYS, Placeholders
from jevsim.record.intercept.use import opened
from jevsim.record.providers import PROVIDERS
from jevsim.record.pytest.guard import Guard
from jevsim.record.pytest.settings import SuiteSettings
from jevsim.record.pytest.strays import watch_for_strays
from jevsim.record.pytest.suite import read_or_empty, test_files

_REMEDY = "Move the call into a marked test or one of its fixtures."
# Signs that a file acts on whether a variable is set.
_CHECKS_FOR_A_KEY = re.compile(rb"skip|setdefault|not in os\.environ")


class CollectionHooks:
    """Sets placeholder keys until collection ends, and guards the imports of an offline run."""

    def __init__(self, config: pytest.Config) -> None:
        self._stack = ExitStack()
        config.add_cleanup(self._stack.close)
        watch_for_strays(config)
        flags = config.known_args_namespace
        if flags.jevsim_mode not in ("live", "record") and not flags.jevsim_rerecord:
            self._supply_keys(config)
        self._guard = None
        if flags.jevsim_adopt or config.getini("jevsim_offline"):
            cause = "--jevsim-adopt" if flags.jevsim_adopt else "jevsim_offline"
            try:
                self._guard = Guard(SuiteSettings(config).guard_options(), _REMEDY, cause)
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
        """Fail a file whose import made a refused call, even if it caught the error."""
        report = yield
        try:
            if self._guard:
                self._guard.raise_for_faults()
        except JevsimError as error:
            if not report.failed:
                report.outcome = "failed"
                report.longrepr = f"While importing: {error}"
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        # xdist's workers start with this environment, and would take placeholders for real keys.
        if session.config.pluginmanager.has_plugin("dsession"):
            self._stack.close()

    def _supply_keys(self, config: pytest.Config) -> None:
        """Set placeholder keys, except those that the suite loads itself or skips tests by."""
        folders = {path.parent for path in test_files(config)}
        texts = (read_or_empty(path) for folder in folders for path in folder.glob("*.py"))
        checking = [text for text in texts if _CHECKS_FOR_A_KEY.search(text)]
        checking += [read_or_empty(folder / ".env") for folder in {config.rootpath, *folders}]
        keys = Placeholders()
        self._stack.callback(keys.withdraw)
        hosted = ({name: placeholder} for name, placeholder in HOSTED_KEYS.items())
        own = (one.placeholders() for one in PROVIDERS.values() if one.is_wanted(None))
        for wanted in (*own, *hosted):
            if not any(name.encode() in text for name in wanted for text in checking):
                keys.supply(wanted)
