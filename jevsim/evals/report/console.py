"""The terminal that every command prints to."""

import os
import sys

from rich.console import Console, RenderableType
from rich.text import Text

from jevsim.core.text import inert, message

NOT_MEASURED = "not measured"
SIMULATED_NOTICE = (
    "SIMULATED. The simulator never reads the text. These figures test a pipeline, its "
    "thresholds and its sample size, and say nothing of how good a judge, prompt or assistant is."
)


def console(*, stderr: bool = False) -> Console:
    """Make a console that reads no markup, so that users' text stays text."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, force_jupyter=False)


def draw(renderable: RenderableType, *, wrap: bool = True, stderr: bool = False) -> None:
    """Lay something out for the terminal, and print it with nothing that a terminal obeys."""
    terminal = console(stderr=stderr)
    # Only the layout tells what starts a line, so it is made safe afterwards.
    with terminal.capture() as laid_out:
        terminal.print(renderable, soft_wrap=not wrap)
    stream = sys.stderr if stderr else sys.stdout
    try:
        print(inert(laid_out.get()), end="", file=stream, flush=True)
    except BrokenPipeError:
        # `head` has read enough. The command goes on, so its files and exit code are the same.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    """Print one message, leaving line breaks to the terminal so that paths can be copied whole."""
    draw(Text(message(text), style=style), wrap=False, stderr=stderr)


def warn(text: str) -> None:
    """Print a warning to standard error."""
    say(f"Warning: {text}", "yellow", stderr=True)
