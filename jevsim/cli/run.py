"""`jevsim run`, which judges a dataset. Most of its flags come from `evals/run/options.py`."""

import math
import os
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import (
    MODE,
    PATH,
    F,
    map_option,
    profile_from,
    trait_options,
)
from jevsim.cli.output import RUN_REMEDY, DataPath
from jevsim.cli.run_output import (
    show_app_forecast,
    show_forecast,
    show_gates,
    show_problems,
    show_run,
)
from jevsim.core.bundled import CASSETTES, FIXTURES
from jevsim.core.errors import INCOMPLETE, InputError, JevsimError
from jevsim.core.files import replacing
from jevsim.core.modes import OFFLINE
from jevsim.evals.benchmark.format import Benchmark
from jevsim.evals.cases.labels import read_versioned_labels
from jevsim.evals.cases.matching import StaleLabelsError
from jevsim.evals.judges.usage import read_price
from jevsim.evals.report.console import say, warn
from jevsim.evals.run.config import Config, find_config, read_config
from jevsim.evals.run.format import mixed_models, read_run
from jevsim.evals.run.gates import check_gates, exit_code
from jevsim.evals.run.labels import FEW_STALE, labels_of
from jevsim.evals.run.options import OPTIONS, Option, RunOptions
from jevsim.evals.run.outcome import Outcome, empty_dataset_problem
from jevsim.evals.run.plans import RunPlan, plan_run
from jevsim.evals.run.runner import execute_run, forecast_run
from jevsim.record.cassette.used_keys import clear_used_list, write_used_keys
from jevsim.simulator.profiles import Traits

_EXAMPLE = FIXTURES / "example"


def _run_options(command: F) -> F:
    """Add a flag for each row of the table of a run's options."""
    for name, option in reversed(OPTIONS.items()):
        add_flag = click.option(
            "--" + name.replace("_", "-"),
            type=_click_type(option),
            is_flag=option.kind == "switch",
            metavar=option.metavar,
            help=option.help,
        )
        command = add_flag(command)
    return command


def _click_type(option: Option) -> click.ParamType | None:
    least = option.least if math.isfinite(option.least) else None
    most = option.most if math.isfinite(option.most) else None
    match option.kind:
        case "path" | "rows" | "run":
            return PATH
        case "mode":
            return MODE
        case "integer" if least is None and most is None:
            return click.INT
        case "integer":
            return click.IntRange(least, most)
        case "number":
            return click.FloatRange(least, most)
    return None


@click.command("run")
@_run_options
@click.option(
    "--correlation",
    multiple=True,
    metavar="[RUBRIC=]X",
    help="Of the errors with those of that run.  [default: 0.71]",
)
@trait_options
@click.option("--truth-out", type=PATH, help="Write the simulator's truth as labels.")
@map_option
@click.option(
    "-o",
    "--out",
    type=DataPath(RUN_REMEDY, path_type=str),
    help="The run file.  [default: runs/ID.json]",
)
@click.option("--dry-run", is_flag=True, help="Count the requests and estimate their cost.")
@click.option("--ci", is_flag=True, help="Apply the config's gates and exit by them.")
@click.option("--junit", type=PATH, help="Also write the checks as JUnit XML.")
@click.option("--used", type=PATH, help="Also write the keys that it used, for `cassette prune`.")
@click.option("--details", is_flag=True, help="On a terminal, show every table, as a log does.")
def command(
    mapping: dict[str, str],
    out: str | None,
    dry_run: bool,
    details: bool,
    ci: bool,
    junit: Path | None,
    used: Path | None,
    truth_out: Path | None,
    **flags: Any,
) -> None:
    """Judge a dataset by its rubrics and write the run.

    With no dataset and no config, the offline modes run the bundled example.
    """
    options = _read_options(flags)
    plan = plan_run(options, _bundled_example(options))
    config = plan.config
    if used and (options.limit or dry_run or plan.mode not in ("record", "replay")):
        raise InputError("--used goes with a whole run in the record or replay mode.")
    if mapping and plan.dataset:
        from jevsim.evals.importers.sheets import mapped_cases

        plan.dataset, notes = mapped_cases(plan.dataset, mapping, needs_output=not options.app)
        say("\n".join(notes) + "\n")
    for warning in plan.warnings:
        warn(warning)
    if dry_run:
        _dry_run(plan)
        return

    output = None if out is None else Path(out)
    if out and out.endswith(("/", os.sep)):
        # A Path forgets the slash, so a folder that isn't there yet would become a file.
        config.output = out
        output = None
    if config.labels:
        # A bad line stops the run before anything is paid for.
        read_versioned_labels(Path(config.labels))
    plan.protect_inputs(output, truth_out, junit, used)
    if used:
        clear_used_list(used, "--used")
    if junit:
        _check_junit(junit, output)
    try:
        outcome = execute_run(plan, output, truth_out)
    except KeyboardInterrupt as interruption:
        notes = getattr(interruption, "__notes__", [])
        raise JevsimError(" ".join(["interrupted.", *notes])) from None

    if junit:
        _write_junit(outcome, junit)
    if used:
        _write_used(outcome, config, used)
    measured, stale = _benchmark(outcome, config)
    show_run(outcome, measured, details)
    if truth_out:
        say(f"Its truth written to {truth_out}")
    show_problems(outcome)
    code = _exit_code(outcome, config, ci=ci)
    if stale:
        raise JevsimError(stale)
    click.get_current_context().exit(code)


