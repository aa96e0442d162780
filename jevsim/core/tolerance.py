"""Comparing probabilities with thresholds, in spite of float error."""

# Far above the error of summing a few hundred floats, far below any probability that matters.
EPSILON = 1e-9


def reaches(value: float, threshold: float) -> bool:
    """Whether `value >= threshold`, where 0.35 + 0.3 counts as 0.65."""
    return value >= threshold - EPSILON
