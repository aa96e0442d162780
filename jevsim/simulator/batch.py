"""Answering many questions of one shape at once. Probabilities are in whole hundredths."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jevsim.simulator import beliefs, draws
from jevsim.simulator.draws import Floats, Integers, Streams
from jevsim.simulator.model import Model
from jevsim.simulator.profiles import Behaviour

PASS, FAIL, UNSURE = range(3)
# An abstaining judge puts this much on the unsure option or, lacking one, on the pass side. Both
# leave the check in review at the default thresholds.
_ABSTAINING_MASS = 0.55


class Batch(NamedTuple):
    """Questions of one shape, a row each, with what is known of their truth.

    An index of -1 means that none is given.
    """

    streams: Streams
    repeats: Integers
    # The index in `SIDES` of the true side, and each side's base rate, shaped (rows, 4).
    side: Integers
    shares: Floats
    option: Integers


def answer_batch(model: Model, batch: Batch) -> tuple[Integers, Integers]:
    """Return each row's probabilities, and the index of its true option."""
    if model.shape.sides.graded and not model.option_table:
        return _answer_by_side(model, batch)
    truth = _true_options(model, batch)
    if model.option_table:
        logits = model.option_table.logits(batch.streams, truth, draws.OPTION_NOISE)
        logits = _distort(logits, batch, model.behaviour, draws.OPTION_NOISE)
    else:
        logits = _option_logits(model, batch, truth, model.rates, draws.OPTION_NOISE)
    if model.behaviour.bias:
        logits += model.behaviour.bias * _leaning(model)
    probabilities = beliefs.softmax(logits)
    if model.behaviour.abstention:
        _abstain_on_options(model, probabilities, _abstains(batch, model.behaviour))
    if not model.shape.sides.graded:
        return beliefs.apportion(probabilities), truth
    # A label that has no option, as `review` has none in a noul, has no true option either.
    return beliefs.apportion(probabilities), np.where(model.has_side[batch.side], truth, -1)


def side_masses(model: Model, batch: Batch) -> Integers:
    """Return the mass on each of a graded question's sides, up to the last that has an option."""
    behaviour = model.behaviour
    table = model.side_table
    if model.has_side[3]:
        count = 4
    elif model.has_side[UNSURE]:
        count = 3
    else:
        count = 2
    if table:
        logits = table.logits(batch.streams, batch.side, draws.SIDE_NOISE)[:, :count]
        uncovered = ~table.covers[batch.side]
        if uncovered.any():
            logits[uncovered] = _side_logits(model, batch, count)[uncovered]
    else:
        logits = _side_logits(model, batch, count)
    logits = _distort(logits, batch, behaviour, draws.SIDE_NOISE)
    logits[:, FAIL] += behaviour.bias
    masses = beliefs.softmax(logits)
    if behaviour.abstention:
        _abstain_on_sides(model, masses, _abstains(batch, behaviour))
    return beliefs.apportion(masses)


def jitter_noise(streams: Streams, repeats: Integers, slot: int, count: int) -> Floats:
    """Draw changes to logits that move log-odds by one standard deviation between two repeats.

    Every repeat has a noise of its own, and repeat 0's is taken off all of them.
    """
    own = draws.normals(draws.of_repeats(streams, repeats), slot, count)
    first = draws.normals(draws.of_repeats(streams, np.zeros_like(repeats)), slot, count)
    return (own - first) / 2


def _true_options(model: Model, batch: Batch) -> Integers:
    """Return each row's true option: the given one, or else one drawn on its true side."""
    truth = draws.categories(batch.streams, draws.OPTION_TRUTH, model.edges)
    if batch.side.max() >= 0:
        for side in np.flatnonzero(model.has_side).tolist():
            picks = model.members[side][_picks_within(model, batch.streams, side)]
            truth = np.where(batch.side == side, picks, truth)
    return np.where(batch.option >= 0, batch.option, truth)


def _picks_within(model: Model, streams: Streams, side: int) -> Integers:
    edges = draws.edges_of(model.side_rates[side])
    return draws.categories(streams, draws.OPTION_TRUTH + side, edges)


