"""The `jevsim exec` command, which runs the server for as long as another command runs."""

import os
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import PATH
from jevsim.cli.serving import open_app, serving_options, show_summary
from jevsim.core.errors import InputError, JevsimError
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import plural
from jevsim.evals.report.console import warn
from jevsim.record.cassette.used_keys import clear_used_list, write_used_keys
from jevsim.record.intercept.server.app import AppServer
from jevsim.record.intercept.server.command import environment_for, run_command


@click.command("exec", context_settings={"allow_interspersed_args": False})
@serving_options
@click.option(
    "--used",
    "used_keys",
    type=PATH,
    help="If the command succeeds, write the keys that it used, for `cassette prune`.",
)
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(words: tuple[str, ...], used_keys: Path | None, **options: Any) -> None:
    """Run a command with its Jev and LLM clients pointed at a server.

    It exits with 2 if any request missed, and otherwise as the command does.
    """
    if used_keys and options["mode"] not in ("record", "replay"):
        raise InputError("--used goes with --mode record or replay.")
    refuse_overwrite(used_keys, options["cassette"])
    if used_keys:
        clear_used_list(used_keys, "--used")
    app = open_app(options)
    with app.backend as backend, AppServer(app) as server:
        environ = environment_for(server.url, os.environ, backend)
        code = run_command(words, environ)
    show_summary(app)
    if unanswered := backend.misses.count + app.failures:
        raise JevsimError(f"{plural(unanswered, 'request')} had no answer; see the reasons above.")
    if used_keys and code:
        warn(f"{used_keys} was not written: a command that fails may skip requests.")
    elif used_keys:
        write_used_keys(used_keys, {options["cassette"]: backend.served})
    click.get_current_context().exit(code)
