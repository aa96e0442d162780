"""What `jevsim serve` and `jevsim exec` share: their options, their server and their summary."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from jevsim.cli.options import F
from jevsim.cli.setting_flags import flag_for, given_settings
from jevsim.core.errors import InputError
from jevsim.core.settings import ROWS, rows_at
from jevsim.evals.report.console import SIMULATED_NOTICE, say, warn
from jevsim.record.backends.misses import Misses
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Layer, resolve_options
from jevsim.record.intercept.server.app import App
from jevsim.record.intercept.server.upstreams import choose_upstreams
from jevsim.record.providers import PROVIDERS

_MOST_CAUSES = 10
_OPTIONS: list[Callable[[Any], Any]] = [
    *(flag_for(row) for row in rows_at("server")),
    *(
        click.option(
            f"--{name}-upstream",
            name,
            metavar="URL",
            help=f"[default: ${api.url_variables[0]}, else the public API]",
        )
        for name, api in PROVIDERS.items()
    ),
]


def serving_options(command: F) -> F:
    """Add the flags of the server. Gather them with `**options`, and pass them to `open_app`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_app(flags: dict[str, Any], hosts: Iterable[str] = ()) -> App:
    """Make the server's application from its flags. The caller must close its backend."""
    given = given_settings(flags)
    options = resolve_options([Layer("server", given)], [Path()])
    mode = options.mode
    if options.simulate_misses and mode != "replay":
        raise InputError("--simulate-misses goes with --mode replay.")
    if mode in ("record", "replay") and not options.cassette:
        raise InputError(f"--mode {mode} needs --cassette FILE.")
    backend = open_backend(options)
    backend.misses.remedy = "Record it with --mode record."
    if options.cassette and not backend.cassette:
        warn(f"--cassette has no effect in the {mode} mode.")
    if not backend.simulation and any(ROWS[name].steers_simulator for name in given):
        warn(f"the simulator's options have no effect in the {mode} mode.")
    upstreams = {} if backend.offline else choose_upstreams(flags, os.environ)
    return App(backend, upstreams, hosts, log, options.pace)


def log(message: str) -> None:
    """Write a line to standard error. A closed pipe there must not cost a client its reply."""
    with suppress(OSError):
        say(f"jevsim: {message}", stderr=True)


def _show_causes(misses: Misses, cassette: str) -> None:
    for cause, count in list(misses.causes(cassette).items())[:_MOST_CAUSES]:
        log(f"{count:,} of the misses explained above: {cause.what}. {cause.remedy}")


def show_summary(app: App) -> None:
    """Say how the requests were answered, with any warnings."""
    backend = app.backend
    counts = {
        "replayed": backend.hits,
        "sent live": app.forwarded,
        "recorded": backend.recorded,
        "simulated": app.simulated,
        "missed": backend.misses.count,
        "failed": app.failures,
    }
    shown = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    log(f"{shown or 'no request was answered'}.")
    if backend.cassette and backend.misses.count > 1:
        _show_causes(backend.misses, str(backend.cassette.path))
    for warning in backend.warnings():
        log(warning)
    if app.simulated:
        log(SIMULATED_NOTICE)
    for complaint in backend.simulation.complaints() if backend.simulation else ():
        warn(complaint)
