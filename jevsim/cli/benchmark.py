"""`jevsim benchmark`."""

from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import SHARE, gate_options, tuning_options, without_gc
from jevsim.cli.options import PATH, map_option
from jevsim.cli.output import page_dataset, result_out, show_result, without_text_flag


@click.command("benchmark")
@click.argument("run_path", metavar="RUN", type=PATH)
@click.option("--labels", type=PATH, required=True, help="JSON Lines, CSV or .xlsx.")
@map_option
@tuning_options
@click.option(
    "--confidence", type=SHARE, multiple=True, help="Also show the answers at least this sure."
)
@gate_options("benchmark")
@result_out
@page_dataset
@without_text_flag
@without_gc()
def command(
    run_path: Path,
    labels: Path,
    mapping: dict[str, str],
    out: Path | None,
    dataset: Path | None,
    without_text: bool,
    **flags: Any,
) -> None:
    """Measure a run against labels.

    With a gate, the exit code is 1 if a figure misses its limit. It is 2 if a figure is n/a or
    rests on too few labels, checks are missing or too many are in review. Skipped checks count as
    missing unless --max-abstention-rate bounds them.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.runs import Run

    refuse_overwrite(out, run_path, labels, dataset, flags["tuned_on"], flags["tuned_labels"])
    result = Run.load(run_path).benchmark(labels, map=mapping, **flags)
    show_result(result, result._report(dataset, without_text=without_text), out)
    if result.verdict:
        raise click.exceptions.Exit(result.verdict.exit_code)
