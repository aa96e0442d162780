"""The rules of labelling: what a reviewer can do to a queue, and how much of it they may see.

A label is worth most if it is given blind. So the judge's verdict and other reviewers' labels are
shown only after the queue has recorded that this reviewer saw them.
"""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip, plural
from jevsim.core.wire.answers import pick_of
from jevsim.evals.benchmark.answers import sole_answer
from jevsim.evals.cases.cells import storable
from jevsim.evals.cases.offered import offered_in
from jevsim.evals.cases.reviews import DISPUTED, Action, ActionKind, RowHistory, is_answer
from jevsim.evals.labelling.passages import split_passages
from jevsim.evals.labelling.queues import TEXT_COLUMNS, RowKey
from jevsim.evals.labelling.store import QueueStore, reviewer_pairs, tally
from jevsim.evals.rubrics.checks import Status
from jevsim.evals.run.format import read_run


class JudgeVerdict(msgspec.Struct, rename="camel"):
    """The judge's verdict on one check, as the page shows it."""

    status: Status
    fail_probability: float | None
    reason: str | None
    simulated: bool
    # Whether another repeat of the case came out otherwise. The first repeat is the one shown.
    varies: bool
    # For a row that offers answers: the one that it picked.
    pick: str | None
    pick_probability: float | None


class RunVerdicts:
    """The judge's verdicts, which come from the run and never from the queue."""

    def __init__(self, path: Path) -> None:
        run = read_run(path)
        self.path = path
        self.simulated = run.simulated
        self._fingerprints = {case.case_id: case.fingerprint for case in run.cases}
        self._verdicts: dict[tuple[str, str], JudgeVerdict] = {}
        self._scores: set[str] = set()
        for case in sorted(run.cases, key=lambda case: case.repeat):
            for check in case.checks:
                failing = check.scores.unacceptable if check.scores else None
                answer = sole_answer(check)
                pick, chance = pick_of(answer) if answer else (None, None)
                verdict = JudgeVerdict(
                    check.status, failing, check.reason, run.simulated, False, pick, chance
                )
                if answer and answer.type == "score":
                    self._scores.add(check.rubric_id)
                first = self._verdicts.setdefault((case.case_id, check.rubric_id), verdict)
                first.varies |= first.status != check.status
                if check.status == "skipped":
                    first.varies |= first.pick != pick

    def of(self, row: Mapping[str, str]) -> JudgeVerdict | None:
        """Return the verdict on a row, or None if the run lacks it or judged another text."""
        judged = self._fingerprints.get(row["caseId"])
        if judged and judged != row.get("fingerprint", judged):
            return None
        verdict = self._verdicts.get((row["caseId"], row["rubricId"]))
        if verdict is None or verdict.pick is None:
            return verdict
        offered = offered_in(row)
        if offered is None:
            return msgspec.structs.replace(verdict, pick=None)
        if row["rubricId"] not in self._scores:
            return verdict
        levels = {str(place): name for place, name in enumerate(offered.options)}
        return msgspec.structs.replace(verdict, pick=levels.get(verdict.pick))


# Someone who labelled this recently is taken to be still at work.
_AT_WORK = timedelta(minutes=5)

View = dict[str, Any]


class UnofferedLabelError(InputError):
    """A request with a label that its check can't have."""


class PageRequest(msgspec.Struct, kw_only=True, rename="camel"):
    """One request from the page."""

    queue: str
    reviewer: Annotated[str, msgspec.Meta(pattern=r"\S", max_length=80)]
    # Whether the checks that others labelled are to be labelled again.
    second_opinion: bool = False
    key: Annotated[RowKey, msgspec.Meta(min_length=2, max_length=3)] | None = None
    label: str | None = None
    # The reviewer's label as the page showed it, to notice a change from another tab.
    was: str = ""
    # To settle a dispute: the labels that the page showed.
    settles: dict[str, str] | None = None
    note: Annotated[str, msgspec.Meta(max_length=10_000)] | None = None
    stay: bool = False
    reveal: bool = False

    def __post_init__(self) -> None:
        self.reviewer = " ".join(storable(self.reviewer).split())


