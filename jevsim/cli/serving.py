"""What `jevsim serve` and `jevsim exec` share: their options, their server and their summary."""

import os
from contextlib import suppress
from dataclasses import fields as dataclass_fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jevsim.cli.options import MODE, PATH, F, profile_option, seed_option
from jevsim.cli.redaction_options import redaction_options, redactor_from
from jevsim.errors import InputError
from jevsim.formats.profiles import load_profile
from jevsim.harness.door import Door
from jevsim.harness.modes import OFFLINE, parse_mode
from jevsim.harness.seam import Harness
from jevsim.harness.server.app import App
from jevsim.harness.server.upstreams import APIS, choose_upstreams
from jevsim.report.console import SIMULATED_NOTICE, say, warn
from jevsim.simulator.service.faults import Faults
from jevsim.text import clip, suggest

if TYPE_CHECKING:
    from jevsim.simulator.service.replies import SimulatedService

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
    *(
        click.option(
            f"--{name}-upstream",
            name,
            metavar="URL",
            help=f"[default: ${api.url_variables[0]}, else the public API]",
        )
        for name, api in APIS.items()
    ),
    redaction_options,
]


def serving_options(command: F) -> F:
    """Gather them with `**options` and pass them to `open_door`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def open_door(options: dict[str, Any], most_explained: float) -> tuple[Door, dict[str, str]]:
    """The door, whose harness is to be closed, and the upstreams of an online mode."""
    mode = parse_mode(options["mode"])
    cassette: Path | None = options["cassette"]
    if mode in ("record", "replay") and cassette is None:
        raise InputError(f"--mode {mode} needs --cassette FILE.")
    if cassette and mode in ("live", "simulated"):
        warn(f"--cassette has no effect in the {mode} mode.")
    if options["simulate_misses"] and mode != "replay":
        raise InputError("--simulate-misses goes with --mode replay.")
    service = _service(options)
    upstreams = {} if mode in OFFLINE else choose_upstreams(options, os.environ)
    harness = Harness(
        mode,
        cassette=cassette,
        simulator=service.simulator if service else None,
        redactor=redactor_from(
            options["secret_variables"], options["fields"], need=mode == "record"
        ),
        remedy="Record it with --mode record.",
    )
    return Door(harness, service, most_explained), upstreams


def _service(options: dict[str, Any]) -> "SimulatedService | None":
    if options["mode"] != "simulated" and not options["simulate_misses"]:
        if options["faults"] or options["profile"] or options["seed"] is not None:
            warn(f"the simulator's options have no effect in the {options['mode']} mode.")
        return None
    from jevsim.simulator.judge import Simulator
    from jevsim.simulator.service.replies import SimulatedService

    simulator = Simulator(options["seed"] or 0, load_profile(options["profile"]))
    return SimulatedService(simulator, _faults(options["faults"]) if options["faults"] else None)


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


def show_summary(harness: Harness, app: App) -> None:
    counts = {
        "replayed": harness.hits,
        "sent live": app.forwarded,
        "recorded": harness.recorded,
        "simulated": app.simulated,
        "missed": harness.miss_count,
        "failed": app.failures,
    }
    shown = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    log(f"{shown or 'no request was answered'}.")
    if app.simulated:
        log(SIMULATED_NOTICE)
