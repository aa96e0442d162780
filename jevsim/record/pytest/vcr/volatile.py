"""Values that are new on every run, which vcrpy let pass because it compared no bodies.

Adopting finds their kinds, and masks them in that test's cassette alone. Later runs read the kinds
from the cassette, so the suite needs no setting.
"""

import re
from pathlib import Path

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.cassette.volatile_kinds import TODAY
from jevsim.record.pytest.suite import read_or_empty

# Of dates and times only today's count. Any other was chosen, and another choice must miss.
_KINDS = ("uuid", "uuid_hex", "tmp_path", TODAY)
# A placeholder as the name of a line's volatile values. Inside a text its quotes are escaped.
_MASKED = re.compile(rb'[{,]"<jevsim:([a-z_]+)(?::\d+)?>":\[')


def kinds_in(cassette: Path) -> tuple[str, ...]:
    """List the ready kinds that are masked in a cassette."""
    found = {name.decode() for name in _MASKED.findall(read_or_empty(cassette))}
    return tuple(kind for kind in _KINDS if kind in found)


def source_in(folder: Path) -> bytes:
    """Read a folder's Python files, before a test's event loop could be held up by that."""
    return b"".join(map(read_or_empty, folder.glob("*.py")))


def new_kinds(recorded: Request, sent: Request, source: bytes) -> set[str]:
    """Find the kinds of which a request has a new value, unless the `source` spells it out."""
    new = _values(sent) - _values(recorded)
    return {kind for kind, value in new if str(value).encode() not in source}


def _values(request: Request) -> set[tuple[str, object]]:
    masked = Volatile(_KINDS).mask(unmasked(request)).volatile or {}
    named = ((mark.strip("<>").split(":")[1], values) for mark, values in masked.items())
    return {(kind, value) for kind, values in named if kind in _KINDS for value in values}
