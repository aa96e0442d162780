"""Where the cassette of a test or a fixture is. Users' files are found so, so it can't change."""

import inspect
import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path

import pytest

from jevsim.record.pytest.settings import Node

_MOST_NAME_CHARACTERS = 80


def own_cassette(item: pytest.Item) -> Path:
    """A test's cassette: `cassettes/<test file>/<test name>.jsonl`, beside the test file."""
    return _beside(item.path, _file_name(item.name, item.listchain()[:-1]))


def fixture_cassette(name: str, scope: Node, function: Callable[..., object]) -> Path:
    """A fixture's cassette: beside its tests or, above a module's scope, beside its own file."""
    home, root = scope.path, scope.config.rootpath
    if isinstance(scope, pytest.Session | pytest.Package):
        code = getattr(inspect.unwrap(function), "__code__", None)
        home = Path(code.co_filename if code else "")
        if not home.is_relative_to(root) or "site-packages" in home.relative_to(root).parts:
            home = root / "conftest.py"
    return _beside(home, f"fixture-{_file_name(name, scope.listchain())}")


def _beside(source: Path, name: str) -> Path:
    return (source.parent / "cassettes" / source.stem / f"{name}.jsonl").resolve()


def _file_name(name: str, parents: Sequence[object]) -> str:
    name = ".".join([*(one.name for one in parents if isinstance(one, pytest.Class)), name])
    # A name that had to be altered, or that a file system may fold in case, gets a digest.
    if re.fullmatch(rf"[a-z0-9_]{{1,{_MOST_NAME_CHARACTERS}}}", name):
        return name
    digest = sha256(name.encode(errors="backslashreplace")).hexdigest()[:12]
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", name)[:_MOST_NAME_CHARACTERS].strip("-")
    return f"{readable}-{digest}"
