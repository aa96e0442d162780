"""`jevsim import`: another judge's output as a run, with its labels."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import F, map_option
from jevsim.cli.output import RUN_REMEDY, DataPath
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import plural
from jevsim.evals.importers.output import write_files
from jevsim.evals.importers.runs.imported import Imported
from jevsim.evals.importers.runs.jeval import import_jeval
from jevsim.evals.importers.runs.jevals import import_jevals
from jevsim.evals.importers.runs.jevassert import import_jevassert
from jevsim.evals.importers.runs.table import FIELDS, import_csv
from jevsim.evals.report.console import SIMULATED_NOTICE, say, warn
from jevsim.evals.run.writer import write_run

_FILE = click.Path(dir_okay=False, path_type=Path)


def _common(function: F) -> F:
    for decorate in (
        click.option("--force", is_flag=True, help="Replace a labels file that is already there."),
        click.option("--labels-out", type=_FILE, help="Where to write the source's labels."),
        click.option(
            "-o",
            "--out",
            required=True,
            type=DataPath(RUN_REMEDY, dir_okay=False),
            metavar="RUN",
            help="The run file.",
        ),
        click.argument("source", type=click.Path(exists=True, path_type=Path)),
    ):
        function = decorate(function)
    return function


@click.group()
def command() -> None:
    """Turn another judge's output into a run, to benchmark or compare."""


@command.command()
@_common
def jeval(source: Path, **outputs: Any) -> None:
    """Import a run of jeval, keeping its statuses."""
    _write(import_jeval(source), [source], **outputs)


@command.command()
@_common
@click.option("--options", metavar="A,B,...", help="A choice task's options, in its suite's order.")
def jevals(source: Path, options: str | None, **outputs: Any) -> None:
    """Import a Jevals log, with its targets as labels."""
    listed = [option.strip() for option in options.split(",")] if options else []
    _write(import_jevals(source, listed), [source], **outputs)


@command.command()
@_common
@click.option(
    "--predictions",
    multiple=True,
    type=_FILE,
    help="Read this in place of predictions.jsonl. Several become repeats.",
)
def jevassert(source: Path, predictions: Sequence[Path], **outputs: Any) -> None:
    """Import a jevassert pack's predictions and expected answers.

    SOURCE is the pack's folder, or a file of predictions in it.
    """
    folder = source if source.is_dir() else source.parent
    pack = [folder / name for name in ("pack.yaml", "cases.jsonl", "predictions.jsonl")]
    _write(import_jevassert(source, predictions), [source, *pack, *predictions], **outputs)


@command.command(epilog=f"Fields: {', '.join(FIELDS)}.")
@_common
@map_option
@click.option("--rubric", metavar="ID", help="For rows that name none.  [default: the file's name]")
@click.option("--judge", metavar="NAME", help="The judge that gave these results.")
@click.option("--levels", metavar="A,B,...", help="The levels of a score, lowest first.")
def csv(
    source: Path,
    mapping: dict[str, str],
    rubric: str | None,
    judge: str | None,
    levels: str | None,
    **outputs: Any,
) -> None:
    """Import a table with one verdict or answer a row.

    Columns with plain names are found unasked. Name others like this:

    \b
      --map case=ticket --map status=decision --map fail-probability=risk
      --map noul=p_yes
      --map score=p_poor,p_fair,p_good
      --map choice=billing:p_billing,other:p_other
      --map pick=answer --map p=probability

    `fail-probability` is the chance of a failure, and `noul` the probability of true. `score` takes
    a column for each level, lowest first, and `choice` one for each option. `pick` is for a log
    that has only the chosen option, with its probability in `p`. `label` is the right status or
    answer. Other columns become metadata.
    """
    names = levels.split(",") if levels else []
    imported = import_csv(source, mapping, rubric=rubric, judge=judge, levels=names)
    _write(imported, [source], **outputs)


def _write(
    imported: Imported, inputs: Sequence[Path], out: Path, labels_out: Path | None, force: bool
) -> None:
    refuse_overwrite(out, labels_out, *inputs)
    refuse_overwrite(labels_out, *inputs)
    if not imported.labels and labels_out:
        warn(f"found no labels in the source, so {labels_out} is not written.")
        labels_out = None
    if labels_out:
        write_files({labels_out: list(imported.labels)}, force=force)
    write_run(out, imported.run)
    _show(imported, out, labels_out)


def _show(imported: Imported, out: Path, labels_out: Path | None) -> None:
    run = imported.run
    labels = plural(len(imported.labels), "label")
    checks = [check for case in run.cases for check in case.checks]
    cases = plural(len({case.case_id for case in run.cases}), "case")
    judge = run.provider and (run.provider.model or run.provider.id)
    for note in imported.notes:
        say(note)
    say(
        f"Wrote {out}: {plural(len(checks), 'check')} of {cases}, by {judge or 'an unnamed judge'}."
    )
    if run.simulated:
        say(SIMULATED_NOTICE, "yellow")
    if errors := [check for check in checks if check.status == "error"]:
        warn(f"{plural(len(errors), 'error')} among the checks. {errors[0].reason or ''}")
    if labels_out:
        say(f"Wrote {labels_out}: {labels}.")
    elif imported.labels:
        say(f"The source also has {labels}, which --labels-out writes.")
    named = shlex.quote(str(labels_out or "LABELS"))
    say(f"Next: jevsim benchmark {shlex.quote(str(out))} --labels {named}")
