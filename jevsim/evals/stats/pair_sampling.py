"""Choosing the pairs of outputs to label, each with a known chance.

Both outputs of a pair are labelled, since two answers to one input tend to fail together, and to
mislead the judge together. The draw is sequential Poisson sampling (Ohlsson, 1998): each pair has a
random number, and the pairs are taken in the order of that number over their priority. While a case
keeps its number, the samples for two candidates hold much the same cases, and each is still a fair
sample. That is how the baseline's labels serve again.

Arrays are shaped as in `difference.py`.
"""

import numpy as np

from jevsim.evals.stats.intervals import Flags, Floats, Ints

# The share of a pair's priority that follows the judge. It caps what a misleading judge can cost.
_BY_DOUBT = 0.5


def pair_priorities(doubt: Floats, changed: Flags) -> Floats:
    """How much each pair is worth labelling, given the chance that the judge has each output wrong.

    The part that follows the judge is Neyman's allocation. An unchanged pair is worth nothing.
    """
    spread = np.sqrt((doubt * (1 - doubt)).sum(axis=-2)) * changed
    count = np.maximum(changed.sum(axis=-1, keepdims=True), 1)
    mean = np.maximum(spread.sum(axis=-1, keepdims=True) / count, 1e-300)
    return np.asarray((1 - _BY_DOUBT + _BY_DOUBT * spread / mean) * changed)


def turns(priority: Floats, numbers: Floats) -> Floats:
    """Return what the pairs are taken in the order of. It is infinite for those worth nothing."""
    never = np.full(priority.shape, np.inf)
    return np.asarray(np.divide(numbers, priority, out=never, where=priority > 0))


def take_first(priority: Floats, numbers: Floats, count: int | Ints) -> tuple[Flags, Floats]:
    """Take the first `count` pairs. Return which they are, and each pair's chance.

    The chances are those of Duffield, Lund and Thorup (2007), which give unbiased totals.
    """
    turn = turns(priority, numbers)
    ranked = np.sort(turn, axis=-1)
    ranked = np.concatenate([ranked, np.full_like(ranked[..., :1], np.inf)], axis=-1)
    place = np.broadcast_to(np.minimum(count, turn.shape[-1]), turn.shape[:-1])
    first_left_out = np.take_along_axis(ranked, place[..., None], axis=-1)
    return turn < first_left_out, np.minimum(priority * np.minimum(first_left_out, 1e300), 1)
