"""`jevsim benchmark`."""

from pathlib import Path

import click

from jevsim.cli.gating import SHARE, allow_simulated, without_gc
from jevsim.cli.options import PATH


@click.command("benchmark")
@click.argument("run_path", metavar="RUN", type=PATH)
@click.option("--labels", "labels_path", type=PATH, required=True, help="JSON Lines or CSV.")
@click.option("--target-accuracy", type=SHARE, help="Pick the thresholds that reach this.")
@click.option("--tuned-on", type=PATH, help="Pick them on this other run, and report on RUN.")
@click.option("--tuned-labels", type=PATH, help="That run's labels, if not in --labels.")
@click.option("--by", metavar="FIELD", multiple=True, help="Slice by metadata, or by `rubric`.")
@click.option(
    "--confidence", type=SHARE, multiple=True, help="Also show the answers at least this sure."
)
@click.option("--min-precision", type=SHARE, help="Gate: the least failure precision.")
@click.option("--min-recall", type=SHARE, help="Gate: the least failure recall.")
@click.option("--min-accuracy", type=SHARE, help="Gate: the least accuracy.")
@click.option("--max-review-rate", type=SHARE, help="Gate: the most in review or skipped.")
@click.option("--max-ece", type=SHARE, help="Gate: the greatest calibration error.")
@allow_simulated
@click.option("-o", "--out", type=PATH, help="Write the benchmark as JSON.")
@without_gc()
def command(
    run_path: Path,
    labels_path: Path,
    target_accuracy: float | None,
    tuned_on: Path | None,
    tuned_labels: Path | None,
    by: tuple[str, ...],
    confidence: tuple[float, ...],
    allow_simulated: bool,
    out: Path | None,
    **gates: float | None,
) -> None:
    """Measure a run against labels.

    With a gate, the exit code is 1 if a figure misses its limit, and 2 if a figure is n/a or
    checks are missing. Skipped checks count as missing unless --max-review-rate bounds them.
    """
    from jevsim.benchmark.build import Tuning, benchmark
    from jevsim.benchmark.gates import EXIT_CODES, Limits, blind_spots, gate_benchmark
    from jevsim.formats.files import refuse_overwrite, write_json
    from jevsim.formats.labels import read_labels
    from jevsim.formats.runs import read_run
    from jevsim.report.benchmark import show_benchmark

    if tuned_on and target_accuracy is None:
        raise click.UsageError("--tuned-on picks a threshold, so it needs --target-accuracy.")
    if tuned_labels and not tuned_on:
        raise click.UsageError("--tuned-labels needs --tuned-on, the run that they label.")
    refuse_overwrite(out, run_path, labels_path, tuned_on, tuned_labels)
    run, labels, tuning = read_run(run_path), read_labels(labels_path), None
    if tuned_on:
        tuning = Tuning(read_run(tuned_on), read_labels(tuned_labels) if tuned_labels else labels)
    result = benchmark(
        run,
        labels,
        labels_path=str(labels_path),
        target_accuracy=target_accuracy,
        by=by,
        tuned_on=tuning,
        confidences=confidence,
    )
    if (limits := Limits(**gates)) != Limits():
        result.verdict = gate_benchmark(result, run, limits, allow_simulated=allow_simulated)
        result.warnings += blind_spots(result, limits)
    if out:
        write_json(out, result)
    show_benchmark(result, brief=False)
    if result.verdict:
        raise click.exceptions.Exit(EXIT_CODES[result.verdict.outcome])
