"""`jevsim cascade`."""

from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import SHARE, picked_by, shared, without_gc
from jevsim.cli.options import PATH
from jevsim.cli.output import page_dataset, result_out, show_result, without_text_flag
from jevsim.core.errors import INCOMPLETE


@click.command("cascade")
@click.argument("first", type=PATH)
@click.argument("second", type=PATH)
@click.option("--labels", type=PATH, required=True, help="The right verdicts or answers.")
@picked_by
@shared
@click.option(
    "--margin", type=SHARE, help="The accuracy to give up for less cost.  [default: 0.01]"
)
@click.option("--threshold", type=SHARE, help="Use this one in place of the one that is advised.")
@result_out
@page_dataset
@without_text_flag
@without_gc()
def command(
    first: Path,
    second: Path,
    labels: Path,
    out: Path | None,
    dataset: Path | None,
    without_text: bool,
    **flags: Any,
) -> None:
    """Show what it gains and costs to send FIRST's unsure checks to SECOND's judge.

    Both are runs of the same cases. `jevsim run --judge cascade:FILE` uses the JSON from --out.
    The exit code is 2 if the runs can't be compared in full.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.runs import Run

    refuse_overwrite(out, first, second, labels, dataset)
    result = Run.load(first).cascade(second, labels, **flags)
    show_result(result, result._report(dataset, without_text=without_text), out)
    raise click.exceptions.Exit(INCOMPLETE if result.problems else 0)
