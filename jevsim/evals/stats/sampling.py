"""Choosing which checks to label, each with a known chance."""

import numpy as np

from jevsim.evals.stats.intervals import Floats, Ints

# Unequal chances cost a judge whose doubt means nothing this factor in variance, at most.
MAX_COST = 1.2


def priorities(doubt: Floats) -> Floats:
    """How much each check is worth labelling, given the chance that the judge has it wrong.

    The part that follows the judge is Neyman's allocation. The uniform part is half, or as much
    more as keeps the cost under `MAX_COST`.
    """
    spread = np.sqrt(doubt * (1 - doubt))
    if spread.any():
        for share in np.linspace(0.5, 0, 26):
            mixed: Floats = 1 - share + share * spread / spread.mean()
            if (1 / mixed).mean() <= MAX_COST:
                return mixed
    return np.ones(len(doubt))


def chances(priority: Floats, size: int) -> Floats:
    """Chances that sum to `size`, in proportion to `priority` but none above 1."""
    if size >= len(priority):
        return np.ones(len(priority))
    ranked = np.sort(priority)[::-1]
    # The scale that the rest would need if the first 0, 1, 2... were certain.
    scales = (size - np.arange(len(ranked))) / np.cumsum(ranked[::-1])[::-1]
    return np.asarray(np.minimum(priority * scales[(scales * ranked <= 1).argmax()], 1.0))


def next_round(
    priority: Floats, order: Floats, taken: Ints, more: int, bits: np.random.PCG64
) -> tuple[Ints, Floats]:
    """Draw `more` checks besides those `taken`, and give each check's chance over all rounds.

    A check's chance in this round tops its earlier one up to what it would have had in a single
    draw of the whole size. The draw is systematic (Madow, 1949) along `order`, so it spreads
    evenly over that.
    """
    before, after = (chances(priority, len(taken) + count) for count in (0, more))
    free = np.setdiff1d(np.arange(len(priority)), taken)
    if more >= len(free) or not more:
        return free[:more], after
    free = free[np.lexsort((bits.random_raw(len(free)), order[free]))]
    top_up = chances((after - before)[free] / (1 - before[free]), more)
    # Rounding in the running sum must neither drop a certain check nor take one twice.
    certain = top_up >= 1 - 1e-9
    ends, count = np.cumsum(top_up[~certain]), more - int(certain.sum())
    start = (int(bits.random_raw()) >> 11) / 2**53
    marks = (start + np.arange(count)) * (ends[-1] / count if count else 0)
    return np.concatenate([free[certain], free[~certain][np.searchsorted(ends, marks)]]), after


def shuffled(count: int, bits: np.random.PCG64) -> Ints:
    """Return a random order, so that any first part of a round is a sample of the same design."""
    return np.argsort(bits.random_raw(count), kind="stable")


def shares(size: int, room: list[int]) -> list[int]:
    """Split `size` as evenly as each part's room allows."""
    given = [0] * len(room)
    for done, part in enumerate(sorted(range(len(room)), key=room.__getitem__)):
        given[part] = min(room[part], size // (len(room) - done))
        size -= given[part]
    return given
