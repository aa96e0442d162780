"""What the end of a run does with cassette files."""

from pathlib import Path

from jevsim.core.files import locked, write_lines
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.pytest.usage import draft_of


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
