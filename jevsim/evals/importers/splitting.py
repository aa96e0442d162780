"""Dividing cases into a tuning and a held-out split, in whole groups."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.secrets import Scrubber
from jevsim.core.spelling import fold
from jevsim.core.text import plural, suggest
from jevsim.core.wire.chat import as_text
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.cases.labels import Label
from jevsim.evals.cases.matching import match_labels
from jevsim.evals.importers.examples import SPLITS, Converted, Example, Splits
from jevsim.evals.importers.output import file_name


@dataclass(frozen=True, kw_only=True)
class SplitOptions:
    """How to draw the held-out groups of a user's own cases."""

    share: float = 0.5
    seed: int = 0

    def holds_out(self, group: str) -> bool:
        """Draw one group alone, so that more logs never move a held-out case into tuning."""
        digest = sha256(f"holdout:{self.seed}:{group}".encode()).digest()
        return int.from_bytes(digest[:6]) < self.share * 2**48


class _SavedSplit:
    """The split that a folder already holds."""

    def __init__(self, folder: Path) -> None:
        self._by_id: dict[str, str] = {}
        # By fingerprint, and then by id, since several cases may have one text.
        self._by_text: dict[str, dict[str, str]] = defaultdict(dict)
        for split in SPLITS:
            path = folder / file_name("dataset", split)
            if not path.is_file():
                continue
            for case in read_cases(path):
                self._by_id[case.id] = split
                self._by_text[case.fingerprint()][case.id] = split

    def sides(self, examples: list[Example]) -> dict[str, str]:
        """Return, by id, the split of each example that is in the folder or in a group that is.

        The text counts before the id, because an id such as `chat-3` changes with a file's order.
        """
        if not self._by_id:
            return {}
        scrubber = Scrubber()
        groups: dict[str, list[Example]] = defaultdict(list)
        for example in examples:
            groups[example.source].append(example)
        sides: dict[str, str] = {}
        for members in groups.values():
            # The folder's cases were saved without their secrets.
            known = {e.case.id: self._side_of_text(scrubber.copy(e.case)) for e in members}
            if not any(known.values()):
                known = {case_id: self._by_id.get(case_id) for case_id in known}
            if not any(known.values()):
                continue
            # A group that was partly tuned on can't test anything, so its new cases are for tuning.
            side_of_group = "tuning" if "tuning" in known.values() else "holdout"
            sides |= {case_id: side or side_of_group for case_id, side in known.items()}
        return sides

    def _side_of_text(self, case: Case) -> str | None:
        copies = self._by_text.get(case.fingerprint(), {})
        if case.id in copies:
            return copies[case.id]
        sides = set(copies.values())
        return sides.pop() if len(sides) == 1 else None


def settle_groups(converted: Converted, field: str | None) -> None:
    """Group the examples by a field of their metadata, if one is named, and note their groups.

    A benchmark takes the cases that share a `groupId` or a `sourceId` as one cluster.
    """
    examples = converted.examples
    if field is not None and (loose := _regroup(examples, field)):
        converted.notes.append(f"Found no {field!r} in {plural(loose, 'case')}.")
    sizes = Counter(example.source for example in examples)
    for example in examples:
        metadata = example.case.metadata or {}
        if sizes[example.source] > 1 and metadata.get("sourceId") != example.source:
            # A digest, since a source may be a customer's name or a whole text.
            group = {"groupId": sha256(example.source.encode()).hexdigest()[:12]}
            example.case.metadata = metadata | group if field else group | metadata


