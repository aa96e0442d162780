"""`jevsim.recorded`, which records and replays Python functions.

Applications import this module, so it loads the rest of jevsim only inside a block.
"""

import inspect
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar, overload

from jevsim.core.errors import InputError

if TYPE_CHECKING:
    from jevsim.record.intercept.functions.calls import FunctionCall
    from jevsim.record.intercept.functions.keys import KeyBuilder

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

__tracebackhide__ = True


@overload
def recorded(
    function: Decorated,
    /,
    *,
    name: str | None = None,
    version: str | int | None = None,
    ignore: Iterable[str] = (),
) -> Decorated: ...


@overload
def recorded(
    *, name: str | None = None, version: str | int | None = None, ignore: Iterable[str] = ()
) -> Callable[[Decorated], Decorated]: ...


def recorded(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    version: str | int | None = None,
    ignore: Iterable[str] = (),
) -> Any:
    """Record what a function returns or raises, by its name and arguments, and replay that.

    Outside a block that records or replays, it is the plain function. An edit to its source, or to
    a constant or helper that it uses from its file, makes its recordings miss, unless it has a
    `version`, which then does so when it changes. `name` keeps them through a renaming. The
    arguments and attributes named in `ignore` are neither compared nor stored.
    """
    ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)

    def decorate(function: Any) -> Any:
        if isinstance(function, staticmethod | classmethod):
            return type(function)(decorate(function.__func__))
        _check(function, name)
        closure = {
            variable: value for variable, value in _closure(function) if variable not in ignored
        }

        @cache
        def key_builder() -> "KeyBuilder":
            from jevsim.record.intercept.functions.keys import KeyBuilder

            return KeyBuilder(function, name, version, ignored, closure)

        def call(*args: Any, **kwargs: Any) -> Any:
            if (begun := _begin(key_builder, args, kwargs)) is None:
                return function(*args, **kwargs)
            return begun.finish(partial(function, *args, **kwargs))

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            if (begun := _begin(key_builder, args, kwargs)) is None:
                return await function(*args, **kwargs)
            return await begun.finish_async(partial(function, *args, **kwargs))

        return wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)

    return decorate if function is None else decorate(function)


def _check(function: Any, name: str | None) -> None:
    if not callable(function) or inspect.isclass(function):
        raise InputError(
            "jevsim.recorded decorates a function or a method, and takes its options by name."
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InputError("jevsim.recorded can't record a generator. Return a list instead.")
    if not name and getattr(function, "__name__", "<lambda>") == "<lambda>":
        raise InputError("this function has no name to record it by. Give jevsim.recorded a name=.")


def _closure(function: Any) -> Iterator[tuple[str, object]]:
    """Yield the plain values that a function was made with, as they are at that moment."""
    function = inspect.unwrap(function)
    if inspect.isfunction(function):
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            # A variable that is assigned later has no value yet.
            with suppress(ValueError):
                value = cell.cell_contents
                if isinstance(value, str | int | float | tuple | os.PathLike):
                    yield name, value
                elif type(value) is dict and value:
                    yield name, dict(value)


def _begin(
    key_builder: "Callable[[], KeyBuilder]", args: tuple[Any, ...], kwargs: dict[str, Any]
) -> "FunctionCall | None":
    """Look a call up in the open block. Return None if the function is simply to run."""
    # No block can be open until that module is loaded, and importing it would load the recorder.
    blocks = getattr(sys.modules.get("jevsim.record.intercept.open_blocks"), "OPEN_BLOCKS", None)
    if blocks is None or (block := blocks.for_tools()) is None:
        return None
    from jevsim.record.intercept.functions.calls import begin

    return begin(block, key_builder, args, kwargs)
