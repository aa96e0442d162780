"""`jevsim report`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from jevsim.cli.gating import tuning_options, without_gc
from jevsim.cli.options import PATH
from jevsim.cli.output import (
    DATA_SUFFIXES,
    STANDARD_OUTPUT,
    page_dataset,
    say_what_it_holds,
    without_text_flag,
)
from jevsim.core.documents import parse_json
from jevsim.core.errors import InputError, JevsimError
from jevsim.core.files import read_document, refuse_overwrite
from jevsim.evals.api.runs import Run
from jevsim.evals.benchmark.format import Benchmark, read_benchmark
from jevsim.evals.benchmark.report import benchmark_report
from jevsim.evals.compare.cascade_format import Cascade, read_cascade
from jevsim.evals.compare.cascade_report import cascade_report
from jevsim.evals.compare.format import Comparison, read_comparison
from jevsim.evals.compare.report import comparison_report
from jevsim.evals.compare.versions.format import VersionComparison, read_versions
from jevsim.evals.compare.versions.report import versions_report
from jevsim.evals.experiments.format import Experiment, read_experiment
from jevsim.evals.experiments.report import experiment_report
from jevsim.evals.report.console import say
from jevsim.evals.report.report import Report
from jevsim.evals.report.saving import PageFormat, page_format, write_report
from jevsim.evals.run.excerpts import Excerpts
from jevsim.evals.run.format import StoredRun, read_run
from jevsim.evals.run.page_text import project_redactor
from jevsim.evals.run.sources import RunSources

_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_ONLY_FIGURES = "That file holds only figures. To list every check, give its command -o page.html."


Result = Benchmark | Comparison | VersionComparison | Cascade | Experiment


def read_result(path: Path) -> StoredRun | Result:
    """Read a run or a result, whose kind is told by its top-level keys."""
    keys = _keys(path)
    if "cases" in keys:
        return read_run(path)
    if "experiment" in keys:
        return read_experiment(path)
    if "result" in keys:
        return read_benchmark(path)
    if "flips" in keys:
        return read_comparison(path)
    if "versions" in keys:
        return read_versions(path)
    if "curve" in keys:
        return read_cascade(path)
    raise InputError(
        "this is no run, benchmark or experiment. Give a file that `jevsim run`, `import`, "
        "`benchmark`, `compare`, `cascade` or `experiment` wrote with --out.",
        path,
    )


def _keys(path: Path) -> set[str]:
    data = read_document(path)
    try:
        return set(map(str.lower, _decode_keys(data)))
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        # This names the line of a syntax error. Valid JSON that is no object has no keys.
        parse_json(data, path)
        return set()


@click.command("report")
@click.argument("source", metavar="RUN", type=PATH)
@click.option(
    "-o", "--out", type=PATH, metavar="PAGE", required=True, help="A file, or - to print."
)
@click.option("--labels", type=PATH, help="Benchmark the run against these.")
@tuning_options
@page_dataset
@click.option("--rubrics", type=PATH, help="The run's rubrics, if they are not found nearby.")
@without_text_flag
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "markdown"], case_sensitive=False),
    help="[default: markdown if PAGE ends in .md, else html]",
)
@without_gc()
def command(
    source: Path,
    out: Path,
    dataset: Path | None,
    rubrics: Path | None,
    without_text: bool,
    form: PageFormat | None,
    **flags: Any,
) -> None:
    """Write a self-contained HTML page, or Markdown for a pull request.

    RUN is a run, or the file that `benchmark`, `compare`, `cascade` or `experiment` wrote. A run's
    page lists every check with its case's text, and is a benchmark if it has --labels.
    """
    refuse_overwrite(
        out, source, dataset, rubrics, flags["labels"], flags["tuned_on"], flags["tuned_labels"]
    )
    if not form and out.suffix.lower() in DATA_SUFFIXES:
        raise click.UsageError("-o names a file of data, and a report is a page. Use .html or .md.")
    result = read_result(source)
    given = [
        f"--{name.replace('_', '-')}" for name, flag in flags.items() if flag not in (None, ())
    ]
    if given and not isinstance(result, StoredRun):
        raise InputError(f"{given[0]} is for a run, and this is not one. Leave it out.", source)
    if given and not flags["labels"]:
        raise click.UsageError(f"{given[0]} needs --labels.")
    path = None if out == STANDARD_OUTPUT else out
    # With no gates to set here, only stale labels give a benchmark a verdict.
    stale = None
    if isinstance(result, StoredRun):
        run = Run(result, path=source)
        measured = run.benchmark(**flags) if given else None
        stale = measured.verdict if measured is not None else None
        shown = run if measured is None else measured
        report = shown._report(dataset, rubrics, without_text=without_text)
    else:
        sources = RunSources(run_path=source, cases=dataset, rubrics=None)
        report = _report(result, Excerpts(None, dataset, project_redactor([], sources)), source)
        if without_text:
            report = report.without_quotes()
    text = write_report(report, path, form)
    if path:
        say(f"Wrote {path}", stderr=True)
    else:
        click.echo(text.encode(), nl=False)
    if (form or page_format(out)) != "markdown":
        say_what_it_holds(report)
        if isinstance(result, Benchmark | Comparison | Cascade):
            say(_ONLY_FIGURES, stderr=True)
    if stale:
        raise JevsimError(f"{flags['labels']}: {stale.obstacles[0]}.")


def _report(result: Result, excerpts: Excerpts, source: Path) -> Report:
    try:
        if isinstance(result, Benchmark):
            return benchmark_report(result, excerpts)
        if isinstance(result, Comparison):
            return comparison_report(result)
        if isinstance(result, VersionComparison):
            return versions_report(result)
        if isinstance(result, Cascade):
            return cascade_report(result)
        return experiment_report(result)
    except LookupError as error:
        # The structs can't require an entry of `estimates`, or a list's length.
        raise InputError(f"a figure is missing ({error}). Make the file again.", source) from None
