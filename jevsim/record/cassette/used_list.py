"""Making way for a run's list of used keys."""

from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.record.cassette.used_keys import read_used_keys


def clear_used_list(path: Path, flag: str) -> None:
    """An earlier run's list must not outlive a failing run, or newer recordings get pruned."""
    if not path.exists():
        return
    refusal = InputError(f"{flag} would overwrite {path}. Name a new file.")
    if not path.is_file():
        raise refusal
    try:
        read_used_keys([path] if path.stat().st_size else [])
    except InputError:
        raise refusal from None
    path.unlink()
