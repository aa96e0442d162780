"""Telling that a miss is due to volatile values alone, and what to do about it."""

import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import msgspec

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.cassette.volatile_kinds import KINDS


def loose_key(request: Request, entries: tuple[str, ...] = KINDS) -> str:
    """The key under another setting, by default with every ready kind."""
    return _setting(entries).mask(unmasked(request)).key()


def advice(
    recorded: Request, line: int, sent: Request, current: tuple[str, ...], cassette: Path
) -> str | None:
    """None unless some ready kinds, added to the `current` setting, give both the same key."""

    def agree(entries: Sequence[str]) -> bool:
        return loose_key(recorded, tuple(entries)) == loose_key(sent, tuple(entries))

    wanted = list(dict.fromkeys((*current, *KINDS)))
    if not agree(wanted):
        return None
    for kind in reversed(KINDS):
        if kind not in current and agree(fewer := [one for one in wanted if one != kind]):
            wanted = fewer
    flags = [word for entry in wanted for word in ("--volatile", entry)]
    rekey = shlex.join(["jevsim", "cassette", "rekey", str(cassette), *flags])
    if len(wanted) == len(current):
        return (
            f"Line {line} has it, recorded with another `volatile` setting. Use that one, or "
            f"rekey the cassette for this one:\n  {rekey}"
        )
    lines = [
        f"It differs from line {line} only in values that may be new on every run. If they don't "
        "matter, set",
        f"  volatile={msgspec.json.format(msgspec.json.encode(wanted), indent=0).decode()}",
    ]
    if recorded.key() == loose_key(recorded, tuple(wanted)):
        return "\n".join([*lines, f"or, on the command line: {shlex.join(flags)}"])
    return "\n".join([*lines, "(run, serve and exec take the flags below), and run:", f"  {rekey}"])


@cache
def _setting(entries: tuple[str, ...]) -> Volatile:
    return Volatile(entries)
