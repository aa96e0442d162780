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
from jevsim.cli.output import result_out, show_result, without_text_flag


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
    "--dataset",
    "cases",
    type=PATH,
    multiple=True,
    help="The cases, if not found nearby. For two versions, A's and then B's.",
)
@gate_options("compare")
@click.option(
    "--allow-unlabelled", is_flag=True, help="Let --max-regression hold the judge's own figure."
)
@result_out
@without_text_flag
@without_gc()
def command(
    first: Path,
    others: tuple[Path, ...],
    labels: Path | None,
    out: Path | None,
    without_text: bool,
    **gates: Any,
) -> None:
    """Compare two versions of an application, or several judges of the same outputs.

    If the outputs differ, it says whether B fails more often than A. With --max-regression the exit
    code is 0 if B is shown to be within that limit, or else 1 if it is shown to be worse than A.

    If the judges differ, each later run is held against A, and the exit code is 1 if a gate fails.

    It is 2 if there is no telling yet, or the runs can't be compared in full.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.runs import Run
    from jevsim.evals.compare.versions.sameness import are_versions

    refuse_overwrite(out, first, *others, labels, gates["labels_b"], *gates["cases"])
    runs = [Run.load(path) for path in (first, *others)]
    # Judges share one dataset, which only their page needs. Two versions have one each.
    dataset = None
    if len(gates["cases"]) == 1 and not are_versions([run._stored for run in runs]):
        [dataset], gates["cases"] = gates["cases"], ()
    result = runs[0].compare(runs[1:], labels, **gates)
    show_result(result, result._report(dataset, without_text=without_text), out)
    assert result.verdict
    raise click.exceptions.Exit(result.verdict.exit_code)
