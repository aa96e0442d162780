"""`jevsim profile`."""

from pathlib import Path

import click

from jevsim.cli.options import PATH
from jevsim.cli.output import DataPath
from jevsim.simulator.profiles import bundled_names, encode_profile, load_profile, write_profile


@click.group("profile")
def command() -> None:
    """List, show and fit profiles, which say how the simulated judge behaves."""


@command.command("list")
def list_profiles() -> None:
    """List the bundled profiles."""
    from jevsim.evals.experiments.profile_report import profile_list
    from jevsim.evals.report.terminal import show_blocks

    show_blocks(profile_list(map(load_profile, bundled_names())))


@command.command()
@click.argument("name", metavar="NAME|FILE")
@click.option("--json", "as_json", is_flag=True, help="Print it as a file to start from.")
def show(name: str, as_json: bool) -> None:
    """Show a profile's source, traits and tables."""
    from jevsim.evals.experiments.profile_report import profile_report

    profile = load_profile(name)
    if as_json:
        click.echo(encode_profile(profile).decode(), nl=False)
    else:
        profile_report(profile).show()


@command.command()
@click.argument("run_path", metavar="RUN", type=PATH)
@click.option("--labels", "labels_path", type=PATH, required=True, help="JSON Lines or CSV.")
@click.option("--beside", type=PATH, help="Another judge's run, to fit how their errors correlate.")
@click.option(
    "-o",
    "--out",
    type=DataPath("Name a .json file."),
    required=True,
    help="The profile to write, as JSON.",
)
def fit(run_path: Path, labels_path: Path, beside: Path | None, out: Path) -> None:
    """Fit a profile to a real judge's run and its labels.

    The profile holds how often each answer was given for each truth, and no case's text or id.
    """
    from jevsim.core.files import refuse_overwrite
    from jevsim.evals.experiments.fitting import fit_correlation, fit_profile
    from jevsim.evals.experiments.profile_report import fit_blocks
    from jevsim.evals.report.console import say
    from jevsim.evals.report.terminal import show_blocks
    from jevsim.evals.run.format import read_run
    from jevsim.evals.run.labels import labels_of

    refuse_overwrite(out, run_path, labels_path, beside)
    if out.suffix.lower() == ".toml":
        raise click.UsageError("a fitted profile is JSON. End its name in .json.")
    run = read_run(run_path)
    labels = labels_of(labels_path, run).labels
    fitted = fit_profile(run, labels, out.stem)
    found = fit_correlation(fitted.profile, read_run(beside), run, labels) if beside else {}
    write_profile(out, fitted.profile)
    show_blocks(*fit_blocks(fitted))
    for rubric, value in found.items():
        say(f"On {rubric}, its errors correlate with the other run's at {value:.2f}.")
    say(f"Profile written to {out}")
