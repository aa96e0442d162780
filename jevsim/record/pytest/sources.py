"""What a suite's files say, before any of them is imported."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from glob import glob
from pathlib import Path

import pytest

_USE = re.compile(rb"mark\.jevsim|jevsim_controls|jevsim\.use\b|from jevsim import")


def mention_jevsim(config: pytest.Config) -> bool:
    return any(b"jevsim" in text and _USE.search(text) for text in map(read, test_files(config)))


def test_files(config: pytest.Config) -> Iterator[Path]:
    """Those that pytest is about to collect, and the conftest files at and above them."""
    here, root = config.invocation_params.dir, config.rootpath
    given = [here / str(a).partition("::")[0] for a in config.known_args_namespace.file_or_dir]
    found = (glob(name, root_dir=root) for name in config.getini("testpaths"))  # noqa: PTH207
    usual = [root / path for paths in found for path in paths]
    patterns = [*config.getini("python_files"), "conftest.py"]
    skipped = config.getini("norecursedirs")
    for start in list(filter(Path.exists, given)) or (here == root and usual) or [here]:
        yield from (up / "conftest.py" for up in start.parents if up.is_relative_to(root))
        if start.is_file():
            yield start
        for folder, inner, names in os.walk(start):
            is_environment = "pyvenv.cfg" in names or "conda-meta" in inner
            inner[:] = [] if is_environment else [n for n in inner if not _matches(n, skipped)]
            sources = (name for name in names if name.endswith(".py"))
            yield from (Path(folder, name) for name in sources if _matches(name, patterns))


def read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else b""
    return b""


def _matches(name: str, patterns: list[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
