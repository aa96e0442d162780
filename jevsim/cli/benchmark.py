"""`jevsim benchmark`."""

from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import SHARE, allow_simulated, tuning_options, without_gc
from jevsim.cli.options import PATH, map_option
from jevsim.cli.output import result_out, show_result


@click.command("benchmark")
@click.argument("run_path", metavar="RUN", type=PATH)
@click.option("--labels", type=PATH, required=True, help="JSON Lines, CSV or .xlsx.")
@map_option
@tuning_options
@click.option(
    "--confidence", type=SHARE, multiple=True, help="Also show the answers at least this sure."
)
@click.option("--min-precision", type=SHARE, help="Gate: the least failure precision.")
@click.option("--min-recall", type=SHARE, help="Gate: the least failure recall.")
@click.option("--min-accuracy", type=SHARE, help="Gate: the least accuracy.")
@click.option("--max-review-rate", type=SHARE, help="Gate: the most in review or skipped.")
@click.option("--max-ece", type=SHARE, help="Gate: the greatest calibration error.")
@allow_simulated
@result_out
@without_gc()
def command(
    run_path: Path, labels: Path, mapping: dict[str, str], out: Path | None, **flags: Any
) -> None:
    """Measure a run against labels.

    With a gate, the exit code is 1 if a figure misses its limit, and 2 if a figure is n/a or
    checks are missing. Skipped checks count as missing unless --max-review-rate bounds them.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.runs import Run
    from jevsim.evals.benchmark.gates import EXIT_CODES

    refuse_overwrite(out, run_path, labels, flags["tuned_on"], flags["tuned_labels"])
    result = Run.load(run_path).benchmark(labels, map=mapping, **flags)
    show_result(result, result._report(None), out)
    if result.verdict:
        raise click.exceptions.Exit(EXIT_CODES[result.verdict.outcome])
