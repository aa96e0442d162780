"""`jevsim label`."""

import os
import shlex
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from jevsim.cli.options import PATH
from jevsim.cli.waiting import wait_for_interrupt
from jevsim.core.errors import InputError
from jevsim.core.text import plural
from jevsim.evals.labelling.app import LabellingApp
from jevsim.evals.labelling.merging import merge_copies
from jevsim.evals.labelling.profile import Profile
from jevsim.evals.labelling.review import QueueReview
from jevsim.evals.labelling.store import QueueStore, reviewer_pairs, tally
from jevsim.evals.report.console import say, warn
from jevsim.record.intercept.server.running import Server

# The same port each time, so that an open tab carries on after a restart.
_USUAL_PORT = 8643


@click.command("label")
@click.argument("queue", type=PATH)
@click.option(
    "--reviewer",
    metavar="NAME",
    help="Who is labelling, or filled in the copy.  [default: the name last given, or your login]",
)
@click.option("--run", type=PATH, help="The run with the verdicts.  [default: the queue's]")
@click.option(
    "--merge",
    "copies",
    type=PATH,
    multiple=True,
    metavar="COPY",
    help="Take in the labels from a copy of the queue, and open no page.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"0 takes a free one.  [default: {_USUAL_PORT}, if free]",
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def command(
    queue: Path,
    reviewer: str | None,
    run: Path | None,
    copies: tuple[Path, ...],
    port: int | None,
    no_browser: bool,
) -> None:
    """Label a queue from `jevsim sample` on a local page, until interrupted.

    Each label is saved in QUEUE as it is given. The first line printed ends in the page's address.
    """
    if reviewer is not None:
        reviewer = " ".join(reviewer.split())
        if not 0 < len(reviewer) <= 80:
            raise InputError("--reviewer needs a name of 1 to 80 characters.")
        if len(copies) > 1:
            raise InputError("--reviewer names who filled in one copy. Merge them one at a time.")
    store = QueueStore(queue)
    review = QueueReview(store, run)
    run = run or store.queue.run_path()
    words = ["jevsim", "benchmark", os.path.normpath(run or "RUN"), "--labels", str(queue)]
    if store.queue.compares_versions:
        words[1:3] = ["compare", "A", "B"]
    if copies:
        _merge(store, copies, reviewer)
    else:
        _serve(review, reviewer, shlex.join(words), port, browse=not no_browser)
    _guard_against_spreadsheet(store)
    _show_state(store, shlex.join(words))


def _merge(store: QueueStore, copies: tuple[Path, ...], reviewer: str | None) -> None:
    for copy, merged in zip(copies, merge_copies(store, copies, reviewer), strict=True):
        credit = f", by {', '.join(sorted(merged.names))}" if merged.names else ""
        say(f"Merged {plural(merged.rows, 'row')} from {copy}{credit}.")
        if merged.corrected:
            warn(
                f"{copy} corrects {plural(merged.corrected, 'earlier label')}. "
                "The `reviews` column keeps what was said before."
            )


def _serve(
    review: QueueReview, reviewer: str | None, next_command: str, port: int | None, *, browse: bool
) -> None:
    profile = Profile(review.store.path, Path(click.get_app_dir("jevsim")))
    if reviewer:
        profile.remember(reviewer)
    app = LabellingApp(review, profile, reviewer, next_command)

    def announce() -> None:
        say(f"Labelling {review.store.path} as {profile.reviewer} on {server.url}{app.page_path}")
        say("Each label is saved as you give it. Stop with Ctrl-C.")
        if (cause := review.missing_run()) and not review.store.queue.compares_versions:
            warn(cause)
        if browse and sys.stdout.isatty():
            webbrowser.open(server.url + app.launch_path())

    with _listen(app, port) as server:
        wait_for_interrupt(announce)
    review.dealer.release_all()


def _listen(app: LabellingApp, port: int | None) -> Server:
    if port is None:
        with suppress(InputError):
            return Server(app, port=_USUAL_PORT)
    try:
        return Server(app, port=port or 0)
    except InputError:
        raise InputError(f"can't listen on port {port}. Choose another; 0 is a free one.") from None


def _guard_against_spreadsheet(store: QueueStore) -> None:
    """Put back what a spreadsheet has saved over, and keep a copy if it still could."""
    store.refresh()
    if store.restored:
        warn(
            "an older version was saved over the queue. What was done here has been put back, in "
            f"{plural(store.restored, 'row')}."
        )
    if copy := store.copy_if_at_risk():
        merge = shlex.join(["jevsim", "label", str(store.path), "--merge", str(copy)])
        warn(
            "the queue seems to be open in a spreadsheet, and saving there would replace the "
            f"labels given here. Close it without saving, or get them back with: {merge}"
        )


def _show_state(store: QueueStore, next_command: str) -> None:
    with store.current():
        counts, pairs = tally(store.histories.values()), reviewer_pairs(store.histories.values())
    outcomes = ", ".join(f"{count:,} {name}" for name, count in sorted(counts.outcomes.items()))
    say(
        f"{counts.labelled:,} of {counts.total:,} labelled"
        + (f": {outcomes}." if outcomes else ".")
    )
    for pair in pairs:
        kappa = (
            "{:.2f} (95% interval {:.2f} to {:.2f})".format(*pair.kappa) if pair.kappa else "n/a"
        )
        names = " and ".join(pair.names)
        say(f"{names} agree on {pair.agreed:,} of {pair.checks:,}; kappa {kappa}.")
    if counts.revised:
        warn(f"{plural(counts.revised, 'label')} changed after the judge's verdict was seen.")
    if counts.disputed:
        warn(
            f"reviewers disagree on {plural(counts.disputed, 'label')}. The benchmark refuses the "
            "queue until that is settled, under Review on the page."
        )
    elif counts.labelled:
        say(f"Next: {next_command}")
