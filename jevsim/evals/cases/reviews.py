"""What the reviewers did to one row of a queue, and the label that follows from it.

The row's `reviews` cell lists every act in order. The cells that a benchmark reads are derived
from that list, so where they differ from it, someone has typed in the file.
"""

from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from jevsim.core.spelling import fold
from jevsim.core.text import clip
from jevsim.evals.cases.cells import storable
from jevsim.evals.cases.offered import Offered, offered_in

CHOICES = ("pass", "fail", "unsure")
DISPUTED = "disputed"
# Stands for whoever typed in the file without giving a name.
TYPIST = "(in the file)"
_LABELS = ("", *CHOICES, "review", "skipped", DISPUTED)

ActionKind = Literal["label", "settle", "note", "retypeNotes", "seeVerdict", "seeReviews"]
_LABELLING = ("label", "settle")


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """One thing that a reviewer did to a row. `at` is empty if it was typed in the file."""

    by: str
    did: ActionKind
    value: str = ""
    at: str = ""


class RowHistory:
    """The acts on one row of a queue, with the labels and notes that they come to."""

    def __init__(self, acts: Iterable[Action] = (), offered: Offered | None = None) -> None:
        # Set where the row is labelled with an answer to its question.
        self.offered = offered
        self.acts: list[Action] = []
        self.labels: dict[str, str] = {}
        self.notes: dict[str, str] = {}
        # Each reviewer's last label from before they saw the verdict or another's label.
        self.independent: dict[str, str] = {}
        self.saw_verdict: set[str] = set()
        self.saw_reviews: set[str] = set()
        # The labels that no settlement has replaced.
        self._current: dict[str, str] = {}
        # The same, without the labels that were given in sight of the verdict.
        self._blind: dict[str, str] = {}
        for act in acts:
            self.add(act)

    @classmethod
    def of_row(cls, row: Mapping[str, str], typist: str = TYPIST) -> "RowHistory":
        """Read a row's `reviews` cell, and add what has been typed in its other cells since.

        Raises a ValueError that names the cell which can't be read.
        """
        try:
            acts = msgspec.json.decode(row.get("reviews", "[]"), type=list[Action])
        except msgspec.MsgspecError:
            raise ValueError("the `reviews` cell is damaged. Restore it, or empty it.") from None
        history = cls(acts, offered_in(row))
        label = typed_label(row, history.offered)
        if not history.labels:
            typist = storable(row.get("reviewer", typist))
        if label != history.outcome:
            history.add(Action(typist, "settle" if history.labels else "label", label))
        if (note := storable(row.get("note", ""))) != history.cells()["note"]:
            history.add(Action(typist, "retypeNotes", note))
        return history

    def add(self, act: Action) -> None:
        self.acts.append(act)
        match act.did:
            case "label" | "settle":
                self._label(act)
            case "note":
                self.notes[act.by] = act.value
            case "retypeNotes":
                self.notes = {act.by: act.value}
            case "seeVerdict":
                self.saw_verdict.add(act.by)
            case "seeReviews":
                self.saw_reviews.add(act.by)

    def _label(self, act: Action) -> None:
        # A label typed in the file has no time, and could be from anyone who saw the verdict.
        swayed = act.by in self.saw_verdict if act.at else bool(self.saw_verdict)
        changed = [self._current]
        if not swayed:
            changed.append(self._blind)
        for labels in changed:
            if act.did == "settle":
                labels.clear()
            if act.value:
                labels[act.by] = act.value
        if not act.value:
            self.labels.clear()
            return
        self.labels[act.by] = act.value
        if act.did == "label" and not swayed and act.by not in self.saw_reviews:
            self.independent[act.by] = act.value

    @property
    def choices(self) -> list[str]:
        """The labels that a reviewer may give the row."""
        if not self.offered:
            return list(CHOICES)
        verdicts = CHOICES if self.offered.passing else ["unsure"]
        return list(dict.fromkeys([*self.offered.options, *verdicts]))

    @property
    def outcome(self) -> str:
        """The row's label, which is `disputed` if reviewers disagree and empty if it has none."""
        return _outcome(self._current)

    @property
    def revised_from(self) -> str:
        """The label before any changes made in sight of the verdict, or empty if it is the same."""
        blind = _outcome(self._blind)
        return blind if self.outcome not in ("", blind) else ""

    def labelled_at(self, reviewer: str) -> str:
        """Return the time at which this reviewer first labelled the row."""
        return next(act.at for act in self.acts if act.by == reviewer and act.did in _LABELLING)

    def news_in(self, other: "RowHistory", origin: str) -> list[Action]:
        """The acts that only a copy of the queue holds.

        One name may stand for two people, such as `root`. Where it labelled the row in both files
        apart, the copy's acts get another name, so that neither label replaces the other.
        """
        apart = {act.by for act in self.acts if act.did in _LABELLING and act not in other.acts}
        acts = (
            msgspec.structs.replace(act, by=f"{act.by} ({origin})") if act.by in apart else act
            for act in other.acts
            if act not in self.acts
        )
        # Whoever settled a dispute in the copy had not seen the labels that only this file has.
        found = (_as_opinion(act) if apart else act for act in acts)
        return [act for act in found if act not in self.acts and (act.value or act.did != "label")]

    def cells(self) -> dict[str, str]:
        """Return the cells that a queue stores for this history."""
        notes = {name: note for name, note in self.notes.items() if note}
        signed = (f"{name}: {note}" for name, note in notes.items())
        label = {"expected": self.outcome}
        if self.offered and is_answer(self.outcome, self.offered):
            label = {"expected": "", "answer": self.outcome}
        elif self.offered:
            label["answer"] = ""
        return label | {
            "note": "\n".join(signed if len(notes) > 1 else notes.values()),
            "reviewer": ", ".join(name for name in self._current if name != TYPIST),
            "revisedFrom": self.revised_from,
            "reviews": msgspec.json.encode(self.acts).decode(),
        }


def typed_label(row: Mapping[str, str], offered: Offered | None) -> str:
    """Read the label in a row's cells, or raise a ValueError.

    A row that offers answers takes one under `expected` too, where reviewers are used to typing.
    """
    typed = row.get("expected", "")
    if offered:
        typed = row.get("answer") or typed
        if answer := offered.named(typed):
            return answer
    label = fold(typed) or typed
    if label in _LABELS:
        return label
    if offered:
        return offered.read(typed)
    raise ValueError(f"`expected` can't be {clip(typed)!r}. Use pass, fail or unsure.")


def is_answer(label: str, offered: Offered) -> bool:
    """Tell an answer to a row's question from a verdict, a doubt or a dispute."""
    return label in offered.options or label not in _LABELS


def _as_opinion(act: Action) -> Action:
    """Soften an act so that it stands beside others' labels and notes, and replaces none."""
    milder: dict[ActionKind, ActionKind] = {"settle": "label", "retypeNotes": "note"}
    return msgspec.structs.replace(act, did=milder.get(act.did, act.did))


def _outcome(labels: Mapping[str, str]) -> str:
    decided = set(labels.values()) - {"unsure"}
    if len(decided) > 1:
        return DISPUTED
    if decided:
        return decided.pop()
    return "unsure" if labels else ""