def split_examples(converted: Converted, folder: Path, options: SplitOptions) -> Splits:
    """Divide the examples, and note the split and the task in their metadata.

    Cases that `folder` already holds stay on their side, whatever the options, and new cases join
    their group there. Other groups are drawn, unless the dataset comes with a split of its own.
    """
    examples = converted.examples
    held_out = converted.held_out
    if held_out is None:
        held_out = set(filter(options.holds_out, {example.source for example in examples}))
    saved = _SavedSplit(folder).sides(examples)
    splits: Splits = {split: [] for split in SPLITS}
    overruled = 0
    for example in examples:
        drawn = "holdout" if example.source in held_out else "tuning"
        split = saved.get(example.case.id, drawn)
        if split != drawn:
            overruled += 1
        ours = {"split": split}
        if example.task:
            ours["task"] = example.task
        # Our keys come first in the file, and their values win.
        example.case.metadata = ours | (example.case.metadata or {}) | ours
        splits[split].append(example)
    if overruled:
        converted.notes.append(
            f"Kept the split that {folder} already has; a new one would have moved "
            f"{plural(overruled, 'case')}. For a new split, write to another folder."
        )
    if converted.held_out is None:
        converted.notes += _notes_on(splits)
    return splits


def _notes_on(splits: Splits) -> list[str]:
    """Say how the cases were grouped, and what weakens the held-out split."""
    tuning, holdout = splits["tuning"], splits["holdout"]
    notes = []
    tuning_groups = {example.source for example in tuning}
    holdout_groups = {example.source for example in holdout}
    groups = tuning_groups | holdout_groups
    if divided := tuning_groups & holdout_groups:
        notes.append(
            f"The folder's split has {plural(len(divided), 'group')} on both sides, whose "
            "held-out cases are close to some that you tune on."
        )
    elif len(groups) < len(tuning) + len(holdout):
        notes.append(f"Split as {plural(len(groups), 'group')}, each kept whole.")
    if not tuning or not holdout:
        side = "held-out" if tuning else "tuning"
        notes.append(
            f"The {side} split is empty, as each group is drawn by chance. Bring more cases, or "
            "keep them together with --holdout 0."
        )
    seen = {example.case.fingerprint() for example in tuning}
    if copies := sum(example.case.fingerprint() in seen for example in holdout):
        notes.append(
            f"The tuning split has a copy of {plural(copies, 'held-out case')} under another id, "
            "so they test nothing new. Delete the copies, or --group them."
        )
    return notes


def read_dataset(path: Path) -> Converted:
    """Read a dataset that the user already has, with each case in a group of its own."""
    examples = [Example(case=case, source=case.id) for case in read_cases(path)]
    if not examples:
        raise InputError("the file holds no cases.", path)
    return Converted(examples=examples, rubrics={})


def labels_for(converted: Converted, source: Path) -> Iterable[Label]:
    """Read the labels of a converted dataset from a file."""
    texts = {example.case.id: example.case.fingerprint() for example in converted.examples}
    # The labels that are written have fingerprints, so the source needs no memory of its own.
    return match_labels(source, texts, None, remember=False).labels.values()


def attach_labels(converted: Converted, labels: Iterable[Label]) -> None:
    """Give each example its labels, so that they go to their case's split."""
    by_id = {example.case.id: example for example in converted.examples}
    strays = []
    for label in labels:
        if example := by_id.get(label.case_id.strip()):
            example.labels.setdefault("labels", []).append(label)
        else:
            strays.append(label.case_id)
    if strays:
        converted.notes.append(
            f"Left out {plural(len(strays), 'label')} for cases that the dataset lacks, such as "
            f"{strays[0]!r}."
        )


def _regroup(examples: list[Example], field: str) -> int:
    """Group the examples by a field of their metadata, and return how many lack it.

    Those stay in the groups that they had.
    """
    loose = 0
    for example in examples:
        metadata = example.case.metadata or {}
        value = next((v for k, v in metadata.items() if fold(k) == fold(field)), None)
        # Data frames write 7 as 7.0.
        if name := as_text(value).strip().lower().removesuffix(".0"):
            example.source = name
        else:
            loose += 1
    if loose == len(examples):
        known = dict.fromkeys(key for e in examples for key in e.case.metadata or ())
        remedy = suggest(field, known) if known else "They have no metadata; leave it out."
        raise InputError(f"--group: no case has {field!r} in its metadata. {remedy}")
    return loose
