"""Telling the cassettes that skipped tests may need from those of tests that were deleted."""

import os
import re
from pathlib import Path

import pytest

from jevsim.record.pytest.suite import read_or_empty


class Skips:
    """The tests that a run skipped. In doubt, a cassette counts as one of theirs."""

    def __init__(self, root: Path) -> None:
        self._root = root
        # Where the plugin would keep each one's cassette.
        self.cassettes: set[Path] = set()
        # Each one's folder of cassettes, with its function's name.
        self._functions: set[tuple[Path, str]] = set()
        self._sources: dict[Path, bytes] = {}
        # The names of the test files in which we can't tell what was skipped.
        self._unknown: set[str] = set()

    def add(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        file = self._root / report.fspath
        if file not in self._sources:
            self._sources[file] = read_or_empty(file)
        own = getattr(report, "jevsim_own_cassette", None)
        if own is None:
            self._unknown.add(file.stem)
            return
        self.cassettes.add(Path(own))
        function = report.nodeid.partition("[")[0].rpartition("::")[2]
        self._functions.add((Path(own).parent, function))

    def may_need(self, cassette: Path) -> bool:
        """Tell whether a skipped test might have used a cassette that nothing else opened."""
        if cassette in self.cassettes or cassette.parent.name in self._unknown:
            return True
        if cassette.name.startswith("fixture-"):
            return bool(self._sources)
        # It may have other parameters here than where it runs, or none.
        words = re.findall(r"\w+", cassette.stem)
        if any((cassette.parent, word) in self._functions for word in words):
            return True
        # It may name a cassette for itself, in full or with a name that it computes.
        return any(
            os.fsencode(cassette.name) in source
            or (file.stem == cassette.parent.name and b"cassette=" in source)
            for file, source in self._sources.items()
        )
