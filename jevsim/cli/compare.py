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
@click.option("--labels", type=PATH, help="For two judges, or a queue from `jevsim sample A B`.")
@click.option("--labels-b", type=PATH, help="Version B's labels, if --labels has only A's.")
@picked_by
@shared
@click.option("--by", metavar="FIELD", multiple=True, help="Slice two versions by metadata.")
@click.option("--rubric", metavar="ID", multiple=True, help="Compare two versions on this alone.")
@click.option(
    "--dataset", "cases", type=PATH, multiple=True, help="A's cases, then B's, if not found nearby."
)
@gate_options("compare")
@click.option(
    "--allow-unlabelled", is_flag=True, help="Let --max-regression hold the judge's own figure."
)
@result_out
@without_gc()
def command(
    first: Path, others: tuple[Path, ...], labels: Path | None, out: Path | None, **gates: Any
) -> None:
    """Compare two versions of an application, or several judges of the same outputs.

    If the outputs differ, it says whether B fails more often than A. With --max-regression the exit
    code is 0 if B is shown to be within that limit, or else 1 if it is shown to be worse than A.

    If the judges differ, each later run is held against A, and the exit code is 1 if a gate fails.

    It is 2 if there is no telling yet, or the runs can't be compared in full.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.results import VersionsResult
    from jevsim.evals.api.runs import Run
    from jevsim.evals.compare.report import comparison_report
    from jevsim.evals.compare.versions.report import versions_report

    refuse_overwrite(out, first, *others, labels, gates["labels_b"], *gates["cases"])
    result = Run.load(first).compare(others, labels, **gates)
    if isinstance(result, VersionsResult):
        show_result(result, versions_report(result), out)
    else:
        show_result(result, comparison_report(result), out)
    assert result.verdict
    raise click.exceptions.Exit(result.verdict.exit_code)
