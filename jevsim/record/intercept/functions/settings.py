"""The settings of a recorded method's object, which choose its answer as its arguments do."""

import ast
import inspect
import logging
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from jevsim.core.secrets import PASSWORD_IN_ADDRESS
from jevsim.record.intercept.functions.source import tree_of
from jevsim.record.intercept.functions.values import UnrecordableError, encode
from jevsim.record.providers.credentials import credentials_in, is_credential_header
from jevsim.record.providers.tools.marks import SETTINGS
from jevsim.record.providers.tools.secrets import secrecy, secrets_in_text

_PLAIN = (str, int, float, Enum, tuple, frozenset)
_CHANGING = ("append", "extend", "add", "update", "setdefault", "insert", "pop", "remove", "clear")
# Locks, semaphores and pools choose no answer.
_MACHINERY = ("_thread", "threading", "asyncio", "concurrent", "itertools")
_MOST_NESTING = 4
_ABSENT = object()


class UnkeyableSettingError(Exception):
    """A method uses an attribute that can't be keyed. The arguments are its name and its kind."""


class _Usage(NamedTuple):
    """The attributes that a method mentions, itself or through others, and those it changes."""

    read: frozenset[str]
    changed: frozenset[str]
    # Whether it hands its object to other code, which may read anything.
    reads_all: bool


def settings_of(
    owner: Any, method: Callable[..., Any], ignored: frozenset[str], secrets: list[str]
) -> dict[str, Any]:
    """Describe an object by what it was built with and what its method reads, but not its state.

    That means the attributes named after its constructor's parameters, and any others that the
    method reads and does not change. Its credentials are added to `secrets`. A connection or a
    client may hold a setting but can't be compared, so it raises `UnkeyableSettingError`.
    """
    kind: Any = owner if inspect.isclass(owner) else type(owner)
    usage = _usage(kind, inspect.unwrap(getattr(method, "__func__", method)))
    given = set() if owner is kind else _parameters(kind)
    read = set(usage.read)
    if usage.reads_all and owner is not kind:
        read.update(getattr(owner, "__dict__", ()))
    values = {name: _given_value(owner, name) for name in given}
    # A parameter that is kept under no name of its own may have gone into any attribute.
    is_accounted_for = all(
        value is not _ABSENT or name in ignored or secrecy(name, None, in_link=True)
        for name, value in values.items()
    )
    for name in read - given - {f"_{name}" for name in given} - usage.changed:
        values[name] = _own_value(owner, name)
    settings: dict[str, Any] = {"$class": kind.__qualname__}
    further = {}
    for name, value in sorted(values.items()):
        if value is _ABSENT or _is_machinery(value):
            continue
        spellings = {name, f"_{name}", name.lstrip("_")}
        is_log = isinstance(value, list | set) and spellings & usage.changed
        if spellings & ignored or secrecy(name, value, in_link=True) == "credential":
            secrets += credentials_among(name, value)
        elif name in given and isinstance(value, _PLAIN) and _is_encodable(value):
            settings[name] = encode(value)
        elif spellings & read and _is_known_by_name(value):
            further[name] = value.__qualname__
        elif value is not None and not is_log:
            try:
                further[name] = describe(value)
            except UnrecordableError as error:
                if spellings & read and (name in given or not is_accounted_for):
                    raise UnkeyableSettingError(name, error) from None
    if further:
        settings[SETTINGS] = further
    return settings


def describe(value: Any, depth: int = 0) -> Any:
    """Put a setting into JSON that is the same on every machine, or raise `UnrecordableError`."""
    if isinstance(value, Path) and value.is_relative_to(here := Path.cwd()):
        return encode(value.relative_to(here))
    try:
        return encode(value)
    except UnrecordableError:
        if depth >= _MOST_NESTING:
            raise
        if isinstance(value, list | tuple):
            return [describe(item, depth + 1) for item in value]
        if isinstance(value, dict):
            return {str(name): describe(item, depth + 1) for name, item in value.items()}
        kind: Any = type(value)
        if not (_is_users(kind) and hasattr(value, "__dict__")):
            raise
    parts = {name: item for name, item in vars(value).items() if not _is_machinery(item)}
    return {"$class": kind.__qualname__} | describe(dict(sorted(parts.items())), depth + 1)


