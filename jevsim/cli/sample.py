"""`jevsim sample`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jevsim.cli.gating import SHARE, without_gc
from jevsim.cli.options import PATH, map_option
from jevsim.cli.output import DataPath
from jevsim.core.text import clip, plural

if TYPE_CHECKING:
    from jevsim.evals.labelling.rounds import LabelForecast
    from jevsim.evals.labelling.sampling import MoreLabels


@click.command("sample")
@click.argument("run_path", metavar="RUN", type=PATH)
@click.argument("other", metavar="[B]", type=PATH, required=False)
@click.option("-n", "size", type=click.IntRange(min=1), metavar="N", help="Add this many checks.")
@click.option(
    "-o",
    "--out",
    type=DataPath("Name a .csv, .xlsx or .jsonl file."),
    metavar="QUEUE",
    help="A .csv, .xlsx or .jsonl file, new or begun.",
)
@click.option("--seed", type=int, default=0, help="Picks another sample.")
@click.option("--rubric", "only", metavar="ID", multiple=True, help="Only this rubric's checks.")
@click.option(
    "--dataset", "datasets", type=PATH, multiple=True, help="Each run's cases, if not found nearby."
)
@map_option
@click.option("--rubrics", type=PATH, help="The run's rubrics, if they are not found nearby.")
@click.option("--margin", type=SHARE, help="Say how many labels give failure rates within this.")
@click.option("--target-accuracy", type=SHARE, help="Say how many labels certify this.")
@without_gc()
def command(
    run_path: Path,
    other: Path | None,
    size: int | None,
    out: Path | None,
    seed: int,
    only: tuple[str, ...],
    datasets: tuple[Path, ...],
    mapping: dict[str, str],
    rubrics: Path | None,
    margin: float | None,
    target_accuracy: float | None,
) -> None:
    """Choose the checks that are most worth labelling, and put them in a queue.

    The queue has each case's text and its chance of being chosen, and not the judge's verdict.
    If it exists, a round is added to it. Without -n, nothing is written.

    With B, the run of another version of the application, it chooses among the changed outputs of
    both, and the queue does not tell which version wrote which.
    """
    from jevsim.evals.api.runs import Run
    from jevsim.evals.report.console import say, warn

    asked = margin is not None or target_accuracy is not None
    if other and (asked or mapping or not size):
        raise click.UsageError(
            "For two versions give -n, and no --margin, --target-accuracy or --map. "
            "`jevsim compare` says how many more labels it needs."
        )
    if not (size or asked):
        raise click.UsageError("Give -n, or ask how many with --margin or --target-accuracy.")
    if size and not out:
        raise click.UsageError("Name the queue with -o, such as -o queue.xlsx.")
    run = Run.load(run_path)
    if asked:
        # A queue that this command is about to start holds no labels yet.
        is_new = bool(size and out and not out.exists())
        labels = None if is_new else out
        needed = run.more_labels(
            labels, margin=margin, target_accuracy=target_accuracy, rubric=only
        )
        for name, found in needed.failure_rate.items():
            say(f"{clip(name)}: {_for_margin(found, margin or 0)}")
        if target_accuracy is not None:
            say(_for_threshold(needed))
        if any(found.margin is None for found in needed.failure_rate.values()):
            say("A good judge needs far fewer than the most. Label part of a queue, and ask again.")
        for warning in needed.warnings:
            warn(warning)
    if size and out:
        if other:
            done = run.sample_versions(
                other, size, out, seed=seed, rubric=only, cases=datasets, rubrics=rubrics
            )
            pool = f"the {plural(done.candidates, 'changed output')}"
            next_step = ["compare", str(run_path), str(other)]
        else:
            dataset = datasets[-1] if datasets else None
            done = run.sample(
                size, out, seed=seed, rubric=only, cases=dataset, map=mapping, rubrics=rubrics
            )
            pool = f"the run's {plural(done.candidates, 'check')}"
            next_step = ["benchmark", str(run_path)]
        say(
            f"Added {done.added:,} of {pool} to {out}. "
            f"It has {plural(done.total, 'row')}, {done.blank:,} of them to label."
        )
        for warning in done.warnings:
            warn(warning)
        queue = shlex.quote(str(out))
        say("Label them from the top, here or in a spreadsheet, and stop when you like:")
        say(f"  jevsim label {queue}")
        say(f"  jevsim {shlex.join(next_step)} --labels {queue}")


def _for_margin(found: "LabelForecast", margin: float) -> str:
    """Say how many more labels bring a failure rate within the margin."""
    aim = f"a failure rate within ±{margin * 100:g} points"
    if found.margin is None:
        return f"{aim} takes at most about {plural(found.needed or 0, 'label')}."
    now = f"±{found.margin * 100:.1f} points from {plural(found.labelled, 'label')}."
    if found.needed is None:
        return f"{now} Those that say unsure rule out {aim}, so settle them first."
    if found.needed <= found.labelled:
        return f"{now} That is enough."
    return f"{now} For {aim}, label about {found.needed - found.labelled:,} more."


def _for_threshold(needed: "MoreLabels") -> str:
    """Say how many more labels certify a threshold for the target accuracy."""
    if (certified := needed.certified) is None:
        return "What a threshold takes depends on the judge's accuracy. Label some 50 first."
    aim = f"an accuracy of {certified.target_accuracy * 100:g}%"
    if certified.threshold is not None:
        return f"The labels already certify {aim}, at the threshold {certified.threshold:g}."
    if (total := needed.for_threshold) is None:
        return f"More labels are unlikely to certify {aim}: {certified.reason}."
    more = max(total - needed.labelled, 1)
    advice = f"To certify {aim}, label about {more:,} more, if the accuracies hold."
    if total > needed.candidates:
        advice += " The run has too few checks for that, so judge more cases."
    return advice
