"""`jevsim publish`."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from jevsim.cli.gating import SHARE, picked_by, without_gc
from jevsim.cli.options import PATH
from jevsim.cli.output import DataPath
from jevsim.core.errors import InputError
from jevsim.core.secrets import Scrubber
from jevsim.evals.publish.publishing import publish
from jevsim.evals.publish.report import reproduction_report
from jevsim.evals.report.console import say
from jevsim.evals.run.config import Config, add_project_redaction, find_config, read_config
from jevsim.evals.run.format import StoredRun, kept_cases, read_run
from jevsim.evals.run.labels import labels_of


@click.command("publish")
@click.argument("run_path", metavar="RUN", type=PATH)
@click.option("--labels", type=PATH, required=True, help="The labels to measure the run against.")
@click.option(
    "-o",
    "--out",
    type=DataPath("Name a folder, which will hold the page."),
    metavar="DIR",
    required=True,
    help="A new folder.",
)
@click.option("--title", help="What the result is, in a line.")
@click.option("--credit", help="Who made it, and whose cases and labels these are.")
@click.option("--without-text", is_flag=True, help="Publish the answers, but no case's text.")
@click.option("--config", "config_path", type=PATH, help="[default: jevsim.toml, if it is here]")
@click.option("--dataset", type=PATH, help="The run's cases, if they are not found by their name.")
@click.option("--rubrics", type=PATH, help="The run's rubrics, if not the config's.")
@click.option("--cassette", type=PATH, help="The run's cassette, if not the config's.")
@click.option("--target-accuracy", type=SHARE, help="Pick the thresholds that reach this.")
@click.option("--by", metavar="FIELD", multiple=True, help="Slice by metadata, or by `rubric`.")
@picked_by
@without_gc()
def command(
    run_path: Path,
    labels: Path,
    out: Path,
    without_text: bool,
    config_path: Path | None,
    by: tuple[str, ...],
    **flags: Any,
) -> None:
    """Write a folder that anyone can check with `jevsim reproduce DIR`, with no key.

    It holds the run, its labels, its report and what a replay needs: the cases, the rubrics and
    the run's own part of the cassette.
    """
    config_path = config_path or find_config(Path())
    config = read_config(config_path) if config_path else Config()
    run = read_run(run_path)
    files = {name: flags.pop(name) for name in ("dataset", "rubrics", "cassette")}
    obstacle = None if without_text else _settle_replay(run, config, files, [labels, run_path])
    if obstacle and any(files.values()) and not run.simulated:
        raise InputError(f"{obstacle} To publish the answers alone, add --without-text.")
    add_project_redaction(config, config_path)
    result = publish(
        run,
        labels_of(labels, run).labels,
        out,
        replay=None if without_text or obstacle else config,
        scrubber=Scrubber(os.environ.get(n, "").strip() for n in config.redact.secret_variables),
        by=list(by),
        **flags,
    )
    reproduction_report(result).show()
    if obstacle:
        say(f"\nOnly the answers are published, as {obstacle}", "yellow")
    elif not without_text:
        say("\nThe folder holds the cases' whole text and metadata. Read them before you share it.")
    say(f"Published to {out}. Anyone can check it with: jevsim reproduce {shlex.quote(str(out))}")


def _settle_replay(
    run: StoredRun, config: Config, files: dict[str, Path | None], neighbours: list[Path]
) -> str | None:
    """Put the run's files in the config, or say why it can't be replayed."""
    if run.simulated:
        return "a simulated run has no recording."
    if run.mode not in ("record", "replay"):
        return "the run was not recorded to a cassette."
    # A run knows its dataset by name alone. Whichever is found is checked case by case.
    name = Path(run.dataset.path or "").name if run.dataset else ""
    near = [Path(config.dataset or ""), *neighbours]
    found = (path.parent / name for path in near if (path.parent / name).is_file())
    files = files | {"dataset": files["dataset"] or next(found, None)}
    if kept_cases(run):
        del files["dataset"]
    for field, path in files.items():
        setattr(config, field, str(path) if path else getattr(config, field))
    missing = [f"--{field}" for field in files if not getattr(config, field)]
    return f"a replay needs the run's {' and '.join(missing)}." if missing else None
