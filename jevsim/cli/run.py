"""`jevsim run`"""

import os
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import (
    MODE,
    PATH,
    map_option,
    profile_from,
    profile_option,
    seed_option,
    trait_options,
)
from jevsim.cli.output import RUN_REMEDY, DataPath
from jevsim.core.bundled import CASSETTES, FIXTURES
from jevsim.core.errors import INCOMPLETE, InputError, JevsimError
from jevsim.core.files import refuse_overwrite, replacing
from jevsim.core.modes import OFFLINE
from jevsim.evals.api.progress import show_forecast, show_gates, show_problems, show_run
from jevsim.evals.benchmark.format import Benchmark
from jevsim.evals.cases.labels import Labels, read_labels
from jevsim.evals.judges.usage import read_price
from jevsim.evals.report.console import say, warn
from jevsim.evals.run.config import MAX_CONCURRENCY, Config, find_config, read_config
from jevsim.evals.run.format import read_run
from jevsim.evals.run.gates import exit_code
from jevsim.evals.run.plans import RunPlan, plan_run
from jevsim.evals.run.runner import Outcome
from jevsim.record.cassette.used_keys import clear_used_list, write_used_keys
from jevsim.simulator.profiles import Traits

_EXAMPLE = FIXTURES / "example"


@click.command("run")
@click.option("--mode", type=MODE, help="Never guessed: give it here or in the config.")
@click.option("--config", "config_path", type=PATH, help="[default: jevsim.toml, if it is here]")
@click.option("--dataset", type=PATH, help="The cases: JSON Lines, a JSON array, CSV or .xlsx.")
@map_option
@click.option("--rubrics", type=PATH, help="What to check: a JSON array.")
@click.option("--cassette", type=PATH, help="The file to record to or replay from.")
@click.option(
    "--judge",
    metavar="JUDGE",
    help="jev[:MODEL], openai:MODEL, anthropic:MODEL, python:MODULE:FUNCTION or cascade:FILE.  "
    "[default: jev]",
)
@click.option("--model", help="The model of Jev to ask for.  [default: jev-latest]")
@click.option("--price", metavar="IN,OUT", help="The judge's US dollars a million tokens.")
@click.option(
    "-o",
    "--out",
    type=DataPath(RUN_REMEDY, path_type=str),
    help="The run file.  [default: runs/ID.json]",
)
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
@click.option("--used", type=PATH, help="Also write the keys that it used, for `cassette prune`.")
@click.option("--simulate-misses", is_flag=True, help="In replay, simulate what isn't recorded.")
@click.option("--details", is_flag=True, help="On a terminal, show every table, as a log does.")
@seed_option
@profile_option
@click.option("--truth", type=PATH, help="Labels that the simulator takes as the truth.")
@click.option("--truth-out", type=PATH, help="Write the simulator's truth as labels.")
@trait_options
@click.option("--beside", type=PATH, help="Be a second judge of this simulated run's truth.")
@click.option(
    "--correlation",
    multiple=True,
    metavar="[RUBRIC=]X",
    help="Of the errors with those of that run.  [default: 0.71]",
)
def command(
    mode: str | None,
    config_path: Path | None,
    mapping: dict[str, str],
    out: str | None,
    limit: int | None,
    repeats: int,
    dry_run: bool,
    max_usd: float | None,
    details: bool,
    ci: bool,
    junit: Path | None,
    used: Path | None,
    simulate_misses: bool,
    truth_out: Path | None,
    beside: Path | None,
    **flags: Any,
) -> None:
    """Judge a dataset by its rubrics and write the run.

    With no dataset and no config, the offline modes run the bundled example.
    """
    traits = {name: flags.pop(name) for name in Traits.__struct_fields__ if name in flags}
    flags["pricing"] = read_price(flags.pop("price"))
    config_path = config_path or find_config(Path())
    config = read_config(config_path) if config_path else _without_config(mode, flags)
    output = None if out is None else Path(out)
    if out and out.endswith(("/", os.sep)):
        # A Path forgets the slash, so a folder that isn't there yet would become a file.
        config.output, output = out, None
    plan = plan_run(
        mode,
        config,
        flags,
        limit=limit,
        repeats=repeats,
        simulate_misses=simulate_misses,
        has_traits=any(traits.values()),
        config_path=config_path,
    )
    config = plan.config
    if used and (limit or dry_run or plan.mode not in ("record", "replay")):
        raise InputError("--used goes with a whole run in the record or replay mode.")
    if mapping and config.dataset:
        from jevsim.evals.importers.sheets import mapped_cases

        plan.given["dataset"], notes = mapped_cases(Path(config.dataset), mapping)
        say("\n".join(notes) + "\n")
    for warning in plan.warnings:
        warn(warning)
    if plan.profile:
        plan.profile = profile_from(config.profile, traits)
    plan.pair_with(read_run(beside) if beside else None, [name for name in traits if traits[name]])
    refuse_overwrite(output, beside)
    if dry_run:
        show_forecast(forecast := plan.forecast(), plan.mode)
        if problem := plan.emptiness(forecast.cases):
            raise JevsimError(problem)
        return
    labels = read_labels(Path(config.labels)) if config.labels else None
    plan.protect(config_path, output, truth_out, junit, used)
    if used:
        clear_used_list(used, "--used")
    if junit:
        _check_junit(junit, output)
    try:
        outcome = plan.execute(output, truth_out=truth_out, max_usd=max_usd)
    except KeyboardInterrupt as interruption:
        notes = getattr(interruption, "__notes__", [])
        raise JevsimError(" ".join(["interrupted.", *notes])) from None

    if junit:
        _write_junit(outcome, junit)
    if used:
        _write_used(plan, outcome, used)
    # Missing answers would make for a misleading benchmark, and push the misses off the screen.
    assert outcome.header.summary
    cases = outcome.header.summary.case_count
    labels = labels if cases and outcome.path.is_file() and not outcome.missed else None
    show_run(outcome, _benchmark(outcome, labels, config) if labels else None, details)
    if truth_out:
        say(f"Its truth written to {truth_out}")
    show_problems(outcome)
    code = _exit_code(plan, outcome, ci=ci)
    if problem := plan.gap(outcome) or (None if ci else plan.emptiness(cases)):
        raise JevsimError(problem)
    click.get_current_context().exit(code)


