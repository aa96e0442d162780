"""What a reviewer can ask of a queue, and how much of it they may see."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.evals.cases.cells import storable
from jevsim.evals.cases.reviews import DISPUTED, Act, Deed
from jevsim.evals.labelling.ledger import CheckKey, QueueLedger
from jevsim.evals.labelling.passages import split_passages
from jevsim.evals.labelling.queues import TEXT_COLUMNS
from jevsim.evals.labelling.tallies import reviewer_pairs, tally
from jevsim.evals.labelling.verdicts import RunVerdicts

# Someone who labelled this recently is taken to be still at work.
_AT_WORK = timedelta(minutes=5)

Shown = dict[str, Any]


class Asking(msgspec.Struct, kw_only=True, rename="camel"):
    """One request from the page."""

    queue: str
    reviewer: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=80)]
    # Whether the checks that others labelled are to be labelled again.
    second_opinion: bool = False
    key: CheckKey | None = None
    label: Literal["pass", "fail", "unsure"] | None = None
    # The reviewer's label as the page showed it, to notice a change from another tab.
    was: str = ""
    # To settle a dispute: the labels that the page showed.
    settles: dict[str, str] | None = None
    note: Annotated[str, msgspec.Meta(max_length=10_000)] | None = None
    stay: bool = False
    reveal: bool = False

    def __post_init__(self) -> None:
        self.reviewer = " ".join(storable(self.reviewer).split())


class Desk:
    def __init__(self, ledger: QueueLedger, run: Path | None = None) -> None:
        self.ledger = ledger
        self._verdicts = RunVerdicts(run) if run else None
        self._run = run

    def show(self, ask: Asking) -> Shown:
        """The check that was asked for, or else the next to label."""
        with self.ledger.current():
            if ask.key and ask.reveal:
                self._reveal(ask.reviewer, ask.key)
            return self._view(ask, ask.key or self._next(ask))

    def save(self, ask: Asking) -> Shown:
        """Record a label, a note or both, and show what comes next."""
        if not ask.key:
            raise InputError("the request names no check.")
        with self.ledger.current():
            self.ledger.row(ask.key)
            history = self.ledger.histories[ask.key]
            note = None if ask.note is None else storable(ask.note).strip()
            if note not in (None, history.notes.get(ask.reviewer, "")):
                self._record(ask.reviewer, ask.key, "note", note or "")
            mine = history.labels.get(ask.reviewer, "")
            stale = (
                ask.settles != history.labels if ask.settles else mine not in (ask.was, ask.label)
            )
            if ask.label and stale:
                return self._view(ask, ask.key) | {"stale": True}
            if ask.label and ask.settles:
                self._record(ask.reviewer, ask.key, "settle", ask.label)
            elif ask.label and ask.label != mine:
                self._record(ask.reviewer, ask.key, "label", ask.label)
            return self._view(ask, ask.key if ask.stay or not ask.label else self._next(ask))

    def review(self, ask: Asking) -> Shown:
        """The disputes and the agreement, and with `reveal` where the judge differs."""
        with self.ledger.current():
            histories = self.ledger.histories
            disputes = [key for key, history in histories.items() if history.outcome == DISPUTED]
            for key in disputes:
                # To know that one's label is disputed is to know the other's.
                if ask.reviewer in histories[key].labels:
                    self._reveal(ask.reviewer, key)
            return self._status(ask) | {
                "pairs": reviewer_pairs(histories.values()),
                "disputes": list(map(self._line, disputes)),
                "unsure": [self._line(k) for k, h in histories.items() if h.outcome == "unsure"],
                "revised": [self._line(k) for k, h in histories.items() if h.revised_from],
                "judge": self._against_judge(ask) if ask.reveal else None,
            }

    def missing_run(self) -> str | None:
        """Why no verdict can be shown, if so."""
        path = self._run or self.ledger.queue.run_path()
        if path and path.is_file():
            return None
        cause = f"The run {path} is not there" if path else "The queue names no run"
        return f"{cause}, so the judge's verdicts can't be shown. Name it with --run."

    def _run_verdicts(self) -> RunVerdicts | None:
        path = self._run or self.ledger.queue.run_path()
        if not path or not path.is_file():
            return None
        if not self._verdicts or self._verdicts.path != path:
            self._verdicts = RunVerdicts(path)
        return self._verdicts

    def _record(self, reviewer: str, key: CheckKey, deed: Deed, value: str = "") -> None:
        self.ledger.record(key, Act(reviewer, deed, value, _time(datetime.now(UTC))))

    def _reveal(self, reviewer: str, key: CheckKey) -> None:
        """The view shows only what is on record as seen. A dispute is settled without the judge."""
        row, history = self.ledger.row(key), self.ledger.histories[key]
        if history.labels.keys() - {reviewer} and reviewer not in history.saw_reviews:
            self._record(reviewer, key, "seeReviews")
        if history.outcome in ("", DISPUTED) or reviewer in history.saw_verdict:
            return
        if (verdicts := self._run_verdicts()) and verdicts.of(row):
            self._record(reviewer, key, "seeVerdict")

    def _next(self, ask: Asking) -> CheckKey | None:
        """Rows come in the file's order, so that a half-finished queue is still a fair sample."""
        histories = self.ledger.histories
        waiting = [
            (place, key)
            for place, (key, history) in enumerate(histories.items())
            if ask.reviewer not in history.labels and (ask.second_opinion or not history.labels)
        ]
        if not ask.second_opinion:
            # People who work at the same time take turns at the rows, or all would get the first.
            since = _time(datetime.now(UTC) - _AT_WORK)
            acts = (act for history in histories.values() for act in history.acts)
            team = sorted({ask.reviewer, *(act.by for act in acts if act.at > since)})
            turn = team.index(ask.reviewer)
            waiting = [row for row in waiting if row[0] % len(team) == turn] or waiting
        return waiting[0][1] if waiting else None

    def _status(self, ask: Asking) -> Shown:
        histories = self.ledger.histories.values()
        notices = []
        if self.ledger.is_open_elsewhere():
            notices.append(
                "The queue seems to be open in a spreadsheet. Close it there without saving, "
                "or it will replace the labels given here."
            )
        if self.ledger.restored:
            notices.append(
                "An older version was saved over the queue. What was done here since the start "
                f"has been put back, in {plural(self.ledger.restored, 'row')}."
            )
        return {
            "tally": tally(histories),
            "mine": sum(ask.reviewer in history.labels for history in histories),
            "notices": notices,
            "missingRun": self.missing_run(),
        }

    def _view(self, ask: Asking, key: CheckKey | None) -> Shown:
        histories, me = self.ledger.histories, ask.reviewer
        trail = [key for key, history in histories.items() if me in history.labels]
        trail.sort(key=lambda key: histories[key].labelled_at(me))
        place = trail.index(key) if key in trail else len(trail)
        return self._status(ask) | {
            "check": self._check(me, key) if key else None,
            "back": trail[place - 1] if place else None,
            "forward": trail[place + 1] if place + 1 < len(trail) else None,
        }

    def _check(self, me: str, key: CheckKey) -> Shown:
        # `inclusion` is not sent either, since it tells how sure the judge was.
        row, history = self.ledger.row(key), self.ledger.histories[key]
        shown: Shown = {
            "key": key,
            "text": {n: split_passages(row[n]) for n in ("criterion", *TEXT_COLUMNS) if n in row},
            "label": history.labels.get(me, ""),
            "note": history.notes.get(me, ""),
        }
        if history.labels and me in history.saw_reviews:
            shown |= {"labels": history.labels, "notes": history.notes, "outcome": history.outcome}
        if history.labels and me in history.saw_verdict and (verdicts := self._run_verdicts()):
            shown |= {"verdict": verdicts.of(row), "revisedFrom": history.revised_from}
        return shown

    def _line(self, key: CheckKey) -> Shown:
        row = self.ledger.row(key)
        texts = (row[name] for name in ("output", "conversation", "state") if name in row)
        start = " ".join(passage.text for passage in split_passages(next(texts, "")[:1000]))
        return {"key": key, "start": clip(start, 160)}

    def _against_judge(self, ask: Asking) -> Shown | None:
        if not (verdicts := self._run_verdicts()):
            return None
        counts = dict.fromkeys(("agreed", "undecided", "absent"), 0)
        differing: list[Shown] = []
        for key, history in self.ledger.histories.items():
            awaited = ask.second_opinion and ask.reviewer not in history.labels
            if awaited or history.outcome not in ("pass", "fail"):
                continue
            if not (verdict := verdicts.of(self.ledger.row(key))):
                counts["absent"] += 1
                continue
            # A check's absence from the list gives its verdict away as well.
            self._reveal(ask.reviewer, key)
            if verdict.status == history.outcome:
                counts["agreed"] += 1
            elif verdict.status in ("pass", "fail"):
                differing.append(self._line(key) | {"label": history.outcome, "verdict": verdict})
            else:
                counts["undecided"] += 1
        differing.sort(key=lambda line: -abs((line["verdict"].fail_probability or 0) - 0.5))
        return {**counts, "differing": differing, "simulated": verdicts.simulated}


def _time(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
