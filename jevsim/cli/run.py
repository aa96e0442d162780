"""`jevsim run`"""

import os
from pathlib import Path
from typing import Any

import click

from jevsim.backends.modes import OFFLINE
from jevsim.cli.options import MODE, PATH, profile_from, profile_option, seed_option, trait_options
from jevsim.cli.run_settings import settle
from jevsim.errors import INCOMPLETE, InputError, JevsimError
from jevsim.formats.benchmarks import Benchmark
from jevsim.formats.config import MAX_CONCURRENCY, Config, find_config
from jevsim.formats.files import refuse_overwrite, replacing
from jevsim.formats.labels import Labels, read_labels
from jevsim.formats.profiles import Traits
from jevsim.formats.runs import read_run
from jevsim.report.console import say, warn
from jevsim.report.running import progress_bar, show_forecast, show_gates, show_problems, show_run
from jevsim.runner.gates import check_gates, exit_code
from jevsim.runner.run import Outcome, Runner
from jevsim.text import plural

_SIMULATOR_FLAGS = ("seed", "profile", "truth")


@click.command("run")
@click.option("--mode", type=MODE, help="Never guessed: give it here or in the config.")
@click.option("--config", "config_path", type=PATH, help="[default: jevsim.toml, if it is here]")
@click.option("--dataset", type=PATH, help="The cases: JSON Lines, a JSON array or CSV.")
@click.option("--rubrics", type=PATH, help="What to check: a JSON array.")
@click.option("--cassette", type=PATH, help="The file to record to or replay from.")
@click.option("--model", help="The model to ask for.  [default: jev-latest]")
@click.option("-o", "--out", type=click.Path(), help="The run file.  [default: runs/ID.json]")
@click.option("--labels", type=PATH, help="Benchmark the run against these afterwards.")
@click.option(
    "--limit", type=click.IntRange(1, 2**62), metavar="N", help="Judge only the first N cases."
)
@click.option(
    "--repeats", type=click.IntRange(1, 1000), default=1, help="Judge each case so often."
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, MAX_CONCURRENCY),
    help="Live requests at once.  [default: 4]",
)
@click.option("--dry-run", is_flag=True, help="Count the requests and estimate their cost.")
@click.option("--max-usd", type=click.FloatRange(0), help="Refuse to start above this estimate.")
@click.option("--ci", is_flag=True, help="Apply the config's gates and exit by them.")
@click.option("--junit", type=PATH, help="Also write the checks as JUnit XML.")
@click.option("--simulate-misses", is_flag=True, help="In replay, simulate what isn't recorded.")
@click.option("--details", is_flag=True, help="On a terminal, show every table, as a log does.")
@seed_option
@profile_option
@click.option("--truth", type=PATH, help="Labels that the simulator takes as the truth.")
@click.option("--truth-out", type=PATH, help="Write the simulator's truth as labels.")
@trait_options
def command(
    mode: str | None,
    config_path: Path | None,
    out: str | None,
    limit: int | None,
    repeats: int,
    dry_run: bool,
    max_usd: float | None,
    details: bool,
    ci: bool,
    junit: Path | None,
    simulate_misses: bool,
    truth_out: Path | None,
    **flags: Any,
) -> None:
    """Judge a dataset by its rubrics and write the run.

    With no dataset and no config, the offline modes run the bundled example.
    """
    traits = {name: flags.pop(name) for name in Traits.__struct_fields__ if name in flags}
    config_path = config_path or find_config(Path())
    settled, config = settle(mode, config_path, flags)
    output = None if out is None else Path(out)
    if out and out.endswith(("/", os.sep)):
        # A Path forgets the slash, so a folder that isn't there yet would become a file.
        config.output, output = out, None
    if simulate_misses and settled != "replay":
        raise InputError("--simulate-misses goes with --mode replay.")
    if truth_out and settled != "simulated":
        raise InputError("--truth-out goes with --mode simulated, where the truth is known.")
    profile = None
    if settled == "simulated" or simulate_misses:
        profile = profile_from(config.profile, traits)
    elif any(traits.values()) or any(flags[name] is not None for name in _SIMULATOR_FLAGS):
        warn(f"the simulator's options have no effect in the {settled} mode.")
    labels = read_labels(Path(config.labels)) if config.labels and not dry_run else None

    with Runner(settled, config, profile=profile, limit=limit, repeats=repeats) as runner:
        if dry_run:
            show_forecast(runner.forecast(), settled, config.pricing)
            return
        _protect_inputs(config_path, config, output, truth_out, junit)
        if junit:
            _check_junit(junit, output)
        if settled in OFFLINE:
            outcome = runner.run(output, truth_out)
        else:
            outcome = _run_online(runner, output, max_usd)

    if junit:
        _write_junit(outcome, junit)
    # Missing answers would make for a misleading benchmark, and push the misses off the screen.
    labels = labels if outcome.path.is_file() and not outcome.missed else None
    show_run(outcome, _benchmark(outcome, labels, config) if labels else None, details)
    if truth_out:
        say(f"Its truth written to {truth_out}")
    for warning in outcome.header.settings.get("warnings", ()):
        warn(warning)
    show_problems(outcome)
    click.get_current_context().exit(_exit_code(outcome, config, ci=ci))


