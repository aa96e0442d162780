"""The rules of labelling: what a reviewer can do to a queue, and how much of it they may see.

A label is worth most if it is given blind. So the judge's verdict and other reviewers' labels are
shown only after the queue has recorded that this reviewer saw them.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, one_line, plural
from jevsim.evals.cases.cells import storable
from jevsim.evals.cases.reviews import DISPUTED, Action, ActionKind, RowHistory, is_answer
from jevsim.evals.labelling.dealing import Dealer
from jevsim.evals.labelling.passages import split_passages
from jevsim.evals.labelling.queues import TEXT_COLUMNS, RowKey
from jevsim.evals.labelling.store import QueueStore, file_version, reviewer_pairs, tally
from jevsim.evals.labelling.verdicts import RunVerdicts

# The first queues spelt out the direction marks of Arabic and Hebrew text.
_SPELT_MARK = re.compile(r"\\u(202[a-e]|206[6-9])")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")

View = dict[str, Any]


class UnofferedLabelError(InputError):
    """A request with a label that its check can't have."""


class PageRequest(msgspec.Struct, kw_only=True, rename="camel"):
    """One request from the page."""

    # Tells apart the tabs that are open, even under one name.
    tab: Annotated[str, msgspec.Meta(max_length=80)]
    reviewer: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=80)]
    # Whether the checks that others labelled are to be labelled again.
    second_opinion: bool = False
    key: Annotated[RowKey, msgspec.Meta(min_length=2, max_length=3)] | None = None
    label: str | None = None
    # Whether to take the reviewer's label away.
    clear: bool = False
    # The reviewer's label as the page showed it, to notice a change from another tab.
    was: str = ""
    # To settle a dispute: the labels that the page showed.
    settles: dict[str, str] | None = None
    # The label of others' that the reviewer was asked about, and chose to replace.
    overturns: str = ""
    note: Annotated[str, msgspec.Meta(max_length=10_000)] | None = None
    stay: bool = False
    reveal: bool = False

    def __post_init__(self) -> None:
        self.reviewer = " ".join(one_line(storable(self.reviewer)).split())


