"""Record, replay and simulate Jev and LLM judges, and benchmark them against labels.

The names here are the whole public Python API. They load on first use, so that `jevsim --help`
and a pytest run that never touches jevsim pay nothing for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jevsim.errors import InputError as InputError
    from jevsim.errors import JevsimError as JevsimError
    from jevsim.errors import MissError as MissError
    from jevsim.harness.controls import Controls as Controls
    from jevsim.harness.hosts import BlockedError as BlockedError
    from jevsim.harness.transport import Transport as Transport
    from jevsim.harness.use import use as use
    from jevsim.simulator.faults import Faults as Faults

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "JevsimError": "errors",
    "MissError": "errors",
    "BlockedError": "harness.hosts",
    "Controls": "harness.controls",
    "Transport": "harness.transport",
    "Faults": "simulator.faults",
    "use": "harness.use",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jevsim' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"jevsim.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
