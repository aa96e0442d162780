"""What the summary says of a run's misses: one entry for each cause, with its remedy."""

import os
import shlex
import textwrap
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from jevsim.core.text import plural
from jevsim.record.pytest.usage import ANY_CASSETTE, CassetteUsage


class MissSummary:
    """Gathers the causes of misses from the tests' reports."""

    def __init__(self) -> None:
        # By cause and remedy, each test with its cassette.
        self._tests: defaultdict[tuple[str, str], dict[str, str]] = defaultdict(dict)

    def add(self, test: str, usage: CassetteUsage) -> None:
        for cause, remedy in usage["misses"]:
            self._tests[cause, remedy][test] = usage["cassette"] or ""

    def entries(self, shown: Callable[[Path], str]) -> list[str]:
        """List the causes, the commonest first. `shown` writes a path for the user."""
        entries = []
        for (cause, remedy), tests in sorted(self._tests.items(), key=lambda e: (-len(e[1]), e[0])):
            who = min(tests)
            if len(tests) > 1:
                who = f"{plural(len(tests), 'test')}, such as {who}"
            cassettes = shown(Path(os.path.commonpath(list(tests.values()))))
            remedy = remedy.replace(f" {ANY_CASSETTE} ", f" {shlex.quote(cassettes)} ")
            entries.append(f"{who}: {cause}.\n" + textwrap.indent(remedy, "    "))
        return entries
