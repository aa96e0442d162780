"""Converted cases, and their division into a tuning and a held-out split."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256

from jevsim.core.errors import InputError
from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.labels import Label
from jevsim.evals.rubrics.format import Rubric

SPLITS = ("tuning", "holdout")

CLAIM_SUPPORT = Rubric(
    id="claim-support",
    version="1",
    kind="claim-support",
    description="The response says nothing beyond its sources.",
    criterion="Every factual claim in assistant_response is backed by reference_material.",
    # These datasets count a baseless claim as a hallucination, just like a contradicted one.
    params={"uncoveredIs": "fail"},
)
GROUNDED_VALUES = Rubric(
    id="grounded-values",
    version="1",
    kind="grounded-values",
    description="Prices, percentages, dates, times and durations come from the sources.",
)


@dataclass(kw_only=True)
class Example:
    case: Case
    # Cases with one source are near copies of each other, so they stay in one split.
    source: str
    task: str = ""
    failed: bool | None = None
    # By the name of the file that they go in, such as "labels.sentences".
    labels: dict[str, list[Label]] = field(default_factory=dict)


Splits = dict[str, list[Example]]
"""Examples by the name of their split, which is empty if they were not divided."""


@dataclass(kw_only=True)
class Converted:
    examples: list[Example]
    # By the name of the file that they go in, such as "rubrics".
    rubrics: dict[str, list[Rubric]]
    # The held-out sources, where they are chosen already.
    held_out: set[str] | None = None
    notes: list[str] = field(default_factory=list)


def split_examples(converted: Converted) -> Splits:
    """Divide the examples by source, and note the split and the task in their metadata."""
    if (held_out := converted.held_out) is None:
        held_out = _half_of_the_sources(converted.examples)
    splits: Splits = {split: [] for split in SPLITS}
    for example in converted.examples:
        split = "holdout" if example.source in held_out else "tuning"
        ours = {"split": split} | ({"task": example.task} if example.task else {})
        example.case.metadata = ours | (example.case.metadata or {}) | ours
        splits[split].append(example)
    return splits


def balance(splits: Splits, size: int, seed: int) -> Splits:
    """Sample `size` passing and `size` failing cases of each task from each split."""
    tasks = sorted({example.task for examples in splits.values() for example in examples})
    cells: dict[tuple[str, str, bool], list[str]] = {
        (split, task, failed): [] for split in splits for task in tasks for failed in (False, True)
    }
    for split, examples in splits.items():
        for example in examples:
            cells[split, example.task, bool(example.failed)].append(example.case.id)
    (split, task, failed), fewest = min(cells.items(), key=lambda cell: len(cell[1]))
    if len(fewest) < size:
        remedy = f"Use --balance {len(fewest)} or less." if fewest else "Leave out --balance."
        raise InputError(
            f"the {split} split has only {len(fewest):,} {'failing' if failed else 'passing'} "
            f"cases of the task {task!r}. {remedy}"
        )
    kept = {case_id for ids in cells.values() for case_id in _shuffled(ids, seed)[:size]}
    return {split: [e for e in examples if e.case.id in kept] for split, examples in splits.items()}


def _half_of_the_sources(examples: Sequence[Example]) -> set[str]:
    tasks = {example.source: example.task for example in examples}
    by_task = defaultdict(list)
    # No seed of the user's: trying another sample must never bring a held-out case into tuning.
    for source in _shuffled(tasks, 0):
        by_task[tasks[source]].append(source)
    in_order = [source for task in sorted(by_task) for source in by_task[task]]
    return set(in_order[1::2])


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    """An order that depends neither on the file's order nor on the version of Python."""
    return sorted(names, key=lambda name: sha256(f"{seed}:{name}".encode()).digest())
