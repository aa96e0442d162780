"""The `jevsim exec` command, which runs the server for as long as another command runs."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import PATH
from jevsim.cli.serving import log, open_app, serving_options, show_summary
from jevsim.cli.setting_flags import flags_at, given_settings
from jevsim.core.errors import InputError, JevsimError
from jevsim.core.files import refuse_overwrite
from jevsim.core.text import plural
from jevsim.evals.report.console import warn
from jevsim.record.backends.options import Layer, resolve_options
from jevsim.record.cassette.used_keys import clear_used_list, write_used_keys
from jevsim.record.intercept.hosts import AllowedHosts
from jevsim.record.intercept.server.app import AppServer
from jevsim.record.intercept.server.command import environment_for, run_command
from jevsim.record.intercept.server.confining import confining


@click.command("exec", context_settings={"allow_interspersed_args": False})
@serving_options
@flags_at("exec")
@click.option(
    "--used",
    "used_keys",
    type=PATH,
    help="If the command succeeds, write the keys that it used, for `cassette prune`.",
)
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(words: tuple[str, ...], used_keys: Path | None, **options: Any) -> None:
    """Run a command with its Jev and LLM clients pointed at a server.

    It exits with 2 if any request missed or was blocked, and otherwise as the command does.
    """
    if used_keys and options["mode"] not in ("record", "replay"):
        raise InputError("--used goes with --mode record or replay.")
    refuse_overwrite(used_keys, options["cassette"])
    if used_keys:
        clear_used_list(used_keys, "--used")
    given = Layer("exec", {"mode": options["mode"], **given_settings(options, "exec")})
    allowed = AllowedHosts(resolve_options([given], [Path()]).allow_hosts)
    app = open_app(options)
    blocked: list[str] = []
    with app.backend as backend, AppServer(app) as server, ExitStack() as fence:
        environ = environment_for(server.url, os.environ, backend, allowed)
        if backend.offline:
            environ |= fence.enter_context(confining(allowed, blocked.append))
        code = run_command(words, environ)
    for message in dict.fromkeys(blocked):
        log(message)
    show_summary(app)
    if unanswered := backend.misses.count + app.failures + len(blocked):
        raise JevsimError(f"{plural(unanswered, 'request')} had no answer; see the reasons above.")
    if used_keys and code:
        warn(f"{used_keys} was not written: a command that fails may skip requests.")
    elif used_keys:
        write_used_keys(used_keys, {options["cassette"]: backend.served})
    click.get_current_context().exit(code)
