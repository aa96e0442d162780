"""How far two reviewers agree."""

from typing import NamedTuple

import numpy as np

from jevsim.evals.stats.intervals import Flags, Interval, score_interval


class Agreement(NamedTuple):
    share: Interval
    # None where both gave one and the same label throughout, as chance then explains it all.
    kappa: Interval | None


def agreement(first: Flags, second: Flags) -> Agreement:
    """The share of equal labels, and Cohen's (1960) kappa, for at least one pair of labels.

    Kappa's interval is the share's, rescaled. The usual large-sample one has no width when the
    reviewers agree on everything, however few the labels.
    """
    share = score_interval(float(np.mean(first == second)), len(first))
    one, other = float(first.mean()), float(second.mean())
    chance = one * other + (1 - one) * (1 - other)
    if chance == 1:
        return Agreement(share, None)
    return Agreement(share, Interval(*(max((end - chance) / (1 - chance), -1.0) for end in share)))
