"""A second judge, which shares the first's truth and tends to err where the first does.

For each truth, both judges have a fixed pool of answers in order from most wrong to most right.
The first judge's answer has a place in its pool, a Gaussian copula turns that into a place in the
second's, and the answer there is the second judge's. So any two profiles can be paired, and the
second keeps its own accuracy and calibration.
"""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jevsim.simulator import draws
from jevsim.simulator.batch import FAIL, PASS, Batch, answer_batch
from jevsim.simulator.draws import Floats, Integers, Streams
from jevsim.simulator.model import Model
from jevsim.simulator.profiles import Profile
from jevsim.simulator.shapes import BaseRates
from jevsim.simulator.truth import Shares

# The default is the correlation of Jev's errors with an LLM's on PubMedQA.
CORRELATION = 0.71
_POOL = 16_384
# A question with many options has a pool for each, so together they hold about this many answers.
_ALL_POOLS = 131_072
_SMALLEST_POOL = 2048
_NEAR_ENOUGH = 0.02
# The slots of the second judge's own draws.
_TIE = 0
_NOISE = 2


class _Truth(NamedTuple):
    side: int
    option: int
    shares: Shares


class _Pool(NamedTuple):
    """One judge's answers to one truth, as streams in order of their `margins`.

    A margin is below 0 for a wrong answer.
    """

    streams: Streams
    margins: Floats

    @property
    def errors(self) -> int:
        return int(self.margins.searchsorted(0))


class SecondJudge:
    """A judge with a profile of its own, whose errors correlate with the first judge's."""

    def __init__(self, seed: int, profile: Profile) -> None:
        self.seed = seed
        self.profile = profile
        self.notes: set[tuple[str | None, str]] = set()
        self._salt = np.uint64(draws.state_stream(seed, b"second judge"))
        self._model = lru_cache(maxsize=1024)(self._new_model)
        self._pool = lru_cache(maxsize=1024)(_new_pool)
        self._coupling = lru_cache(maxsize=1024)(self._new_coupling)

    def answer(self, first: Model, batch: Batch, given: Integers, options: Integers) -> Integers:
        """Answer a batch, from the hundredths that the first judge gave and the true options."""
        second = self._model(first)
        size = _pool_size(first)
        batch = batch._replace(option=options)
        if batch.repeats.any():
            given = answer_batch(first, batch._replace(repeats=np.zeros_like(batch.repeats)))[0]
        margins = _margins(first, batch, given)
        own = draws.words(batch.streams ^ self._salt, 0, 1)[:, 0]
        ties = draws.uniforms(own, _TIE)[:, 0]
        noise = draws.normals(own, _NOISE)[:, 0]
        coupling = self._coupling(first)
        edges, scores = _normal_scale(size)
        streams = np.empty_like(own)
        table = np.column_stack([batch.side, options, batch.shares])
        truths, which = np.unique(table, axis=0, return_inverse=True)
        for index, (side, option, *shares) in enumerate(truths.tolist()):
            rows = which.ravel() == index
            truth = _Truth(int(side), int(option), tuple(shares))
            ours = self._pool(first, truth).margins
            low, high = (ours.searchsorted(margins[rows], end) for end in ("left", "right"))
            place = np.minimum(low + (ties[rows] * (high - low)).astype(int), size - 1)
            score = coupling * scores[place] + np.sqrt(1 - coupling**2) * noise[rows]
            streams[rows] = self._pool(second, truth).streams[edges.searchsorted(score)]
        return answer_batch(second, batch._replace(streams=streams))[0]

    def _new_model(self, first: Model) -> Model:
        model = Model(self.profile, first.shape, BaseRates())
        # A calibrated judge knows how often each answer is true, which the first's truth decides.
        model.rates = first.rates
        model.side_rates = first.side_rates
        if model.match:
            self.notes.update((first.shape.rubric, note) for note in model.match.notes)
        return model

    def _new_coupling(self, first: Model) -> float:
        """Find the copula's correlation that gives the judges' errors the one that is wanted."""
        own = self.profile.rubrics.get(first.shape.rubric or "")
        stated = (traits.correlation for traits in (own, self.profile) if traits)
        wanted = next((value for value in stated if value is not None), CORRELATION)
        size = _pool_size(first)
        truths = _common_truths(first)
        weights = np.array(list(truths.values())) / sum(truths.values())
        errors = np.array(
            [[self._pool(m, truth).errors for truth in truths] for m in (first, self._model(first))]
        )
        rates = errors @ weights / size
        spread = np.sqrt(np.prod(rates * (1 - rates)))
        if not spread:
            return 0.0
        scores = _normal_scale(size)[1]
        shares = (np.arange(size) + 0.5) / size

        def correlation(coupling: float) -> float:
            both = 0.0
            for weight, ours, theirs in zip(weights, *errors, strict=True):
                limit = np.interp(theirs / size, shares, scores)
                room = (limit - coupling * scores[:ours]) / np.sqrt(1 - coupling**2)
                both += weight * np.interp(room, scores, shares).sum() / size
            return float((both - np.prod(rates)) / spread)

        low, high = -1.0, 1.0
        for _ in range(20):
            middle = (low + high) / 2
            if correlation(middle) < wanted:
                low = middle
            else:
                high = middle
        reached = correlation(middle)
        if abs(reached - wanted) > _NEAR_ENOUGH:
            note = (
                f"the errors of judges this unlike can't correlate at {wanted:g}, so they do at "
                f"{reached:.2f}"
            )
            self.notes.add((first.shape.rubric, note))
        return middle


