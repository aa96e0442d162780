"""A profile as it applies to questions of one shape, worked out once."""

import math
from collections.abc import Mapping

import numpy as np

from jevsim.core.errors import InputError
from jevsim.core.text import clip, suggest
from jevsim.core.wire.queries import SIDES, Expected
from jevsim.core.wire.questions import QUESTION_TYPES
from jevsim.simulator import draws, truth
from jevsim.simulator.draws import Floats
from jevsim.simulator.matching import match_table
from jevsim.simulator.profiles import Behaviour, Profile, traits_of
from jevsim.simulator.shapes import BaseRates, Shape


class Model:
    """How the judge answers questions of one shape: its behaviour, base rates and tables.

    `rates` are the shares among the user's labels, which win over the profile's.
    """

    def __init__(self, profile: Profile, shape: Shape, rates: BaseRates) -> None:
        if shape.type not in QUESTION_TYPES or not shape.options:
            raise InputError(
                f"the simulator can't answer this {clip(shape.type)!r} question: it answers noul, "
                "choice and score questions that have options. Record it instead."
            )
        self.shape = shape
        match = match_table(profile, shape)
        self.match = match
        self.option_table = match.options if match else None
        self.side_table = match.sides if match else None
        traits = traits_of(profile, shape.rubric)
        fitted = {}
        if match:
            fitted["accuracy"] = match.accuracy
            if match.table.jitter is not None:
                fitted["jitter"] = match.table.jitter
        self.behaviour = Behaviour(**fitted | traits)
        # The indexes of each side's options.
        self.members = [
            np.flatnonzero([option in side for option in shape.options])
            for side in shape.sides.in_order()
        ]
        self.has_side = np.array([bool(members.size) for members in self.members])
        self.two_sided = bool(shape.sides.passing and shape.sides.failing)
        self.rates = self._option_rates(rates.answers)
        self.edges = draws.edges_of(self.rates)
        self.side_rates = [_normalised(self.rates[members]) for members in self.members]

        known = truth.shares_of(rates.cases) or self._shares_of_answers(rates.answers)
        if known is None and "base_rate" not in traits:
            known = self._shares_of_table()
            # A table of sentences gives the rate of sentences, and that of cases follows from it.
            self.per_topic = bool(known and match and match.table.unit == "sentence")
        else:
            self.per_topic = False
        self.shares = truth.expressible(known or truth.failing_at(self.behaviour.base_rate), shape)
        self.sentence_shares = truth.shares_of(rates.sentences)

    def index_of(self, option: str) -> int:
        options = self.shape.options
        if option not in options:
            raise InputError(f"{clip(option)!r} is not an option here. {suggest(option, options)}")
        return options.index(option)

    def side_of(self, option: str) -> Expected | None:
        named = zip(SIDES, self.shape.sides.in_order(), strict=True)
        return next((side for side, options in named if option in options), None)

    def _option_rates(self, labelled: Mapping[str, float]) -> Floats:
        rates = np.array([labelled.get(option, 0.0) for option in self.shape.options])
        if not rates.any() and self.shape.sides.weights:
            rates = np.array(self.shape.sides.weights, dtype=np.float64)
        elif not rates.any() and self.option_table:
            rates = self.option_table.counts
        return _normalised(rates)

    def _shares_of_answers(self, rates: Mapping[str, float]) -> truth.Shares | None:
        sides = self.shape.sides.in_order()
        shares = tuple(math.fsum(rates.get(option, 0.0) for option in side) for side in sides)
        return shares if any(shares) else None

    def _shares_of_table(self) -> truth.Shares | None:
        if self.option_table:
            counts = self.option_table.counts.tolist()
            return self._shares_of_answers(dict(zip(self.shape.options, counts, strict=True)))
        return tuple(self.side_table.counts.tolist()) if self.side_table else None


def _normalised(rates: Floats) -> Floats:
    """Scale rates to sum to 1. If all of them are 0, the shares are even."""
    rates = rates if rates.any() else np.ones(len(rates))
    shares: Floats = rates / rates.sum()
    return shares
