"""Finding the `volatile` setting under which a request that missed would match a recording."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from jevsim.core.wire.messages import Request
from jevsim.record.cassette.differences import shared_ends
from jevsim.record.cassette.volatile import Volatile, unmasked
from jevsim.record.cassette.volatile_kinds import FIELD, KINDS, PATTERN
from jevsim.record.providers.spelling import plain_key

_WORD = re.compile(r"[A-Za-z0-9_-]+")
_PREFIX = re.compile(r"(?:[A-Za-z]+[_-])*")
_ID_FIELD = re.compile(r"(?:^|_)id$|[a-z]I[dD]$")
_LETTER_AND_DIGIT = re.compile(r"[A-Za-z]\d|\d[A-Za-z]")
_ALPHANUMERIC = "[A-Za-z0-9]"
# How long a random run must be: after a prefix, alone in hex, and alone in any letters.
_SHORTEST_SUFFIX = 6
_SHORTEST_HEX = 8
_SHORTEST_ALONE = 16
_MOST_ENTRIES = 3


def matching_setting(
    recorded: Request, sent: Request, current: tuple[str, ...]
) -> tuple[str, ...] | None:
    """Extend the `current` setting by the fewest entries under which two requests are equal.

    Ready kinds come before patterns. Each setting is tried on both requests, so the one that is
    returned does match. Returns None if they differ in more than volatile values.
    """
    plain = unmasked(recorded), unmasked(sent)

    def masked(entries: tuple[str, ...]) -> list[Request]:
        return list(map(Volatile(entries).mask, plain))

    def agree(entries: tuple[str, ...]) -> bool:
        return len(set(map(plain_key, masked(entries)))) == 1

    wanted = tuple(dict.fromkeys((*current, *KINDS)))
    if not agree(wanted):
        old, new = (msgspec.json.decode(request.body) for request in masked(wanted))
        guessed = [entry for entry in dict.fromkeys(_entries(old, new)) if entry not in wanted]
        wanted += tuple(guessed)
        if not (0 < len(guessed) <= _MOST_ENTRIES and agree(wanted)):
            return None
    for added in reversed(wanted[len(current) :]):
        fewer = tuple(entry for entry in wanted if entry != added)
        if agree(fewer):
            wanted = fewer
    return wanted


def _entries(old: Any, new: Any, field: str = "") -> Iterator[str]:
    """Guess an entry for each random id in which two values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from _entries(old[name], new.get(name), name)
    elif isinstance(old, list) and isinstance(new, list):
        for pair in zip(old, new, strict=False):
            yield from _entries(*pair, field)
    elif isinstance(old, str) and isinstance(new, str) and old != new:
        for was, now in zip(_WORD.findall(old), _WORD.findall(new), strict=False):
            if was != now and (entry := _entry(was, now, field if was == old else "")):
                yield entry


def _entry(was: str, now: str, field: str) -> str | None:
    """Describe two words that look like random ids of one kind. `field` holds nothing else."""
    start = _PREFIX.match(was[: shared_ends(was, now)[0]])
    prefix = start[0] if start else ""
    old, new = was.removeprefix(prefix), now.removeprefix(prefix)
    is_id_field = bool(_ID_FIELD.search(field))
    is_random = is_id_field or _LETTER_AND_DIGIT.search(f"{old} {new}")
    if not is_random or len(old) != len(new) or len(old) < _SHORTEST_SUFFIX:
        return None
    if not (old + new).isalnum():
        return FIELD + field if is_id_field else None
    run = f"{{{len(old)}}}(?!{_ALPHANUMERIC})"
    if prefix:
        return f"{PATTERN}{prefix}{_ALPHANUMERIC}{run}"
    if is_id_field:
        return FIELD + field
    if len(old) >= _SHORTEST_HEX and re.fullmatch("[0-9a-f]+", old + new):
        return f"{PATTERN}(?<!{_ALPHANUMERIC})[0-9a-f]{run}"
    if len(old) >= _SHORTEST_ALONE:
        return f"{PATTERN}(?<!{_ALPHANUMERIC}){_ALPHANUMERIC}{run}"
    return None
