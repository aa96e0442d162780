"""Importing a function that a user names as python:MODULE:FUNCTION."""

import importlib
import sys
from collections.abc import Callable, Iterable
from functools import partial, reduce
from pathlib import Path
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip


def import_function(
    module: str, path: str, folders: Iterable[Path], role: str
) -> Callable[..., Any]:
    """Import a function from these folders or Python's own path. `role` names it in errors."""
    # They stay on the path, since a function may import its neighbours when it is called.
    absolute = dict.fromkeys(str(folder.absolute()) for folder in folders)
    sys.path[:0] = [folder for folder in absolute if folder not in sys.path]
    importlib.invalidate_caches()
    try:
        function: Any = reduce(getattr, path.split("."), importlib.import_module(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"the {role} {module}:{path} can't be loaded: {describe_error(error)}. Its module "
            "must be beside the config, in the working directory or installed."
        ) from None
    if not callable(function):
        raise InputError(f"the {role} {module}:{path} is not a function. Name one.")
    loaded: Callable[..., Any] = function
    return loaded


def names_of_function(function: Callable[..., Any]) -> tuple[str, str]:
    """Return a function's module and its name there. A callable object goes by its class."""
    named = function.func if isinstance(function, partial) else function
    if not hasattr(named, "__qualname__"):
        named = type(named)
    return named.__module__, named.__qualname__


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {clip(str(error), 300)}"