class QueueReview:
    """Answers the page's requests for one queue."""

    def __init__(self, store: QueueStore, run: Path | None = None) -> None:
        self.store = store
        self.dealer = Dealer(store.path)
        self._run = run
        # The verdicts, with the path and the version of the file that they were read from.
        self._verdicts: tuple[object, RunVerdicts] | None = None
        if run:
            self._read_verdicts(run)

    def show(self, request: PageRequest) -> View:
        """Show the check that was asked for, or else the next one to label."""
        with self._serving(request):
            if request.key and request.reveal:
                self._reveal(request.reviewer, request.key)
            return self._view(request, request.key or self._next(request))

    def save(self, request: PageRequest) -> View:
        """Record a note, and give or clear a label. Show what comes next."""
        key = request.key
        if not key:
            raise InputError("the request names no check.")
        with self._serving(request):
            reviewer = request.reviewer
            self.store.row(key)  # Refuses a check that has left the queue.
            history = self.store.histories[key]
            if request.label is not None and request.label not in history.choices:
                raise UnofferedLabelError(f"{clip(request.label)!r} is no label for this check.")
            if request.note is not None:
                note = storable(request.note).strip()
                if note != history.notes.get(reviewer, ""):
                    self._record(reviewer, key, "note", note)
            if request.clear and reviewer in history.labels:
                self._record(reviewer, key, "clear")
                self.dealer.hold(request.tab, reviewer, key)
            if not request.label:
                return self._view(request, key)
            if _is_stale(request, history):
                return self._view(request, key) | {"stale": True}
            overturns = _would_overturn(request, history)
            if overturns and request.overturns != history.outcome:
                return self._view(request, key) | {"asks": True}
            if request.settles or overturns:
                self._record(reviewer, key, "settle", request.label)
            elif request.label != history.labels.get(reviewer):
                self._record(reviewer, key, "label", request.label)
        # The tab keeps its check until the label is on disk.
        with self._serving(request):
            return self._view(request, key if request.stay else self._next(request))

    def hold(self, request: PageRequest) -> View:
        """Keep a check from being dealt to other tabs. With no check, let go of the tab's."""
        self.dealer.hold(request.tab, request.reviewer, request.key)
        return {}

    def mine(self, request: PageRequest) -> View:
        """List all of the reviewer's labels and notes, the latest label first."""
        with self._serving(request):
            reviewer = request.reviewer
            histories = self.store.histories
            labelled = dict.fromkeys(reversed(self._trail(reviewer)))
            noted = dict.fromkeys(key for key in histories if histories[key].notes.get(reviewer))
            lines = [
                self._list_entry(key) | _own_work(histories[key], reviewer)
                for key in labelled | noted
            ]
            return self._status(request) | {"lines": lines}

    def review(self, request: PageRequest) -> View:
        """Show the disputes and the agreement and, with `reveal`, where the judge differs."""
        with self._serving(request):
            histories = self.store.histories
            disputes = [key for key, history in histories.items() if history.outcome == DISPUTED]
            for key in disputes:
                # To know that one's label is disputed is to know the other's.
                if request.reviewer in histories[key].labels:
                    self._reveal(request.reviewer, key)
            return self._status(request) | {
                "pairs": reviewer_pairs(histories.values()),
                "disputes": list(map(self._list_entry, disputes)),
                "unsure": [
                    self._list_entry(k) for k, h in histories.items() if h.outcome == "unsure"
                ],
                "revised": [self._list_entry(k) for k, h in histories.items() if h.revised_from],
                "judge": self._against_judge(request) if request.reveal else None,
            }

    def missing_run(self) -> str | None:
        """Say why the judge's verdicts can't be shown, or return None if they can."""
        if self.store.queue.compares_versions:
            return "The judge's verdicts stay hidden, as they might tell the two versions apart."
        path = self._run or self.store.queue.run_path()
        if path and path.is_file():
            return None
        cause = f"The run {path} is not there" if path else "The queue names no run"
        return f"{cause}, so the judge's verdicts can't be shown. Name it with --run."

    @contextmanager
    def _serving(self, request: PageRequest) -> Iterator[None]:
        """Open the store, and spell the request's reviewer as the queue does."""
        with self.store.current():
            request.reviewer = self.store.reviewers.name(request.reviewer)
            yield

    def _run_verdicts(self) -> RunVerdicts | None:
        path = self._run or self.store.queue.run_path()
        if not path or self.missing_run():
            return None
        return self._read_verdicts(path)

    def _read_verdicts(self, path: Path) -> RunVerdicts:
        """Return a run's verdicts, reading it again if it has been rewritten."""
        version = path, path.is_file() and file_version(path)
        if not self._verdicts or self._verdicts[0] != version:
            self._verdicts = version, RunVerdicts(path)
        return self._verdicts[1]

    def _record(self, reviewer: str, key: RowKey, deed: ActionKind, value: str = "") -> None:
        self.store.record(key, Action(reviewer, deed, value, _timestamp(datetime.now(UTC))))

    def _reveal(self, reviewer: str, key: RowKey) -> None:
        """Record that the reviewer sees the others' labels and the judge's verdict on a check.

        A view shows only what is on record as seen. The verdict is held back until the check has an
        undisputed label, so that a dispute is settled without the judge.
        """
        row = self.store.row(key)
        history = self.store.histories[key]
        if history.labels.keys() - {reviewer} and reviewer not in history.saw_reviews:
            self._record(reviewer, key, "seeReviews")
        if history.outcome in ("", DISPUTED) or reviewer in history.saw_verdict:
            return
        if (verdicts := self._run_verdicts()) and verdicts.of(row):
            self._record(reviewer, key, "seeVerdict")

    def _next(self, request: PageRequest) -> RowKey | None:
        """Deal the next check for this tab to label, or return None if none is free."""
        waiting = self._waiting(request)
        return self.dealer.deal(request.tab, request.reviewer, waiting, request.second_opinion)

    def _waiting(self, request: PageRequest) -> list[RowKey]:
        """Return the checks that this reviewer has yet to label.

        They come in the file's order, so that a half-finished queue is still a fair sample.
        """
        return [
            key
            for key, history in self.store.histories.items()
            if request.reviewer not in history.labels
            and (request.second_opinion or not history.labels)
        ]

    def _trail(self, reviewer: str) -> list[RowKey]:
        """Return the checks that a reviewer has labelled, in the order in which they did."""
        histories = self.store.histories
        labelled = (key for key, history in histories.items() if reviewer in history.labels)
        return sorted(labelled, key=lambda key: histories[key].labelled_at(reviewer))

    def _status(self, request: PageRequest) -> View:
        """Return the counts and notices that every view carries."""
        histories = self.store.histories.values()
        notices = []
        if self.store.is_open_elsewhere():
            notices.append(
                "The queue seems to be open in a spreadsheet. Close it there without saving, "
                "or it will replace the labels given here."
            )
        if self.store.restored:
            notices.append(
                "An older version was saved over the queue. What was done here since the start "
                f"has been put back, in {plural(self.store.restored, 'row')}."
            )
        return {
            "reviewer": request.reviewer,
            "tally": tally(histories),
            "mine": sum(request.reviewer in history.labels for history in histories),
            "notices": notices,
            "missingRun": self.missing_run(),
        }

    def _view(self, request: PageRequest, key: RowKey | None) -> View:
        """Return the view of one check, with the reviewer's previous and next labelled ones."""
        reviewer = request.reviewer
        trail = self._trail(reviewer)
        place = trail.index(key) if key in trail else len(trail)
        return self._status(request) | {
            "check": self._check(reviewer, key) if key else None,
            # If no check was dealt though some are waiting, other tabs have those open.
            "held": [] if key else self._waiting(request),
            "back": trail[place - 1] if place else None,
            "forward": trail[place + 1] if place + 1 < len(trail) else None,
        }

    def _check(self, reviewer: str, key: RowKey) -> View:
        """Return a check's text, and as much of its labels and verdict as the reviewer may see."""
        # `inclusion` is never sent, since it tells how sure the judge was.
        row = self.store.row(key)
        history = self.store.histories[key]
        # Whoever comes back to a check that another has settled is told so.
        settled = reviewer in history.labels and history.settled_by not in ("", reviewer)
        if settled and reviewer not in history.saw_reviews:
            self._record(reviewer, key, "seeReviews")
        columns = [name for name in ("criterion", *TEXT_COLUMNS) if name in row]
        shown: View = _own_work(history, reviewer) | {
            "key": key,
            "text": {name: split_passages(_with_direction_marks(row[name])) for name in columns},
            "choices": history.choices,
        }
        if history.labels and reviewer in history.saw_reviews:
            shown |= {
                "labels": history.labels,
                "notes": history.notes,
                "outcome": history.outcome,
                "settledBy": history.settled_by,
            }
        if (
            history.labels
            and reviewer in history.saw_verdict
            and (verdicts := self._run_verdicts())
        ):
            shown |= {"verdict": verdicts.of(row), "revisedFrom": history.revised_from}
        return shown

    def _list_entry(self, key: RowKey) -> View:
        """Return a check's ids and the start of its text, for a list."""
        row = self.store.row(key)
        texts = (row[name] for name in ("output", "conversation", "state") if name in row)
        opening = _with_direction_marks(next(texts, "")[:1000])
        start = " ".join(passage.text for passage in split_passages(opening))
        return {"key": key, "start": clip(start, 160)}

    def _against_judge(self, request: PageRequest) -> View | None:
        """Compare the labels with the judge's verdicts, listing its surest disagreements first."""
        if not (verdicts := self._run_verdicts()):
            return None
        counts = dict.fromkeys(("agreed", "undecided", "absent"), 0)
        differing: list[View] = []
        for key, history in self.store.histories.items():
            awaited = request.second_opinion and request.reviewer not in history.labels
            answered = bool(history.offered and is_answer(history.outcome, history.offered))
            if awaited or not (answered or history.outcome in ("pass", "fail")):
                continue
            if not (verdict := verdicts.of(self.store.row(key))):
                counts["absent"] += 1
                continue
            # A check's absence from the list gives its verdict away as well.
            self._reveal(request.reviewer, key)
            said = verdict.status if verdict.status in ("pass", "fail") else None
            judged = verdict.pick if answered else said
            if judged == history.outcome:
                counts["agreed"] += 1
            elif judged:
                differing.append(
                    self._list_entry(key) | {"label": history.outcome, "verdict": verdict}
                )
            else:
                counts["undecided"] += 1
        differing.sort(key=lambda line: -line["verdict"].sureness())
        return {**counts, "differing": differing, "simulated": verdicts.simulated}


def _own_work(history: RowHistory, reviewer: str) -> View:
    return {"label": history.labels.get(reviewer, ""), "note": history.notes.get(reviewer, "")}


def _with_direction_marks(cell: str) -> str:
    """Put back the direction marks that are spelt out in a cell of right-to-left text."""
    if not _RIGHT_TO_LEFT.search(cell):
        return cell
    return _SPELT_MARK.sub(lambda found: chr(int(found[1], 16)), cell)


def _would_overturn(request: PageRequest, history: RowHistory) -> bool:
    """Whether a label would undo another's settlement, or replace labels that nobody disputes."""
    if history.outcome in ("", DISPUTED, request.label):
        return False
    if request.reviewer in history.labels and history.settled_by not in ("", request.reviewer):
        return True
    others = history.standing.keys() - {request.reviewer}
    return bool(request.settles and others and history.outcome != "unsure")


def _is_stale(request: PageRequest, history: RowHistory) -> bool:
    """Whether the labels that a request would replace have changed since the page showed them."""
    if request.settles:
        return request.settles != history.labels
    return history.labels.get(request.reviewer, "") not in (request.was, request.label)


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
