"""`jevsim dataset`: public datasets and chat transcripts as cases, labels and rubrics."""

import re
import shlex
from pathlib import Path

import click

from jevsim.formats.files import refuse_overwrite
from jevsim.importers.chat import convert_chat
from jevsim.importers.examples import Converted, balance, split_examples
from jevsim.importers.halueval import convert_halueval
from jevsim.importers.output import Files, dataset_files, write_files
from jevsim.importers.ragtruth import convert_ragtruth
from jevsim.report.console import say
from jevsim.text import plural

_source = click.argument("source", type=click.Path(exists=True, path_type=Path))
_folder = click.option(
    "-o",
    "--out",
    "folder",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to.",
)
_force = click.option("--force", is_flag=True, help="Replace files that are already there.")
_balance = click.option(
    "--balance",
    "size",
    metavar="N",
    type=click.IntRange(min=1),
    help="Keep N passing and N failing cases of each task in each split.",
)
_seed = click.option(
    "--seed", default=0, show_default=True, help="Picks the sample of --balance, not the splits."
)


@click.group()
def command() -> None:
    """Convert data to cases, labels and rubrics, in a tuning and a held-out split."""


@command.command()
@_source
@_folder
@_balance
@_seed
@_force
def ragtruth(source: Path, folder: Path, size: int | None, seed: int, force: bool) -> None:
    """Convert RAGTruth, with labels for responses and sentences.

    SOURCE is the folder with response.jsonl and source_info.jsonl.
    """
    _write(convert_ragtruth(source), source, folder, force, size, seed)
    say("\nOr judge each sentence:")
    _show_commands(folder, ".sentences")


@command.command()
@_source
@_folder
@_balance
@_seed
@_force
def halueval(source: Path, folder: Path, size: int | None, seed: int, force: bool) -> None:
    """Convert HaluEval, two cases a row.

    SOURCE is its QA, dialogue or summarization file, or a folder of them.
    """
    _write(convert_halueval(source), source, folder, force, size, seed)


@command.command()
@_source
@_folder
@click.option(
    "--error-pattern",
    default="^Error",
    show_default=True,
    metavar="REGEX",
    help="Marks a tool's result as a failure.",
)
@_force
def chat(source: Path, folder: Path, error_pattern: str, force: bool) -> None:
    """Convert transcripts in OpenAI's chat format.

    SOURCE is JSON Lines or a JSON array. Each record has `messages` (or `traj`).
    """
    try:
        failure = re.compile(error_pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise click.BadParameter(f"{error}.", param_hint="--error-pattern") from None
    _write(convert_chat(source, failure), source, folder, force)


def _write(
    converted: Converted,
    source: Path,
    folder: Path,
    force: bool,
    size: int | None = None,
    seed: int = 0,
) -> None:
    splits = split_examples(converted)
    files = dataset_files(
        folder, balance(splits, size, seed) if size else splits, converted.rubrics
    )
    for path in files:
        refuse_overwrite(path, source)
    write_files(files, force=force)
    _show_files(folder, files)
    for note in converted.notes:
        say(note)
    if converted.examples[0].labels:
        say("\nNext, try the tuning split on the simulated judge:")
        _show_commands(folder)
    else:
        say("\nTranscripts have no labels. Fit rubrics.json to your assistant, then try:")
        _show_commands(folder, labelled=False)


def _show_files(folder: Path, files: Files) -> None:
    say(f"Wrote to {folder}:")
    for path, records in sorted(files.items()):
        noun = {"dataset": "case", "labels": "label", "rubrics": "rubric"}[path.name.split(".")[0]]
        say(f"  {path.name:<32}{plural(len(records), noun)}")


def _show_commands(folder: Path, variant: str = "", *, labelled: bool = True) -> None:
    names = "dataset.tuning.jsonl", f"rubrics{variant}.json", f"labels{variant}.tuning.jsonl"
    dataset, rubrics, labels = (shlex.quote(str(folder / name)) for name in names)
    run = shlex.quote(str(folder / f"run{variant}.tuning.json"))
    truth = f" --truth {labels}" if labelled else ""
    say(f"  jevsim run --mode simulated --dataset {dataset} --rubrics {rubrics}{truth} -o {run}")
    if labelled:
        say(f"  jevsim benchmark {run} --labels {labels}")
