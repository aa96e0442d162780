"""Settling a run's mode and config from its flags, a config file and the bundled example."""

from os.path import realpath
from pathlib import Path
from typing import Any

import msgspec

from jevsim.backends.modes import OFFLINE, Mode, parse_mode
from jevsim.bundled import CASSETTES, FIXTURES
from jevsim.errors import InputError
from jevsim.formats.config import Config, read_config
from jevsim.report.console import say, warn

_EXAMPLE = FIXTURES / "example"


def settle(mode_name: str | None, path: Path | None, flags: dict[str, Any]) -> tuple[Mode, Config]:
    """`flags` are by the config's field names, and win over it where they are not None."""
    given = {k: str(v) if isinstance(v, Path) else v for k, v in flags.items() if v is not None}
    config = read_config(path) if path else Config()
    mode_name = mode_name or config.provider.mode
    if mode_name is None:
        raise InputError(
            "choose a mode, since two of them cost money: --mode simulated or replay (offline, "
            "free), or --mode record or live (calls Jev)."
        )
    mode = parse_mode("simulated" if mode_name == "fixture" else mode_name)
    if path is None and mode in OFFLINE and not given.keys() & {"dataset", "rubrics"}:
        say("No dataset given, so this is the bundled example. `jevsim init` copies it for you.\n")
        config = _example(replays_ours=mode == "replay" and "cassette" not in given)
    own = config.dataset
    if own and realpath(given.get("dataset", own)) != realpath(own):
        # The config's labels are those of its own dataset.
        config.labels = config.truth = None
    if "cassette" in given and mode == "live":
        raise InputError("the live mode stores nothing. To fill the cassette, use --mode record.")
    if "cassette" in given and mode == "simulated":
        warn("--cassette has no effect in the simulated mode.")
    config.provider.model = given.pop("model", config.provider.model)
    config = msgspec.structs.replace(config, **given)
    if mode in ("record", "replay") and not config.cassette:
        raise InputError(f"the {mode} mode needs a cassette. Name its file with --cassette.")
    return mode, config


def _example(*, replays_ours: bool) -> Config:
    config = read_config(CASSETTES / "example.toml") if replays_ours else Config()
    config.dataset = str(_EXAMPLE / "dataset.holdout.jsonl")
    config.rubrics = str(_EXAMPLE / "rubrics.json")
    config.labels = config.truth = str(_EXAMPLE / "labels.holdout.jsonl")
    return config
