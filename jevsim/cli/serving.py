"""What `jevsim serve` and `jevsim exec` share: their options, their server and their summary."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields as dataclass_fields
from typing import Any

import click

from jevsim.cli.options import MODE, PATH, F, profile_option, seed_option
from jevsim.cli.redaction_options import redaction_options, volatile_option
from jevsim.core.errors import InputError
from jevsim.core.modes import parse_mode
from jevsim.core.text import clip, suggest
from jevsim.evals.report.console import SIMULATED_NOTICE, say, warn
from jevsim.record.backends.opening import open_backend
from jevsim.record.backends.options import Options, secrets_in
from jevsim.record.intercept.server.app import App
from jevsim.record.intercept.server.upstreams import choose_upstreams
from jevsim.record.providers import PROVIDERS
from jevsim.simulator.faults import Faults

_OPTIONS = [
    click.option("--mode", type=MODE, required=True),
    click.option("--cassette", type=PATH, help="The file to record to or replay from."),
    click.option(
        "--simulate-misses", is_flag=True, help="In replay, simulate what isn't recorded."
    ),
    seed_option,
    profile_option,
    click.option(
        "--fault",
        "faults",
        multiple=True,
        metavar="NAME=X",
        help="The share of simulated attempts that end in rate-limit, overloaded, timeout, "
        "malformed or missing. Also sets retry-after, only-first and seed.",
    ),
    click.option("--steering", type=PATH, help="A JSON or TOML file of scripts and pins."),
    click.option(
        "--zero-tokens", is_flag=True, help="Give simulated token counts as 0, and not as null."
    ),
    click.option(
        "--pace",
        type=float,
        default=0,
        metavar="SECONDS",
        help="The wait before each event of a replayed or simulated stream.",
    ),
    *(
        click.option(
            f"--{name}-upstream",
            name,
            metavar="URL",
            help=f"[default: ${api.url_variables[0]}, else the public API]",
        )
        for name, api in PROVIDERS.items()
    ),
    redaction_options,
    volatile_option,
]


def serving_options(command: F) -> F:
    """Gather them with `**options` and pass them to `open_app`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_app(flags: dict[str, Any], hosts: Iterable[str] = ()) -> App:
    """Its backend is to be closed."""
    mode = parse_mode(flags["mode"])
    if flags["simulate_misses"] and mode != "replay":
        raise InputError("--simulate-misses goes with --mode replay.")
    options = Options(
        mode=mode,
        cassette=flags["cassette"],
        seed=flags["seed"] or 0,
        profile=flags["profile"],
        faults=_faults(flags["faults"]) if flags["faults"] else None,
        steering=flags["steering"],
        zero_tokens=flags["zero_tokens"],
        pace=flags["pace"],
        simulate_misses=flags["simulate_misses"],
        secrets=secrets_in(flags["secret_variables"], "--secret-variable", mode),
        redact=flags["fields"],
        volatile=flags["volatile"],
    )
    if mode in ("record", "replay") and not options.cassette:
        raise InputError(f"--mode {mode} needs --cassette FILE.")
    backend = open_backend(options)
    backend.misses.remedy = "Record it with --mode record."
    if options.cassette and not backend.cassette:
        warn(f"--cassette has no effect in the {mode} mode.")
    steers = options.faults or options.profile or options.steering or options.zero_tokens
    if (steers or flags["seed"] is not None) and not backend.simulation:
        warn(f"the simulator's options have no effect in the {mode} mode.")
    upstreams = {} if backend.offline else choose_upstreams(flags, os.environ)
    return App(backend, upstreams, hosts, log, options.pace)


def _faults(settings: tuple[str, ...]) -> Faults:
    names = {field.name.replace("_", "-"): field.name for field in dataclass_fields(Faults)}
    values: dict[str, Any] = {}
    for setting in settings:
        word, _, number = setting.partition("=")
        if (name := names.get(word.replace("_", "-"))) is None:
            raise InputError(f"--fault {clip(setting)}: no such fault. {suggest(word, names)}")
        try:
            values[name] = int(number) if name in ("only_first", "seed") else float(number)
        except ValueError:
            raise InputError(f"--fault {clip(setting)}: give a number, as in {word}=1.") from None
    return Faults(**values)


def log(message: str) -> None:
    """On standard error. A closed pipe there must not cost a client its reply."""
    with suppress(OSError):
        say(f"jevsim: {message}", stderr=True)


def show_summary(app: App) -> None:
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
    for warning in backend.warnings():
        log(warning)
    if app.simulated:
        log(SIMULATED_NOTICE)
    for complaint in backend.simulation.complaints() if backend.simulation else ():
        warn(complaint)
