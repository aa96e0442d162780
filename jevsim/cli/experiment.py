"""`jevsim experiment`."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import jevsim
from jevsim.cli.gating import SHARE
from jevsim.cli.options import PATH, F, profile_from, profile_option, seed_option, trait_options
from jevsim.cli.output import result_out, show_result
from jevsim.core.errors import InputError
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import clip
from jevsim.evals.run.config import find_config
from jevsim.simulator.profiles import Traits

_CONNECT_SECONDS = 10
# Such as 1,500 or 10,000, but not 50,100.
_THOUSANDS = re.compile(r"\b(\d,\d{3}|\d{1,3},0\d\d)(,000)?\b")


def _sizes(_: click.Context, __: click.Parameter, text: str | None) -> list[int] | None:
    """Parse --sizes, refusing a number such as 1,500 that could be one size or two."""
    if text and (grouped := _THOUSANDS.search(text)):
        raise click.BadParameter(
            f"commas separate the sizes, so write {grouped[0]} as {grouped[0].replace(',', '')}."
        )
    try:
        return None if text is None else [int(size) for size in text.replace(",", " ").split()]
    except ValueError:
        raise click.BadParameter("give whole numbers, such as 100,200,500.") from None


def _options(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Join several options into one decorator."""

    def add(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return add


_sizes_option = click.option(
    "--sizes",
    metavar="N,N...",
    callback=_sizes,
    help="The numbers of labels to try.  [default: 50,100,200,500,1000,2000]",
)
_target_option = click.option(
    "--target-accuracy", type=SHARE, help="On the decided checks.  [default: 0.9]"
)
_judge_options = _options(
    profile_option,
    click.option("--rubric", metavar="ID", help="Which one, if the profile has several."),
    trait_options,
)
_trial_options = _options(
    click.option("--trials", type=int, metavar="N", help="[default: 1000]"),
    seed_option,
    click.option("--workers", type=click.IntRange(1, 256), metavar="N", help="Threads to use."),
    click.option("--dask", metavar="ADDRESS", help="Send the trials to this dask scheduler."),
    result_out,
)


@click.group("experiment")
def command() -> None:
    """Answer what-if questions with many simulated trials, for nothing."""


@command.command("labels-needed")
@_target_option
@_sizes_option
@_judge_options
@_trial_options
def labels_needed(**options: Any) -> None:
    """How many labels do I need?

    By sample size: the width of the intervals, and the chance of certifying the target.
    """
    _run(jevsim.labels_needed, **_with_profile(options))


@command.command("threshold-transfer")
@_target_option
@click.option("--size", type=int, metavar="N", help="Labelled cases to tune on.  [default: 200]")
@click.option("--fresh-size", type=int, metavar="N", help="Cases to try it on.  [default: --size]")
@_judge_options
@_trial_options
def threshold_transfer(**options: Any) -> None:
    """Will this threshold hold?

    Picks one on a tuning sample, as `jevsim benchmark` does, and tries it on fresh cases.
    """
    _run(jevsim.threshold_transfer, **_with_profile(options))


@command.command()
@click.option(
    "--difference", type=float, metavar="X", help="The other judge's lead.  [default: 0.05]"
)
@click.option(
    "--overlap",
    type=SHARE,
    help="The share of cases on which it repeats the first's verdict.  [default: 0]",
)
@click.option("--against", metavar="NAME|FILE", help="Or the other judge's own profile.")
@_sizes_option
@_judge_options
@_trial_options
def power(**options: Any) -> None:
    """Would I notice that one judge is better?

    By sample size, the chance that the paired test of `jevsim compare` finds the difference.
    """
    _run(jevsim.detection_power, **_with_profile(options))


@command.command()
@click.option("--regression", type=SHARE, help="How much more often B fails.  [default: 0.1]")
@click.option("--unchanged", type=SHARE, help="The share of outputs that stay.  [default: 0]")
@click.option(
    "--inputs",
    metavar="N,N...",
    callback=_sizes,
    help="The numbers of inputs to try.  [default: 200,500,1000]",
)
@click.option(
    "--sizes",
    metavar="N,N...",
    callback=_sizes,
    help="The numbers of labels to try.  [default: 50,100,200,500,1000]",
)
@_judge_options
@_trial_options
def regression(**options: Any) -> None:
    """Would I catch a worse version of my application?

    By numbers of inputs and labels, the chance that `jevsim compare` shows that B is worse than A.
    """
    _run(jevsim.regression_power, **_with_profile(options))


@command.command()
@click.argument("run", type=PATH)
@click.option("--profile", metavar="NAME|FILE", help="Take the jitter from this profile.")
@click.option("--jitter", type=float, metavar="X", help="Or set it.  [default: 0.1]")
@click.option("--config", type=PATH, help="Gives the gate.  [default: jevsim.toml]")
@click.option("--dataset", type=PATH, help="The run's cases, if not the config's.")
@click.option("--rubrics", type=PATH, help="The run's rubrics, if not the config's.")
@_trial_options
def flakiness(**options: Any) -> None:
    """Will my gate flake?

    How often asking the judge again would flip a check of RUN or its CI gate, and which checks
    sit on the edge.
    """
    from jevsim.evals.experiments.flakiness import settings_for
    from jevsim.evals.run.format import read_run

    if (out := options["out"]) and out.exists():
        config = settings_for(read_run(options["run"]), options["config"])
        refuse_overwrite(out, *map(Path, filter(None, (config.dataset, config.rubrics))))
    _run(jevsim.flakiness, **options)


def _with_profile(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options with the profile loaded, and the flags of its traits laid over it."""
    _protect_inputs(options)
    traits = {name: options.pop(name) for name in Traits.__struct_fields__ if name in options}
    return options | {"profile": profile_from(options["profile"], traits)}


def _protect_inputs(options: dict[str, Any]) -> None:
    """Refuse an -o that would replace one of the experiment's inputs."""
    names = ("run", "profile", "against", "config", "dataset", "rubrics")
    paths = [Path(path) for path in map(options.get, names) if isinstance(path, str | Path)]
    refuse_overwrite(options["out"], find_config(Path()), *paths)


def _run(experiment: Callable[..., Any], **options: Any) -> None:
    """Run an experiment and show its result. Flags left out take the function's defaults."""
    from jevsim.evals.experiments.report import experiment_report

    _protect_inputs(options)
    out = options.pop("out")
    with _executor(options.pop("workers"), options.pop("dask")) as executor:
        given = {name: value for name, value in options.items() if value is not None}
        result = experiment(**given, executor=executor)
    show_result(result, experiment_report(result), out)


@contextmanager
def _executor(workers: int | None, address: str | None) -> Iterator[Executor | None]:
    """Open the threads or the dask cluster that run the trials, if any were asked for."""
    if workers and address:
        raise click.UsageError("a dask cluster has its own workers. Leave out --workers.")
    if address:
        with _dask_client(address) as client:
            yield client.get_executor()
    elif workers:
        with ThreadPoolExecutor(workers) as threads:
            yield threads
    else:
        yield None


def _dask_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--dask needs the `dask` extra. Add it with: pip install distributed"
        ) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"no dask scheduler answers at {clip(address)!r} ({clip(str(error), 120)}). "
            "Give its address, such as tcp://127.0.0.1:8786."
        ) from None
