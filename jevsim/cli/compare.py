"""`jevsim compare`."""

from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import SHARE, allow_simulated, picked_by, without_gc
from jevsim.cli.options import PATH


@click.command("compare")
@click.argument("first", metavar="A", type=PATH)
@click.argument("second", metavar="B", type=PATH)
@click.option("--labels", type=PATH, help="Also test which run is right more often.")
@picked_by
@click.option("--max-flip-rate", type=SHARE, help="Gate: the greatest share of checks that flip.")
@click.option(
    "--max-new-failures",
    type=click.IntRange(0, 2**63),
    metavar="N",
    help="Gate: the most checks that fail only in B.",
)
@click.option("--max-accuracy-drop", type=SHARE, help="Gate: the greatest fall from A to B.")
@allow_simulated
@click.option("-o", "--out", type=PATH, help="Write the comparison as JSON.")
@without_gc()
def command(first: Path, second: Path, labels: Path | None, out: Path | None, **gates: Any) -> None:
    """Show what changed from run A to run B.

    The exit code is 1 if a gate fails, and 2 if the runs can't be compared in full.
    """
    from jevsim.api.runs import Run
    from jevsim.benchmark.gates import EXIT_CODES
    from jevsim.formats.files import refuse_overwrite
    from jevsim.report.comparison import comparison_report

    refuse_overwrite(out, first, second, labels)
    result = Run.load(first).compare(second, labels, **gates)
    if out:
        result.save(out)
    comparison_report(result).show()
    assert result.verdict
    raise click.exceptions.Exit(EXIT_CODES[result.verdict.outcome])
