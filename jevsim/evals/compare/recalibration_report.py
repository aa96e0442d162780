"""What a recalibration does, and what it gains on labels that it has not seen."""

from jevsim.core.text import clip
from jevsim.evals.benchmark.cautions import fitted_to_itself
from jevsim.evals.compare.format import Comparison
from jevsim.evals.compare.side_by_side_report import figure_tables
from jevsim.evals.figures.table import RUN_ACCURACY, RUN_CALIBRATION
from jevsim.evals.report.blocks import Grid, ReportBlock, Text
from jevsim.evals.report.report import Report
from jevsim.evals.run.format import StoredRun

_UNDECIDED = (
    "A judge that admits its doubts sends more checks to review, and those are not counted as "
    "right. The thresholds in the config decide how many."
)


def recalibration_report(run: StoredRun, gains: Comparison | None) -> Report:
    """Show a run's fit and, with `gains`, its figures before and after."""
    rows = [
        [clip(name, 60), f"{fit['slope']:.2f}", f"{fit.get('shift', 0):+.2f}"]
        for name, fit in run.settings["recalibration"].items()
    ]
    blocks: list[ReportBlock] = [Grid("The fit", ["Rubric", "Slope", "Shift"], rows)]
    lead = [
        "A slope below 1 says that the judge was too sure, and a shift below 0 that it failed too "
        "much."
    ]
    warnings = list(run.settings.get("warnings", ()))
    if fitted := fitted_to_itself(run):
        warnings.append(f"{fitted}, which flatters it. It passes no gate.")
    if gains:
        lead.append("Below, A is the run as it was, and B is recalibrated.")
        blocks += figure_tables(gains, RUN_CALIBRATION, RUN_ACCURACY)
        blocks.append(Text(_UNDECIDED, "quiet"))
    return Report(
        kind="Recalibration",
        title="probabilities fitted to a tuning run",
        simulated=run.simulated,
        facts={},
        lead=lead,
        blocks=blocks,
        warnings=warnings,
    )
