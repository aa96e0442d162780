"""The hooks that fail a run in which a test's thread or task called a model after the test."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Generator
from concurrent.futures import Future, wait

import pytest

from jevsim.core.errors import JevsimError
from jevsim.record.intercept import strays

_NAME = "jevsim-strays"
# How long the last test waits for threads and jobs, which Python would wait for as it exits.
_WAIT_S = 2


def watch_for_strays(config: pytest.Config) -> None:
    """Register the hooks, once."""
    if not config.pluginmanager.has_plugin(_NAME):
        config.pluginmanager.register(StrayHooks(config), _NAME)


class StrayHooks:
    """Reports each refused call as an error of the next teardown, or else as the process exits."""

    def __init__(self, config: pytest.Config) -> None:
        self._refused: list[JevsimError] = []
        self._earlier_work = set(strays.finite_work)
        strays.reporters.append(self._refused.append)
        config.add_cleanup(self._close)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, nextitem: pytest.Item | None) -> Generator[None, None, None]:
        yield
        if nextitem is None:
            self._wait()
        if self._refused:
            pytest.fail(self._take_messages(), pytrace=False)

    def _wait(self) -> None:
        deadline = time.monotonic() + _WAIT_S
        for work in set(strays.finite_work) - self._earlier_work:
            left = max(deadline - time.monotonic(), 0)
            if isinstance(work, Future):
                wait([work], left)
            elif isinstance(work, threading.Thread) and work.is_alive():
                work.join(left)

    def _take_messages(self) -> str:
        taken = [self._refused.pop(0) for _ in range(len(self._refused))]
        return "\n".join(dict.fromkeys(f"jevsim: {error}" for error in taken))

    def _close(self) -> None:
        # A run inside another one leaves what comes later to that.
        if len(strays.reporters) > 1:
            strays.reporters.remove(self._refused.append)
        elif self._refused or strays.may_remain():
            atexit.register(self._fail_at_exit)
        else:
            strays.reporters.clear()

    def _fail_at_exit(self) -> None:
        """Fail for a call that came after pytest had settled its exit code."""
        if self._refused:
            print(self._take_messages(), file=sys.stderr, flush=True)
            sys.stdout.flush()
            os._exit(pytest.ExitCode.TESTS_FAILED)
