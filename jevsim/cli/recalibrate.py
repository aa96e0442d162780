"""`jevsim recalibrate`."""

from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import picked_by, without_gc
from jevsim.cli.options import PATH
from jevsim.cli.output import RUN_REMEDY, DataPath
from jevsim.evals.report.console import say


@click.command("recalibrate")
@click.argument("run_path", metavar="RUN", type=PATH)
@click.option("--tuned-on", type=PATH, required=True, help="The same judge's run to fit to.")
@click.option("--tuned-labels", type=PATH, required=True, help="That run's labels.")
@click.option("--labels", type=PATH, help="RUN's labels, to show what it gains.")
@picked_by
@click.option(
    "-o", "--out", type=DataPath(RUN_REMEDY), required=True, help="The recalibrated run to write."
)
@without_gc()
def command(
    run_path: Path, tuned_on: Path, tuned_labels: Path, labels: Path | None, out: Path, **flags: Any
) -> None:
    """Correct a judge's probabilities by what it got right on other cases.

    It asks the judge nothing. Verdicts follow the new probabilities.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.api.results import VersionsResult
    from jevsim.evals.api.runs import Run
    from jevsim.evals.compare.recalibration_report import recalibration_report

    refuse_overwrite(out, run_path, tuned_on, tuned_labels, labels)
    before = Run.load(run_path)
    after = before.recalibrate(tuned_on, tuned_labels, **flags)
    gains = before.compare(after, labels, **flags) if labels else None
    assert not isinstance(gains, VersionsResult)
    after.save(out)
    recalibration_report(after._stored, gains).show()
    say(f"Run written to {out}")
