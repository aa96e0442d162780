"""How well a judge's levels follow people's ratings on an ordered scale.

Ratings and picks are places on the scale, from 0 to `top`. A rating may lie between two levels.
"""

import math
from collections.abc import Callable

import numpy as np

from jevsim.evals.stats.clusters import Clusters
from jevsim.evals.stats.intervals import Floats, Interval, Z

# From the ratings, the picks and the rows' shares of the weight: a figure, and each row's
# influence on it.
_Statistic = Callable[[Floats, Floats, Floats], tuple[float, Floats]]

# How many cases, of the kind that would move a figure most, a sample is allowed to have missed.
_UNSEEN_CASES = 1.5


def spearman(ratings: Floats, picks: Floats, top: int, clusters: Clusters) -> Interval:
    """Spearman's rank correlation, ties sharing their mean rank. Both columns must vary."""
    return _interval(_spearman, ratings, picks, top, clusters, limit=1)


def weighted_kappa(ratings: Floats, picks: Floats, top: int, clusters: Clusters) -> Interval:
    """Cohen's (1968) kappa with quadratic weights. The two must not be one level throughout."""
    return _interval(_kappa, ratings, picks, top, clusters, limit=1)


def bias(ratings: Floats, picks: Floats, top: int, clusters: Clusters) -> Interval:
    """The mean number of levels by which the pick lies above the rating."""
    return _interval(_bias, ratings, picks, top, clusters, limit=top)


def _interval(
    statistic: _Statistic, ratings: Floats, picks: Floats, top: int, clusters: Clusters, limit: int
) -> Interval:
    """The delta method's interval, by cluster, within plus and minus `limit`.

    That alone is too narrow where a level is rare or the judge seldom errs, since the sample then
    often lacks the cases that matter most. So each end also allows for unseen cases in the corner
    of the table that would move the figure furthest that way.
    """
    shares = clusters.weighted(np.ones(len(ratings))) / len(ratings)
    value, influence = statistic(ratings, picks, shares)
    margin = Z * math.sqrt(clusters.variance(influence))
    unseen = _UNSEEN_CASES / clusters.worth()
    with_unseen = np.append(shares, unseen) / (1 + unseen)
    moves = [
        statistic(np.append(ratings, rating), np.append(picks, pick), with_unseen)[0] - value
        for rating in (0, top)
        for pick in (0, top)
    ]
    low = value - math.hypot(margin, min(*moves, 0))
    high = value + math.hypot(margin, max(*moves, 0))
    return Interval(value, max(low, -limit), min(high, limit))


def _bias(ratings: Floats, picks: Floats, shares: Floats) -> tuple[float, Floats]:
    value = float(shares @ (picks - ratings))
    return value, picks - ratings - value


def _kappa(ratings: Floats, picks: Floats, shares: Floats) -> tuple[float, Floats]:
    """One minus the mean squared gap, over what it would be if picks ignored the ratings."""
    gaps = np.square(picks - ratings)
    to_any_pick = _mean_squared_distance(ratings, picks, shares)
    to_any_rating = _mean_squared_distance(picks, ratings, shares)
    by_chance = float(shares @ to_any_pick)
    ratio = float(shares @ gaps) / by_chance
    influence = (ratio * (to_any_pick + to_any_rating - by_chance) - gaps) / by_chance
    return 1 - ratio, influence


def _mean_squared_distance(values: Floats, others: Floats, shares: Floats) -> Floats:
    """Each value's mean squared distance from all of `others`."""
    mean = shares @ others
    return np.asarray(np.square(values - mean) + shares @ np.square(others - mean))


def _spearman(ratings: Floats, picks: Floats, shares: Floats) -> tuple[float, Floats]:
    """Pearson's correlation of the ranks. A row's influence includes moving the others' ranks."""
    first, second = (_sum_below(column, shares) - 0.5 for column in (ratings, picks))

    def moment(a: Floats, b: Floats) -> tuple[float, Floats]:
        mean = float(shares @ (a * b))
        through_ranks = _sum_below(-a, shares * b) + _sum_below(-b, shares * a)
        influence = a * b + through_ranks
        return mean, influence - shares @ influence

    covariance, on_covariance = moment(first, second)
    first_variance, on_first = moment(first, first)
    second_variance, on_second = moment(second, second)
    scale = math.sqrt(first_variance * second_variance)
    value = min(max(covariance / scale, -1.0), 1.0)
    on_scale = (on_first / first_variance + on_second / second_variance) / 2
    return value, on_covariance / scale - value * on_scale


def _sum_below(values: Floats, amounts: Floats) -> Floats:
    """For each row, sum the amounts of the rows with a lower value, and half of those that tie."""
    _, rank = np.unique(values, return_inverse=True)
    totals = np.bincount(rank, amounts)
    return np.asarray((np.cumsum(totals) - totals / 2)[rank], dtype=float)