def _without_config(mode: str | None, flags: dict[str, Any]) -> Config:
    if mode not in OFFLINE or flags["dataset"] or flags["rubrics"]:
        return Config()
    say("No dataset given, so this is the bundled example. `jevsim init` copies it for you.\n")
    replays_ours = mode == "replay" and not flags["cassette"]
    config = read_config(CASSETTES / "example.toml") if replays_ours else Config()
    config.dataset = str(_EXAMPLE / "dataset.holdout.jsonl")
    config.rubrics = str(_EXAMPLE / "rubrics.json")
    config.labels = config.truth = str(_EXAMPLE / "labels.holdout.jsonl")
    return config


def _check_junit(junit: Path, output: Path | None) -> None:
    """It is written last, so what would stop it is found before any request is paid for."""
    if junit.is_dir():
        raise InputError("this is a folder. Give --junit a file, such as junit.xml.", junit)
    if output and output.exists() and not (output.is_file() or output.is_dir()):
        raise InputError("--junit is made from the run, so -o must be a file or a folder.", output)


def _write_junit(outcome: Outcome, path: Path) -> None:
    from jevsim.evals.run.junit import junit_xml

    with replacing(path) as stream:
        stream.write(junit_xml(read_run(outcome.path)))


def _write_used(plan: RunPlan, outcome: Outcome, path: Path) -> None:
    assert outcome.header.summary and plan.config.cassette
    if outcome.missed or plan.shortfall(outcome) or not outcome.header.summary.case_count:
        warn(f"{path} was not written: a run that is incomplete may have skipped requests.")
    else:
        write_used_keys(path, {Path(plan.config.cassette): outcome.used})


def _benchmark(outcome: Outcome, labels: Labels, config: Config) -> Benchmark:
    from jevsim.evals.benchmark.build import benchmark

    return benchmark(read_run(outcome.path), labels, labels_path=config.labels or "")


def _exit_code(plan: RunPlan, outcome: Outcome, *, ci: bool) -> int:
    if not ci:
        return INCOMPLETE if outcome.missed or plan.shortfall(outcome) else 0
    breaches = plan.breaches(outcome)
    if breaches or not (outcome.missed or outcome.unrecorded):
        show_gates(breaches)
    # No gate setting excuses a miss.
    return INCOMPLETE if outcome.missed else exit_code(breaches)
