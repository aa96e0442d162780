"""Taking in the labels and notes from copies of a queue.

Each merged act records the copy that it came from. So a copy can be merged again: what it repeats
is left out, and what it has changed is a correction by the same reviewer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from jevsim.core.errors import InputError
from jevsim.evals.cases.reviews import (
    LABELLING,
    NOTING,
    TYPIST,
    Action,
    RowHistory,
    person,
)
from jevsim.evals.labelling.queues import LabelQueue, read_queue
from jevsim.evals.labelling.store import QueueStore, check_name, read_histories


@dataclass
class Merged:
    """What one copy added to the queue."""

    rows: int = 0
    # The rows where a label that stood before has been changed.
    corrected: int = 0
    names: set[str] = field(default_factory=set)


def merge_copies(store: QueueStore, copies: Sequence[Path], typist: str | None) -> list[Merged]:
    """Merge all of the copies, or none. `typist` is credited with labels that name no reviewer."""
    queues = [read_queue(copy) for copy in copies]
    with store.current():
        return [_merge(store, copy, typist) for copy in queues]


def _merge(store: QueueStore, copy: LabelQueue, typist: str | None) -> Merged:
    merged = Merged()
    if copy.path.samefile(store.path):
        return merged
    origin = store.queue.relative(copy.path)
    copy_name = _copy_name(store, origin)
    histories = read_histories(copy, store.reviewers)
    for (key, theirs), row in zip(histories.items(), copy.rows, strict=True):
        if not theirs.acts:
            continue
        if key not in store.histories or not _same_case(row, store.row(key)):
            raise InputError(
                f"{check_name(key)} is not in {store.path.name}, or has another text there. "
                "Merge only copies of that queue.",
                copy.path,
            )
        ours = store.histories[key]
        before = dict(ours.standing)
        acts = _RowMerge(ours, theirs, origin, copy_name, typist or copy_name).news()
        if not acts:
            continue
        for act in acts:
            store.record(key, act)
        merged.rows += 1
        merged.corrected += any(
            ours.standing.get(name, ours.outcome) != label for name, label in before.items()
        )
        merged.names |= {store.reviewers.name(act.by) for act in acts}
        # What a model filled in must not pass for a person's work.
        if (source := row.get("source", "human")) != "human":
            store.set_source(key, source)
    return merged


def _copy_name(store: QueueStore, origin: str) -> str:
    """Name a copy by its file or, where another file goes by that name, by its path."""
    stem = PurePosixPath(origin).stem
    acts = (act for history in store.histories.values() for act in history.acts)
    merged = {(act.copy, act.by) for act in acts if act.copy}
    if (origin, stem) in merged:
        return stem
    others = {PurePosixPath(copy).stem for copy, _ in merged if copy != origin}
    is_taken = person(stem) in map(person, {store.path.stem, *others})
    return origin if is_taken else stem


def _same_case(one: dict[str, str], other: dict[str, str]) -> bool:
    """Whether two rows hold the same text, as far as their fingerprints tell."""
    return len({row["fingerprint"] for row in (one, other) if "fingerprint" in row}) < 2


class _RowMerge:
    """Finds what a copy adds to one row."""

    def __init__(
        self, ours: RowHistory, theirs: RowHistory, origin: str, copy_name: str, typist: str
    ) -> None:
        self._ours = ours
        self._theirs = theirs
        self._origin = origin
        self._copy_name = copy_name
        self._typist = typist
        # Our acts that the copy has too, by the copy's. A merge may have given them another name.
        self._shared = {
            act: own for act in theirs.acts for own in ours.acts if _is_same_act(own, act)
        }
        # What was done elsewhere, which whoever worked in the copy has not seen.
        self._unseen = [
            act
            for act in ours.acts
            if act.did in LABELLING + NOTING
            and act.copy != origin
            and act not in self._shared.values()
        ]

    def news(self) -> list[Action]:
        """Return the acts to add to our row. None replaces another reviewer's unseen work."""
        acts = []
        for act in self._unshared():
            act = replace(act, by=self._name(act), copy=act.copy or self._origin)
            if act.at or self._is_new_text(act):
                acts.append(self._as_opinion(act))
        return acts

    def _unshared(self) -> Iterator[Action]:
        """Yield the acts that only the copy has. Of what one person typed, the last text counts."""
        acts = self._theirs.acts
        for place, act in enumerate(acts):
            if act in self._shared:
                continue
            if act.at:
                yield act
                continue
            is_retyped = any(_is_same_cell(act, later) for later in acts[place + 1 :])
            if act.did == "retypeNotes":
                # The cell still holds the notes that were there before, which have their own acts.
                earlier = RowHistory(a for a in acts[:place] if a.at or a in self._shared)
                added = act.value.replace(earlier.cells()["note"], "", 1).strip()
                act = replace(act, did="note", value=added)
            # An emptied cell takes nothing away.
            if act.value and not is_retyped:
                yield replace(act, by=self._typist) if act.by == TYPIST else act

    def _name(self, act: Action) -> str:
        """Return the name under which one of the copy's acts is merged.

        One name may stand for two people, such as `root`. Where it worked on the row in both files
        apart, the copy's acts get another name, so that neither replaces the other.
        """
        renamed = f"{act.by} ({self._copy_name})"
        known = {theirs.by: own.by for theirs, own in self._shared.items() if own.by != theirs.by}
        if act.by in known:
            return known[act.by]
        if any(own.by == renamed for own in self._ours.acts):
            return renamed
        namesakes = [own for own in self._unseen if person(own.by) == person(act.by)]
        if not act.at:
            # A name typed in two copies is one person's, who corrects the first with the second.
            namesakes = [own for own in namesakes if own.at or not own.copy]
            if any(not own.at and own.value == act.value for own in namesakes):
                return act.by
        return renamed if namesakes else act.by

    def _is_new_text(self, act: Action) -> bool:
        """Whether a typed label or note differs from what this copy, or else this person, said."""
        earlier = [
            own
            for own in self._ours.acts
            if _is_same_kind(own, act) and person(own.by) == person(act.by)
        ]
        from_copy = [own for own in earlier if own.copy == act.copy and not own.at]
        return not earlier or (from_copy or earlier)[-1].value != act.value

    def _as_opinion(self, act: Action) -> Action:
        """Make a settlement a plain label, if it was given without sight of some of our labels."""
        if act.did == "settle" and any(own.did in LABELLING for own in self._unseen):
            return replace(act, did="label")
        return act


def _is_same_kind(one: Action, other: Action) -> bool:
    """Whether two acts are both about labels, or both about notes."""
    return any(one.did in kinds and other.did in kinds for kinds in (LABELLING, NOTING))


def _is_same_cell(one: Action, other: Action) -> bool:
    """Whether two acts were typed in one cell by one person."""
    return not (one.at or other.at) and one.by == other.by and _is_same_kind(one, other)


def _is_same_act(own: Action, theirs: Action) -> bool:
    """Whether one of our acts is one of the copy's, be it from before the copy or merged since."""
    if not theirs.at:
        return own == theirs
    return (
        (own.at, own.value) == (theirs.at, theirs.value)
        and (own.by == theirs.by or own.by.startswith(f"{theirs.by} ("))
        and (own.did == theirs.did or (own.did, theirs.did) == ("label", "settle"))
    )
