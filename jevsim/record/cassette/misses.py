"""Explaining a miss by the recording that is nearest to it, and choosing its remedy."""

import shlex
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from jevsim.core.text import clip, plural, printable
from jevsim.core.wire.messages import Request
from jevsim.record.cassette.differences import changed_places, differences
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.nearest import Nearest, find_nearest
from jevsim.record.cassette.store import Cassette
from jevsim.record.cassette.volatile import loose_key, unmasked
from jevsim.record.cassette.volatile_advice import matching_setting
from jevsim.record.providers.spelling import plain_body
from jevsim.record.providers.tools import FUNCTION, is_tool
from jevsim.record.providers.tools.marks import DIGEST, newer_parts

_REPEATED = "a request is sent more often than it was recorded"
_SHOWN_DIFFERENCES = 4
_SHOWN_PLACES = 3


class Explanation(NamedTuple):
    """Why a request missed, and what other than recording would mend that."""

    # What sets this very request apart from its nearest recording.
    detail: str
    # The same in a few words, which all the misses that one change has brought about share.
    cause: str
    # Whether that recording has answered nothing else, so that its answer could be accepted.
    is_acceptable: bool = False
    # The volatile setting under which it would match, and whether its cassette then needs a rekey.
    volatile: tuple[str, ...] | None = None
    needs_rekey: bool = False


def explain_misses(
    cassette: Cassette,
    requests: Sequence[Request],
    volatile: tuple[str, ...] = (),
    among: Iterable[tuple[int, Exchange]] | None = None,
    served: Mapping[str, int] | None = None,
) -> list[Explanation]:
    """Say what sets each redacted request apart from its nearest recording.

    That is looked for `among` some numbered exchanges, or else in one pass over the cassette.
    `served` says how often each key has been answered.
    """

    def is_used(recorded: Request) -> bool:
        key = recorded.key()
        return (served or {}).get(key, 0) >= max(cassette.count(key), 1)

    if among is None:
        among = cassette.exchanges()
    explained = []
    for request, nearest in zip(requests, find_nearest(requests, among, is_used), strict=True):
        found = _explain(cassette, request, nearest, volatile)
        if nearest and found.is_acceptable and is_used(nearest.request):
            found = Explanation(found.detail, "a request is new")
        detail = printable(found.detail + _key_advice(request, nearest))
        explained.append(found._replace(detail=detail, cause=printable(found.cause)))
    return explained


def volatile_setting(entries: tuple[str, ...]) -> str:
    """Write a volatile setting as Python and TOML do."""
    return "volatile=" + msgspec.json.format(msgspec.json.encode(entries), indent=0).decode()


def rekey_command(cassette: str, entries: tuple[str, ...]) -> str:
    return shlex.join(["jevsim", "cassette", "rekey", cassette, *(_flags(entries) or ["--undo"])])


def _flags(entries: tuple[str, ...]) -> list[str]:
    return [word for entry in entries for word in ("--volatile", entry)]


def _explain(
    cassette: Cassette, request: Request, nearest: Nearest | None, volatile: tuple[str, ...]
) -> Explanation:
    if not cassette.exists:
        return Explanation("The cassette does not exist yet.", "there is no cassette yet")
    if nearest is None:
        return Explanation(
            f"The cassette holds no {request.method} {request.path} request.",
            f"no {request.method} {clip(request.endpoint)} is recorded",
        )
    if stored := cassette.count(request.key()):
        times = plural(stored, "time")
        if not request.volatile:
            return Explanation(
                f"It is recorded {times}, and more repeats were asked for.", _REPEATED
            )
        return Explanation(
            f"Apart from its volatile values it is recorded {times}. Each recording answers once, "
            "and none answers for another id that the service handed out.",
            _REPEATED,
        )
    recorded = nearest.request
    if recorded.key() == request.key():
        return Explanation(_describe_differences(nearest, request), "a line was edited by hand")
    if (wanted := matching_setting(recorded, request, volatile)) is not None:
        return _volatile_advice(nearest, wanted, volatile, cassette.path)
    if recorded.path != request.path:
        if request.path.startswith(FUNCTION):
            return Explanation(
                "Its code has changed, or a constant or helper that it uses, or its version, since "
                f"line {nearest.line} was recorded.",
                f"the code of {clip(request.endpoint)} changed",
                is_acceptable=True,
            )
        was = unmasked(recorded).path
        if is_tool(request.path) or was != unmasked(request).path:
            return Explanation(
                f"The nearest recording, on line {nearest.line}, went to:\n  {clip(was, 500)}",
                f"the query or a header of {clip(request.endpoint)} changed",
                is_acceptable=True,
            )
    detail = _describe_differences(nearest, request)
    return Explanation(detail, _describe_places(recorded, request), is_acceptable=True)


def _describe_places(recorded: Request, sent: Request) -> str:
    places = changed_places(plain_body(recorded), plain_body(sent))
    shown = [clip(place) for place in places[:_SHOWN_PLACES]]
    more = " and more" if len(places) > _SHOWN_PLACES else ""
    return f"{', '.join(shown)}{more} changed"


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
    recorded = plain_body(nearest.request)
    sent = plain_body(request)
    shown = list(islice(differences(recorded, sent), _SHOWN_DIFFERENCES + 1))
    if not shown:
        return f"Line {nearest.line} has this request under another key, so it was edited by hand."
    if len(shown) > _SHOWN_DIFFERENCES:
        shown[-1] = "and more"
    details = textwrap.indent("\n".join(shown), "  ")
    return f"The nearest recording, on line {nearest.line}, differs at:\n{details}"


def _volatile_advice(
    nearest: Nearest, wanted: tuple[str, ...], current: tuple[str, ...], cassette: Path
) -> Explanation:
    """Say how to get to the `wanted` volatile setting, under which the request would replay."""
    rekey = rekey_command(str(cassette), wanted)
    if len(wanted) == len(current):
        return Explanation(
            f"Line {nearest.line} has it, recorded with another `volatile` setting. Use that one, "
            f"or rekey the cassette for this one:\n  {rekey}",
            "it was recorded with another `volatile` setting",
            volatile=wanted,
            needs_rekey=True,
        )
    advice = (
        f"It differs from line {nearest.line} only in values that may be new on every run. If they "
        f"don't matter, set\n  {volatile_setting(wanted)}"
    )
    needs_rekey = nearest.request.key() != loose_key(nearest.request, wanted)
    if needs_rekey:
        advice += f"\n(run, serve and exec take the flags below), and run:\n  {rekey}"
    else:
        advice += f"\nor, on the command line: {shlex.join(_flags(wanted))}"
    cause = "only values changed that may be new on every run"
    return Explanation(advice, cause, volatile=wanted, needs_rekey=needs_rekey)
