"""A lock that makes the writers of one file take turns, across threads and processes.

It calls the operating system directly. `filelock` adds an audit hook when it is imported, which
can never be removed, and which breaks a user's program whose threads fork at the same time.
"""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        while True:
            try:
                return msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            except OSError as error:
                if error.errno != errno.EACCES:
                    raise
            time.sleep(0.005)

    def _unlock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX)

    def _unlock(descriptor: int) -> None:
        # Closing is not enough, since a child that was forked meanwhile shares the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other writer has a file, and keep them from it until the block ends.

    The lock is on a hidden file beside it, which is there only meanwhile. The file itself stays
    closed, because Windows can't replace or delete an open one.
    """
    target = path.resolve()
    lock = target.with_name(f".{target.name}.lock")
    try:
        descriptor = _acquire(lock)
    except OSError as error:
        error.filename = str(path)
        raise
    try:
        yield
    finally:
        _release(lock, descriptor)


def _acquire(lock: Path) -> int:
    lock.parent.mkdir(parents=True, exist_ok=True)
    while True:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            _lock(descriptor)
            # The writer that we waited for may have deleted it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), lock.stat()):
                    return descriptor
            _unlock(descriptor)
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _release(lock: Path, descriptor: int) -> None:
    is_deleted = False
    try:
        with suppress(OSError):
            lock.unlink()
            is_deleted = True
        _unlock(descriptor)
    finally:
        os.close(descriptor)
    if not is_deleted:
        # Windows deletes it only once closed. If a waiter has it open, that one will delete it.
        with suppress(OSError):
            lock.unlink()