def _protect_inputs(config_path: Path | None, config: Config, *outputs: Path | None) -> None:
    names = [config.dataset, config.rubrics, config.cassette, config.truth, config.labels]
    # A profile may go by a name that is no file.
    names += [n for n in (config.provider.fixtures, config.profile) if n and Path(n).is_file()]
    inputs = [Path(name) for name in names if name]
    for index, output in enumerate(outputs):
        refuse_overwrite(output, config_path, *inputs, *outputs[:index])


def _check_junit(junit: Path, output: Path | None) -> None:
    """It is written last, so what would stop it is found before any request is paid for."""
    if junit.is_dir():
        raise InputError("this is a folder. Give --junit a file, such as junit.xml.", junit)
    if output and output.exists() and not (output.is_file() or output.is_dir()):
        raise InputError("--junit is made from the run, so -o must be a file or a folder.", output)


def _run_online(runner: Runner, output: Path | None, max_usd: float | None) -> Outcome:
    forecast = runner.forecast()
    usd = forecast.usd(runner.config.pricing)
    if max_usd is not None and not usd <= max_usd:
        raise InputError(
            f"{plural(forecast.unrecorded, 'request')} would cost an estimated ${usd:.6f}, over "
            f"--max-usd {max_usd:g}. Nothing was sent. Raise it, or judge fewer with --limit."
        )
    try:
        with progress_bar(forecast.requests) as progress:
            return runner.run(output, progress=progress)
    except KeyboardInterrupt:
        backend = runner.backend
        if backend.cassette is None:
            message = "The live mode keeps nothing; with --mode record a run can be resumed."
        else:
            kept = plural(backend.recorded, "new exchange")
            message = f"{kept} kept in {backend.cassette.path}. Run the same command to resume."
        raise JevsimError(f"interrupted. {message}") from None


def _write_junit(outcome: Outcome, path: Path) -> None:
    from jevsim.report.junit import junit_xml

    with replacing(path) as stream:
        stream.write(junit_xml(read_run(outcome.path)))


def _benchmark(outcome: Outcome, labels: Labels, config: Config) -> Benchmark:
    from jevsim.benchmark.build import benchmark

    return benchmark(read_run(outcome.path), labels, labels_path=config.labels or "")


def _exit_code(outcome: Outcome, config: Config, *, ci: bool) -> int:
    run = outcome.header
    assert run.summary
    if not ci:
        return INCOMPLETE if outcome.missed or run.summary.case_errors else 0
    breaches = check_gates(config.ci, run.rubrics, run.summary.per_rubric, simulated=run.simulated)
    if not outcome.missed or breaches:
        show_gates(breaches)
    # No gate setting excuses a miss.
    return INCOMPLETE if outcome.missed else exit_code(breaches)
