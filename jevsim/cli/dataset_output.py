"""Writing what `jevsim dataset` converted, and saying what to do with it."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from jevsim.core.files import refuse_overwrite
from jevsim.core.text import plural
from jevsim.evals.cases.labels import Label
from jevsim.evals.importers.examples import Converted, Splits
from jevsim.evals.importers.output import Files, dataset_files, file_name, write_files
from jevsim.evals.report.console import say

_NOUNS = {"dataset": "case", "labels": "label", "rubrics": "rubric"}


def save_dataset(
    converted: Converted, splits: Splits, sources: Sequence[Path], folder: Path, *, force: bool
) -> None:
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
    show_commands(folder, split, labelled=bool(labelled))


def save_labels(labels: list[Label], source: Path, folder: Path, *, force: bool) -> None:
    path = folder / "labels.jsonl"
    _save({path: list(labels)}, [source], folder, force=force)
    say(f"\nUse them with:\n  jevsim benchmark RUN --labels {shlex.quote(str(path))}")


def show_commands(
    folder: Path, split: str = "tuning", variant: str = "", *, labelled: bool = True
) -> None:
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