def _answer_by_side(model: Model, batch: Batch) -> tuple[Integers, Integers]:
    """Answer with a belief about the side, shared out by a belief about each side's options.

    Each side has an option that would be true if the side were. Evidence about it says nothing
    about the side, so the product of the two beliefs is calibrated like each of them.
    """
    masses = side_masses(model, batch)
    probabilities = np.zeros((len(masses), len(model.shape.options)), dtype=np.int64)
    truth = np.full(len(masses), -1)
    for side, members in enumerate(model.members):
        if members.size == 1:
            probabilities[:, members[0]] = masses[:, side]
            truth[batch.side == side] = members[0]
        elif members.size:
            given = batch.option[:, None] == members
            drawn = _picks_within(model, batch.streams, side)
            picks = np.where(given.any(axis=1), given.argmax(axis=1), drawn)
            slot = draws.OPTION_NOISE + side * draws.SIDE_BLOCK
            logits = _option_logits(model, batch, picks, model.side_rates[side], slot)
            probabilities[:, members] = beliefs.apportion(beliefs.softmax(logits), masses[:, side])
            truth = np.where(batch.side == side, members[picks], truth)
    return probabilities, truth


def _side_logits(model: Model, batch: Batch, count: int) -> Floats:
    noise = draws.normals(batch.streams, draws.SIDE_NOISE, count)
    skill = beliefs.nominal_skill(model.behaviour.accuracy, 2)
    prior = _log_prior(batch.shares[:, :count], batch.side, model.has_side[:count])
    return beliefs.nominal_evidence(noise, batch.side, skill) + prior


def _option_logits(model: Model, batch: Batch, truth: Integers, rates: Floats, slot: int) -> Floats:
    count = len(rates)
    accuracy = model.behaviour.accuracy
    if count == 1:
        return np.zeros((len(truth), 1))
    if model.shape.type == "score":
        sharpness = beliefs.ordinal_sharpness(accuracy, count)
        noise = draws.normals(batch.streams, slot)
        evidence = beliefs.ordinal_evidence(noise, truth, count, sharpness)
    else:
        skill = beliefs.nominal_skill(accuracy, count)
        evidence = beliefs.nominal_evidence(draws.normals(batch.streams, slot, count), truth, skill)
    return _distort(evidence + _log_prior(rates[None], truth, True), batch, model.behaviour, slot)


def _log_prior(shares: Floats, truth: Integers, possible: ArrayLike) -> Floats:
    """Return the log of each row's base rates, over the classes that are `possible`.

    A truth that the base rates rule out, such as a pinned one, is as likely as all the others.
    """
    if shares.all() and np.all(possible):
        return np.log(shares)
    ruled_out = (shares == 0) & (np.arange(shares.shape[1]) == truth[:, None])
    prior = (shares + ruled_out) * np.asarray(possible)
    # The rates of a check may leave nothing to one of its questions, which then has even odds.
    return beliefs.log_of(np.where(prior.any(axis=1, keepdims=True), prior, possible))


def _leaning(model: Model) -> Floats:
    """Return how much of the bias each option gets."""
    shape = model.shape
    if shape.sides.graded:
        return np.array([float(option in shape.sides.failing) for option in shape.options])
    steps = np.linspace(0, 1, len(shape.options))
    return steps if shape.type == "score" else np.floor(steps)


def _distort(logits: Floats, batch: Batch, behaviour: Behaviour, slot: int) -> Floats:
    """Apply the temperature, and the jitter of repeats."""
    logits = logits / behaviour.temperature
    if batch.repeats.any():
        noise = jitter_noise(batch.streams, batch.repeats, slot, logits.shape[1])
        logits += behaviour.jitter * noise
    return logits


def _abstains(batch: Batch, behaviour: Behaviour) -> Integers:
    """Draw the rows on which the judge abstains."""
    return np.flatnonzero(draws.uniforms(batch.streams, draws.ABSTENTION) < behaviour.abstention)


def _abstain_on_sides(model: Model, masses: Floats, rows: Integers) -> None:
    if model.has_side[UNSURE]:
        masses[rows] *= 1 - _ABSTAINING_MASS
        masses[rows, UNSURE] += _ABSTAINING_MASS
    elif model.two_sided:
        masses[rows] = 0
        masses[rows, :UNSURE] = _ABSTAINING_MASS, 1 - _ABSTAINING_MASS


def _abstain_on_options(model: Model, probabilities: Floats, rows: Integers) -> None:
    if not model.shape.sides.graded:
        probabilities[rows] = model.rates
        return
    masses = np.stack([probabilities[:, members].sum(axis=1) for members in model.members], axis=1)
    _abstain_on_sides(model, masses, rows)
    for side, members in enumerate(model.members):
        probabilities[rows[:, None], members] = masses[rows, side, None] * model.side_rates[side]
