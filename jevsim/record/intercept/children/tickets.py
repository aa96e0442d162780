"""What a child is told of its block, and how that travels in its environment."""

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path

import msgspec

from jevsim.core.modes import Mode

VARIABLE = "JEVSIM_PARENT_SECRET"
STARTUP = Path(__file__).with_name("startup")


class Ticket(msgspec.Struct, frozen=True):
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

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


def decode_ticket(text: str) -> Ticket:
    return msgspec.json.decode(text, type=Ticket)


def with_ticket(environ: Mapping[str, str], ticket: Ticket) -> dict[str, str]:
    """Python runs the `sitecustomize` on its path, so nothing need be installed for this."""
    given = environ.get("PYTHONPATH")
    others = [path for path in given.split(os.pathsep) if path != str(STARTUP)] if given else []
    paths = os.pathsep.join([str(STARTUP), *others])
    return {**environ, VARIABLE: ticket.encode(), "PYTHONPATH": paths}


def undo_redirection(environ: MutableMapping[str, str], ticket: Ticket) -> None:
    """What has been set since, by a shell for one, stays."""
    for name, (before, ours) in ticket.redirected.items():
        if environ.get(name) != ours:
            continue
        if before is None:
            del environ[name]
        else:
            environ[name] = before
