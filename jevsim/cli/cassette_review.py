"""The commands `jevsim cassette diff` and `jevsim cassette drift`."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import click

from jevsim.cli.cassette_changes import show_pairs
from jevsim.cli.options import PATH
from jevsim.core.errors import GATE_FAILED, InputError
from jevsim.core.text import plural
from jevsim.evals.report.console import say, warn
from jevsim.record.cassette.comparing import Numbered, compare
from jevsim.record.cassette.lines import read_exchanges

# git gives a path, then a file, a hash and a mode for each side, and two more for a rename.
_FROM_GIT = (7, 9)


@click.command()
@click.argument("arguments", nargs=-1, required=True, metavar="OLD NEW")
def diff(arguments: tuple[str, ...]) -> None:
    """Show the words that differ between two cassettes.

    It exits with 1 if any do. To have `git diff` read this way:

    \b
    git config diff.jevsim.command "jevsim cassette diff --" &&
      echo "**/cassettes/**/*.jsonl diff=jevsim" >> .gitattributes
    """
    if "GIT_DIFF_PATH_COUNTER" in os.environ and len(arguments) != 2:
        _diff_for_git(arguments)
    elif len(arguments) != 2:
        raise InputError("give two cassettes, the old one first.")
    elif _diff(*arguments):
        click.get_current_context().exit(GATE_FAILED)


def _diff_for_git(arguments: tuple[str, ...]) -> None:
    """Act as git's external diff. It never fails, since that would stop git at this file."""
    say(" -> ".join(arguments[:1] + arguments[7:8]), "bold underline")
    try:
        if len(arguments) not in _FROM_GIT:
            raise InputError("it is not merged yet.")
        _diff(arguments[1], arguments[4])
    except InputError as error:
        warn(f"{error} For its lines, use `git diff --no-ext-diff`.")


def _diff(old: str, new: str) -> bool:
    """Print how two cassettes differ, and return whether they do."""
    counts = show_pairs(compare(_exchanges(old), _exchanges(new)))
    say(f"{_summed(counts, 'exchange')} Ids, times and usage in models' replies are left aside.")
    return counts.total() > counts["the same"]


def _exchanges(path: str) -> Iterable[Numbered]:
    return () if path == "/dev/null" else read_exchanges(Path(path))


def _summed(counts: Counter[str], noun: str) -> str:
    parts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(counts.items()))
    total = plural(counts.total(), noun)
    return f"{total}: {parts}." if parts else f"{total}."


@click.command()
@click.argument("cassette", type=PATH)
@click.option(
    "--limit", type=click.IntRange(1, 2**62), metavar="N", help="Ask only the first N requests."
)
@click.option("--dry-run", is_flag=True, help="Say what would be sent where, and send nothing.")
def drift(cassette: Path, limit: int | None, dry_run: bool) -> None:
    """Ask the services again, and show the answers that changed.

    The calls are live and cost money. It leaves the cassette alone, and exits with 1 if any
    answer changed.
    """
    from jevsim.record.backends.drift import TOLERANCE, ask_again, plan_drift

    plan = plan_drift(cassette, limit)
    for reason, count in plan.skipped.items():
        say(f"{plural(count, 'exchange')} not checked: {reason}.")
    if not plan.answers:
        raise InputError("nothing here can be asked again. Record a copy and `diff` it.", cassette)
    for host, count in plan.destinations().items():
        say(f"{'Would send' if dry_run else 'Sending'} {plural(count, 'request')} to {host}.")
    if dry_run:
        return
    counts = show_pairs(ask_again(plan))
    say(f"{_summed(counts, 'answer')} Jev's figures may move by {TOLERANCE} and be the same.")
    if counts["changed"]:
        click.get_current_context().exit(GATE_FAILED)
