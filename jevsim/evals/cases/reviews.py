"""What the reviewers did to one row of a queue, and the label that follows from it.

The row's `reviews` cell lists every act in order. The cells that a benchmark reads are derived
from that list, so where they differ from it, someone has typed in the file.
"""

import unicodedata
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

ActionKind = Literal["label", "settle", "clear", "note", "retypeNotes", "seeVerdict", "seeReviews"]
LABELLING = ("label", "settle", "clear")
NOTING = ("note", "retypeNotes")


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """One thing that a reviewer did to a row. `at` is empty if it was typed in the file."""

    by: str
    did: ActionKind
    value: str = ""
    at: str = ""
    # The copy of the queue that it was merged from, as a path from the queue's folder.
    copy: str = ""


class Reviewers:
    """Gives each reviewer one name, whatever letter case and spacing they type it in."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def name(self, typed: str) -> str:
        """Return the spelling in which this name was first met."""
        return self._names.setdefault(person(typed), typed)


def person(name: str) -> str:
    """Return what all the spellings of a name have in common."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class RowHistory:
    """The acts on one row of a queue, with the labels and notes that they come to."""

    def __init__(
        self,
        acts: Iterable[Action] = (),
        offered: Offered | None = None,
        reviewers: Reviewers | None = None,
    ) -> None:
        # Set where the row is labelled with an answer to its question.
        self.offered = offered
        self.acts: list[Action] = []
        self.labels: dict[str, str] = {}
        self.notes: dict[str, str] = {}
        # The labels that no settlement has replaced.
        self.standing: dict[str, str] = {}
        # Each reviewer's last label from before they saw the verdict or another's label.
        self.independent: dict[str, str] = {}
        self.saw_verdict: set[str] = set()
        self.saw_reviews: set[str] = set()
        self._reviewers = reviewers or Reviewers()
        # The labels and settlements that have not been cleared.
        self._given: list[Action] = []
        # The same, as it would be without what was done in sight of the verdict.
        self._given_blind: list[Action] = []
        for act in acts:
            self.add(act)

    @classmethod
    def of_row(cls, row: Mapping[str, str], reviewers: Reviewers | None = None) -> "RowHistory":
        """Read a row's `reviews` cell, and add what has been typed in its other cells since.

        Raises a ValueError that names the cell which can't be read.
        """
        try:
            acts = msgspec.json.decode(row.get("reviews", "[]"), type=list[Action])
        except msgspec.MsgspecError:
            raise ValueError("the `reviews` cell is damaged. Restore it, or empty it.") from None
        history = cls(acts, offered_in(row), reviewers)
        label = typed_label(row, history.offered)
        # Once the row has a label, its `reviewer` cell names whoever gave that one.
        typist = TYPIST if history.labels else storable(row.get("reviewer", TYPIST))
        if label != history.outcome:
            history.add(Action(typist, "settle" if history.labels else "label", label))
        if (note := storable(row.get("note", ""))) != history.cells()["note"]:
            history.add(Action(typist, "retypeNotes", note))
        return history

    def add(self, act: Action) -> None:
        self.acts.append(act)
        if (name := self._reviewers.name(act.by)) != act.by:
            act = msgspec.structs.replace(act, by=name)
        match act.did:
            case "label" | "settle" | "clear":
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
        self._given = _after(self._given, act)
        self.standing = _standing(self._given)
        if not swayed:
            self._given_blind = _after(self._given_blind, act)
        self.labels = {given.by: given.value for given in self._given}
        if swayed or act.by in self.saw_reviews:
            return
        if act.did == "label":
            self.independent[act.by] = act.value
        elif act.did == "clear":
            self.independent.pop(act.by, None)

    @property
    def settled_by(self) -> str:
        """Whoever last had the final word on the row, or empty if nobody has."""
        return next((act.by for act in reversed(self._given) if act.did == "settle"), "")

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
        return _outcome(self.standing)

    @property
    def revised_from(self) -> str:
        """The label before any changes made in sight of the verdict, or empty if it is the same."""
        blind = _outcome(_standing(self._given_blind))
        return blind if self.outcome not in ("", blind) else ""

    def labelled_at(self, reviewer: str) -> str:
        """Return the time at which this reviewer first labelled the row."""
        return next(act.at for act in self._given if act.by == reviewer)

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
            "reviewer": ", ".join(name for name in self.standing if name != TYPIST),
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


def _after(given: list[Action], act: Action) -> list[Action]:
    """Return the labels and settlements that count after one more act."""
    if act.did == "clear":
        return [earlier for earlier in given if earlier.by != act.by]
    # Emptying the cell in the file takes away everyone's label.
    return [*given, act] if act.value else []


def _standing(given: list[Action]) -> dict[str, str]:
    """Return each reviewer's last label since the last settlement."""
    labels: dict[str, str] = {}
    for act in given:
        if act.did == "settle":
            labels.clear()
        labels[act.by] = act.value
    return labels


def _outcome(labels: Mapping[str, str]) -> str:
    decided = set(labels.values()) - {"unsure"}
    if len(decided) > 1:
        return DISPUTED
    if decided:
        return decided.pop()
    return "unsure" if labels else ""
