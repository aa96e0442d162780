"""`jevsim dataset`: sheets, logs and public datasets as cases, labels and rubrics."""

import re
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import F, map_option
from jevsim.cli.output import DataPath
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import plural
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.rows import parse_share
from jevsim.evals.importers.examples import Converted, Splits
from jevsim.evals.importers.logs.cassettes import convert_cassettes
from jevsim.evals.importers.logs.chat import convert_chat
from jevsim.evals.importers.logs.conversations import TOOL_FAILURE
from jevsim.evals.importers.logs.langfuse import convert_langfuse
from jevsim.evals.importers.logs.spans import convert_spans
from jevsim.evals.importers.logs.speakers import TranscriptReader
from jevsim.evals.importers.output import Files, dataset_files, file_name, write_files
from jevsim.evals.importers.public.halueval import convert_halueval
from jevsim.evals.importers.public.ragtruth import convert_ragtruth
from jevsim.evals.importers.public.sampling import balance
from jevsim.evals.importers.sheets import SheetOptions, convert_sheet
from jevsim.evals.importers.splitting import (
    SplitOptions,
    attach_labels,
    labels_for,
    read_dataset,
    settle_groups,
    split_examples,
)
from jevsim.evals.report.console import say

_EXISTING = click.Path(exists=True, path_type=Path)
_NOUNS = {"dataset": "case", "labels": "label", "rubrics": "rubric"}


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """Join several decorators into one."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _pattern(_: click.Context, __: click.Parameter, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise click.BadParameter(f"{error}.") from None


def _share(_: click.Context, __: click.Parameter, text: str) -> float:
    share = parse_share(text)
    if share is None or not 0 <= share < 1:
        raise click.BadParameter("give a share from 0 to below 1, such as 0.3 or 30%.")
    return share


_source = click.argument("source", type=_EXISTING)
_sources = click.argument("sources", nargs=-1, required=True, type=_EXISTING)
_output = _together(
    click.option(
        "-o",
        "--out",
        "folder",
        required=True,
        metavar="DIR",
        type=DataPath("Name a folder.", file_okay=False),
        help="The folder to write to.",
    ),
    click.option("--force", is_flag=True, help="Replace files that are already there."),
)
_sampling = _together(
    click.option(
        "--balance",
        "size",
        metavar="N",
        type=click.IntRange(min=1),
        help="Keep N passing and N failing cases of each task in each split.",
    ),
    click.option(
        "--seed", default=0, show_default=True, help="Picks --balance's sample, not the splits."
    ),
)
_splitting = _together(
    click.option(
        "--holdout",
        "share",
        metavar="SHARE",
        callback=_share,
        default=str(SplitOptions.share),
        show_default=True,
        help="The share to hold out; 0 writes one dataset.",
    ),
    click.option("--group", metavar="FIELD", help="Cases that agree in it stay in one split."),
    click.option(
        "--seed", default=SplitOptions.seed, show_default=True, metavar="N", help="Picks the split."
    ),
)
_failure = click.option(
    "--error-pattern",
    "failure",
    default=TOOL_FAILURE,
    show_default=True,
    metavar="REGEX",
    callback=_pattern,
    help="Marks a tool's result as a failure.",
)
_every_reply = click.option(
    "--every-reply", is_flag=True, help="A case for each reply of a model, not one a trace."
)


@click.group()
def command() -> None:
    """Convert data to cases, labels and rubrics, in a tuning and a held-out split."""


@command.command()
@_together(_source, _output, map_option)
@click.option("--sheet", "name", metavar="NAME", help="Which sheet of a workbook.")
@click.option("--user", multiple=True, metavar="NAME", help="The user's name in transcripts.")
@click.option("--assistant", multiple=True, metavar="NAME", help="The assistant's name in them.")
@click.option("--pass", "passes", multiple=True, metavar="WORD", help="A label that means pass.")
@click.option("--fail", "fails", multiple=True, metavar="WORD", help="A label that means fail.")
@_together(_failure, _splitting)
def sheet(
    source: Path,
    mapping: dict[str, str],
    name: str | None,
    user: Sequence[str],
    assistant: Sequence[str],
    passes: Sequence[str],
    fails: Sequence[str],
    failure: re.Pattern[str],
    **output: Any,
) -> None:
    """Convert a CSV, .xlsx or JSON file of cases, labels or both.

    Say which column holds what. Without an id, each case gets one from its input.

    \b
      --map id=Ticket --map input=Question --map output=Answer
      --map transcript=Chat            a whole conversation in one cell
      --map context=Sources            or any other field of a case
      --map label.tone=Polite          the labels of the rubric `tone`
      --map label=Verdict --map rubric=Criterion
    """
    reading = SheetOptions(
        mapping=mapping,
        sheet=name,
        speakers=TranscriptReader(user, assistant),
        failure=failure,
        passes=passes,
        fails=fails,
    )
    converted, labels = convert_sheet(source, reading)
    if converted.examples:
        attach_labels(converted, labels)
        _save_own(converted, [source], **output)
    else:
        _save_labels(labels, converted.notes, source, output["folder"], force=output["force"])


@command.command()
@_together(_source, _output, _failure, _splitting)
def chat(source: Path, failure: re.Pattern[str], **output: Any) -> None:
    """Convert transcripts in OpenAI's or Anthropic's format.

    SOURCE is JSON Lines or a JSON array. Each record has `messages` (or `traj`).
    """
    _save_own(convert_chat(source, failure), [source], **output)


@command.command()
@_together(_sources, _output, _every_reply, _failure, _splitting)
def spans(
    sources: Sequence[Path], every_reply: bool, failure: re.Pattern[str], **output: Any
) -> None:
    """Convert OpenTelemetry spans of model calls and agents.

    SOURCES are files of OTLP JSON, or folders of them. Each trace becomes a case.
    """
    _save_own(convert_spans(sources, failure, every_reply=every_reply), sources, **output)


@command.command()
@_together(_sources, _output, _every_reply, _failure, _splitting)
def langfuse(
    sources: Sequence[Path], every_reply: bool, failure: re.Pattern[str], **output: Any
) -> None:
    """Convert observations or traces exported from Langfuse.

    SOURCES are JSON, JSON Lines or CSV files, or folders of them. Each trace becomes a case.
    """
    _save_own(convert_langfuse(sources, failure, every_reply=every_reply), sources, **output)


@command.command()
@_together(_sources, _output, _failure, _splitting)
def cassette(sources: Sequence[Path], failure: re.Pattern[str], **output: Any) -> None:
    """Convert the chats that jevsim recorded.

    SOURCES are cassettes, or folders of them. Each reply that ends a turn becomes a case.
    """
    _save_own(convert_cassettes(sources, failure), sources, **output)


@command.command()
@_together(_source, _output)
@click.option("--labels", type=_EXISTING, help="Labels to divide with their cases.")
@_splitting
def split(source: Path, labels: Path | None, **output: Any) -> None:
    """Divide a dataset that you already have."""
    converted = read_dataset(source)
    if labels:
        attach_labels(converted, labels_for(converted, labels))
    _save_own(converted, [source, *filter(None, [labels])], **output)


@command.command()
@_together(_source, _output, _sampling)
def ragtruth(source: Path, folder: Path, **output: Any) -> None:
    """Convert RAGTruth, with labels for responses and sentences.

    SOURCE is the folder with response.jsonl and source_info.jsonl.
    """
    _save_public(convert_ragtruth(source), source, folder, **output)
    say("\nOr judge each sentence:")
    _show_commands(folder, variant=".sentences")


@command.command()
@_together(_source, _output, _sampling)
def halueval(source: Path, **output: Any) -> None:
    """Convert HaluEval, two cases a row.

    SOURCE is its QA, dialogue or summarization file, or a folder of them.
    """
    _save_public(convert_halueval(source), source, **output)


def _save_public(
    converted: Converted, source: Path, folder: Path, force: bool, size: int | None, seed: int
) -> None:
    """Split a public dataset, sample it if --balance says so, and write it."""
    splits = split_examples(converted, folder, SplitOptions())
    kept = balance(splits, size, seed) if size else splits
    _save_dataset(converted, kept, [source], folder, force=force)


def _save_own(
    converted: Converted,
    sources: Sequence[Path],
    folder: Path,
    force: bool,
    share: float,
    group: str | None,
    seed: int,
) -> None:
    """Split the user's own cases as the options say, and write them."""
    settle_groups(converted, group)
    if share == 0:
        splits = {"": converted.examples}
    else:
        splits = split_examples(converted, folder, SplitOptions(share=share, seed=seed))
    _save_dataset(converted, splits, sources, folder, force=force)


