"""What the public datasets share: their fixed halves, and balanced samples of them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256

from jevsim.core.errors import InputError
from jevsim.evals.importers.examples import Example, Splits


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


def held_out_half(examples: Sequence[Example]) -> set[str]:
    """Return every other source of each task, for a dataset that comes without a test split.

    The published figures were measured on these halves, so they must never change.
    """
    tasks = {example.source: example.task for example in examples}
    by_task = defaultdict(list)
    # No seed of the user's: trying another sample must never bring a held-out case into tuning.
    for source in _shuffled(tasks, 0):
        by_task[tasks[source]].append(source)
    in_order = [source for task in sorted(by_task) for source in by_task[task]]
    return set(in_order[1::2])


def _shuffled(names: Iterable[str], seed: int) -> list[str]:
    """Shuffle in a way that depends neither on the file's order nor on the version of Python."""
    return sorted(names, key=lambda name: sha256(f"{seed}:{name}".encode()).digest())
