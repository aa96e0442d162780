"""The arguments of `jevsim.use` and `Transport`, which are the rows of the table of settings."""

import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from jevsim.core.settings import rows_at
from jevsim.core.text import suggest
from jevsim.record.backends.options import Layer, Options, resolve_options

P = ParamSpec("P")
R = TypeVar("R")

_NAMES = [row.name for row in rows_at("python")]


def takes(table: Callable[P, object]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give a function the parameters of a dataclass, for type checkers, editors and `help`."""

    def decorate(function: Any) -> Any:
        function.__signature__ = _signature(table)
        return function

    return decorate


def method_takes(
    table: Callable[P, object],
) -> Callable[[Callable[..., R]], Callable[Concatenate[Any, P], R]]:
    """As `takes`, for a method."""

    def decorate(method: Any) -> Any:
        this = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        method.__signature__ = inspect.Signature([this, *_signature(table).parameters.values()])
        return method

    return decorate


def _signature(table: Callable[..., object]) -> inspect.Signature:
    """The table's parameters without their annotations, which hold the rows."""
    parameters = inspect.signature(table).parameters.values()
    return inspect.Signature([one.replace(annotation=one.empty) for one in parameters])


class Arguments:
    """What a call of `jevsim.use` or `Transport` gave, checked, and where it was called from.

    The function that the user called must make this itself, so that its caller can be found.
    """

    def __init__(self, function: str, values: Mapping[str, Any]) -> None:
        for name in values:
            if name not in _NAMES:
                raise TypeError(f"{function} has no option {name!r}. {suggest(name, _NAMES)}")
        self._layer = Layer("python", values)
        # A script may be run from outside its project, and may call us through a library.
        caller = sys._getframe(2).f_globals.get("__file__")
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        self._folders = [Path(file).parent for file in (caller, script) if file]

    def options(self) -> Options:
        """Join the arguments with the project's files and the environment, as they are now."""
        return resolve_options([self._layer], [*self._folders, Path()])
