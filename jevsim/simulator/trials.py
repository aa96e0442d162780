"""Whole simulated runs as arrays, one row a seed: the judge of `jevsim run` without its cases.

A case's stream comes from the seed and its position, where a run hashes its text.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jevsim.core.wire.queries import BARE, Sides
from jevsim.simulator import draws
from jevsim.simulator.batch import FAIL, PASS, Batch, answer_batch, side_masses
from jevsim.simulator.draws import Floats, Integers, Streams
from jevsim.simulator.model import Model
from jevsim.simulator.profiles import Profile, Table, refuse_conflict, traits_of
from jevsim.simulator.shapes import BaseRates, Shape

_TWO_SIDES = Sides(("pass",), ("fail",))
_THREE_SIDES = Sides(("pass",), ("fail",), ("review",))


class Trials(NamedTuple):
    """Arrays shaped (seeds, cases): whether each case truly fails, and the judge's two masses."""

    fails: NDArray[np.bool_]
    pass_mass: Floats
    fail_mass: Floats


def case_streams(seeds: Iterable[int], cases: int, purpose: bytes = b"") -> Streams:
    """Return streams shaped (seeds, cases). Each `purpose` has streams of its own."""
    roots = np.array([draws.state_stream(seed, purpose) for seed in seeds], dtype=np.uint64)
    return draws.words(roots, 0, cases)


def verdict_model(
    profile: Profile, rubric: str | None = None, fail_rate: float | None = None
) -> Model:
    """Make the model of a rubric with one question. `fail_rate` is that of given labels."""
    refuse_conflict(profile)
    rates = {} if fail_rate is None else {"pass": 1 - fail_rate, "fail": fail_rate}
    # A third side that never gets any mass would only slow the trials down.
    unsure = traits_of(profile, rubric).get("abstention") or any(
        table.has_unsure_mass for table in profile.tables
    )
    sides = _THREE_SIDES if unsure else _TWO_SIDES
    options = sides.passing + sides.failing + sides.unsure
    return Model(profile, Shape("choice", options, sides, rubric), BaseRates(cases=rates))


def simulate_labels(profile: Profile, fails: ArrayLike, seeds: Iterable[int]) -> Trials:
    """Judge the same labelled cases under each seed, as `jevsim run --truth` would."""
    labels = np.asarray(fails, dtype=bool)
    model = verdict_model(profile, fail_rate=float(labels.mean()))
    return judge_streams(model, case_streams(seeds, len(labels)), labels)


def draw_failures(model: Model, streams: Streams) -> NDArray[np.bool_]:
    """Draw which cases truly fail, among cases that truly pass or fail."""
    drawn = draws.uniforms(streams.ravel(), draws.CASE_TRUTH).reshape(streams.shape)
    return drawn >= 1 - fail_rate_of(model)


def fail_rate_of(model: Model) -> float:
    return model.shares[FAIL] / (model.shares[PASS] + model.shares[FAIL])


def judge_streams(model: Model, streams: Streams, fails: NDArray[np.bool_]) -> Trials:
    """Judge the cases that have these streams and these true verdicts."""
    fails = np.broadcast_to(fails, streams.shape)
    none = np.full(streams.size, -1)
    shares = np.broadcast_to(model.shares, (streams.size, 4))
    repeats = np.zeros_like(none)
    batch = Batch(streams.ravel(), repeats, fails.ravel().astype(np.int64), shares, none)
    masses = answer_batch(model, batch)[0] if model.option_table else side_masses(model, batch)
    passing, failing = (masses[:, side].reshape(streams.shape) / 100 for side in (PASS, FAIL))
    return Trials(fails, passing, failing)


def answer_model(profile: Profile, like: Table, truths: Integers) -> Model:
    """Make the model of the question that a table is for, with these true options as labels."""
    options = tuple(like.options)
    counts = np.bincount(truths, minlength=len(options)) / len(truths)
    shares = dict(zip(options, counts.tolist(), strict=True))
    if like.type == "verdict":
        return Model(
            profile, Shape("choice", options, _THREE_SIDES, like.rubric), BaseRates(shares)
        )
    return Model(profile, Shape(like.type, options, BARE, like.rubric), BaseRates(answers=shares))


def simulate_answers(
    model: Model, truths: Integers, seeds: Iterable[int], repeat: int = 0
) -> Floats:
    """Return probabilities shaped (seeds, items, options) for items with these true options."""
    streams = case_streams(seeds, len(truths))
    options = np.broadcast_to(truths, streams.shape).ravel()
    sides = options if model.shape.sides.graded else np.full(streams.size, -1)
    shares = np.broadcast_to(model.shares, (streams.size, 4))
    batch = Batch(streams.ravel(), np.full(streams.size, repeat), sides, shares, options)
    return answer_batch(model, batch)[0].reshape(*streams.shape, -1) / 100
