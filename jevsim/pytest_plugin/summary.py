"""The end of a run: what was replayed, missed and left unused, and which cassettes are replaced.

xdist's controller loads this whether or not a test is marked, so heavier imports are put off.
"""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from jevsim.errors import JevsimError
from jevsim.pytest_plugin.usage import CassetteUsage, draft_of
from jevsim.text import message, plural

_MOST_LISTED = 10
_NARROWING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")
_RUNNING_NOTHING = ("collectonly", "setuponly", "setupplan")


@dataclass
class _Cassette:
    """What all of one cassette's tests did with it."""

    shared: bool = False
    opened: bool = False
    afresh: bool = False
    # Whether every test passed, and every live request was recorded.
    complete: bool = True
    keys: set[str] = field(default_factory=set)


class RunSummary:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._cassettes: dict[Path, _Cassette] = {}
        self._counts: Counter[str] = Counter()
        self._not_passed: set[str] = set()
        self._narrowed = False
        self._skipped = False
        self._lines: list[str] = []
        self._target: Path | None = None
        if config.option.jevsim_used:
            self._target = config.invocation_params.dir / config.option.jevsim_used
            _clear_used_list(self._target)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._skipped |= report.skipped

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (report.passed or hasattr(report, "jevsim_failed_as_expected")):
            self._not_passed.add(report.nodeid)
        self._skipped |= hasattr(report, "jevsim_skipped")
        usage: CassetteUsage | None = getattr(report, "jevsim", None)
        if usage is None:
            return
        self._counts.update(usage["counts"], tests=1)
        self._narrowed |= usage["narrowed"]
        cassette = self._cassettes.setdefault(Path(usage["cassette"]), _Cassette())
        cassette.shared |= usage["shared"]
        if usage["opened"]:
            cassette.opened = True
            cassette.afresh |= usage["afresh"]
            cassette.keys.update(usage["keys"])
            if report.nodeid in self._not_passed or usage["counts"]["unrecorded"]:
                cassette.complete = False

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        obstacle = self._why_not_whole(exitstatus)
        try:
            if self._cassettes:
                self._add_totals()
                self._replace_cassettes(interrupted=exitstatus == pytest.ExitCode.INTERRUPTED)
                self._add_unused(is_whole=obstacle is None and not self._skipped)
            if self._target:
                self._write_used(self._target, obstacle)
        except (JevsimError, OSError) as error:
            self._lines.append(f"Error: {error}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section("jevsim")
        for line in self._lines:
            terminalreporter.line(message(line))

    def _why_not_whole(self, exitstatus: int) -> str | None:
        config, option = self._config, vars(self._config.option)
        if exitstatus != pytest.ExitCode.OK or any(map(option.get, _RUNNING_NOTHING)):
            return "the tests did not all run and pass"
        if option["jevsim_mode"] in ("live", "simulated"):
            return f"the {option['jevsim_mode']} mode uses no cassettes"
        if self._narrowed or any(map(option.get, _NARROWING)):
            return "some tests were left out"
        if config.args_source != pytest.Config.ArgsSource.TESTPATHS:
            given = [(config.invocation_params.dir / arg).resolve() for arg in config.args]
            roots = [(config.rootpath / p).resolve() for p in config.getini("testpaths") or ["."]]
            if not all(any(map(root.is_relative_to, given)) for root in roots):
                return "pytest was given only some paths"
        return None

    def _add_totals(self) -> None:
        counts = self._counts
        parts = [plural(counts["cassette"], "hit"), plural(counts["miss"], "miss", "misses")]
        names = {"live": "sent live", "recorded": "recorded", "simulated": "simulated"}
        parts += [f"{counts[name]:,} {words}" for name, words in names.items() if counts[name]]
        self._lines.append(f"{plural(counts['tests'], 'test')}: {', '.join(parts)}")
        if counts["unrecorded"]:
            requests = plural(counts["unrecorded"], "request")
            self._lines.append(f"{requests} got no reply that can be stored, and won't replay.")

    def _replace_cassettes(self, *, interrupted: bool) -> None:
        from jevsim.pytest_plugin.cassettes import replace_with_draft

        replaced, drafts = 0, []
        for path, cassette in self._cassettes.items():
            draft = draft_of(path)
            if not (cassette.afresh and draft.exists()):
                continue
            if not draft.stat().st_size:
                draft.unlink()
            elif cassette.complete and not (cassette.shared and interrupted):
                replace_with_draft(path, shared=cassette.shared)
                replaced += 1
            else:
                drafts.append(self._shown(draft))
        if replaced:
            self._lines.append(f"{plural(replaced, 'cassette')} recorded afresh.")
        self._add_list("Unfinished, so the old cassettes stay. --jevsim-rerecord resumes:", drafts)

    def _add_unused(self, *, is_whole: bool) -> None:
        from jevsim.pytest_plugin.cassettes import count_unused

        unused = []
        for path, keys in sorted(self._used(with_shared=is_whole).items()):
            if count := count_unused(path, keys):
                unused.append(f"{self._shown(path)}: {plural(count, 'recording')}")
        if is_whole:
            folders = {path.parent for path, one in self._cassettes.items() if not one.shared}
            files = {path for folder in folders for path in folder.glob("*.jsonl")}
            orphans = sorted(files - self._cassettes.keys())
            unused += [f"{self._shown(path)}: no test has this name" for path in orphans]
        self._add_list("Unused:", unused)

    def _used(self, *, with_shared: bool) -> dict[Path, set[str]]:
        """The keys used, for each cassette of which that is fully known."""
        return {
            path: cassette.keys
            for path, cassette in self._cassettes.items()
            if cassette.opened and cassette.complete and path.exists()
            if with_shared or not cassette.shared
        }

    def _write_used(self, target: Path, obstacle: str | None) -> None:
        from jevsim.formats.used_keys import write_used_keys

        if obstacle:
            self._lines.append(f"{self._shown(target)} was not written, as {obstacle}.")
            return
        write_used_keys(target, self._used(with_shared=not self._skipped))
        self._lines.append(f"The recordings that were used are listed in {self._shown(target)}.")
        if self._skipped and any(cassette.shared for cassette in self._cassettes.values()):
            self._lines.append("It leaves out shared cassettes, which skipped tests may need.")

    def _add_list(self, heading: str, entries: list[str]) -> None:
        if entries:
            self._lines += [heading, *(f"  {entry}" for entry in entries[:_MOST_LISTED])]
        if len(entries) > _MOST_LISTED:
            self._lines.append(f"  and {len(entries) - _MOST_LISTED:,} more")

    def _shown(self, path: Path) -> str:
        here = self._config.invocation_params.dir
        return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _clear_used_list(path: Path) -> None:
    from jevsim.cassette.used_list import clear_used_list

    try:
        clear_used_list(path, "--jevsim-used")
    except JevsimError as error:
        raise pytest.UsageError(str(error)) from None
