"""An exception as JSON and back, by the rules of `values`: no import, and no constructor."""

from contextlib import suppress
from typing import Any

from jevsim.record.intercept.functions.values import (
    UnrecordableError,
    decode,
    encode,
    loaded_class,
    name_of,
)


def describe(error: Exception) -> tuple[dict[str, Any], list[str]]:
    """Return an exception's stored form, and the names of what a replay will lack."""
    kinds = [kind for kind in type(error).__mro__ if issubclass(kind, Exception)]
    message = str(error)
    attributes = {}
    lost = []
    try:
        # These, unlike `args`, have an OSError's file names.
        arguments = encode(list(_builtin(type(error)).__reduce__(error)[1]))
    except UnrecordableError:
        arguments = [message]
    for name, value in vars(error).items():
        try:
            attributes[name] = encode(value)
        except UnrecordableError:
            lost.append(name)
    stored = {
        "types": list(map(name_of, kinds)),
        "message": message,
        "args": arguments,
        "attributes": attributes,
    }
    if not isinstance(rebuild(stored), type(error)):
        lost.insert(0, "class")
    return stored, lost


def rebuild(stored: dict[str, Any]) -> Exception:
    """Rebuild an exception as its own class, or else as a namesake under its nearest base."""
    message = stored["message"]
    arguments = decode(stored["args"])
    attributes = {name: decode(value) for name, value in stored["attributes"].items()}
    module, _, qualified = stored["types"][0].partition(":")
    body = {"__module__": module, "__qualname__": qualified, "__str__": lambda _: message}

    def filled(kind: Any) -> Exception:
        base = _builtin(kind)
        error: Exception = base.__new__(kind, *arguments)
        base.__init__(error, *arguments)
        vars(error).update(attributes)
        return error

    for position, kind in enumerate(map(loaded_class, stored["types"])):
        if kind is None or not issubclass(kind, Exception):
            continue
        # Its `__str__` may read what was not stored, and a compiled class may refuse all this.
        with suppress(Exception):
            if position == 0 and str(error := filled(kind)) == message:
                return error
        with suppress(Exception):
            return filled(type(qualified.rpartition(".")[2], (kind,), body))
    raise TypeError(f"{stored['types'][0]} is not an exception")


def _builtin(kind: type) -> Any:
    """Return the nearest built-in base of an exception's class."""
    return next(base for base in kind.__mro__ if base.__module__ == "builtins")
