"""The end of a run: what was replayed, missed and left unused, and which cassettes are replaced.

xdist's controller loads this whether or not a test is marked, so heavier imports are put off.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pytest

from jevsim.core.errors import JevsimError
from jevsim.core.text import message, plural
from jevsim.record.pytest.kept import KeptSummary
from jevsim.record.pytest.missed import MissSummary
from jevsim.record.pytest.skips import Skips
from jevsim.record.pytest.usage import CassetteUsage, draft_of

_MOST_LISTED = 10
# pytest's options that leave tests out, and those under which no test runs.
_NARROWING = ("keyword", "markexpr", "deselect", "ignore", "ignore_glob", "lf", "stepwise")
_RUNNING_NOTHING = ("collectonly", "setuponly", "setupplan")
_SETBACKS = (
    "These hold a new failure, so the old cassettes stay. Run --jevsim-rerecord again (delete the "
    "draft to start over), or delete the old cassette if the failure is meant:"
)


@dataclass
class _CassetteTotals:
    """What all of one cassette's tests did with it."""

    shared: bool = False
    of_fixture: bool = False
    opened: bool = False
    afresh: bool = False
    # Whether every test passed, and every live request was recorded.
    complete: bool = True
    keys: set[str] = field(default_factory=set)


class RunSummary:
    """Gathers the tests' reports, finishes their cassettes and prints the jevsim section."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._cassettes: dict[Path, _CassetteTotals] = {}
        self._counts: Counter[str] = Counter()
        self._not_passed: set[str] = set()
        self._narrowed = False
        self._skipped = False
        self._skips = Skips(config.rootpath)
        self._kept = KeptSummary(config)
        self._missed = MissSummary()
        self._tests: set[str] = set()
        # By resolved path, the keys that anything used, a test's own block or transport too.
        self._keys: defaultdict[Path, set[str]] = defaultdict(set)
        self._warnings: dict[str, None] = {}
        self._lines: list[str] = []
        self._used_list: Path | None = None
        if config.option.jevsim_used:
            self._used_list = config.invocation_params.dir / config.option.jevsim_used
            _clear_used_list(self._used_list)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self._skipped = True
            self._skips.add(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not (report.passed or hasattr(report, "jevsim_failed_as_expected")):
            self._not_passed.add(report.nodeid)
        self._kept.add(report)
        self._skipped |= hasattr(report, "jevsim_skipped")
        if report.skipped:
            self._skips.add(report)
        for name, keys in getattr(report, "jevsim_keys", {}).items():
            self._keys[Path(name).resolve()].update(keys)
        if hasattr(report, "jevsim_marked"):
            self._tests.add(report.nodeid)
        if usages := getattr(report, "jevsim", None):
            for usage in usages:
                self._add_usage(usage, passed=report.nodeid not in self._not_passed)
                self._missed.add(report.nodeid, usage)

    def _add_usage(self, usage: CassetteUsage, *, passed: bool) -> None:
        self._counts.update(usage["counts"])
        self._warnings.update(dict.fromkeys(usage["warnings"]))
        self._narrowed |= usage["narrowed"]
        if usage["cassette"] is None:
            return
        cassette = self._cassettes.setdefault(Path(usage["cassette"]), _CassetteTotals())
        cassette.shared |= usage["shared"]
        cassette.of_fixture |= usage["of_fixture"]
        # A simulated test may have been served its tools' recordings.
        cassette.keys.update(usage["keys"])
        if usage["opened"]:
            cassette.opened = True
            cassette.afresh |= usage["afresh"]
            cassette.complete &= passed and not usage["counts"]["unrecorded"]

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        obstacle = self._why_not_whole(exitstatus)
        try:
            if self._cassettes or self._counts["let_through"]:
                self._add_totals()
                is_whole = obstacle is None and not self._skipped
                interrupted = exitstatus == pytest.ExitCode.INTERRUPTED
                self._replace_cassettes(is_whole=is_whole, interrupted=interrupted)
                # Adopting may key its lines anew as it stores them.
                if not self._config.option.jevsim_adopt:
                    self._add_unused(is_whole=is_whole, with_orphans=obstacle is None)
            if self._config.option.jevsim_adopt:
                self._lines += self._kept.adoption()
            if self._config.option.jevsim_accept:
                self._lines += self._kept.acceptance()
            if self._used_list:
                self._write_used(self._used_list, obstacle)
        except (JevsimError, OSError) as error:
            self._lines.append(f"Error: {error}")
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self._lines:
            terminalreporter.section("jevsim")
        for line in self._lines:
            terminalreporter.line(message(line))

    def _why_not_whole(self, exitstatus: int) -> str | None:
        """Why this run can't show which recordings the suite needs, or None if it can."""
        config = self._config
        option = vars(config.option)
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
        self._lines.append(f"{plural(len(self._tests), 'test')}: {', '.join(parts)}")
        if counts["stale"] and not self._config.option.jevsim_adopt:
            self._lines.append(
                f"Stale: {plural(counts['stale'], 'answer')}, given to another version of the "
                "request. --jevsim-mode=record asks again."
            )
        if counts["unrecorded"]:
            requests = plural(counts["unrecorded"], "request")
            self._lines.append(f"{requests} got no reply that can be stored, and won't replay.")
        if counts["let_through"]:
            calls = plural(counts["let_through"], "model call")
            self._lines.append(f"{calls} went live from offline tests, to hosts that you allowed.")
        self._add_list("Misses, by cause:", self._missed.entries(self._shown))
        self._add_list("Warnings:", list(self._warnings))

    def _replace_cassettes(self, *, is_whole: bool, interrupted: bool) -> None:
        """Replace each cassette that was recorded afresh by its draft, if that is complete."""
        from jevsim.record.pytest.drafts import find_setback, forget_refusals, replace_with_draft

        replaced = 0
        drafts = []
        setbacks = []
        for path, cassette in self._cassettes.items():
            draft = draft_of(path)
            if not (cassette.afresh and draft.exists()):
                continue
            if not draft.stat().st_size:
                draft.unlink()
            elif not cassette.complete or (cassette.shared and interrupted):
                drafts.append(self._shown(draft))
            elif setback := find_setback(path, cassette.keys):
                cassette.complete = False
                forget_refusals(path)
                setbacks.append(f"{self._shown(draft)}: {setback}")
            else:
                # After a whole run, no parameter of a fixture is left to need the old recordings.
                keeps_old = cassette.shared and not (is_whole and cassette.of_fixture)
                # The marked tests wrote to the draft, so any use of the old file is another's.
                is_used_besides = bool(self._keys.get(path.resolve()))
                replace_with_draft(path, keeps_old=keeps_old or is_used_besides)
                replaced += 1
        if replaced:
            self._lines.append(f"{plural(replaced, 'cassette')} recorded afresh.")
        self._add_list("Unfinished, so the old cassettes stay. --jevsim-rerecord resumes:", drafts)
        self._add_list(_SETBACKS, setbacks)

    def _add_unused(self, *, is_whole: bool, with_orphans: bool) -> None:
        """List the recordings and the files that no test used."""
        from jevsim.record.cassette.lines import read_stored

        unused = []
        for path, keys in sorted(self._used(with_shared=is_whole).items()):
            count = sum(exchange.key not in keys for _, exchange in read_stored(path))
            if count:
                unused.append(f"{self._shown(path)}: {plural(count, 'recording')}")
        if with_orphans:
            unused += [f"{self._shown(path)}: no test has this name" for path in self._orphans()]
        self._add_list("Unused:", unused)

    def _orphans(self) -> list[Path]:
        """The files that are named like a test's cassette, but that belong to no test."""
        own = {path.parent for path, one in self._cassettes.items() if not one.shared}
        own |= {path.parent for path in self._skips.cassettes}
        # A test file that was renamed leaves its whole folder behind.
        others = (other for home in {one.parent for one in own} for other in home.glob("*/"))
        patterns = self._config.getini("python_files")
        folders = own | {
            folder
            for folder in others
            if any(fnmatch(f"{folder.name}.py", pattern) for pattern in patterns)
            if not (folder.parents[1] / f"{folder.name}.py").exists()
        }
        files = {
            path
            for folder in folders
            for path in folder.glob("*.jsonl")
            if path.name.lower().startswith(("test", "fixture-"))
        }
        unopened = files - self._cassettes.keys() - self._keys.keys()
        return sorted(path for path in unopened if not self._skips.may_need(path))

    def _used(self, *, with_shared: bool) -> dict[Path, set[str]]:
        """The keys used, for each cassette of which that is fully known."""
        return {
            path: cassette.keys.union(self._keys.get(path.resolve(), ()))
            for path, cassette in self._cassettes.items()
            if cassette.opened and cassette.complete and path.exists()
            if with_shared or not cassette.shared
        }

    def _write_used(self, target: Path, obstacle: str | None) -> None:
        """Write the list for `cassette prune`, or say why it can't be written."""
        from jevsim.record.cassette.used_keys import write_used_keys

        if obstacle:
            self._lines.append(f"{self._shown(target)} was not written, as {obstacle}.")
            return
        used = self._used(with_shared=not self._skipped)
        write_used_keys(target, used | {path: set() for path in self._orphans()})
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
    """Delete an earlier run's list, so that a run which fails can't leave a stale one."""
    from jevsim.record.cassette.used_keys import clear_used_list

    try:
        clear_used_list(path, "--jevsim-used")
    except JevsimError as error:
        raise pytest.UsageError(str(error)) from None
