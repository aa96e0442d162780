"""Noting which cassettes and recordings a pytest process uses, in whatever block or transport."""

from collections import defaultdict
from collections.abc import Generator
from pathlib import Path

import pytest

from jevsim.record.cassette.store import Cassette


class CassetteWatch:
    """Tells the summary of every use of a cassette, so that it calls none of them unused."""

    def __init__(self, config: pytest.Config) -> None:
        # Since the last report, the keys that were read or written in each cassette.
        self._keys: defaultdict[Path, set[str]] = defaultdict(set)
        self._earlier = Cassette.on_use
        Cassette.on_use = self._note
        config.add_cleanup(self._stop)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if call.when == "teardown" and self._keys:
            used, self._keys = self._keys, defaultdict(set)
            # xdist carries a report's attributes to its controller.
            vars(report)["jevsim_keys"] = {str(path): list(used[path]) for path in list(used)}
        return report

    def _note(self, cassette: Path, *keys: str) -> None:
        self._keys[cassette].update(keys)

    def _stop(self) -> None:
        Cassette.on_use = self._earlier
