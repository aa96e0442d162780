"""Holding out a share of a user's own cases, in whole groups."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import plural, suggest
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.labels import Label
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.messages import as_text


@dataclass(frozen=True, kw_only=True)
class Division:
    share: float = 0.5
    seed: int = 0
    # The field of the metadata whose equal values stay together.
    group: str | None = None

    def holds_out(self, group: str) -> bool:
        """Each group is drawn alone, so that more logs never move a held-out case into tuning."""
        digest = sha256(f"holdout:{self.seed}:{group}".encode()).digest()
        return int.from_bytes(digest[:6]) < self.share * 2**48


def divide(converted: Converted, division: Division) -> None:
    """Settle `converted.held_out`."""
    examples = converted.examples
    if division.group is not None and (loose := _regroup(examples, division.group)):
        converted.notes.append(f"Found no {division.group!r} in {plural(loose, 'case')}.")
    groups = {example.source for example in examples}
    held_out = converted.held_out = set(filter(division.holds_out, groups))
    if len(groups) < len(examples):
        converted.notes.append(f"Split as {plural(len(groups), 'group')}, each kept whole.")
    if not held_out or held_out == groups:
        side = "tuning" if held_out else "held-out"
        converted.notes.append(
            f"The {side} split is empty, as each group is drawn by chance. Bring more cases, or "
            "keep them together with --holdout 0."
        )
    seen = {example.case.fingerprint() for example in examples if example.source not in held_out}
    if copies := sum(e.case.fingerprint() in seen for e in examples if e.source in held_out):
        converted.notes.append(
            f"The tuning split has a copy of {plural(copies, 'held-out case')} under another id, "
            "so they test nothing new. Delete the copies, or --group them."
        )


def read_dataset(path: Path) -> Converted:
    examples = [Example(case=case, source=case.id) for case in read_cases(path)]
    if not examples:
        raise InputError("the file holds no cases.", path)
    return Converted(examples=examples, rubrics={})


def attach_labels(converted: Converted, labels: Iterable[Label]) -> None:
    """Each label then goes to its case's split."""
    by_id, strays = {example.case.id: example for example in converted.examples}, []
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
    """Returns the number of cases without the field, which stay in the groups that they had."""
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
