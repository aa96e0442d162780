"""A function's version: the one that its author set, or else a digest of its source.

The digest covers the function and what it uses of its own file, such as a helper or a constant.
It can be found from the file alone, without running any of it.
"""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from textwrap import dedent
from types import CodeType
from typing import Any, NamedTuple

from jevsim.core.definitions import definitions_of, parsed

_PLAIN = (str, bytes, int, float, type(None))
_ADDING = ("append", "extend", "add", "update", "setdefault")


class Version(NamedTuple):
    text: str
    # The types of the objects that the function holds, and the digest can't see into.
    unseen: list[str]


def version_of(function: Callable[..., Any]) -> Version:
    """The version of a function that has been imported."""
    reader = _SourceReader()
    return Version(reader.function(function), reader.unseen)


class _SourceReader:
    """Digests a function with the values that it holds, and notes those that it can't read."""

    def __init__(self) -> None:
        self.unseen: list[str] = []
        # The ids of the values that are being read, since one may contain itself.
        self._reading: set[int] = set()

    def function(self, function: Callable[..., Any]) -> str:
        if (version := stated_version(function)) is not None:
            return version
        if isinstance(function, partial):
            given = (function.args, function.keywords)
            return _digest([self.function(function.func), self._value(given)])
        inner = inspect.unwrap(function)
        if not inspect.isfunction(inner):
            self.unseen.append(type(getattr(inner, "__self__", inner)).__name__)
            inner = getattr(inner, "__func__", type(inner).__call__)
        if not (code := getattr(inner, "__code__", None)):
            return _digest([type(function).__qualname__])
        linecache.checkcache(code.co_filename)
        file = "".join(linecache.getlines(code.co_filename, inner.__globals__))
        # A notebook's cell has its constants and helpers in other cells.
        is_on_disk = Path(code.co_filename).is_file()
        try:
            is_plain = is_on_disk and inner.__qualname__ == code.co_name
            if is_plain and (digest := _digest_in(file, code.co_name)):
                return digest
            texts = [inspect.getsource(inner), *_used(file, code.co_names)]
        except (OSError, SyntaxError):
            # As in `python -c`. This differs between versions of Python, which is only a miss.
            texts = ["", self._value(code)]
        names = inspect.getclosurevars(inner)
        held = dict(names.nonlocals)
        if not is_on_disk:
            held = dict(names.globals) | held
        if not texts[0]:
            # Without its source, a list that it fills can't be told from a setting.
            filled = {name for name in held if isinstance(held[name], list | dict | set)}
            self.unseen += sorted(type(held.pop(name)).__name__ for name in filled)
        constants = {name: held[name] for name in sorted(held.keys() - _written(texts[0]))}
        return _digest([*texts, self._value((constants, inner.__defaults__, inner.__kwdefaults__))])

    def _value(self, value: Any) -> str:
        """Describe a value in text that is the same in every process."""
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, tuple | list | dict) or inspect.isfunction(value):
            if id(value) in self._reading:
                return ""
            self._reading.add(id(value))
            try:
                if inspect.isfunction(value):
                    return self.function(value)
                items = value.items() if isinstance(value, dict) else value
                return f"[{','.join(map(self._value, items))}]"
            finally:
                self._reading.remove(id(value))
        if isinstance(value, set | frozenset):
            return repr(sorted(map(self._value, value)))
        if isinstance(value, CodeType):
            return self._value((value.co_code, value.co_names, value.co_consts))
        if not (inspect.ismodule(value) or inspect.isclass(value) or inspect.isbuiltin(value)):
            self.unseen.append(type(value).__name__)
        return ""


def _written(source: str) -> set[str]:
    """The names that a function writes to, such as a counter or a cache. Those are no settings."""
    names: set[str] = set()
    with suppress(SyntaxError):
        for node in ast.walk(ast.parse(dedent(source))):
            match node:
                case ast.Nonlocal() | ast.Global():
                    names.update(node.names)
                case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
                    names.add(name)
                case ast.Attribute(value=ast.Name(id=name), attr=method) if method in _ADDING:
                    names.add(name)
    return names


def stated_version(function: Callable[..., Any]) -> str | None:
    """The `version` attribute of a function, or of the object whose method it is."""
    owners = (function, getattr(function, "__self__", None))
    versions = (getattr(owner, "version", None) for owner in owners)
    return next((str(v) for v in versions if isinstance(v, str | int | float)), None)


def version_on_disk(module: str, name: str, folders: Iterable[Path]) -> str | None:
    """What `version_of` would say, if the module's file plainly shows it. Nothing is imported."""
    for folder in (*folders, *map(Path, sys.path)):
        stem = folder.joinpath(*module.split("."))
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file():
                with suppress(OSError, SyntaxError, ValueError, RecursionError, MemoryError):
                    return _version_in(path.read_text(encoding="utf-8-sig"), name)
                return None
    return None


def _version_in(file: str, name: str) -> str | None:
    """The version of a top-level function, from the text of its file."""
    for node in reversed(parsed(file).body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == f"{name}.version":
            return str(node.value.value) if isinstance(node.value, ast.Constant) else None
    return _digest_in(file, name)


def _digest_in(file: str, name: str) -> str | None:
    """The digest of a top-level function and what it uses, or None if there is none."""
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    if any(isinstance(node, functions) and node.name == name for node in parsed(file).body):
        return _digest(_used(file, [name]))
    return None


def _used(file: str, names: Iterable[str]) -> list[str]:
    """The text of each statement that defines one of these names, or one that those use."""
    lines = file.split("\n")
    texts = []
    for statement in definitions_of(names, parsed(file).body):
        decorators = getattr(statement, "decorator_list", ())
        start = min(node.lineno for node in (statement, *decorators))
        texts.append("\n".join(lines[start - 1 : statement.end_lineno]))
    return texts


def _digest(texts: Iterable[str]) -> str:
    return sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:12]
