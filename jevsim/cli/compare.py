"""`jevsim compare`."""

from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import (
    gate_options,
    picked_by,
    shared,
    without_gc,
)
from jevsim.cli.options import PATH
from jevsim.cli.output import result_out, show_result


@click.command("compare")
@click.argument("first", metavar="A", type=PATH)
@click.argument("others", metavar="B [C]...", type=PATH, nargs=-1, required=True)
@click.option("--labels", type=PATH, help="Also test which run is right more often.")
@picked_by
@shared
@gate_options("compare")
@result_out
@without_gc()
def command(
    first: Path, others: tuple[Path, ...], labels: Path | None, out: Path | None, **gates: Any
) -> None:
    """Compare two or more runs of the same cases, rubric by rubric.

    Each later run is held against A, by the gates too. The exit code is 1 if a gate fails, and 2
    if the runs can't be compared in full.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.runs import Run
    from jevsim.evals.compare.report import comparison_report

    refuse_overwrite(out, first, *others, labels)
    result = Run.load(first).compare(others, labels, **gates)
    show_result(result, comparison_report(result), out)
    assert result.verdict
    raise click.exceptions.Exit(result.verdict.exit_code)
