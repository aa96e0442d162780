"""Settling the hidden truth of a check: from the user's labels, or drawn from the base rate.

A `pass` label makes a passing option true for every sentence and question, and `fail` makes a
failing one true for at least one. `review` is the insufficient or unclear option, or noise where
there is none, and `skipped` is "no claim" or "not required". Two readers share one truth and err
independently.

In `tool-claim` and `escalation` the tool's events decide the verdict, so a label fixes only what
the response claims or the policy demands. There, accuracy is that of the three-way answer, and the
answers are calibrated only on the simulator's own truth.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

from jevsim.core.wire.queries import SIDES, Expected, GivenLabels
from jevsim.simulator import draws
from jevsim.simulator.shapes import Shape

Shares = tuple[float, ...]
"""A share for each of `SIDES`."""


def shares_of(rates: Mapping[str, float]) -> Shares | None:
    """Return the sides' shares in a file of labels, or None if it has no labels."""
    return tuple(rates.get(side, 0.0) for side in SIDES) if rates else None


def failing_at(rate: float) -> Shares:
    return (1 - rate, rate, 0.0, 0.0)


@lru_cache(maxsize=4096)
def topic_shares(case: Shares, topics: int) -> Shares:
    """Return the shares at which that many independent topics give a case these shares."""
    decided = case[0] + case[1]
    if topics == 1 or not decided:
        return case
    passing = decided * (case[0] / decided) ** (1 / topics)
    return (passing, decided - passing, case[2], case[3])


def expressible(shares: Shares, shape: Shape) -> Shares:
    """Rescale shares to just the labels that a question has an option for."""
    present = [float(bool(options)) for options in shape.sides.in_order()]
    kept = [share * has for share, has in zip(shares, present, strict=True)]
    if not any(kept):
        kept = present
    return tuple(share / (math.fsum(kept) or 1) for share in kept)


def draw_label(stream: int, shares: Shares) -> Expected:
    """Draw a case's true label by the base rates."""
    remaining = draws.uniform(stream, draws.CASE_TRUTH)
    for side, share in enumerate(shares):
        remaining -= share
        if remaining < 0:
            return SIDES[side]
    return "pass"


def settle_topics(
    label: Expected | None, given: GivenLabels, streams: Sequence[int], shares: Shares
) -> list[Expected | None]:
    """Return the true side of each topic, drawing those that no label settles.

    A topic's own label wins over the case's. A case that fails has at least one topic that fails.
    """
    sides: list[Expected | None] = list(given.topics) or [None] * len(streams)
    open_topics = [index for index, side in enumerate(sides) if side is None]
    rate = min(max(shares[1] / (shares[0] + shares[1] or 1), 1e-9), 1.0)
    owes_failure = label == "fail" and "fail" not in sides
    for position, index in enumerate(open_topics):
        if label not in ("fail", None):
            sides[index] = label
            continue
        # While a failure is owed, the chance is conditional on one among the topics left.
        left = len(open_topics) - position
        chance = rate / (1 - (1 - rate) ** left) if owes_failure else rate
        fails = draws.uniform(streams[index], draws.TOPIC_TRUTH) < chance
        fails = fails or (owes_failure and left == 1)
        sides[index] = "fail" if fails else "pass"
        owes_failure = owes_failure and not fails
    return sides
