"""The options that every door takes."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from jevsim.core.errors import InputError
from jevsim.core.modes import Mode, parse_mode
from jevsim.core.text import clip
from jevsim.record.cassette.volatile_kinds import VolatileSetting, parse_volatile
from jevsim.simulator.faults import Faults


@dataclass(kw_only=True)
class Options:
    """One that the mode has no use for is ignored, so that a test can run in any mode."""

    mode: Mode
    cassette: str | os.PathLike[str] | None = None
    seed: int = 0
    profile: str | Path | None = None
    faults: Faults | None = None
    steering: str | os.PathLike[str] | None = None
    zero_tokens: bool = False
    pace: float = 0
    simulate_misses: bool = False
    secrets: Iterable[str] = ()
    redact: Iterable[str] = ()
    volatile: VolatileSetting = ()
    allow_hosts: Iterable[str] = ()
    record_hosts: Iterable[str] = ()

    def __post_init__(self) -> None:
        self.mode = parse_mode(self.mode)
        for name in ("cassette", "steering"):
            if not isinstance(path := getattr(self, name), str | os.PathLike | None):
                raise InputError(f"{name} is {clip(repr(path))}. Give the path of a file.")
        if not (isinstance(self.pace, int | float) and 0 <= self.pace <= 3600):
            raise InputError(f"pace is {self.pace!r}. Give the seconds between events, 0 to 3600.")
        if not isinstance(self.seed, int):
            raise InputError(f"seed is {self.seed!r}. Give a whole number.")
        if not isinstance(self.faults, Faults | None):
            raise InputError("faults must be a jevsim.Faults, such as Faults(rate_limit=0.1).")
        self.secrets = strings("secrets", self.secrets)
        self.redact = strings("redact", self.redact)
        self.volatile = parse_volatile(self.volatile)
        self.allow_hosts = host_patterns("allow_hosts", self.allow_hosts)
        self.record_hosts = host_patterns("record_hosts", self.record_hosts)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """From a function's arguments, which may include others."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


def strings(name: str, given: Any) -> tuple[str, ...]:
    """One string or several. None, as from a variable that isn't set, is passed over."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = tuple(value for value in several if value is not None)
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"{name} must be a string or a list of strings.")
    return values


def host_patterns(name: str, given: Any) -> tuple[str, ...]:
    for host in (patterns := strings(name, given)):
        if "/" in host or host.count(":") == 1:
            raise InputError(f"{name} has {host!r}. Give a host with no scheme or port.")
    return patterns


def secrets_in(variables: Iterable[str], setting: str, mode: Mode = "record") -> list[str]:
    """The variables' values. Where they are to be stored, a misspelt name would leak its secret."""
    secrets = [os.environ.get(name, "").strip() for name in variables]
    if mode == "record" and not all(secrets):
        # By its position, since what was given may be the secret itself.
        raise InputError(
            f"entry {secrets.index('') + 1} of {setting} names a variable that is not set, so its "
            "secret could be recorded. Export the secret, and give the variable's name without a $."
        )
    return secrets
