"""Runs of jeval, whose fields are ours already."""

from pathlib import Path

from jevsim.formats.runs import read_run
from jevsim.formats.summary import summarise
from jevsim.importers.imported import Imported, drop_simulated_measurements, provenance


def import_jeval(path: Path) -> Imported:
    """Statuses stay as stored: they are never decided again from the probabilities."""
    run = read_run(path)
    original = {} if run.provenance is None else {"original": run.provenance}
    run.provenance = provenance("jeval", path) | original
    run.summary = run.summary or summarise(run.cases, simulated=run.simulated)
    drop_simulated_measurements(run)
    return Imported(run)
