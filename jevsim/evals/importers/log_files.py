"""Finding and parsing exported logs: JSON Lines, a JSON array, or one object on many lines."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.files import read_document, reading
from jevsim.evals.cases.records import json_records

_SPREAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{[ \t]*\r?\n")


def log_files(sources: Sequence[Path], *suffixes: str) -> list[Path]:
    """The files that were named, and those with one of the suffixes in the folders."""
    files = []
    for source in sources:
        found = [source]
        if source.is_dir():
            found = sorted(p for p in source.rglob("*") if p.is_file() and p.suffix in suffixes)
        if not found:
            raise InputError(f"the folder has no {' or '.join(suffixes)} file.", source)
        files += found
    return list(dict.fromkeys(files))


def json_documents(path: Path) -> Iterator[tuple[int, bytes]]:
    if path.is_file():
        with reading(path) as stream:
            if _SPREAD.match(stream.read(1024)):
                return iter([(1, read_document(path))])
    return json_records(path)
