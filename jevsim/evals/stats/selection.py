"""Whether a set of labelled checks could have been picked in a given way."""

import math

from jevsim.evals.stats.intervals import score_interval
from jevsim.evals.stats.prevalence import Observed

# The chi-squared values that chance passes once in 1,000 and once in 100,000 times.
_PLAIN, _STRICT = 10.83, 19.51


def differ(first: Observed, second: Observed, *, strict: bool = False) -> bool:
    """Tell whether two rates differ by more than chance.

    It is the likelihood-ratio test, which unlike Pearson's is not thrown by one rare hit.
    """
    both = (first.rate * first.size + second.rate * second.size) / (first.size + second.size)
    statistic = sum(
        2 * size * seen * math.log(seen / max(expected, 1e-300))
        for rate, size in (first, second)
        for seen, expected in ((rate, both), (1 - rate, 1 - both))
        if seen > 0
    )
    return statistic > (_STRICT if strict else _PLAIN)


def outside(mixture: Observed, parts: list[Observed]) -> bool:
    """Whether a rate lies above or below all of `parts`, with no overlap of their intervals."""
    if not all(part.size for part in parts):
        return False
    _, low, high = score_interval(*mixture)
    ends = [score_interval(*part) for part in parts]
    return high < min(end.low for end in ends) or low > max(end.high for end in ends)
