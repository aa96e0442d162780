"""The errors that users see, and the exit codes that go with them."""

import sys
from os import PathLike
from typing import Protocol, runtime_checkable

GATE_FAILED = 1
INCOMPLETE = 2
BAD_INPUT = 3


@runtime_checkable
class RowSource(Protocol):
    """An input that has rows where a file has lines."""

    def row(self, number: int) -> str: ...


Origin = str | PathLike[str] | RowSource


def line_of(origin: Origin | None, number: int) -> str:
    """How a message names a place in an input: "line 3" of a file, or a table's own row."""
    return origin.row(number) if isinstance(origin, RowSource) else f"line {number}"


class JevsimError(Exception):
    """A failure that the command line reports as a message, with no traceback."""

    exit_code = INCOMPLETE

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle it as the nearest class that another process can find by its name."""
        importable = next(kind for kind in type(self).__mro__ if _is_importable(kind))
        return _rebuilt, (importable, self.args), vars(self)


def _is_importable(kind: type) -> bool:
    return vars(sys.modules[kind.__module__]).get(kind.__name__) is kind


def _rebuilt(kind: type[Exception], arguments: tuple[object, ...]) -> Exception:
    """Unpickle an error without its constructor, which may take more than the message."""
    return kind.__new__(kind, *arguments)


class InputError(JevsimError, ValueError):
    """A file, flag or argument that the user has to correct."""

    exit_code = BAD_INPUT

    def __init__(self, message: str, path: Origin | None = None, line: int | None = None) -> None:
        if line:
            path = path.row(line) if isinstance(path, RowSource) else f"{path}, line {line}"
        super().__init__(f"{path}: {message}" if path else message)


class MissError(JevsimError):
    """A request that the cassette does not hold."""


class AccessError(JevsimError):
    """The service refused the key or the account, so no further request can succeed."""

    exit_code = BAD_INPUT
