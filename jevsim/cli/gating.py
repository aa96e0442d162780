"""What the commands that measure runs share: their options, and reading large files."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from jevsim.cli.options import PATH, F
from jevsim.evals.figures.figure import Command
from jevsim.evals.figures.gates import MIN_LABELS
from jevsim.evals.figures.table import gates_of


class _Share(click.ParamType):
    """A number from 0 to 1, or a percentage."""

    name = "0..1"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        text = str(value).strip()
        number = click.FLOAT.convert(text.removesuffix("%"), param, ctx)
        share: float = number / 100 if text.endswith("%") else number
        # Written this way round, the test refuses NaN too.
        if not 0 <= share <= 1:
            self.fail(f"{text} is not from 0 to 1. Write 90% as 0.9.", param, ctx)
        return share


SHARE = _Share()

picked_by = click.option(
    "--picked-by",
    type=click.Choice(["verdict", "class"], case_sensitive=False),
    help="Labels were picked by the judge's verdict, or balanced by true class.",
)

shared = click.option(
    "--shared", is_flag=True, help="Use only the checks that all the runs hold, as after --limit."
)

_TUNING = (
    picked_by,
    click.option("--target-accuracy", type=SHARE, help="Pick the thresholds that reach this."),
    click.option("--tuned-on", type=PATH, help="Pick them on this other run, and report on RUN."),
    click.option("--tuned-labels", type=PATH, help="That run's labels, if not in --labels."),
    click.option("--by", metavar="FIELD", multiple=True, help="Slice by metadata, or by `rubric`."),
)


def tuning_options(command: F) -> F:
    """Add the flags that `jevsim benchmark` and `jevsim report` both pass to `Run.benchmark`."""
    for option in reversed(_TUNING):
        command = option(command)
    return command


def gate_options(name: Command) -> Callable[[F], F]:
    """Add a flag for each of a command's gates in the table of figures, and their options."""

    def add(command: F) -> F:
        command = click.option(
            "--allow-simulated", is_flag=True, help="Let the gates pass on simulated answers."
        )(command)
        command = click.option(
            "--min-labels",
            type=click.IntRange(1, 2**63),
            default=MIN_LABELS,
            show_default=True,
            metavar="N",
            help="The fewest labels that a gated figure may rest on.",
        )(command)
        for rule, figure in reversed(gates_of(name).items()):
            is_count = figure.unit == "count"
            held = f"the interval of the {rule.name}" if rule.holds_interval else rule.name
            command = click.option(
                rule.flag,
                type=click.IntRange(0, 2**63) if is_count else SHARE,
                metavar="N" if is_count else None,
                help=f"Gate: the {rule.bound} allowed for {held}.",
            )(command)
        return command

    return add


@contextmanager
def without_gc() -> Iterator[None]:
    """Turn off the cycle collector.

    A run holds no cycles, and searching its millions of objects for them doubles the time.
    """
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
