"""Weights for a metric's questions, and whether they would rank new cases better.

`values` has a row for each check and a column for each question, with NaN where the question did
not apply.
"""

import math
from typing import NamedTuple

import numpy as np

from jevsim.evals.stats.calibration import auroc_influence
from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Flags, Floats, Ints, Z

FOLDS = 5
# With fewer cases of either label, cross-validation is mostly noise.
MIN_OF_EACH_LABEL = 10
# A smaller gain in AUROC is not worth a change, however sure it is.
MIN_GAIN = 0.01
# A weight can't be 0, and taking a question out would change the request.
LEAST_WEIGHT = 0.01
RIDGE = 1.0
_SWEEPS = 1000


class Reweighting(NamedTuple):
    """Weights that were fitted to all the checks, and how such weights did on unseen ones."""

    weights: Floats
    cross_validated_auroc: float
    helps: bool


def weighted_scores(values: Floats, weights: Floats) -> Floats:
    """Score each check as a metric would with these weights."""
    totals = ~np.isnan(values) @ weights
    earned = np.nan_to_num(values) @ weights
    return np.divide(earned, totals, out=np.ones(len(values)), where=totals > 0)


def reweigh(
    failing: Flags, values: Floats, current: Floats, clusters: Clusters
) -> Reweighting | None:
    """Fit weights, and cross-validate them against the `current` ones. None if labels are too few.

    They help if their AUROC on unseen cases is clearly above both 0.5 and the current one, by
    DeLong's test.
    """
    if min(len(np.unique(clusters.ids[side])) for side in (failing, ~failing)) < MIN_OF_EACH_LABEL:
        return None
    scores = weighted_scores(values, current)
    # A question that drops out leaves the score as it is, just as a value equal to it would.
    filled = np.where(np.isnan(values), scores[:, None], values)
    row_weights = clusters.weighted(np.ones(len(scores)))

    def fit(among: Flags) -> Floats:
        slopes = fit_slopes(filled[among], ~failing[among], row_weights[among])
        if not slopes.any():
            return current
        return np.asarray(np.maximum((slopes / slopes.max()).round(2), LEAST_WEIGHT))

    fold = _folds(failing, scores, clusters)
    unseen = np.empty(len(scores))
    for index in range(FOLDS):
        held_out = fold == index
        unseen[held_out] = weighted_scores(values[held_out], fit(~held_out))
    before, influence_before = auroc_influence(failing, -scores, clusters)
    after, influence_after = auroc_influence(failing, -unseen, clusters)
    error = math.sqrt(clusters.variance(influence_after - influence_before))
    # Where every question is noise, some weights beat the current ones by luck alone.
    beats_chance = after - Z * math.sqrt(clusters.variance(influence_after)) > 0.5
    helps = beats_chance and after - before >= max(Z * error, MIN_GAIN)
    return Reweighting(fit(np.ones(len(scores), dtype=bool)), after, helps)


def fit_slopes(values: Floats, passing: Flags, weights: Floats) -> Floats:
    """Regress passing on the values, by ridge regression with no slope below 0."""
    centred = values - np.average(values, axis=0, weights=weights)
    gram = (centred.T * weights) @ centred + RIDGE * np.eye(values.shape[1])
    moments = centred.T @ (weights * passing)
    slopes = np.zeros(values.shape[1])
    for _ in range(_SWEEPS):
        before = slopes.copy()
        for index, row in enumerate(gram):
            slopes[index] = max(slopes[index] + (moments[index] - row @ slopes) / row[index], 0)
        if np.abs(slopes - before).max() < 1e-8:
            break
    return slopes


def _folds(failing: Flags, scores: Floats, clusters: Clusters) -> Ints:
    """Deal whole clusters into folds, so that each gets its share of the failures.

    They are dealt in the order of their scores, so the order of the rows has no say.
    """
    mean_scores = np.bincount(clusters.ids, scores) / clusters.sizes
    order = np.lexsort((mean_scores.round(9), clusters.totals(failing) > 0))
    folds: Ints = (np.argsort(order) % FOLDS)[clusters.ids]
    return folds