def _save_dataset(
    converted: Converted, splits: Splits, sources: Sequence[Path], folder: Path, *, force: bool
) -> None:
    """Write the files, print the notes, and say what to run next."""
    _save(dataset_files(folder, splits, converted.rubrics), sources, folder, force=force)
    for note in converted.notes:
        say(note)
    if not converted.rubrics:
        return
    split, examples = next(item for item in splits.items() if item[1])
    labelled = {label.rubric_id for e in examples for label in e.labels.get("labels", ())}
    lacking = sorted(labelled - {rubric.id for rubric in converted.rubrics["rubrics"]})
    if labelled and not lacking:
        say("\nNext, try it on the simulated judge:")
    elif labelled:
        say(f"\nAdd a rubric to rubrics.json for the labels of {', '.join(lacking)}. Then try:")
    else:
        say("\nThe cases have no labels. Fit rubrics.json to your assistant, then try:")
    _show_commands(folder, split, labelled=bool(labelled))


def _save_labels(
    labels: list[Label], notes: list[str], source: Path, folder: Path, *, force: bool
) -> None:
    path = folder / "labels.jsonl"
    _save({path: list(labels)}, [source], folder, force=force)
    for note in notes:
        say(note)
    say(f"\nUse them with:\n  jevsim benchmark RUN --labels {shlex.quote(str(path))}")


def _show_commands(
    folder: Path, split: str = "tuning", variant: str = "", *, labelled: bool = True
) -> None:
    """Print the commands that judge and benchmark the folder's cases."""
    names = (
        file_name("dataset", split),
        f"rubrics{variant}.json",
        file_name(f"labels{variant}", split),
        file_name(f"run{variant}", split, ".json"),
    )
    dataset, rubrics, labels, run = (shlex.quote(str(folder / name)) for name in names)
    truth = f" --truth {labels}" if labelled else ""
    say(f"  jevsim run --mode simulated --dataset {dataset} --rubrics {rubrics}{truth} -o {run}")
    if labelled:
        say(f"  jevsim benchmark {run} --labels {labels}")


def _save(files: Files, sources: Sequence[Path], folder: Path, *, force: bool) -> None:
    for path in files:
        refuse_overwrite(path, *sources)
    write_files(files, force=force)
    say(f"Wrote to {folder}:")
    for path, records in sorted(files.items()):
        say(f"  {path.name:<32}{plural(len(records), _NOUNS[path.name.split('.')[0]])}")
