"""The options that `jevsim.use`, the transport and the pytest marker share."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jevsim.errors import InputError
from jevsim.harness.modes import Mode
from jevsim.simulator.service.faults import Faults


@dataclass(kw_only=True)
class Options:
    """One that the mode has no use for is ignored, so that a test can run in any mode."""

    mode: Mode
    cassette: str | os.PathLike[str] | None = None
    seed: int = 0
    profile: str | Path | None = None
    faults: Faults | None = None
    simulate_misses: bool = False
    secrets: Iterable[str] = ()
    redact: Iterable[str] = ()
    allow_hosts: Iterable[str] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.cassette, str | os.PathLike | None):
            raise InputError(f"cassette is {self.cassette!r}. Give the path of a file.")
        if not isinstance(self.seed, int):
            raise InputError(f"seed is {self.seed!r}. Give a whole number.")
        if not isinstance(self.faults, Faults | None):
            raise InputError("faults must be a jevsim.Faults, such as Faults(rate_limit=0.1).")
        self.secrets = strings("secrets", self.secrets)
        self.redact = strings("redact", self.redact)
        self.allow_hosts = strings("allow_hosts", self.allow_hosts)
        for host in self.allow_hosts:
            if "/" in host or host.count(":") == 1:
                raise InputError(f"allow_hosts has {host!r}. Give a host with no scheme or port.")

    @property
    def simulates(self) -> bool:
        return self.mode == "simulated" or (self.mode == "replay" and self.simulate_misses)


def strings(name: str, given: Any) -> tuple[str, ...]:
    """One string or several. None, as from a variable that isn't set, is passed over."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    values = tuple(value for value in several if value is not None)
    if not all(isinstance(value, str) for value in values):
        raise InputError(f"{name} must be a string or a list of strings.")
    return values
