"""Python values as JSON and back. What JSON lacks is an object with a tag, such as `$tuple`.

A cassette may be a stranger's. So a class that it names is looked for among those that are already
loaded, must be one that holds data, and is filled in without a call of its constructor.
"""

import dataclasses
import math
import sys
from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec

from jevsim.core.secrets import SCRUBBED

_MOST_NESTING = 60
# By tag: the type, and how a value is written and read.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "$bytes": (bytes, lambda value: b64encode(value).decode(), b64decode),
    "$float": (float, repr, float),
    "$int": (int, hex, lambda text: int(text, 16)),
    "$date": (date, date.isoformat, date.fromisoformat),
    "$datetime": (datetime, datetime.isoformat, datetime.fromisoformat),
    "$time": (time, time.isoformat, time.fromisoformat),
    "$timedelta": (
        timedelta,
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda parts: timedelta(*parts),
    ),
    "$decimal": (Decimal, str, Decimal),
    "$uuid": (UUID, str, UUID),
    "$path": (type(Path()), Path.as_posix, Path),
}
_TAGS = {kind: (tag, write) for tag, (kind, write, _) in _SCALARS.items()}
_COLLECTIONS = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}


class UnrecordableError(Exception):
    """A value can't be stored as JSON. The message names the value's kind."""


def encode(value: Any, depth: int = 0) -> Any:
    """Return a value as JSON data, or raise `UnrecordableError`."""
    kind = type(value)
    if depth > _MOST_NESTING:
        raise UnrecordableError(f"a cycle, or data nested deeper than {_MOST_NESTING} levels")

    def inner(item: Any) -> Any:
        return encode(item, depth + 1)

    if kind is str and not value.isascii() and value.encode(errors="ignore").decode() != value:
        raise UnrecordableError("text with a lone surrogate")
    if value is None or kind in (str, bool) or (kind is float and math.isfinite(value)):
        return value
    if kind is int and abs(value) < 1 << 63:
        return value
    if kind is list:
        return list(map(inner, value))
    if kind is dict:
        if all(type(name) is str and not name.startswith("$") for name in value):
            return {inner(name): inner(item) for name, item in value.items()}
        return {"$dict": [[inner(name), inner(item)] for name, item in value.items()]}
    if kind in _COLLECTIONS.values():
        items = list(map(inner, value))
        return {f"${kind.__name__}": items if kind is tuple else sorted(items, key=_json)}
    if kind in _TAGS:
        tag, write = _TAGS[kind]
        tagged = {tag: write(value)}
        if isinstance(zone := getattr(value, "tzinfo", None), ZoneInfo):
            tagged["zone"] = zone.key
        return tagged
    return {"$class": name_of(kind)} | {name: inner(item) for name, item in _parts(value).items()}


def decode(stored: Any) -> Any:
    """Rebuild a value from what `encode` made of it.

    Raises `LookupError`, `TypeError` or `ValueError` for what can't be rebuilt.
    """
    if isinstance(stored, list):
        return list(map(decode, stored))
    if not isinstance(stored, dict):
        return stored
    if "$class" in stored:
        parts = {name: decode(item) for name, item in stored.items() if name != "$class"}
        return _build(stored["$class"], parts)
    if tags := stored.keys() & _SCALARS.keys():
        tag = tags.pop()
        _, _, read = _SCALARS[tag]
        value = read(stored[tag])
        return value.astimezone(ZoneInfo(stored["zone"])) if "zone" in stored else value
    if tags := stored.keys() & _COLLECTIONS.keys():
        tag = tags.pop()
        return _COLLECTIONS[tag](decode(stored[tag]))
    if "$dict" in stored:
        return dict(decode(stored["$dict"]))
    return {name: decode(item) for name, item in stored.items()}


def name_of(kind: type) -> str:
    module = "__main__" if kind.__module__ == "__mp_main__" else kind.__module__
    return f"{module}:{kind.__qualname__}"


def loaded_class(name: str) -> Any:
    """Find a class by the name that `name_of` gave it, or return None if it is not loaded.

    Of the classes that a function has made under one name, this is the latest.
    """
    module, _, qualified = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified.split("."):
        # Through `__dict__`, since asking a module for a name may make it import.
        found = getattr(found, "__dict__", {}).get(part)
    if isinstance(found, type):
        return found
    latest = None
    seen = set()
    waiting = [object]
    while waiting:
        for kind in type.__subclasses__(waiting.pop()):
            if id(kind) not in seen:
                seen.add(id(kind))
                waiting.append(kind)
                if kind.__qualname__ == qualified and name_of(kind) == name:
                    latest = kind
    return latest


def _parts(value: Any) -> dict[str, Any]:
    """Return the fields of an enum, a pydantic value, a dataclass or a named tuple."""
    kind = type(value)
    if isinstance(value, Enum):
        return {"value": value.value}
    if _is_pydantic(kind, "BaseModel"):
        fields = {name: getattr(value, name) for name in kind.model_fields}
        unset = sorted(fields.keys() - value.model_fields_set)
        fields |= value.model_extra or {}
        if unset:
            fields["$unset"] = unset
        return fields
    if _is_pydantic(kind, "SecretStr"):
        return {"value": SCRUBBED}
    if _is_pydantic(kind, "AnyUrl"):
        return {"value": str(value)}
    if (names := _field_names(kind)) is None:
        raise UnrecordableError(f"a value of the type {kind.__qualname__}")
    return {name: getattr(value, name, None) for name in names}


def _build(name: str, parts: dict[str, Any]) -> Any:
    """Make an object of the named class from the fields that `_parts` gave."""
    if (kind := loaded_class(name)) is None:
        raise LookupError(
            f"the class {name} is not loaded, and a cassette never makes jevsim import. "
            "Import it before the call"
        )
    if issubclass(kind, Enum) or _is_pydantic(kind, "SecretStr") or _is_pydantic(kind, "AnyUrl"):
        return kind(parts["value"])
    is_model = _is_pydantic(kind, "BaseModel")
    unset = parts.pop("$unset", ())
    names = list(kind.model_fields) if is_model else _field_names(kind)
    if names is None:
        raise TypeError(f"{name} is not a class that holds data")
    takes_more = is_model and kind.model_config.get("extra") == "allow"
    changed = set(names) - parts.keys()
    if not takes_more:
        changed |= parts.keys() - names
    if changed:
        raise TypeError(f"the field {min(changed)!r} of {name} has come or gone since then")
    if is_model:
        return kind.model_construct(parts.keys() - unset, **parts)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, map(parts.get, names))
    value = object.__new__(kind)
    for field, item in parts.items():
        object.__setattr__(value, field, item)
    return value


def _field_names(kind: Any) -> list[str] | None:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind._fields) if issubclass(kind, tuple) and hasattr(kind, "_fields") else None


def _is_pydantic(kind: type, name: str) -> bool:
    """Whether a class derives from pydantic 2's class of this name, without importing it."""
    return any(
        b.__name__ == name and b.__module__.startswith("pydantic.") and ".v1" not in b.__module__
        for b in kind.__mro__
    )


def _json(value: Any) -> bytes:
    return msgspec.json.encode(value)
