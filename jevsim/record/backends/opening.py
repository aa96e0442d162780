"""The one place where a mode becomes a backend."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from jevsim.core.errors import InputError
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.offline import ReplayBackend, SimulatedBackend
from jevsim.record.backends.online import LiveBackend, RecordBackend
from jevsim.record.backends.options import Options
from jevsim.record.cassette.redaction import Redactor
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile_kinds import parse_volatile
from jevsim.simulator.simulation import Simulation

if TYPE_CHECKING:
    from jevsim.simulator.judge import Simulator


def open_backend(
    options: Options,
    *,
    open_cassette: Callable[[Path], Cassette] = Cassette,
    simulator: "Simulator | None" = None,
) -> Backend:
    """Make the backend of the options' mode, with its redactor, cassette and simulation.

    `open_cassette` lets many backends share one index. A `simulator` replaces the one that the
    options' seed and profile would give.
    """
    redactor = Redactor(options.secrets, options.redact, parse_volatile(options.volatile))

    def cassette() -> Cassette:
        if not options.cassette:
            raise InputError(f"the {options.mode} mode needs a cassette. Name its file.")
        opened = open_cassette(Path(options.cassette))
        redactor.consult(opened, replays=options.mode == "replay")
        return opened

    def simulation() -> Simulation:
        # Importing numpy would double the start of a replay.
        from jevsim.simulator.judge import Simulator
        from jevsim.simulator.profiles import load_profile

        judge = simulator or Simulator(options.seed, load_profile(options.profile))
        if simulator is None:
            # It reads files as it is imported, which must not wait for a request in an event loop.
            import jsonschema  # noqa: F401
        made = Simulation(judge, options.faults)
        if options.steering:
            made.steer_by(Path(options.steering))
        return made

    def replay() -> Backend:
        plain = replace(options, mode="replay", simulate_misses=False)
        return open_backend(plain, open_cassette=open_cassette)

    match options.mode:
        case "live":
            return LiveBackend(redactor)
        case "record":
            return RecordBackend(redactor, cassette())
        case "replay":
            stand_in = simulation() if options.simulate_misses else None
            return ReplayBackend(redactor, cassette(), stand_in)
        case "simulated":
            backend = SimulatedBackend(redactor, simulation(), replay if options.cassette else None)
            # A run, which brings its own simulator, asks nothing of its cassette.
            if simulator is None:
                backend.read_cassette()
            return backend
    assert_never(options.mode)
