"""Counts over a queue's histories."""

from collections import Counter, defaultdict
from collections.abc import Collection
from itertools import combinations

import msgspec
import numpy as np

from jevsim.evals.cases.reviews import DISPUTED, RowHistory
from jevsim.evals.stats.agreement import agreement
from jevsim.evals.stats.intervals import Interval


class QueueTally(msgspec.Struct):
    total: int
    labelled: int
    outcomes: dict[str, int]
    disputed: int
    revised: int


class ReviewerPair(msgspec.Struct):
    names: tuple[str, str]
    # The checks that both labelled pass or fail, each without sight of the other or the judge.
    checks: int
    agreed: int
    share: Interval
    kappa: Interval | None


def tally(histories: Collection[RowHistory]) -> QueueTally:
    outcomes = Counter(outcome for history in histories if (outcome := history.outcome))
    revised = sum(bool(history.revised_from) for history in histories)
    return QueueTally(len(histories), outcomes.total(), outcomes, outcomes[DISPUTED], revised)


def reviewer_pairs(histories: Collection[RowHistory]) -> list[ReviewerPair]:
    failing: dict[tuple[str, str], list[tuple[bool, bool]]] = defaultdict(list)
    for history in histories:
        labels = history.independent
        decided = sorted(name for name in labels if labels[name] in ("pass", "fail"))
        for one, other in combinations(decided, 2):
            failing[one, other].append((labels[one] == "fail", labels[other] == "fail"))
    pairs = []
    for names in sorted(failing):
        first, second = np.array(failing[names]).T
        agreed = int(np.sum(first == second))
        pairs.append(ReviewerPair(names, len(first), agreed, *agreement(first, second)))
    return pairs