def _common_truths(model: Model) -> dict[_Truth, float]:
    """Return how often each truth occurs, among those on which a judge can be right or wrong."""
    if not model.shape.sides.graded:
        return {_Truth(-1, k, model.shares): rate for k, rate in enumerate(model.rates.tolist())}
    sides = [side for side in (PASS, FAIL) if model.has_side[side]]
    return {
        _Truth(side, option, model.shares): (model.shares[side] or 1e-9) * rate
        for side in sides or np.flatnonzero(model.has_side).tolist()
        for option, rate in zip(model.members[side].tolist(), model.side_rates[side], strict=True)
    }


def _pool_size(model: Model) -> int:
    return max(_SMALLEST_POOL, min(_POOL, _ALL_POOLS // len(model.shape.options)))


def _new_pool(model: Model, truth: _Truth) -> _Pool:
    size = _pool_size(model)
    root = np.array([draws.state_stream(truth.option, b"pool %d" % truth.side)], dtype=np.uint64)
    side, option = np.full(size, truth.side), np.full(size, truth.option)
    shares = np.broadcast_to(truth.shares, (size, len(truth.shares)))
    batch = Batch(draws.words(root, 0, size)[0], np.zeros_like(side), side, shares, option)
    margins = _margins(model, batch, answer_batch(model, batch)[0])
    order = margins.argsort(kind="stable")
    return _Pool(batch.streams[order], margins[order])


def _margins(model: Model, batch: Batch, hundredths: Integers) -> Floats:
    """Return by how much the truth leads in each answer.

    Ties go as in a comparison: to fail, or to the first option.
    """
    rows = np.arange(len(hundredths))
    is_true = np.arange(hundredths.shape[1]) == batch.option[:, None]
    lead = hundredths[rows, batch.option] - np.where(is_true, 0, hundredths).max(axis=1)
    margins: Floats = lead + np.where(hundredths.argmax(axis=1) == batch.option, 0.5, -0.5)
    if not (model.shape.sides.graded and model.two_sided):
        return margins
    passing, failing = (hundredths[:, model.members[side]].sum(axis=1) for side in (PASS, FAIL))
    to_fail = failing - passing + 0.5
    return np.where(batch.side == FAIL, to_fail, np.where(batch.side == PASS, -to_fail, margins))


@lru_cache(maxsize=8)
def _normal_scale(size: int) -> tuple[Floats, Floats]:
    """Return the standard normal scores between a pool's places, and those of the places."""
    scores = np.array([NormalDist().inv_cdf(step / (2 * size)) for step in range(1, 2 * size)])
    return scores[1::2], scores[0::2]
