"""What reviewers did to each row of a queue: keeping it in step with the file, and counting it."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import combinations, count
from pathlib import Path

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.files import remove_drafts, replacing
from jevsim.core.locks import locked
from jevsim.core.text import clip
from jevsim.evals.cases.reviews import DISPUTED, Action, Reviewers, RowHistory, is_answer
from jevsim.evals.labelling.queues import LabelQueue, RowKey, check_writable, key_of, read_queue
from jevsim.evals.stats.agreement import agreement
from jevsim.evals.stats.intervals import Interval


class QueueStore:
    """Holds the history of each row of a queue whose file other programs may also write.

    Read and record only inside `current()`. Rows are known by their ids and not by number, since a
    spreadsheet can sort them.
    """

    queue: LabelQueue
    histories: dict[RowKey, RowHistory]
    reviewers: Reviewers

    def __init__(self, path: Path) -> None:
        self.path = path
        # How many rows an older version of the file was found to have been saved over.
        self.restored = 0
        self._places: dict[RowKey, int] = {}
        # What this store has saved, to put back if an older version is saved over the file.
        self._recorded: dict[RowKey, list[Action]] = {}
        self._pending: list[tuple[RowKey, Action]] = []
        self._version: tuple[int, ...] | None = None
        self._thread_lock = threading.Lock()
        # Refuse what is no queue before the lock makes its folder.
        read_queue(path)
        check_writable(path)
        with self.current():
            remove_drafts(path)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Lock the queue and bring it up to date. On leaving, save what was recorded."""
        with self._thread_lock, locked(self.path):
            # After a failure, what is in memory may not be on disk, and is read afresh.
            known = self._version
            self._version = None
            self._pending.clear()
            if known != file_version(self.path):
                self._load()
            yield
            self.queue.save()
            for key, act in self._pending:
                self._recorded.setdefault(key, []).append(act)
            self._version = file_version(self.path)

    def refresh(self) -> None:
        """Read the file if it has changed, and save any acts of ours that it had lost."""
        with self.current():
            pass

    def row(self, key: RowKey) -> dict[str, str]:
        if key not in self._places:
            raise InputError(f"{check_name(key)} is no longer in the queue. Reload.", self.path)
        return self.queue.rows[self._places[key]]

    def record(self, key: RowKey, act: Action) -> None:
        """Add an act to a row's history, and update the row's cells to match."""
        self.histories[key].add(act)
        self._pending.append((key, act))
        self._update_cells(key)
        if act.at and act.did in ("label", "settle"):
            self.set_source(key, "human")

    def set_source(self, key: RowKey, source: str) -> None:
        """Say whether a row's label is a person's or a model's."""
        self.queue.update(self._places[key], {"source": source})

    def is_open_elsewhere(self) -> bool:
        """Whether Excel or LibreOffice has left its mark of an open file."""
        marks = (f"~${self.path.name}", f".~lock.{self.path.name}#")
        return any(self.path.with_name(mark).exists() for mark in marks)

    def copy_if_at_risk(self) -> Path | None:
        """Copy the queue to a new file beside it, if a spreadsheet could save over our work."""
        if not (self._recorded and self.is_open_elsewhere()):
            return None
        copies = (self.path.with_stem(f"{self.path.stem}.saved-{n}") for n in count(1))
        copy = next(path for path in copies if not path.exists())
        with replacing(copy) as stream:
            stream.write(self.path.read_bytes())
        copy.chmod(self.path.stat().st_mode)
        return copy

    def _load(self) -> None:
        """Read the file, and put back any acts of ours that it has lost."""
        self.queue = read_queue(self.path)
        self.reviewers = Reviewers()
        self.histories = read_histories(self.queue, self.reviewers)
        if not self.histories:
            raise InputError("the queue has no rows. Add some with `jevsim sample`.", self.path)
        self._places = {key: place for place, key in enumerate(self.histories)}
        for key, history in self.histories.items():
            lost = [act for act in self._recorded.get(key, ()) if act not in history.acts]
            for act in lost:
                history.add(act)
            if lost:
                self.restored += 1
            if lost or "reviews" in self.row(key):
                self._update_cells(key)

    def _update_cells(self, key: RowKey) -> None:
        row = self.row(key)
        cells = self.histories[key].cells()
        if changed := {name: text for name, text in cells.items() if text != row.get(name, "")}:
            self.queue.update(self._places[key], changed)


def file_version(path: Path) -> tuple[int, ...]:
    """Return something that changes whenever a file is written or replaced."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_histories(queue: LabelQueue, reviewers: Reviewers) -> dict[RowKey, RowHistory]:
    """Read the history of each row of a queue."""
    histories = {}
    for line, row in zip(queue.lines, queue.rows, strict=True):
        key = key_of(row)
        if key in histories:
            raise InputError(f"{check_name(key)} has two rows. Keep one.", queue.path, line)
        try:
            histories[key] = RowHistory.of_row(row, reviewers)
        except ValueError as error:
            raise InputError(str(error), queue.path, line) from None
    return histories


def check_name(key: RowKey) -> str:
    """Name a row's check for a message."""
    return f"case {clip(key[0])!r}, rubric {clip(key[1])!r}"


class QueueTally(msgspec.Struct):
    """How many of a queue's rows are labelled, and with what outcome."""

    total: int
    labelled: int
    outcomes: dict[str, int]
    disputed: int
    revised: int


class ReviewerPair(msgspec.Struct):
    """How well two reviewers agree."""

    names: tuple[str, str]
    # The checks that both gave a verdict or an answer, without sight of the other or the judge.
    checks: int
    agreed: int
    share: Interval
    kappa: Interval | None


def tally(histories: Collection[RowHistory]) -> QueueTally:
    outcomes = Counter(outcome for history in histories if (outcome := history.outcome))
    revised = sum(bool(history.revised_from) for history in histories)
    return QueueTally(len(histories), outcomes.total(), outcomes, outcomes[DISPUTED], revised)


def _kind_of(label: str, history: RowHistory) -> str | None:
    """Name the set of labels that this one is from, or return None if it takes no side."""
    if history.offered and is_answer(label, history.offered):
        return "\n".join(history.offered.options)
    return "verdict" if label in ("pass", "fail") else None


def reviewer_pairs(histories: Collection[RowHistory]) -> list[ReviewerPair]:
    """Measure the agreement of each pair of reviewers who labelled a check independently."""
    # For each check: the kind of its labels, and the two that were given.
    given: dict[tuple[str, str], list[tuple[str, str, str]]] = defaultdict(list)
    for history in histories:
        labels = history.independent
        kinds = {name: kind for name in labels if (kind := _kind_of(labels[name], history))}
        for one, other in combinations(sorted(kinds), 2):
            if kinds[one] == kinds[other]:
                given[one, other].append((kinds[one], labels[one], labels[other]))
    pairs = []
    for names in sorted(given):
        kind_of_each, first, second = zip(*given[names], strict=True)
        agreed = sum(one == other for _, one, other in given[names])
        found = agreement(first, second, kind_of_each)
        pairs.append(ReviewerPair(names, len(first), agreed, *found))
    return pairs
