"""Records that a program passes in place of a file: a list of dicts, or a data frame."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.limits import MAX_NESTING


@dataclass(frozen=True, repr=False)
class GivenRows:
    """The rows that a program passed.

    Each is kept as JSON, so that the readers treat it as they would a line of a file.
    """

    # The argument that they were passed as.
    name: str
    rows: list[bytes]
    # A frame's columns. A frame is read like a sheet, and a list like JSON Lines.
    columns: list[str] | None = None
    # What stands between the name and a row's number, such as pandas' ".iloc".
    indexer: str = ""
    # The file that the rows were converted from, if any.
    path: Path | None = None
    # For labels, the object that the program passed, by which they are known when it does so again.
    passed: object = field(default=None, compare=False)

    def __str__(self) -> str:
        return self.name

    def row(self, number: int) -> str:
        """Return the Python expression for this row, which is counted from 1 like a line."""
        return f"{self.name}{self.indexer}[{number - 1}]"


Source = Path | GivenRows


def source_of(name: str, value: Any) -> Source:
    """Turn the argument `name`, which is a path, a list of dicts or a frame, into a `Source`."""
    if isinstance(value, str | os.PathLike):
        return Path(value)
    columns, rows = _frame_rows(value)
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping | bytes):
        kind = type(value).__name__
        raise InputError(f"give a path, a list of dicts or a DataFrame, not a {kind}.", name)
    if columns and (twice := [column for column in columns if columns.count(column) > 1]):
        raise InputError(f"two columns are named {clip(twice[0])!r}. Rename one.", name)
    given = GivenRows(name, [], columns, ".iloc" if hasattr(value, "iloc") else "")
    for number, row in enumerate(rows, 1):
        try:
            fields = row if columns is None else dict(zip(columns, row, strict=True))
            record = _plain(fields, 0)
            if not isinstance(record, dict):
                raise TypeError(f"each row must be a dict, not a {type(row).__name__}.")
            if columns is not None:
                record = {column: cell for column, cell in record.items() if cell is not None}
            given.rows.append(msgspec.json.encode(record))
        except UnicodeEncodeError:
            raise InputError("a text holds a lone surrogate. Remove it.", given, number) from None
        except (TypeError, ValueError) as error:
            raise InputError(str(error), given, number) from None
    return given


def _frame_rows(value: Any) -> tuple[list[str] | None, Any]:
    """Return a frame's columns and rows, or None and the value itself if it is no frame.

    Frames are known by their methods, so that none of their libraries is imported.
    """
    if hasattr(value, "itertuples"):
        # A named index is data, as after set_index("id").
        named = [name for name in value.index.names if name and name not in value.columns]
        frame = value.reset_index(named) if named else value
        return list(map(str, frame.columns)), frame.itertuples(index=False, name=None)
    if hasattr(value, "iter_rows"):
        return list(value.columns), value.iter_rows()
    return None, value


def _plain(value: Any, depth: int) -> Any:
    """Convert a value to JSON's types.

    What has no one spelling in JSON is refused, as it would change the request.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > MAX_NESTING:
        raise ValueError(f"the data nests deeper than {MAX_NESTING} levels. Flatten it.")
    if isinstance(value, float):
        if math.isinf(value):
            raise ValueError("JSON has no infinity. Use None, or a number.")
        return None if math.isnan(value) else float(value)
    if isinstance(value, Mapping):
        return {str(_plain(key, depth)): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    return _plain(_simpler(value), depth + 1)


def _simpler(value: Any) -> Any:
    """Take one step from a library's type, such as numpy's or pydantic's, towards JSON's."""
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if isinstance(value, Enum):
        return value.value
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if hasattr(value, "tolist") and hasattr(value, "dtype"):
        # In nanoseconds, numpy would give a bare integer for a time.
        unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(value.dtype.kind)
        return (value.astype(unit) if unit else value).tolist()
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if not isinstance(value, bytes | bytearray | set | frozenset):
        try:
            return msgspec.to_builtins(value)
        except TypeError:
            pass
    raise TypeError(f"a {kind} is not JSON. Make it text, a number, a list or a dict.")
