"""The keys that a test run used in each cassette, which tell `cassette prune` what to keep."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from jevsim.core.documents import fit, parse_json
from jevsim.core.errors import InputError
from jevsim.core.files import read_document, write_json

VERSION = 1


class _UsedKeys(msgspec.Struct):
    version: int
    # By the cassette's path, which if relative starts at this file's folder.
    cassettes: dict[str, list[str]]


def write_used_keys(path: Path, used: Mapping[Path, Iterable[str]]) -> None:
    """Write the keys that a run used, by cassette."""
    folder = path.parent.resolve()
    cassettes = {
        Path(os.path.relpath(cassette.resolve(), folder)).as_posix(): sorted(keys)
        for cassette, keys in sorted(used.items())
    }
    write_json(path, _UsedKeys(VERSION, cassettes))


def read_used_keys(paths: Iterable[Path]) -> dict[Path, set[str]]:
    """Read the keys that any of the files names, by the cassette's resolved path."""
    used: dict[Path, set[str]] = {}
    for path in paths:
        data = read_document(path)
        document = fit(parse_json(data, path), _UsedKeys, data, path)
        if document.version != VERSION:
            raise InputError(f"this jevsim reads used keys of version {VERSION}. Upgrade it.", path)
        for name, keys in document.cassettes.items():
            used.setdefault((path.parent / name).resolve(), set()).update(keys)
    return used


def clear_used_list(path: Path, flag: str) -> None:
    """Delete an earlier run's list of used keys, and refuse to delete any other file.

    If that list outlived a failing run, it would have newer recordings pruned.
    """
    if not path.exists():
        return
    refusal = InputError(f"{flag} would overwrite {path}. Name a new file.")
    if not path.is_file():
        raise refusal
    if path.stat().st_size:
        try:
            read_used_keys([path])
        except InputError:
            raise refusal from None
    path.unlink()
