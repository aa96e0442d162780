"""Finding the exported logs in the files and folders that a user names."""

from collections.abc import Sequence
from pathlib import Path

from jevsim.core.errors import InputError


def log_files(sources: Sequence[Path], *suffixes: str) -> list[Path]:
    """List the files that were named, and those with one of the suffixes in the named folders."""
    files = []
    for source in sources:
        found = [source]
        if source.is_dir():
            found = sorted(p for p in source.rglob("*") if p.is_file() and p.suffix in suffixes)
        if not found:
            raise InputError(f"the folder has no {' or '.join(suffixes)} file.", source)
        files += found
    return list(dict.fromkeys(files))
