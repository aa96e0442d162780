"""Turning labelled answers into the table of a fitted profile."""

from typing import Literal, NamedTuple

import msgspec
import numpy as np

from jevsim.simulator.draws import Floats, Integers
from jevsim.simulator.profiles import Profile, Table, TableType
from jevsim.simulator.trials import answer_model, simulate_answers

# Silverman's rule makes a kernel's width shrink with the fifth root of the sample's size.
SMOOTHING_SCALE = 0.8
# About how many probabilities a table keeps for each truth.
_MAX_CELLS = 1000
_JITTER_ANSWERS = 6000


class Sample(NamedTuple):
    """One rubric's labelled answers. Each item has its first answer, and maybe later ones."""

    rubric: str | None
    type: TableType
    options: tuple[str, ...]
    truths: Integers
    # Shaped (items, options).
    answers: Floats
    # The item of each later answer, and that answer.
    repeated: Integers
    repeats: Floats
    unit: Literal["case", "sentence"] = "case"
    # Whether only each answer's pick and its probability are real. A table keeps no more.
    picks_only: bool = False

    def mean_change(self, first: Floats, later: Floats) -> float:
        """The mean probability mass that moves between two answers, as far as it is known."""
        if self.picks_only:
            return float(np.abs(later.max(axis=-1) - first.max(axis=-1)).mean())
        return float(np.abs(later - first).sum(axis=-1).mean() / 2)


def tabulate(sample: Sample, smoothing_scale: float = SMOOTHING_SCALE) -> Table:
    """Make a profile's table from a sample, with its jitter if the sample has repeats."""
    make_rows = _pick_rows if sample.picks_only else _rows
    table = Table(
        rubric=sample.rubric,
        type=sample.type,
        unit=sample.unit,
        options=list(sample.options),
        smoothing=round(smoothing_scale * len(sample.truths) ** -0.2, 3),
        picks_only=sample.picks_only,
        rows={
            sample.options[truth]: make_rows(sample.answers[sample.truths == truth])
            for truth in np.unique(sample.truths).tolist()
        },
    )
    if len(sample.repeated):
        table.jitter = _jitter(table, sample)
    return table


def _rows(answers: Floats) -> list[list[float]]:
    """Each distinct answer with its count. If there are many, near ones merge into their mean."""
    step = 0.01
    size = answers.shape[1]
    while True:
        grid = np.column_stack([np.rint(answers / step), answers.argmax(axis=1)])
        _, cell, counts = np.unique(grid, axis=0, return_inverse=True, return_counts=True)
        if len(counts) <= max(size, _MAX_CELLS // size):
            break
        step *= 1.3
    sums = np.zeros((len(counts), size))
    np.add.at(sums, cell.ravel(), answers)
    means = (sums / counts[:, None]).tolist()
    return [
        [count, *(round(value, 4) for value in mean)]
        for count, mean in zip(counts.tolist(), means, strict=True)
    ]


def _pick_rows(answers: Floats) -> list[list[float]]:
    """Each distinct pick and its probability, to a hundredth, after their count."""
    pairs = np.column_stack([answers.argmax(axis=1), answers.max(axis=1).round(2)])
    distinct, counts = np.unique(pairs, axis=0, return_counts=True)
    return [
        [count, int(pick), chance]
        for count, (pick, chance) in zip(counts.tolist(), distinct.tolist(), strict=True)
    ]


def _jitter(table: Table, sample: Sample) -> float:
    """The jitter at which simulated repeats, rounding and all, move as much as the real ones."""
    real = sample.mean_change(sample.answers[sample.repeated], sample.repeats)
    truths = np.resize(sample.truths, max(len(sample.truths), _JITTER_ANSWERS))
    truths = truths[:: len(truths) // _JITTER_ANSWERS]
    first = simulate_answers(answer_model(Profile(tables=[table]), table, truths), truths, [0])
    low, high = 0.0, 4.0
    for _ in range(13):
        jitter = (low + high) / 2
        profile = Profile(tables=[msgspec.structs.replace(table, jitter=jitter)])
        later = simulate_answers(answer_model(profile, table, truths), truths, [0], repeat=1)
        if sample.mean_change(first, later) < real:
            low = jitter
        else:
            high = jitter
    return round(low, 3)
