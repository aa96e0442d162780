"""Answering many questions of one shape at once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jevsim.formats.profiles import Behaviour
from jevsim.simulator import beliefs, draws
from jevsim.simulator.draws import Floats, Integers, Streams
from jevsim.simulator.script import Sides

# An abstaining judge puts this much on the unsure option or, lacking one, on the pass side. Both
# leave the check in review at the default thresholds.
_ABSTAINING_MASS = 0.55


class Shape(NamedTuple):
    """What questions must share to be answered together."""

    type: str
    options: tuple[str, ...]
    sides: Sides
    rubric: str | None


class Batch(NamedTuple):
    """One row a question. An index of -1 means that none is given."""

    streams: Streams
    repeats: Integers
    # The index in `SIDES` of the true side, and each side's base rate, shaped (rows, 4).
    side: Integers
    shares: Floats
    option: Integers


def answer_batch(
    shape: Shape, batch: Batch, behaviour: Behaviour, answer_rates: Mapping[str, float]
) -> tuple[Floats, Integers]:
    """Each row's probabilities, rounded as Jev rounds them, and the index of its true option."""
    rates = _option_rates(shape, answer_rates)
    answer = _answer_graded if shape.sides.graded else _answer_ungraded
    probabilities, truth = answer(shape, batch, behaviour, rates)
    rounded = np.rint(probabilities * 100) / 100
    # Among hundreds of even options everything can round to zero, which is no valid answer.
    blank = np.flatnonzero(~rounded.any(axis=1))
    rounded[blank, probabilities[blank].argmax(axis=1)] = 0.01
    return rounded, truth


def _option_rates(shape: Shape, answer_rates: Mapping[str, float]) -> Floats:
    if answer_rates:
        rates = np.array([answer_rates.get(option, 0.0) for option in shape.options])
    else:
        rates = np.array(shape.sides.weights or [1.0] * len(shape.options))
    shares: Floats = rates / rates.sum()
    return shares


def _members(shape: Shape) -> list[Integers]:
    """The indexes of each side's options."""
    return [
        np.array([i for i, option in enumerate(shape.options) if option in side], dtype=np.int64)
        for side in shape.sides.in_order()
    ]


def _answer_ungraded(
    shape: Shape, batch: Batch, behaviour: Behaviour, rates: Floats
) -> tuple[Floats, Integers]:
    truth = draws.categories(batch.streams, draws.OPTION_TRUTH, rates)
    for side, members in enumerate(_members(shape)):
        rows = batch.side == side
        if members.size and rows.any():
            picks = draws.categories(batch.streams[rows], draws.OPTION_TRUTH, rates[members])
            truth[rows] = members[picks]
    truth = np.where(batch.option >= 0, batch.option, truth)
    logits = _option_logits(shape.type, batch, truth, rates, behaviour, draws.OPTION_NOISE)
    logits[:, -1] += behaviour.bias
    probabilities = beliefs.softmax(logits)
    probabilities[_abstains(batch, behaviour)] = rates
    return probabilities, truth


def _answer_graded(
    shape: Shape, batch: Batch, behaviour: Behaviour, rates: Floats
) -> tuple[Floats, Integers]:
    """A belief about the side, shared out by a belief about the option within each side.

    Each side has an option that would be true if the side were. Evidence about it says nothing
    about the side, so the product of the two beliefs is calibrated like each of them.
    """
    masses = _side_masses(shape, batch, behaviour)
    probabilities = np.zeros((len(batch.streams), len(shape.options)))
    truth = np.full(len(batch.streams), -1)
    for side, members in enumerate(_members(shape)):
        if not members.size:
            continue
        picks = draws.categories(batch.streams, draws.OPTION_TRUTH + side, rates[members])
        given = batch.option[:, None] == members
        picks = np.where(given.any(axis=1), given.argmax(axis=1), picks)
        slot = draws.OPTION_NOISE + side * draws.SIDE_BLOCK
        logits = _option_logits(shape.type, batch, picks, rates[members], behaviour, slot)
        probabilities[:, members] = masses[:, side, None] * beliefs.softmax(logits)
        truth = np.where(batch.side == side, members[picks], truth)
    return probabilities, truth


def _side_masses(shape: Shape, batch: Batch, behaviour: Behaviour) -> Floats:
    noise = draws.normals(batch.streams, draws.SIDE_NOISE, 4)
    skill = beliefs.nominal_skill(behaviour.accuracy, 2)
    logits = beliefs.nominal_evidence(noise, batch.side, skill) + beliefs.log_of(batch.shares)
    logits = _distort(logits, batch, behaviour, draws.SIDE_NOISE)
    logits[:, 1] += behaviour.bias
    masses = beliefs.softmax(logits)
    rows = _abstains(batch, behaviour)
    if shape.sides.unsure:
        masses[rows] *= 1 - _ABSTAINING_MASS
        masses[rows, 2] += _ABSTAINING_MASS
    elif shape.sides.passing and shape.sides.failing:
        masses[rows] = (_ABSTAINING_MASS, 1 - _ABSTAINING_MASS, 0, 0)
    return masses


def _option_logits(
    kind: str, batch: Batch, truth: Integers, rates: Floats, behaviour: Behaviour, slot: int
) -> Floats:
    count = len(rates)
    if count == 1:
        return np.zeros((len(truth), 1))
    if kind == "score":
        sharpness = beliefs.ordinal_sharpness(behaviour.accuracy, count)
        noise = draws.normals(batch.streams, slot)
        evidence = beliefs.ordinal_evidence(noise, truth, count, sharpness)
    else:
        skill = beliefs.nominal_skill(behaviour.accuracy, count)
        evidence = beliefs.nominal_evidence(draws.normals(batch.streams, slot, count), truth, skill)
    return _distort(evidence + beliefs.log_of(rates), batch, behaviour, slot)


def _distort(logits: Floats, batch: Batch, behaviour: Behaviour, slot: int) -> Floats:
    """Apply the temperature and, on every repeat but the first, the jitter."""
    logits = logits / behaviour.temperature
    if batch.repeats.any():
        noise = draws.normals(draws.of_repeats(batch.streams, batch.repeats), slot, logits.shape[1])
        # The log-odds are the difference of two logits, which doubles the variance.
        logits += noise * (behaviour.jitter / np.sqrt(2)) * (batch.repeats > 0)[:, None]
    return logits


def _abstains(batch: Batch, behaviour: Behaviour) -> Integers:
    return np.flatnonzero(draws.uniforms(batch.streams, draws.ABSTENTION) < behaviour.abstention)
