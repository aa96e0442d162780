"""The figures of a score's ordered levels, and of each class of a choice."""

import numpy as np

from jevsim.core.tolerance import EPSILON
from jevsim.evals.benchmark.estimates import measured, missing, rate, tidy
from jevsim.evals.figures.format import Estimate, Estimates
from jevsim.evals.stats import ordinal
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Ints, wilson

GRADE_FIGURES = ("spearman", "weightedKappa", "withinOne", "bias")


def grade_estimates(
    ratings: Floats, nearest: Ints, pick: Ints, top: int, clusters: Clusters
) -> Estimates:
    """Measure picked levels against ratings. `nearest` has the level nearest to each rating."""
    count = len(pick)
    picks = pick.astype(float)
    close = np.abs(picks - ratings) <= 1 + EPSILON
    estimates = {
        "spearman": missing("all the ratings are the same, or all the picks are", count),
        "weightedKappa": missing("all the ratings and picks are the same level", count),
        "withinOne": _share(clusters, close, np.ones(count, dtype=bool), "there is no answer"),
        "bias": measured(ordinal.bias(ratings, picks, top, clusters), count),
    }
    if np.ptp(ratings) and np.ptp(pick):
        estimates["spearman"] = measured(ordinal.spearman(ratings, picks, top, clusters), count)
    if np.ptp(np.concatenate([nearest, pick])):
        kappa = ordinal.weighted_kappa(nearest.astype(float), picks, top, clusters)
        estimates["weightedKappa"] = measured(kappa, count)
    return estimates


def class_estimates(labelled: Flags, picked: Flags, clusters: Clusters) -> Estimates:
    """Measure one class, given the rows that are labelled with it and those that picked it."""
    return {
        "classPrecision": _share(clusters, labelled, picked, "the judge never picked it"),
        "classRecall": _share(clusters, picked, labelled, "no label has it", by_label=True),
    }


def _share(
    clusters: Clusters, hits: Flags, among: Flags, if_none: str, *, by_label: bool = False
) -> Estimate:
    """Estimate a rate, with its interval widened by a continuity correction.

    Without one, Wilson's interval misses too often on the few rows of a rare class, and near 100%.
    """
    estimate = rate(clusters, hits, among, if_none, by_label=by_label)
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    size = clusters.effective_size(hits, among, by_label=by_label)
    count = estimate.value * size
    lows, highs = wilson(np.clip([count - 0.5, count + 0.5], 0, size), size)
    estimate.low = min(estimate.low, tidy(lows[0]))
    estimate.high = max(estimate.high, tidy(highs[1]))
    return estimate