class QueueReview:
    """Answers the page's three requests (`show`, `save` and `review`) for one queue."""

    def __init__(self, store: QueueStore, run: Path | None = None) -> None:
        self.store = store
        self._verdicts = RunVerdicts(run) if run else None
        self._run = run

    def show(self, request: PageRequest) -> View:
        """Show the check that was asked for, or else the next one to label."""
        with self.store.current():
            if request.key and request.reveal:
                self._reveal(request.reviewer, request.key)
            return self._view(request, request.key or self._next(request))

    def save(self, request: PageRequest) -> View:
        """Record a label, a note or both, and show what comes next."""
        key = request.key
        reviewer = request.reviewer
        if not key:
            raise InputError("the request names no check.")
        with self.store.current():
            self.store.row(key)  # Refuses a check that has left the queue.
            history = self.store.histories[key]
            if request.label is not None and request.label not in history.choices:
                raise UnofferedLabelError(f"{clip(request.label)!r} is no label for this check.")
            if request.note is not None:
                note = storable(request.note).strip()
                if note != history.notes.get(reviewer, ""):
                    self._record(reviewer, key, "note", note)
            if not request.label:
                return self._view(request, key)
            if _is_stale(request, history):
                return self._view(request, key) | {"stale": True}
            if request.settles:
                self._record(reviewer, key, "settle", request.label)
            elif request.label != history.labels.get(reviewer):
                self._record(reviewer, key, "label", request.label)
            return self._view(request, key if request.stay else self._next(request))

    def review(self, request: PageRequest) -> View:
        """Show the disputes and the agreement and, with `reveal`, where the judge differs."""
        with self.store.current():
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
        path = self._run or self.store.queue.run_path()
        if path and path.is_file():
            return None
        if self.store.queue.compares_versions:
            return "The judge's verdicts stay hidden, as they might tell the two versions apart."
        cause = f"The run {path} is not there" if path else "The queue names no run"
        return f"{cause}, so the judge's verdicts can't be shown. Name it with --run."

    def _run_verdicts(self) -> RunVerdicts | None:
        path = self._run or self.store.queue.run_path()
        if not path or not path.is_file():
            return None
        if not self._verdicts or self._verdicts.path != path:
            self._verdicts = RunVerdicts(path)
        return self._verdicts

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
        """Return the next check for this reviewer to label, or None if they are done.

        Rows come in the file's order, so that a half-finished queue is still a fair sample.
        """
        histories = self.store.histories
        waiting = [
            (place, key)
            for place, (key, history) in enumerate(histories.items())
            if request.reviewer not in history.labels
            and (request.second_opinion or not history.labels)
        ]
        if not request.second_opinion:
            # People who work at the same time take turns at the rows, or all would get the first.
            since = _timestamp(datetime.now(UTC) - _AT_WORK)
            acts = (act for history in histories.values() for act in history.acts)
            team = sorted({request.reviewer, *(act.by for act in acts if act.at > since)})
            turn = team.index(request.reviewer)
            own_share = [(place, key) for place, key in waiting if place % len(team) == turn]
            waiting = own_share or waiting
        return waiting[0][1] if waiting else None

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
            "tally": tally(histories),
            "mine": sum(request.reviewer in history.labels for history in histories),
            "notices": notices,
            "missingRun": self.missing_run(),
        }

    def _view(self, request: PageRequest, key: RowKey | None) -> View:
        """Return the view of one check, with the reviewer's previous and next labelled ones."""
        histories = self.store.histories
        reviewer = request.reviewer
        trail = [key for key, history in histories.items() if reviewer in history.labels]
        trail.sort(key=lambda key: histories[key].labelled_at(reviewer))
        place = trail.index(key) if key in trail else len(trail)
        return self._status(request) | {
            "check": self._check(reviewer, key) if key else None,
            "back": trail[place - 1] if place else None,
            "forward": trail[place + 1] if place + 1 < len(trail) else None,
        }

    def _check(self, reviewer: str, key: RowKey) -> View:
        """Return a check's text, and as much of its labels and verdict as the reviewer may see."""
        # `inclusion` is never sent, since it tells how sure the judge was.
        row = self.store.row(key)
        history = self.store.histories[key]
        shown: View = {
            "key": key,
            "text": {n: split_passages(row[n]) for n in ("criterion", *TEXT_COLUMNS) if n in row},
            "choices": history.choices,
            "label": history.labels.get(reviewer, ""),
            "note": history.notes.get(reviewer, ""),
        }
        if history.labels and reviewer in history.saw_reviews:
            shown |= {"labels": history.labels, "notes": history.notes, "outcome": history.outcome}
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
        start = " ".join(passage.text for passage in split_passages(next(texts, "")[:1000]))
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
        differing.sort(key=lambda line: -_sureness(line["verdict"]))
        return {**counts, "differing": differing, "simulated": verdicts.simulated}


def _sureness(verdict: JudgeVerdict) -> float:
    """Return the probability that the judge gave to what it said."""
    if verdict.pick and verdict.pick_probability is not None:
        return verdict.pick_probability
    failing = verdict.fail_probability or 0
    return max(failing, 1 - failing)


def _is_stale(request: PageRequest, history: RowHistory) -> bool:
    """Whether the labels that a request would replace have changed since the page showed them."""
    if request.settles:
        return request.settles != history.labels
    return history.labels.get(request.reviewer, "") not in (request.was, request.label)


def _timestamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
