"""Explaining a miss by the recording that is nearest to it."""

import shlex
import textwrap
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import msgspec

from jevsim.core.text import clip, plural, printable
from jevsim.core.wire.messages import Request
from jevsim.record.cassette.differences import differences
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.nearest import Nearest, find_nearest
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import loose_key, unmasked
from jevsim.record.cassette.volatile_kinds import KINDS
from jevsim.record.providers.tools import FUNCTION, is_tool
from jevsim.record.providers.tools.marks import DIGEST, newer_parts

_SHOWN_DIFFERENCES = 4


def explain_misses(
    cassette: Cassette,
    requests: Sequence[Request],
    volatile: tuple[str, ...] = (),
    among: Iterable[tuple[int, Exchange]] | None = None,
) -> list[str]:
    """Say what sets each redacted request apart from its nearest recording.

    That is looked for `among` some numbered exchanges, or else in one pass over the cassette.
    """
    if among is None:
        among = cassette.exchanges()
    return [
        printable(_explain(cassette, request, nearest, volatile) + _key_advice(request, nearest))
        for request, nearest in zip(requests, find_nearest(requests, among), strict=True)
    ]


def _explain(
    cassette: Cassette, request: Request, nearest: Nearest | None, volatile: tuple[str, ...]
) -> str:
    if not cassette.exists:
        return "The cassette does not exist yet."
    if nearest is None:
        return f"The cassette holds no {request.method} {request.path} request."
    if stored := cassette.count(request.key()):
        times = plural(stored, "time")
        if not request.volatile:
            return f"It is recorded {times}, and more repeats were asked for."
        return (
            f"Apart from its volatile values it is recorded {times}. Each recording answers once, "
            "and none answers for another id that the service handed out."
        )
    recorded = nearest.request
    if recorded.key() != request.key():
        wanted = _matching_setting(recorded, request, volatile)
        if wanted is not None:
            return _volatile_advice(nearest, wanted, volatile, cassette.path)
    if recorded.path != request.path:
        if request.path.startswith(FUNCTION):
            return (
                "Its code has changed, or a constant or helper that it uses, or its version, since "
                f"line {nearest.line} was recorded."
            )
        was = unmasked(recorded).path
        if is_tool(request.path) or was != unmasked(request).path:
            return f"The nearest recording, on line {nearest.line}, went to:\n  {clip(was, 500)}"
    return _describe_differences(nearest, request)


def _key_advice(request: Request, nearest: Nearest | None) -> str:
    """Explain a miss that may come from what counts in a key, and not from a change of code."""
    if nearest is None or nearest.request.key() == request.key():
        return ""
    advice = ""
    known = newer_parts(nearest.request)
    if added := [part for part in newer_parts(request) if part not in known]:
        advice += (
            f"\nEarlier releases left out of the key {' and '.join(added)}. If one of them "
            f"recorded line {nearest.line}, that may be another call's answer, so record it again."
        )
    if _digests_in(request) != _digests_in(nearest.request):
        advice += (
            f"\n{DIGEST}...] is the digest of a password, key or token. If that is only a "
            "credential, keep it in a variable whose name says so, or name it in secrets= or "
            "ignore=, and record again."
        )
    return advice


def _digests_in(request: Request) -> list[str]:
    text = request.path + request.body.decode(errors="replace")
    return [rest.partition("]")[0] for rest in text.split(DIGEST)[1:]]


def _describe_differences(nearest: Nearest, request: Request) -> str:
    recorded = msgspec.json.decode(nearest.request.body)
    sent = msgspec.json.decode(request.body)
    shown = list(islice(differences(recorded, sent), _SHOWN_DIFFERENCES + 1))
    if not shown:
        return f"Line {nearest.line} has this request under another key, so it was edited by hand."
    if len(shown) > _SHOWN_DIFFERENCES:
        shown[-1] = "and more"
    details = textwrap.indent("\n".join(shown), "  ")
    return f"The nearest recording, on line {nearest.line}, differs at:\n{details}"


def _matching_setting(
    recorded: Request, sent: Request, current: tuple[str, ...]
) -> tuple[str, ...] | None:
    """Extend the `current` volatile setting by the fewest ready kinds that give both one key.

    Returns None if the requests differ in more than volatile values.
    """

    def agree(entries: tuple[str, ...]) -> bool:
        return loose_key(recorded, entries) == loose_key(sent, entries)

    wanted = tuple(dict.fromkeys((*current, *KINDS)))
    if not agree(wanted):
        return None
    for kind in reversed(KINDS):
        fewer = tuple(entry for entry in wanted if entry != kind)
        if kind not in current and agree(fewer):
            wanted = fewer
    return wanted


def _volatile_advice(
    nearest: Nearest, wanted: tuple[str, ...], current: tuple[str, ...], cassette: Path
) -> str:
    """Say how to get to the `wanted` volatile setting, under which the request would replay."""
    flags = [word for entry in wanted for word in ("--volatile", entry)]
    rekey = shlex.join(["jevsim", "cassette", "rekey", str(cassette), *flags])
    if len(wanted) == len(current):
        return (
            f"Line {nearest.line} has it, recorded with another `volatile` setting. Use that one, "
            f"or rekey the cassette for this one:\n  {rekey}"
        )
    setting = msgspec.json.format(msgspec.json.encode(wanted), indent=0).decode()
    advice = (
        f"It differs from line {nearest.line} only in values that may be new on every run. If they "
        f"don't matter, set\n  volatile={setting}"
    )
    if nearest.request.key() == loose_key(nearest.request, wanted):
        return f"{advice}\nor, on the command line: {shlex.join(flags)}"
    return f"{advice}\n(run, serve and exec take the flags below), and run:\n  {rekey}"
