"""The `jevsim` command. Each subcommand is a module with a `command`, imported only when used."""

import errno
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

import click

from jevsim import __version__
from jevsim.cli.ranges import with_plain_ranges
from jevsim.core.errors import BAD_INPUT, INCOMPLETE, JevsimError
from jevsim.core.text import message, suggest

# The commands by job. Their summaries live here so that `jevsim --help` imports none of them.
JOBS = {
    "Judge a dataset": {
        "init": "Copy the example project into a folder.",
        "dataset": "Turn sheets, transcripts, traces or public data into cases.",
        "run": "Judge a dataset: live, recording, replaying or simulated.",
        "import": "Turn another judge's output into a run.",
        "report": "Write a run or a result as an HTML or Markdown page.",
    },
    "Measure and choose a judge": {
        "sample": "Choose the checks that are most worth labelling.",
        "label": "Label a queue of checks on a local page.",
        "benchmark": "Measure a run against labels.",
        "compare": "Compare two or more runs, rubric by rubric.",
        "cascade": "Find where a second judge is worth asking.",
        "recalibrate": "Correct a judge that is too sure, or not sure enough.",
    },
    "Record and replay an application": {
        "exec": "Run a command whose model calls are recorded or replayed.",
        "serve": "Serve Jev and LLM routes to programs in any language.",
        "cassette": "Inspect, check, prune, merge and import cassettes.",
    },
    "Plan with the simulator": {
        "experiment": "Answer what-if questions with many simulated trials.",
        "profile": "List, show and fit profiles of the simulated judge.",
    },
    "Share a result": {
        "publish": "Write a result as a folder that anyone can check.",
        "reproduce": "Recompute published figures and check them.",
    },
}
_COMMANDS = [name for commands in JOBS.values() for name in commands]


class _LazyGroup(click.Group):
    """The top command, which imports a subcommand only when it is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in _COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}. {suggest(cmd_name, _COMMANDS)}")
        module = "import_run" if cmd_name == "import" else cmd_name
        command: click.Command = import_module(f"jevsim.cli.{module}").command
        return with_plain_ranges(command)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _COMMANDS))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="jevsim")
def cli() -> None:
    """Record, replay and simulate Jev and LLM judges, and benchmark them against labels.

    Start with `jevsim run --mode simulated`, which needs no key.

    The name after -o chooses the format: .html or .md is a page, and any other is data.

    Exit codes: 0 done, 1 a gate failed, 2 incomplete, 3 bad usage or input.
    """


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run the command line as a process, and exit with its code."""
    # A batch allocates many objects and no cycles; looking for them less often saves a seventh.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' text may hold characters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(invoke(sys.argv[1:] if args is None else args))


def invoke(args: Sequence[str]) -> int:
    """Run a command line and return its exit code. Expected failures print one message."""
    try:
        try:
            with cli.make_context("jevsim", list(args)) as ctx:
                cli.invoke(ctx)
        finally:
            sys.stdout.flush()
    except click.exceptions.Exit as done:
        # Before 8.2, click takes a missing command for a request for help.
        return BAD_INPUT if _lacks_command(args) else done.exit_code
    except click.ClickException as error:
        error.message = message(error.message)
        error.show()
        return BAD_INPUT
    except JevsimError as error:
        return _fail(str(error), error.exit_code)
    except (KeyboardInterrupt, click.Abort):
        return _fail("interrupted.", INCOMPLETE)
    except OSError as error:
        return _fail_on_system_error(error)
    return 0


def _lacks_command(args: Sequence[str]) -> bool:
    """Tell whether the arguments stop where a command or subcommand should be named."""
    if len(args) == 1 and args[0] in _COMMANDS:
        return isinstance(cli.get_command(click.Context(cli), args[0]), click.Group)
    return not args


def _fail_on_system_error(error: OSError) -> int:
    """Print what the system refused and what to do about it, and return the exit code."""
    cause = error.strerror or str(error)
    if error.filename is None and error.errno in (errno.EPIPE, errno.ENOSPC):
        try:
            sys.stdout.flush()
        except OSError:
            # Python flushes again on its way out, and would report the same failure there.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if error.errno == errno.EPIPE:
        # The reader, such as `head`, has all that it wants.
        return INCOMPLETE
    place = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return _fail(f"{place}{cause}. Free some space and run this again.", INCOMPLETE)
    return _fail(f"{place}{cause}. Check the path and its permissions.", BAD_INPUT)


def _fail(problem: str, code: int) -> int:
    from jevsim.core.secrets import Scrubber, scrub

    # A message may quote the user's data, and CI keeps its logs.
    problem = scrub(problem, Scrubber().secrets)
    try:
        click.echo(message(f"Error: {problem}"), err=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    return code
