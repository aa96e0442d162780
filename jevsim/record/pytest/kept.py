"""What the summary says of the answers that `--jevsim-adopt` and `--jevsim-accept` have kept."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TypedDict

import pytest

from jevsim.core.text import clip, plural

_MOST_LISTED = 10
_STALE = "A stale answer replays, and --jevsim-mode=record asks for it again."
_ERROR_NAME = re.compile(r"^(?:Failed|jevsim[\w.]+): ")


class Kept(TypedDict):
    """What one test or fixture has stored, in the plain types that xdist can send."""

    lines: int
    # For each of those lines that is stale, the places where its request has changed.
    changes: list[list[str]]


class KeptSummary:
    """Gathers from the tests' reports what they kept, and what they could not."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lines = 0
        self._stale = 0
        self._kept: set[str] = set()
        self._ran: set[str] = set()
        # By place, the tests in which it has changed.
        self._changed: defaultdict[str, dict[str, None]] = defaultdict(dict)
        # By test, why it failed.
        self._failed: dict[str, str] = {}
        self._skipped: set[str] = set()

    def add(self, report: pytest.TestReport) -> None:
        self._ran.add(report.nodeid)
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = crash.message if crash else str(report.longrepr)
            first = _ERROR_NAME.sub("", message.strip().partition("\n")[0])
            self._failed.setdefault(report.nodeid, clip(first, 200))
        elif report.skipped and not hasattr(report, "jevsim_failed_as_expected"):
            self._skipped.add(report.nodeid)
        for kept in getattr(report, "jevsim_kept", ()):
            self._kept.add(report.nodeid)
            self._lines += kept["lines"]
            self._stale += len(kept["changes"])
            for places in kept["changes"]:
                for place in places:
                    self._changed[place][report.nodeid] = None

    def adoption(self) -> Iterator[str]:
        """Yield the lines that end a run of `--jevsim-adopt`."""
        yield (
            f"Adopted {len(self._kept):,} of {plural(len(self._ran), 'test')}, with "
            f"{plural(self._lines, 'answer')}."
        )
        if idle := self._ran - self._kept - self._skipped - self._failed.keys():
            yield f"{plural(len(idle), 'test')} made no request, or had a jevsim cassette already."
        if self._stale:
            yield (
                f"Stale: {plural(self._stale, 'answer')}. What has changed in the requests since "
                "they were recorded:"
            )
            yield from self._changes()
            yield _STALE
        left = [f"{test}: {why}" for test, why in self._failed.items()]
        left += [f"{test}: it was skipped" for test in sorted(self._skipped)]
        if left:
            yield "Not adopted, so keep their old cassettes:"
            yield from self._listed(left)
        if not self._ran - self._skipped - self._failed.keys():
            return
        if not self._config.getini("jevsim_vcr"):
            file = self._config.inipath
            where = f" in {file.name}" if file else ""
            yield f"Now add this to pytest's configuration{where}:"
            yield "  jevsim_vcr = true"
        yield "Once plain pytest passes with it, the old cassettes of these tests can be deleted."

    def acceptance(self) -> Iterator[str]:
        """Yield the lines that end a run of `--jevsim-accept`."""
        if self._kept:
            yield (
                f"Accepted {plural(self._lines, 'changed request')} in "
                f"{plural(len(self._kept), 'test')}. What has changed:"
            )
            yield from self._changes()
        else:
            yield "No changed request was accepted."
        if self._failed:
            yield f"Nothing was accepted for the {plural(len(self._failed), 'test')} that failed."

    def _changes(self) -> Iterator[str]:
        by_count = sorted(self._changed.items(), key=lambda entry: (-len(entry[1]), entry[0]))
        return self._listed(
            [
                f"{place}: {plural(len(tests), 'test')}, such as {min(tests)}"
                for place, tests in by_count
            ]
        )

    def _listed(self, entries: list[str]) -> Iterator[str]:
        most = len(entries) if self._config.option.verbose > 0 else _MOST_LISTED
        yield from (f"  {entry}" for entry in entries[:most])
        if len(entries) > most:
            yield f"  and {len(entries) - most:,} more, which -v lists"
