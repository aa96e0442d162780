"""The four modes."""

from typing import Literal, get_args

from jevsim.core.errors import InputError
from jevsim.core.text import suggest

Mode = Literal["live", "record", "replay", "simulated"]
MODES: tuple[Mode, ...] = get_args(Mode)
OFFLINE: tuple[Mode, ...] = ("replay", "simulated")


def parse_mode(name: str) -> Mode:
    """The mode of this name, or an error that suggests one."""
    for mode in MODES:
        if mode == name:
            return mode
    raise InputError(f"there is no mode {name!r}. {suggest(str(name), MODES)}")
