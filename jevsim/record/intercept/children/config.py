"""What a child is told of its block, and how that travels in its environment."""

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path

import msgspec

from jevsim.core.modes import Mode

VARIABLE = "JEVSIM_PARENT_SECRET"
STARTUP = Path(__file__).with_name("startup")


class ChildConfig(msgspec.Struct, frozen=True):
    """How a child reaches its parent, and which block it belongs to."""

    port: int
    key: bytes
    # The block's number, or None if the thread that started the child belongs to none.
    block: int | None
    mode: Mode
    # Whether the child's other traffic follows the host rule.
    confined: bool = False
    # By name, what a variable held and what points it at the parent's server instead.
    redirected: dict[str, tuple[str | None, str]] = {}
    # The number under which the parent has the API keys that it took out of the environment.
    withheld: int | None = None
    # The name that the child has among its block's callers.
    caller: str = ""

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def decode_config(text: str) -> ChildConfig:
    return msgspec.json.decode(text, type=ChildConfig)


def with_config(environ: Mapping[str, str], config: ChildConfig) -> dict[str, str]:
    """Return an environment in which a Python child joins the block as it starts.

    Python runs the `sitecustomize` on its path, so nothing need be installed for this.
    """
    paths = [str(STARTUP)]
    if given := environ.get("PYTHONPATH"):
        paths += [path for path in given.split(os.pathsep) if path != str(STARTUP)]
    return {**environ, VARIABLE: config.encode(), "PYTHONPATH": os.pathsep.join(paths)}


def undo_redirection(environ: MutableMapping[str, str], config: ChildConfig) -> None:
    """Restore the variables that the parent pointed at its server.

    A variable that has been set since, by a shell for example, stays as it is.
    """
    for name, (before, ours) in config.redirected.items():
        if environ.get(name) != ours:
            continue
        if before is None:
            del environ[name]
        else:
            environ[name] = before
