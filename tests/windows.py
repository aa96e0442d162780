"""Windows' rule for open files, imitated: one that this process holds can't be moved or deleted."""

import errno
import os
import threading
from contextlib import suppress
from pathlib import Path

import pytest

DESCRIPTORS = Path("/proc/self/fd")
needs_proc = pytest.mark.skipif(not DESCRIPTORS.is_dir(), reason="lists open files through /proc")


def open_files():
    """The paths of the files that this process has open."""
    paths = set()
    for descriptor in DESCRIPTORS.iterdir():
        with suppress(OSError):
            paths.add(descriptor.readlink())
    return paths


def imitate_windows(monkeypatch):
    # Windows checks and deletes in one step, so no thread may open the file in between.
    one_step = threading.RLock()
    open_descriptor = os.open

    def opening(*arguments, **options):
        with one_step:
            return open_descriptor(*arguments, **options)

    def refusing(function):
        def call(*paths, **options):
            with one_step:
                if held := open_files() & {Path(os.fsdecode(path)).resolve() for path in paths}:
                    raise PermissionError(errno.EACCES, "The file is in use", str(held.pop()))
                return function(*paths, **options)

        return call

    monkeypatch.setattr(os, "open", opening)
    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
