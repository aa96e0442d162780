"""The keys that a test run used in each cassette, which tell `cassette prune` what to keep."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document, write_json
from jevsim.record.cassette.lines import read_stored

VERSION = 2

RecordingTimes = dict[str, list[str | None]]
"""By key, the `recordedAt` of each of its lines."""


class _UsedKeys(msgspec.Struct):
    version: int
    # Both are by the cassette's path, which if relative starts at this file's folder.
    cassettes: dict[str, list[str]]
    # What else the cassette held when this was written. Version 1 lacks it.
    unused: dict[str, RecordingTimes] = {}


@dataclass
class UsedKeys:
    """What one or more lists say of a cassette."""

    # The keys that any of the runs used.
    used: set[str]
    # For each list, the recordings that its run could have used and did not.
    passed_over: list[RecordingTimes]

    def is_known_unused(self, key: str, times: Collection[str | None]) -> bool:
        """Tell whether every run passed over these very recordings, which none is older than."""
        return all(key in seen and set(times) <= set(seen[key]) for seen in self.passed_over)


def write_used_keys(path: Path, used: Mapping[Path, Iterable[str]]) -> None:
    """Write the keys that a run used, and the recordings that it left unused, by cassette."""
    folder = path.parent.resolve()
    document = _UsedKeys(VERSION, {})
    for cassette, keys in sorted(used.items()):
        name = Path(os.path.relpath(cassette.resolve(), folder)).as_posix()
        document.cassettes[name] = sorted(keys)
        document.unused[name] = unused_recordings(cassette, set(document.cassettes[name]))
    write_json(path, document)


def read_used_keys(paths: Iterable[Path]) -> dict[Path, UsedKeys]:
    """Read what the lists say of each cassette, by its resolved path."""
    found: dict[Path, UsedKeys] = {}
    for path in paths:
        document = _read_list(path)
        for name, keys in document.cassettes.items():
            cassette = (path.parent / name).resolve()
            passed_over = document.unused.get(name, {})
            if document.version == 1:
                passed_over = _older_than_list(cassette, set(keys), path)
            entry = found.setdefault(cassette, UsedKeys(set(), []))
            entry.used.update(keys)
            entry.passed_over.append(passed_over)
    return found


def unused_recordings(cassette: Path, used: Collection[str]) -> RecordingTimes:
    """Find what a cassette holds now under other keys than the `used`."""
    unused: RecordingTimes = {}
    if cassette.is_file():
        for _, exchange in read_stored(cassette, set()):
            if exchange.key not in used:
                unused.setdefault(exchange.key, []).append(exchange.recorded_at)
    return unused


def _read_list(path: Path) -> _UsedKeys:
    data = read_document(path)
    document = fit(parse_json(data, path), _UsedKeys, data, path)
    if not 1 <= document.version <= VERSION:
        raise InputError(f"this jevsim reads used keys up to version {VERSION}. Upgrade it.", path)
    return document


def _older_than_list(cassette: Path, used: set[str], listed_in: Path) -> RecordingTimes:
    """Work out which unused recordings were there when a list of version 1 was written.

    git resets the time of the list's file, so a recording must also come before one that the list
    uses, both in the cassette and in time.
    """
    if not cassette.is_file():
        return {}
    lines = [(one.key, one.recorded_at) for _, one in read_stored(cassette, set())]
    # By key, the place of its first line. Later ones may have been added since.
    first = {key: place for place, (key, _) in reversed(list(enumerate(lines))) if key in used}
    latest_used = max((lines[place][1] or "" for place in first.values()), default="")
    written = datetime.fromtimestamp(listed_in.stat().st_mtime, UTC).isoformat()
    older: RecordingTimes = {}
    for key, time in lines[: max(first.values(), default=0)]:
        if key not in used and (time or "") <= min(latest_used, written):
            older.setdefault(key, []).append(time)
    return older


def clear_used_list(path: Path, flag: str) -> None:
    """Delete an earlier run's list of used keys, and refuse to delete any other file.

    A list that outlived a failing run would pass for that run's.
    """
    if not path.exists():
        return
    refusal = InputError(f"{flag} would overwrite {path}. Name a new file.")
    if not path.is_file():
        raise refusal
    if path.stat().st_size:
        try:
            _read_list(path)
        except InputError:
            raise refusal from None
    path.unlink()
