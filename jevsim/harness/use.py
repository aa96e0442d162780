"""`jevsim.use`: run a block of code in a mode."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jevsim.formats.profiles import load_profile
from jevsim.harness.context import activate
from jevsim.harness.modes import parse_mode
from jevsim.harness.seam import Harness
from jevsim.simulator.judge import Simulator


@contextmanager
def use(
    mode: str,
    *,
    cassette: str | Path | None = None,
    seed: int = 0,
    profile: str | Path | None = None,
) -> Iterator[Harness]:
    simulator = Simulator(seed, load_profile(profile)) if mode == "simulated" else None
    path = Path(cassette) if cassette else None
    with (
        Harness(parse_mode(mode), cassette=path, simulator=simulator) as harness,
        activate(harness),
    ):
        yield harness
    harness.raise_for_misses()
