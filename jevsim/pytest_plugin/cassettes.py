"""What the end of a run does with cassette files."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from jevsim.cassette.lines import locked, read_exchanges
from jevsim.formats.files import write_json, write_lines
from jevsim.pytest_plugin.usage import draft_of

USED_VERSION = 1


class _Used(msgspec.Struct):
    version: int
    cassettes: dict[str, list[str]]


def replace_with_draft(cassette: Path, *, shared: bool) -> None:
    """A shared cassette keeps what was not recorded again: tests that did not run may need it."""
    draft = draft_of(cassette)
    if shared and cassette.exists():
        with locked(cassette):
            fresh = {exchange.key for _, exchange in read_exchanges(draft)}
            kept = [old for _, old in read_exchanges(cassette) if old.key not in fresh]
            write_lines(cassette, [*kept, *(new for _, new in read_exchanges(draft))])
        draft.unlink()
    else:
        draft.replace(cassette)


def count_unused(cassette: Path, used: set[str]) -> int:
    return sum(exchange.key not in used for _, exchange in read_exchanges(cassette))


def write_used(path: Path, used: Mapping[Path, set[str]]) -> None:
    listed = {str(cassette): sorted(used[cassette]) for cassette in sorted(used)}
    write_json(path, _Used(USED_VERSION, listed))


def is_used_list(path: Path) -> bool:
    try:
        msgspec.json.decode(path.read_bytes(), type=_Used)
    except (OSError, ValueError):
        return False
    return True
