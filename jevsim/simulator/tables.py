"""Drawing a real judge's answers from the table of a fitted profile."""

from collections.abc import Sequence

import numpy as np

from jevsim.simulator import beliefs, draws
from jevsim.simulator.draws import Floats, Integers, Streams
from jevsim.simulator.profiles import Table

# A score's answer has a shape, which noise on each level alone would roughen, and few labels fall
# on each level. So it also tilts along the scale, and in part comes from the neighbouring levels.
# These are the deviation of the tilt and the share borrowed, as multiples of the smoothing.
_TILT = 1.5
_BORROWING = 2.0
# What a score's printed 0.00 stands for, so that a tilt can move mass there.
_UNPRINTED = 0.001
# Where only a pick's probability is known: the most that a runner-up gets, as a share of it.
_RUNNER_UP = 0.9


class Sampler:
    """Draws answers from a table, in the order of a question's options or a rubric's sides.

    `columns` has the table's column for each of them, or None where the table has no such thing.
    """

    def __init__(self, table: Table, columns: Sequence[int | None]) -> None:
        self.smoothing = table.smoothing
        self._ordinal = table.type == "score" and table.smoothing > 0
        counts = table.counts()
        self.counts = np.array([0.0 if column is None else counts[column] for column in columns])
        self.covers = np.zeros(len(columns), dtype=bool)
        self._rows: dict[int, tuple[Floats, Floats]] = {}
        present = np.array([column is not None for column in columns])
        for truth, column in enumerate(columns):
            if column is None or (table.type == "verdict" and not counts[column]):
                continue
            if self._ordinal:
                weights, answers = _with_neighbours(table, column)
            else:
                weights, answers = rows_of(table, column)
            answers = answers[:, [column or 0 for column in columns]] * present
            # An answer that lay wholly on a column which the question lacks takes no side.
            answers[~answers.any(axis=1)] = present
            self._rows[truth] = draws.edges_of(weights), beliefs.log_of(answers)
            self.covers[truth] = True

    def logits(self, streams: Streams, truths: Integers, slot: int) -> Floats:
        """Draw a row for each truth, and blur it. A truth that the table lacks gets even odds."""
        logits = np.zeros((len(streams), len(self.covers)))
        for truth in np.unique(truths).tolist():
            if truth in self._rows:
                edges, answers = self._rows[truth]
                rows = truths == truth
                logits[rows] = answers[draws.categories(streams[rows], draws.TABLE_ROW, edges)]
        if self.smoothing:
            noise = self.smoothing * draws.normals(streams, slot, logits.shape[1] + 1)
            # The log-odds are the difference of two logits, which doubles the variance.
            logits += noise[:, 1:] / 2**0.5
            if self._ordinal:
                logits += _TILT * noise[:, :1] * np.arange(logits.shape[1])
        return logits


def rows_of(table: Table, truth: int) -> tuple[Floats, Floats]:
    """Return the counts and answers for one true option, or the nearest option's if it has none."""
    if own := table.rows.get(table.options[truth]):
        rows = np.array(own, dtype=np.float64)
        if table.picks_only:
            truths, picks = np.full(len(rows), truth), rows[:, 1].astype(np.int64)
            size, ordered = len(table.options), table.type == "score"
            return rows[:, 0], whole_answers(truths, picks, rows[:, 2], size, ordered=ordered)
        return rows[:, 0], rows[:, 1:] / rows[:, 1:].sum(axis=1, keepdims=True)
    donors = [other for other, option in enumerate(table.options) if table.rows.get(option)]
    nearest = min(donors, key=lambda other: abs(other - truth))
    weights, answers = rows_of(table, nearest)
    order = np.arange(len(table.options))
    if table.type == "score":
        moved = np.clip(order + truth - nearest, 0, order[-1])
        return weights, answers @ (moved[:, None] == order)
    order[[truth, nearest]] = nearest, truth
    return weights, answers[:, order]


def whole_answers(
    truths: Integers, picks: Integers, chances: Floats, size: int, *, ordered: bool
) -> Floats:
    """Make up whole answers, for the simulator alone, from picks and their probabilities.

    The rest of each answer goes to as few runners-up as leave the pick the likeliest: the nearest
    levels of a score, or for a choice the true option and then those that follow the pick.
    """
    steps = np.arange(size) - picks[:, None]
    is_true = np.arange(size) == truths[:, None]
    distance = np.abs(steps) - is_true / 2 if ordered else np.where(is_true, 0.5, steps % size)
    ranks = np.where(steps == 0, -1, distance).argsort(axis=1, kind="stable").argsort(axis=1)
    # No pick can be the likeliest with less than an even share.
    top = np.maximum(chances, 1 / size + 1e-6)[:, None]
    each = np.maximum(_RUNNER_UP * top, (1 - top) / (size - 1))
    return np.where(ranks == 0, top, np.clip(1 - top - (ranks - 1) * each, 0, each))


def _with_neighbours(table: Table, level: int) -> tuple[Floats, Floats]:
    """Return a level's rows and its neighbours', weighted to keep its share of each pick."""
    size = len(table.options)
    near = [n for n in (level - 1, level + 1) if table.rows.get(str(n))]
    parts = [rows_of(table, truth) for truth in (level, *near)]
    weights = np.concatenate([part[0] for part in parts])
    answers = np.concatenate([part[1] for part in parts])
    own = np.where(np.arange(len(weights)) < len(parts[0][0]), weights, 0)
    picks = answers.argmax(axis=1)
    pooled = weights * np.bincount(picks, own, size)[picks] / np.bincount(picks, weights)[picks]
    borrowed = min(_BORROWING * table.smoothing, 1)
    return (1 - borrowed) * own + borrowed * pooled, np.maximum(answers, _UNPRINTED)


def share_picked(weights: Floats, answers: Floats, option: int) -> float:
    """Return how often an option is the likeliest, a tie being shared."""
    tops = answers == answers.max(axis=1, keepdims=True)
    return float(weights @ (tops[:, option] / tops.sum(axis=1)) / weights.sum())


def balanced_accuracy(table: Table) -> tuple[float, int]:
    """Return the mean share of right answers over the truths, and the number of classes."""
    classes = 2 if table.type == "verdict" else len(table.options)
    shares = []
    for truth in range(classes):
        if table.rows.get(table.options[truth]):
            weights, answers = rows_of(table, truth)
            shares.append(share_picked(weights, answers[:, :classes], truth))
    return round(float(np.mean(shares)), 6), classes
