"""A function's version: the one that its author set, or else a digest of its source.

The digest covers the function and what it uses of its own file, such as a helper or a constant.
It can be found from the file alone, without running any of it.
"""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

_PLAIN = (str, bytes, int, float, type(None))
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def version_of(function: Callable[..., Any]) -> str:
    if (version := stated_version(function)) is not None:
        return version
    if isinstance(function, partial):
        given = [*function.args, *sorted(function.keywords.items())]
        return _digest([version_of(function.func), *map(_plain, given)])
    inner = inspect.unwrap(function)
    if not inspect.isfunction(inner):
        inner = getattr(inner, "__func__", type(inner).__call__)
    if not (code := getattr(inner, "__code__", None)):
        return _digest([type(function).__qualname__])
    linecache.checkcache(code.co_filename)
    file = "".join(linecache.getlines(code.co_filename, inner.__globals__))
    try:
        if inner.__qualname__ == code.co_name and (digest := _digest_in(file, code.co_name)):
            return digest
        own = inspect.getsource(inner)
    except (OSError, SyntaxError):
        # As in `python -c`. This differs between versions of Python, which is only a miss.
        return _digest([code.co_code.hex(), *code.co_names, *map(_plain, code.co_consts)])
    # Two closures of one source differ in what they hold, unless that is a counter.
    held = [] if "nonlocal" in own else list(inspect.getclosurevars(inner).nonlocals.values())
    held += inner.__defaults__ or ()
    return _digest([own, *_used(file, code.co_names), *map(_plain, held)])


def stated_version(function: Callable[..., Any]) -> str | None:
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
    for node in reversed(_parsed(file).body):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == f"{name}.version":
            return str(node.value.value) if isinstance(node.value, ast.Constant) else None
    return _digest_in(file, name)


def _digest_in(file: str, name: str) -> str | None:
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    if any(isinstance(node, functions) and node.name == name for node in _parsed(file).body):
        return _digest(_used(file, [name]))
    return None


def _used(file: str, names: Iterable[str]) -> list[str]:
    """The text of each statement that defines one of these names, or one that those use."""
    wanted, found = set(names), dict[int, ast.stmt]()
    statements = [(node, set(_defined(node))) for node in _parsed(file).body]
    while new := {n.lineno: n for n, own in statements if own & wanted and n.lineno not in found}:
        found |= new
        wanted |= {n.id for one in new.values() for n in ast.walk(one) if isinstance(n, ast.Name)}
    lines = file.split("\n")
    return [
        "\n".join(lines[min(starts) - 1 : node.end_lineno])
        for _, node in sorted(found.items())
        for starts in [[n.lineno for n in (node, *getattr(node, "decorator_list", ()))]]
    ]


def _defined(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        for target in getattr(node, "targets", None) or [getattr(node, "target", node)]:
            yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))


@lru_cache(8)
def _parsed(file: str) -> ast.Module:
    return ast.parse(file)


def _plain(value: Any) -> str:
    """Only what can't change while a function runs, and is the same in every process."""
    if isinstance(value, tuple):
        return repr(list(map(_plain, value)))
    return repr(value) if isinstance(value, _PLAIN) else ""


def _digest(texts: Iterable[str]) -> str:
    return sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:12]
