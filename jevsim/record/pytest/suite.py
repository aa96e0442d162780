"""What can be told of a suite without the rest of jevsim: above all, whether it uses jevsim."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from glob import glob
from pathlib import Path

import pytest

# Set in the config's stash if this process has left out any of the tests that it collected.
DESELECTED = pytest.StashKey[bool]()
# Set there if `jevsim_vcr` or `--jevsim-adopt` is.
SERVES_VCR = pytest.StashKey[bool]()

_USE = re.compile(rb"mark\.jevsim|jevsim_controls|jevsim\.use\b|from jevsim import")


def uses_jevsim(item: pytest.Item) -> bool:
    """Whether a test has the marker, the fixture that implies it, or a `vcr` marker to serve."""
    has_fixture = "jevsim_controls" in getattr(item, "fixturenames", ())
    return has_fixture or item.get_closest_marker("jevsim") is not None or has_vcr_marker(item)


def has_vcr_marker(item: pytest.Item) -> bool:
    """Whether a test has the `vcr` marker, in a run where jevsim serves that."""
    return SERVES_VCR in item.config.stash and item.get_closest_marker("vcr") is not None


def mentions_jevsim(config: pytest.Config) -> bool:
    """Whether the text of any test file seems to use jevsim. Nothing is imported to find out."""
    texts = map(read_or_empty, test_files(config))
    return any(b"jevsim" in text and _USE.search(text) for text in texts)


def test_files(config: pytest.Config) -> Iterator[Path]:
    """The files that pytest is about to collect, and the conftest files at and above them."""
    root = config.rootpath
    patterns = [*config.getini("python_files"), "conftest.py"]
    skipped = config.getini("norecursedirs")
    for start in _starting_paths(config):
        yield from (up / "conftest.py" for up in start.parents if up.is_relative_to(root))
        if start.is_file():
            yield start
        for folder, inner, names in os.walk(start):
            if "pyvenv.cfg" in names or "conda-meta" in inner:
                # pytest doesn't look inside a virtual environment.
                inner.clear()
            inner[:] = [name for name in inner if not _matches(name, skipped)]
            sources = (name for name in names if name.endswith(".py"))
            yield from (Path(folder, name) for name in sources if _matches(name, patterns))


def _starting_paths(config: pytest.Config) -> list[Path]:
    """Where pytest will collect: its arguments, or else `testpaths`, or else where it was run."""
    here = config.invocation_params.dir
    arguments = config.known_args_namespace.file_or_dir
    given = [here / str(argument).partition("::")[0] for argument in arguments]
    paths = [path for path in given if path.exists()]
    if not paths and here == config.rootpath:
        for pattern in config.getini("testpaths"):
            paths += [here / name for name in glob(pattern, root_dir=here)]  # noqa: PTH207
    return paths or [here]


def read_or_empty(path: Path) -> bytes:
    """A file's content, or nothing if it is missing or can't be read."""
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