def _read_options(flags: dict[str, Any]) -> RunOptions:
    values = {name: flags[name] for name in OPTIONS if flags[name] is not None}
    values["price"] = read_price(flags["price"])
    values["reason_price"] = read_price(flags["reason_price"], "--reason-price")
    values["config"] = flags["config"] or find_config(Path())
    traits = {name: flags[name] for name in Traits.__struct_fields__}
    return RunOptions(**values, traits=profile_from(None, traits))


def _bundled_example(options: RunOptions) -> Config | None:
    """The config of the bundled example, if the run is offline and names nothing of its own."""
    if options.mode not in OFFLINE or options.config or options.dataset or options.rubrics:
        return None
    if options.app:
        return None
    say("No dataset given, so this is the bundled example. `jevsim init` copies it for you.\n")
    config = Config()
    if options.mode == "replay" and not options.cassette:
        config = read_config(CASSETTES / "example.toml")
    config.dataset = str(_EXAMPLE / "dataset.holdout.jsonl")
    config.rubrics = str(_EXAMPLE / "rubrics.json")
    config.labels = config.truth = str(_EXAMPLE / "labels.holdout.jsonl")
    return config


def _dry_run(plan: RunPlan) -> None:
    forecast = forecast_run(plan)
    if plan.options.app:
        show_app_forecast(forecast, plan.mode)
    else:
        show_forecast(forecast, plan.mode)
    if problem := empty_dataset_problem(forecast.cases, plan.config):
        raise JevsimError(problem)


def _check_junit(junit: Path, output: Path | None) -> None:
    """Refuse a --junit that could not be written, before any request is paid for."""
    if junit.is_dir():
        raise InputError("this is a folder. Give --junit a file, such as junit.xml.", junit)
    if output and output.exists() and not (output.is_file() or output.is_dir()):
        raise InputError("--junit is made from the run, so -o must be a file or a folder.", output)


def _write_junit(outcome: Outcome, path: Path) -> None:
    from jevsim.evals.run.junit import junit_xml

    with replacing(path) as stream:
        stream.write(junit_xml(read_run(outcome.path)))


def _write_used(outcome: Outcome, config: Config, path: Path) -> None:
    assert config.cassette
    if outcome.missed or outcome.why_incomplete(config) or not outcome.summary.case_count:
        warn(f"{path} was not written: a run that is incomplete may have skipped requests.")
    else:
        write_used_keys(path, {Path(config.cassette): outcome.used_keys})


def _benchmark(outcome: Outcome, config: Config) -> tuple[Benchmark | None, str | None]:
    """Measure the run against its labels, if it has any and can be read back.

    Also return what to say of stale labels, if there are any.
    """
    labels = config.labels
    # Missing answers would make for a misleading benchmark, and push the misses off the screen.
    if not labels or outcome.missed or not outcome.summary.case_count or not outcome.path.is_file():
        return None, None
    from jevsim.evals.benchmark.build import benchmark

    run = read_run(outcome.path)
    try:
        matched = labels_of(Path(labels), run, stale_share=FEW_STALE)
    except StaleLabelsError as error:
        return None, str(error)
    measured = benchmark(run, matched.labels, labels_path=labels)
    return measured, matched.problem and f"{labels}: {matched.problem} The figures leave them out."


def _exit_code(outcome: Outcome, config: Config, *, ci: bool) -> int:
    """The command's exit code. A problem that has not been shown yet is raised instead."""
    problem = outcome.recording_problem()
    if ci:
        code = _apply_gates(outcome, config)
    else:
        code = INCOMPLETE if outcome.why_incomplete(config) else 0
        problem = problem or empty_dataset_problem(outcome.summary.case_count, config)
    if problem:
        raise JevsimError(problem)
    # No gate setting excuses a miss.
    return INCOMPLETE if outcome.missed else code


def _apply_gates(outcome: Outcome, config: Config) -> int:
    """Show the config's gates that the run does not pass, and return their exit code."""
    run = outcome.header
    counts = outcome.summary.per_rubric
    failed = check_gates(
        config.ci, run.rubrics, counts, simulated=run.simulated, mixed=mixed_models(run)
    )
    if failed or not (outcome.missed or outcome.recording_problem()):
        show_gates(failed)
    return exit_code(failed)
