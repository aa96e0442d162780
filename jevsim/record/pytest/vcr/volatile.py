"""Values that are new on every run, which vcrpy let pass because it compared no bodies.

Adopting finds their kinds, and masks them in that test's cassette alone. Later runs read the kinds
from the cassette, so the suite needs no setting.
"""

import re
from pathlib import Path

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.cassette.volatile_kinds import KINDS
from jevsim.record.pytest.suite import read_or_empty

# A placeholder as the name of a line's volatile values. Inside a text its quotes are escaped.
_MASKED = re.compile(rb'[{,]"<jevsim:([a-z_]+)(?::\d+)?>":\[')


def kinds_in(cassette: Path) -> tuple[str, ...]:
    """List the ready kinds that are masked in a cassette."""
    found = {name.decode() for name in _MASKED.findall(read_or_empty(cassette))}
    return tuple(kind for kind in KINDS if kind in found)


def new_kinds(recorded: Request, sent: Request) -> set[str]:
    """Find the ready kinds of which a request has a value that the recorded one lacks."""
    return {kind for kind, _ in _values(sent) - _values(recorded)}


def _values(request: Request) -> set[tuple[str, object]]:
    masked = Volatile(KINDS).mask(unmasked(request)).volatile or {}
    named = ((mark.strip("<>").split(":")[1], values) for mark, values in masked.items())
    return {(kind, value) for kind, values in named if kind in KINDS for value in values}
