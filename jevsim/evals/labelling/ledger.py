"""A queue's histories, kept in step with a file that other programs also write."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.reviews import Act, RowHistory
from jevsim.evals.labelling.queues import LabelQueue, queue_lock, read_queue

CheckKey = tuple[str, str]
"""A case's id and a rubric's. Rows are not known by number, since a spreadsheet can sort them."""


class QueueLedger:
    """Read and record only inside `current()`."""

    queue: LabelQueue
    histories: dict[CheckKey, RowHistory]

    def __init__(self, path: Path) -> None:
        self.path = path
        # How many rows an older version of the file was found to have been saved over.
        self.restored = 0
        self._places: dict[CheckKey, int] = {}
        self._recorded: dict[CheckKey, list[Act]] = {}
        self._pending: list[tuple[CheckKey, Act]] = []
        self._version: tuple[int, ...] | None = None
        self._threads = threading.Lock()
        # Refuse what is no queue before the lock makes its folder.
        read_queue(path)
        with self.current():
            pass

    @contextmanager
    def current(self) -> Iterator[None]:
        """Holds the queue as it is now. What is recorded is on disk when the block ends."""
        with self._threads, queue_lock(self.path):
            # After a failure, what is in memory may not be on disk, and is read afresh.
            known, self._version = self._version, None
            self._pending.clear()
            if known != self._file_version():
                self._load()
            yield
            self.queue.save()
            for key, act in self._pending:
                self._recorded.setdefault(key, []).append(act)
            self._version = self._file_version()

    def row(self, key: CheckKey) -> dict[str, str]:
        if key not in self._places:
            raise InputError(f"{_named(key)} is no longer in the queue. Reload.", self.path)
        return self.queue.rows[self._places[key]]

    def record(self, key: CheckKey, act: Act) -> None:
        self.histories[key].add(act)
        self._pending.append((key, act))
        self._write(key)
        if act.at and act.did in ("label", "settle"):
            self.queue.update(self._places[key], {"source": "human"})

    def merge(self, copy: Path) -> int:
        """Take in what was done in a copy of the queue, and count the rows that this changed."""
        other, changed = read_queue(copy), 0
        with self.current():
            for (key, theirs), row in zip(
                _histories(other, copy.stem).items(), other.rows, strict=True
            ):
                if not theirs.acts:
                    continue
                if key not in self._places or not _same_case(row, self.row(key)):
                    raise InputError(
                        f"{_named(key)} is not in {self.path.name}, or has another text there. "
                        "Merge only copies of that queue.",
                        copy,
                    )
                acts = self.histories[key].news_in(theirs, copy.stem)
                for act in acts:
                    self.record(key, act)
                changed += bool(acts)
                # What a model filled in must not pass for a person's work.
                if acts and (source := row.get("source", "human")) != "human":
                    self.queue.update(self._places[key], {"source": source})
        return changed

    def is_open_elsewhere(self) -> bool:
        """Whether Excel or LibreOffice has left its mark of an open file."""
        marks = (f"~${self.path.name}", f".~lock.{self.path.name}#")
        return any(self.path.with_name(mark).exists() for mark in marks)

    def _file_version(self) -> tuple[int, ...]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _load(self) -> None:
        self.queue = read_queue(self.path)
        self.histories = _histories(self.queue)
        if not self.histories:
            raise InputError("the queue has no rows. Add some with `jevsim sample`.", self.path)
        self._places = {key: place for place, key in enumerate(self.histories)}
        for key, history in self.histories.items():
            lost = [act for act in self._recorded.get(key, ()) if act not in history.acts]
            for act in lost:
                history.add(act)
            self.restored += bool(lost)
            if lost or "reviews" in self.row(key):
                self._write(key)

    def _write(self, key: CheckKey) -> None:
        row, cells = self.row(key), self.histories[key].cells()
        if changed := {name: text for name, text in cells.items() if text != row.get(name, "")}:
            self.queue.update(self._places[key], changed)


def _histories(queue: LabelQueue, *typist: str) -> dict[CheckKey, RowHistory]:
    histories = {}
    for line, row in zip(queue.lines, queue.rows, strict=True):
        key = row["caseId"], row["rubricId"]
        if key in histories:
            raise InputError(f"{_named(key)} has two rows. Keep one.", queue.path, line)
        try:
            histories[key] = RowHistory.of_row(row, *typist)
        except ValueError as error:
            raise InputError(str(error), queue.path, line) from None
    return histories


def _same_case(one: dict[str, str], other: dict[str, str]) -> bool:
    return len({row["fingerprint"] for row in (one, other) if "fingerprint" in row}) < 2


def _named(key: CheckKey) -> str:
    return f"case {clip(key[0])!r}, rubric {clip(key[1])!r}"
