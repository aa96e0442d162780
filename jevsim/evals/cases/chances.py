"""The chances with which a queue's rows were chosen, which weight their labels in a benchmark."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, pstdev
from typing import NamedTuple, Protocol, Self

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.evals.cases.given_rows import Source
from jevsim.evals.cases.rows import parse_share

DRAWN = re.compile(r"round ([1-9]\d{0,3}) after((?: [01](?:\.\d+)?)+)")
_CHOICE = re.compile(r"; round (\d{1,6}) for ([0-9a-f]{12}): ([01](?:\.\d+)?) of (\d{1,12})")
CHOSEN = re.compile(rf"seed (-?\d{{1,100}})(?:{_CHOICE.pattern})+")
_LEAST_INCLUSION = 1e-12
# In standard errors. Shuffled rows differ so much about once in 15,000 times.
_PLAINLY = 4


class QueueRow(Protocol):
    """The fields of a `Label` that tell how its row was chosen."""

    rubric_id: str
    inclusion: float | None
    drawn: str | None
    lopsided: bool


class Draw(NamedTuple):
    """The round that chose a row, and its chance after each round but the last.

    Only a later round in which a chance reaches 1 needs this. Until then all rounds are alike.
    """

    round: int
    earlier: Sequence[float]

    @classmethod
    def read(cls, cell: str | None) -> Self | None:
        """Parse a queue's `drawn` cell. Return None if it is empty, or holds something else."""
        found = DRAWN.fullmatch(cell or "")
        return cls(int(found[1]), list(map(float, found[2].split()))) if found else None

    def __str__(self) -> str:
        chances = (f"{chance:.12f}".rstrip("0").rstrip(".") for chance in self.earlier)
        return f"round {self.round} after {' '.join(chances)}"


class Choice(NamedTuple):
    """One round's choice of an output, for a comparison of two versions."""

    round: int
    # A digest of the changed outputs of both versions, which does not tell which is which.
    comparison: str
    chance: float
    # How many changed pairs there were to choose from.
    pairs: int

    def __str__(self) -> str:
        chance = f"{self.chance:.12f}".rstrip("0").rstrip(".")
        return f"round {self.round} for {self.comparison}: {chance} of {self.pairs}"


class Chosen(NamedTuple):
    """Every round whose sample holds an output. The first of them put it in the queue.

    A baseline's output serves several comparisons, and has another chance in each.
    """

    seed: int
    choices: Sequence[Choice]

    @classmethod
    def read(cls, cell: str | None) -> Self | None:
        """Parse a queue's `chosenFor` cell. Return None if it is empty, or holds something else."""
        found = CHOSEN.fullmatch(cell or "")
        if not found:
            return None
        choices = [
            Choice(int(number), digest, max(float(chance), _LEAST_INCLUSION), int(pairs))
            for number, digest, chance, pairs in _CHOICE.findall(found[0])
        ]
        return cls(int(found[1]), choices)

    def __str__(self) -> str:
        return "; ".join([f"seed {self.seed}", *map(str, self.choices)])


def checked_inclusion(cell: str | float, path: Source, line: int) -> float:
    """Read an `inclusion` cell as any spreadsheet saves it, and refuse what is no chance."""
    chance = parse_share(str(cell).strip())
    if chance is None or not _LEAST_INCLUSION <= chance <= 1:
        raise InputError(
            f"`inclusion` is {clip(str(cell))!r}, but it is the chance with which the check was "
            "chosen: above 0 and at most 1. Restore it, with all its digits.",
            path,
            line,
        )
    return chance


def allow_for_blanks(labels: Sequence[QueueRow], blanks: Sequence[QueueRow]) -> None:
    """Let the labels of an unfinished queue stand for its blank rows too.

    What a round added to a row's chance counts as far as that round is labelled.
    """
    done: dict[tuple[str, int], list[float]] = defaultdict(list)
    left: dict[tuple[str, int], list[float]] = defaultdict(list)
    for rows, by_round in ((labels, done), (blanks, left)):
        for row in rows:
            by_round[row.rubric_id.strip(), _steps(row)[0]].append(row.inclusion or 0)
    finished = {key: len(ours) / (len(ours) + len(left[key])) for key, ours in done.items()}
    lopsided = {key for key, ours in done.items() if _differ(ours, left[key])}
    for label in labels:
        name = label.rubric_id.strip()
        own, steps = _steps(label)
        chance = sum(step * finished.get((name, number), 0) for number, step in steps.items())
        label.inclusion = max(chance, _LEAST_INCLUSION)
        label.lopsided |= (name, own) in lopsided


def _steps(row: QueueRow) -> tuple[int, dict[int, float]]:
    """Return the row's round, and what each round added to its chance."""
    chance = row.inclusion or 0
    if drawn := Draw.read(row.drawn):
        steps = (after - before for before, after in pairwise([0, *drawn.earlier, chance]))
        return drawn.round, dict(enumerate(steps, 1))
    # Rows that were certain are a class apart, since they may have been picked by hand.
    own = -1 if chance == 1 else 0
    return own, {own: chance}


def _differ(ours: list[float], others: list[float]) -> bool:
    """Tell whether two lists' means are further apart than shuffling would leave them."""
    if not others:
        return False
    error = pstdev(ours + others) * math.sqrt(1 / len(ours) + 1 / len(others))
    return abs(fmean(ours) - fmean(others)) > _PLAINLY * error + 1e-6