def credentials_among(name: str, value: object, depth: int = 0) -> list[str]:
    """List the secrets in a value that stays out of the key, since a reply may repeat them."""
    if isinstance(value, dict) and depth < _MOST_NESTING:
        return [s for n, item in value.items() for s in credentials_among(str(n), item, depth + 1)]
    if isinstance(value, tuple) and name == "auth":
        return [item for item in value[1:] if isinstance(item, str)]
    if not isinstance(value, str):
        return []
    if secrecy(name, value, in_link=True):
        return [value.removeprefix("Bearer ")]
    if is_credential_header(name):
        return list(credentials_in(name.lower(), value))
    return [*PASSWORD_IN_ADDRESS.findall(value), *secrets_in_text(value, certain=True)]


@cache
def _parameters(kind: type) -> set[str]:
    """The names of what a class is built with."""
    names = set(getattr(kind, "model_fields", ()))
    for base in kind.__mro__:
        if inspect.isfunction(initialiser := vars(base).get("__init__")):
            for parameter in list(inspect.signature(initialiser).parameters.values())[1:]:
                # A library's `**kwargs` only passes on what has a name elsewhere.
                if _is_users(base) or not str(parameter).startswith("*"):
                    names.add(parameter.name)
    return names


def _given_value(owner: Any, name: str) -> Any:
    private = inspect.getattr_static(owner, f"_{name}", _ABSENT)
    value = inspect.getattr_static(owner, name, private)
    if inspect.ismemberdescriptor(value) or isinstance(value, property):
        return getattr(owner, f"_{name}", None) or getattr(owner, name, None)
    return value


def _own_value(owner: Any, name: str) -> Any:
    """Read an attribute that holds data, without running any of its class's code."""
    on_class = inspect.getattr_static(owner if inspect.isclass(owner) else type(owner), name, None)
    if inspect.ismemberdescriptor(on_class):
        return getattr(owner, name, _ABSENT)
    if hasattr(type(on_class), "__get__") or name.startswith("__"):
        return _ABSENT
    private = getattr(owner, "__pydantic_private__", None) or {}
    return private.get(name, inspect.getattr_static(owner, name, _ABSENT))


@cache
def _usage(kind: type, method: Any) -> _Usage:
    read: set[str] = set()
    changed: set[str] = set()
    reads_all = False
    waiting = [method]
    while waiting:
        tree = tree_of(waiting.pop())
        if tree is None:
            reads_all = True
            continue
        nodes = list(ast.walk(tree))
        names = [name for node in nodes if (name := _attribute(node, kind))]
        reads_all |= sum(getattr(node, "id", "") in ("self", "super") for node in nodes) > len(
            names
        )
        changed.update(filter(None, (_attribute(_changed_by(node), kind) for node in nodes)))
        for name in set(names) - read:
            read.add(name)
            if helper := _function_of(inspect.getattr_static(kind, name, None)):
                waiting.append(helper)
    return _Usage(frozenset(read), frozenset(changed), reads_all)


def _attribute(node: ast.AST | None, kind: type) -> str | None:
    """The name in `self.name`, as its object holds it."""
    match node:
        case ast.Attribute(value=ast.Name(id="self" | "cls"), attr=name):
            is_mangled = name.startswith("__") and not name.endswith("__")
            return f"_{kind.__name__.lstrip('_')}{name}" if is_mangled else name
    return None


def _changed_by(node: ast.AST) -> ast.AST | None:
    """The expression whose value a node assigns to or changes in place."""
    match node:
        case ast.Attribute(ctx=ast.Store()):
            return node
        case ast.Subscript(value=target, ctx=ast.Store()):
            return target
        case ast.Attribute(value=target, attr=method) if method in _CHANGING:
            return target
    return None


def _function_of(member: Any) -> Any:
    """The function behind a method or a property, or None for any other member of a class."""
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    function = inspect.unwrap(member) if hasattr(type(member), "__get__") else None
    return function if inspect.isfunction(function) else None


def _is_encodable(value: Any) -> bool:
    with suppress(UnrecordableError):
        encode(value)
        return True
    return False


def _is_known_by_name(value: Any) -> bool:
    """Whether a value is a class or a function of a module, which holds no values of its own."""
    return (inspect.isclass(value) or inspect.isfunction(value)) and "<" not in value.__qualname__


def _is_machinery(value: Any) -> bool:
    module = type(value).__module__.partition(".")[0]
    return module in _MACHINERY or isinstance(value, logging.Logger | logging.LoggerAdapter)


@cache
def _is_users(kind: type) -> bool:
    """Whether a class is the application's own. A library's insides change with its releases."""
    try:
        file = Path(inspect.getfile(kind))
    except (OSError, TypeError):
        return kind.__module__ == "__main__"
    is_installed = {"site-packages", "dist-packages"} & set(file.parts)
    return not (is_installed or file.is_relative_to(sysconfig.get_path("stdlib")))
