"""The simulated judge. It never reads the text: it hashes it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from jevsim.errors import InputError
from jevsim.formats.labels import Expected
from jevsim.formats.profiles import Behaviour, Profile, behaviour_of
from jevsim.protocol.answers import Answer, make_answer
from jevsim.protocol.questions import QUESTION_TYPES
from jevsim.simulator import draws, truth
from jevsim.simulator.batch import Batch, Shape, answer_batch
from jevsim.simulator.script import (
    BARE,
    SIDES,
    Ask,
    BaseRates,
    Given,
    Pin,
    Script,
    Sides,
    Simulated,
)
from jevsim.text import clip, suggest

_NO_LABELS = Given()
_NO_RATES = BaseRates()
_SIDE_INDEX: dict[Expected | None, int] = {None: -1} | {side: i for i, side in enumerate(SIDES)}


class _Row(NamedTuple):
    result: Simulated
    key: str
    stream: int
    repeat: int
    side: int
    shares: truth.Shares
    option: int


class Simulator:
    """Answers that depend on nothing but the seed, profile, state, question, truth and repeat.

    `rates` are the base rates of the labels that come with the asks, by rubric id.
    """

    def __init__(
        self,
        seed: int = 0,
        profile: Profile | None = None,
        rates: Mapping[str, BaseRates] | None = None,
    ) -> None:
        self.seed = seed
        self.profile = profile or Profile()
        self.rates = rates or {}
        # Gives the pins that a test has set for an ask's questions.
        self.steer: Callable[[Ask], Mapping[str, Pin]] | None = None
        self._behaviours: dict[str | None, Behaviour] = {}

    def answer(self, asks: Sequence[Ask]) -> list[Simulated]:
        if self.steer:
            asks = [msgspec.structs.replace(ask, pins=self.steer(ask)) for ask in asks]
        results = []
        rows: defaultdict[Shape, list[_Row]] = defaultdict(list)
        for ask in asks:
            result = Simulated(dict.fromkeys(ask.questionnaire.questions), {}, {})  # type: ignore[arg-type]
            results.append(result)
            self._plan(ask, result, rows)
        for shape, group in rows.items():
            self._fill(shape, group)
        for ask, result in zip(asks, results, strict=True):
            if ask.pins:
                result.answers |= {key: pin.answer for key, pin in ask.pins.items() if pin.answer}
        return results

    def _behaviour(self, rubric: str | None) -> Behaviour:
        if rubric not in self._behaviours:
            self._behaviours[rubric] = behaviour_of(self.profile, rubric)
        return self._behaviours[rubric]

    def _plan(self, ask: Ask, result: Simulated, rows: defaultdict[Shape, list[_Row]]) -> None:
        """Add a row for each question, with whatever is known of its truth."""
        base = draws.state_stream(self.seed, ask.state)
        questionnaire = ask.questionnaire

        def add(key: str, rubric: str | None, sides: Sides, known: _Known) -> None:
            side, shares, option = known
            options = questionnaire.options[key]
            if ask.pins and key in ask.pins:
                option = ask.pins[key].truth or option
            index = -1
            if option is not None:
                index = _index_of(option, options)
                side = _side_of(option, sides) if sides.graded else side
            if sides.graded:
                shares = truth.expressible(shares, sides)
            shape = Shape(questionnaire.questions[key].type, options, sides, rubric)
            stream = base ^ questionnaire.digests[key]
            result.options[key] = None
            rows[shape].append(
                _Row(result, key, stream, ask.repeat, _SIDE_INDEX[side], shares, index)
            )

        for script in ask.scripts:
            given = ask.given.get(script.rubric, _NO_LABELS) if ask.given else _NO_LABELS
            streams = [base ^ questionnaire.digests[topic[0][0]] for topic in script.topics]
            settled, shares = self._settle(script, given, streams)
            result.topics[script.rubric] = settled
            for topic, side in zip(script.topics, settled, strict=True):
                for key, sides in topic:
                    add(key, script.rubric, sides, (side, shares, given.option))
        if len(result.options) < len(questionnaire.questions):
            for key in questionnaire.questions.keys() - result.options.keys():
                add(key, None, BARE, (None, (), None))

    def _settle(
        self, script: Script, given: Given, streams: list[int]
    ) -> tuple[list[Expected | None], truth.Shares]:
        """The true side of each topic, and the sides' base rates for one topic."""
        sides = script.topics[0][0][1]
        if not sides.graded:
            return [given.label] * len(streams), ()
        rates = self.rates.get(script.rubric, _NO_RATES)
        case = truth.shares_of(rates.cases, self._behaviour(script.rubric).base_rate)
        label = given.label
        if given.option is not None:
            label = _side_of(given.option, sides)
        elif label is None and not any(given.topics):
            label = truth.draw_label(streams[0], truth.expressible(case, sides))
        if given.topics and rates.sentences:
            shares = truth.shares_of(rates.sentences, 0)
        elif len(streams) == 1 and not given.topics:
            return [label], case
        else:
            shares = truth.topic_shares(case, len(streams))
        return truth.settle_topics(label, given, streams, shares), shares

    def _fill(self, shape: Shape, rows: list[_Row]) -> None:
        if shape.type not in QUESTION_TYPES or not shape.options:
            raise InputError(
                f"the simulator can't answer this {clip(shape.type)!r} question: it answers noul, "
                "choice and score questions that have options. Record it instead."
            )
        results, keys, streams, repeats, sides, shares, options = zip(*rows, strict=True)
        batch = Batch(
            np.array(streams, dtype=np.uint64),
            np.array(repeats),
            np.array(sides),
            np.array(shares),
            np.array(options),
        )
        rates = self.rates.get(shape.rubric or "", _NO_RATES).answers
        probabilities, truths = answer_batch(shape, batch, self._behaviour(shape.rubric), rates)
        names = (*shape.options, None)
        # Two decimals leave few distinct answers, so equal ones share an object.
        made: dict[tuple[float, ...], Answer] = {}
        filled = zip(
            results, keys, map(tuple, probabilities.tolist()), truths.tolist(), strict=True
        )
        for result, key, values, true_index in filled:
            if (answer := made.get(values)) is None:
                answer = made[values] = make_answer(shape.type, shape.options, values)
            result.answers[key] = answer
            result.options[key] = names[true_index]


_Known = tuple[Expected | None, truth.Shares, str | None]
"""A question's true side, the sides' base rates, and its true option, as far as they are known."""


def _index_of(option: str, options: tuple[str, ...]) -> int:
    if option not in options:
        raise InputError(f"{clip(option)!r} is not an option here. {suggest(option, options)}")
    return options.index(option)


def _side_of(option: str, sides: Sides) -> Expected | None:
    named = zip(SIDES, sides.in_order(), strict=True)
    return next((side for side, options in named if option in options), None)
