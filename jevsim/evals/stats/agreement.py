"""How far two reviewers agree."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from jevsim.evals.stats.intervals import Interval, score_interval


class Agreement(NamedTuple):
    share: Interval
    # None where both gave one and the same label throughout, as chance then explains it all.
    kappa: Interval | None


def agreement(
    first: Sequence[Hashable], second: Sequence[Hashable], kinds: Sequence[str] = ()
) -> Agreement:
    """The share of equal labels, and Cohen's (1960) kappa, for at least one pair of labels.

    Kappa's interval is the share's, rescaled. The usual large-sample one has no width when the
    reviewers agree on everything, however few the labels.

    Where the labels answer several questions, `kinds` names each pair's. Chance is reckoned within
    each kind, since nobody could have given one question another's answer.
    """
    count = len(first)
    kinds = kinds or [""] * count
    share = score_interval(sum(a == b for a, b in zip(first, second, strict=True)) / count, count)
    sizes = Counter(kinds)
    ours, theirs = (Counter(zip(kinds, labels, strict=True)) for labels in (first, second))
    chance = sum(n * theirs[key] / sizes[key[0]] for key, n in ours.items()) / count
    if chance == 1:
        return Agreement(share, None)
    return Agreement(share, Interval(*(max((end - chance) / (1 - chance), -1.0) for end in share)))
