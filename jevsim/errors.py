"""The errors that users see, and the exit codes that go with them."""

from os import PathLike

GATE_FAILED = 1
INCOMPLETE = 2
BAD_INPUT = 3


class JevsimError(Exception):
    """A failure that the command line reports as a message, with no traceback."""

    exit_code = INCOMPLETE


class InputError(JevsimError, ValueError):
    """A file, flag or argument that the user has to correct."""

    exit_code = BAD_INPUT

    def __init__(
        self, message: str, path: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        place = f"{path}, line {line}: " if line else f"{path}: " if path else ""
        super().__init__(place + message)


class MissError(JevsimError):
    """A request that the cassette does not hold."""


class AccessError(JevsimError):
    """The service refused the key or the account, so no further request can succeed."""

    exit_code = BAD_INPUT
