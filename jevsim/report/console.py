"""The terminal that every command prints to."""

import errno

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from jevsim.text import printable

NOT_MEASURED = "not measured"
SIMULATED_NOTICE = (
    "SIMULATED. The simulator never reads the text. These figures test a pipeline, its "
    "thresholds and its sample size, and say nothing of how good a judge, prompt or assistant is."
)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # rich would exit with 1, which here means that a gate failed.
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup, so users' text stays text."""
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print text, leaving line breaks to the terminal so that paths can be copied whole."""
    console(stderr=stderr).print(Text(printable(text), style=style), soft_wrap=True)


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow", stderr=True)


def show_table(title: str, header: list[str], rows: list[list[str]], *, left: int = 1) -> None:
    """Print a table whose first `left` columns are text and whose others are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_header=any(header), show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        justify_left = index < left
        table.add_column(
            Text(printable(name)), justify="left" if justify_left else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    say()
    if title:
        say(title, "bold")
    console().print(table)
